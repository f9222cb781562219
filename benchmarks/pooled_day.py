"""The pooling studies' day in Manhattan: 400,000 requests, four seats, and no need to charge."""

from pathlib import Path
from statistics import mean

from benchmarks.local import timed
from benchmarks.tables import Tables
from openhail_core import Scenario, load_scenario, simulate
from openhail_core.importing import StreetOptions, import_streets

SEEDS = (101, 102, 103)
REQUESTS = 400_000
# By the number of vehicles: the must and the aim for the share served.
GOALS = {3000: ("98%", "99.5%"), 2000: ("89%", "93%")}
BUNDLED_CITY = "manhattan-2018"


def city_with(network: Path | None, scratch: Path) -> str:
    """Return Manhattan with the streets of a folder, or else with its own."""
    if network is None:
        print("Without --network, the pooled day runs on the bundled streets, not the studies'.")
        return BUNDLED_CITY
    options = StreetOptions(
        nodes=network / "nodes.csv", edges=network / "edges-weekday.csv", node_spacing_m=0
    )
    return import_streets(None, BUNDLED_CITY, scratch / "pooled", options)["city"]


def pooled_day(city: str, vehicles: int, requests: int = REQUESTS) -> Scenario:
    return load_scenario(
        {
            "city": city,
            "travel": {"streets": True},
            "fleet": {"vehicles": vehicles, "seats": 4, "battery_kwh": 2000},
            "infrastructure": {"locations": 302, "charging_sites": 0},
            "demand": {"requests_per_day": requests, "max_wait_s": 300, "max_delay_s": 600},
            "decisions": {"kerbside": True},
        }
    )


def add_rows(tables: Tables, city: str) -> None:
    simulate(pooled_day(city, 10, 100), "insertion")  # compiles, and builds the fastest paths
    days_s = {
        vehicles: _add_fleet(tables, pooled_day(city, vehicles), goals)
        for vehicles, goals in GOALS.items()
    }
    tenth = pooled_day(city, 200, REQUESTS // 10)
    tenth_s = mean(timed(lambda s=seed: simulate(tenth, "insertion", s))[1] for seed in SEEDS)
    growth = days_s[2000] / tenth_s
    tables.ratio("Time of 2,000 pooled vehicles over that of 200", growth, "15 ×", "12 ×")


def _add_fleet(tables: Tables, scenario: Scenario, goals: tuple[str, str]) -> float:
    days, unit_s = tables.beside_unit(
        lambda: [timed(lambda s=seed: simulate(scenario, "insertion", s)) for seed in SEEDS]
    )
    wait_s, delay_s, served = (
        mean(getattr(summary, name) for summary, _ in days)
        for name in ("mean_wait_s", "mean_delay_s", "service_rate")
    )
    fleet, day_s = f"{scenario.fleet.vehicles:,} vehicles", mean(seconds for _, seconds in days)
    tables.add("service", fleet, f"{wait_s:.0f} s", f"{delay_s:.0f} s", f"{served:.2%}", *goals)
    tables.units(f"Pooled, {fleet}", day_s, unit_s, "8", "4")
    return day_s
