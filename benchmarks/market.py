"""What prices, bookings, re-assignment and traffic cost, and whether they give what they should.

    python -m benchmarks.market [--network FOLDER] [--trips TRIPS.csv.gz]

FOLDER holds the pooling studies' streets, and the file one date's yellow-taxi records.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from scipy import stats

from benchmarks.import_trips import run_import
from benchmarks.local import timed
from benchmarks.pooled_day import SEEDS, city_with, pooled_day
from benchmarks.street_error import read_trips
from openhail_core import load_scenario, make_controller, simulate
from openhail_core.scenario.city import load_city
from openhail_core.scenario.clock import DAY_START_S, HOUR_S
from openhail_core.scenario.loading import with_overrides

ALL_ON = {
    "demand": {"bookings": {"share": 0.2}, "willingness": {}},
    "travel": {"noise": 0.3},
    "prices": {"per_lost_booking": 20, "per_late_min": 0.5},
    "decisions": {"reassign": True, "fare_factors": {}},
}


def cost_of_options() -> None:
    plain, market = load_scenario("bench-pool-v1"), with_overrides("bench-pool-v1", ALL_ON)
    simulate(market, "insertion")
    times_s = [
        [timed(lambda s=s, k=k: simulate(s, "insertion", k))[1] for s in (plain, market)]
        for k in SEEDS
    ]
    plain_s, market_s = np.sum(times_s, axis=0)
    print(f"bench-pool-v1 with every option on takes {market_s / plain_s:.2f} times as long.")


def gain_of_reassigning(city: str) -> None:
    plain = pooled_day(city, 2000)
    moving = with_overrides(plain, {"decisions": {"reassign": True}})
    runs = (plain, "insertion"), (moving, make_controller("insertion", moving, reassign=True))
    simulate(pooled_day(city, 10, 100), "insertion")
    days = [[timed(lambda r=run, k=seed: simulate(*r, k)) for run in runs] for seed in SEEDS]
    served = np.array([[summary.service_rate for summary, _ in pair] for pair in days])
    without_s, with_s = np.array([[seconds for _, seconds in pair] for pair in days]).sum(axis=0)
    low, high = stats.ttest_rel(served[:, 1], served[:, 0]).confidence_interval()
    print(
        f"2,000 vehicles serve {served[:, 0].mean():.2%}, and with re-assignment "
        f"{served[:, 1].mean():.2%}: {100 * low:+.2f} to {100 * high:+.2f} points, in "
        f"{with_s / without_s:.2f} times the time."
    )


def ride_times(path: Path, scratch: Path) -> None:
    """The day's trips are listed, so that each ride stands beside its own record."""
    run_import("import-trips", path, "--out", scratch / "day")
    trips = read_trips(path, load_city(scratch / "day"))
    trips = np.sort(
        trips[(trips["start_s"] >= DAY_START_S) & (trips["duration_s"] < 3 * HOUR_S)],
        order="start_s",
    )
    listed = {"time_s": trips["start_s"] - DAY_START_S}
    listed |= {"origin_km": trips["point_km"][:, 0], "destination_km": trips["point_km"][:, 1]}
    scenario = load_scenario(
        {
            "city": str(scratch / "day"),
            "demand": {"requests": listed, "max_wait_s": 600},
            "fleet": {"vehicles": 7000, "battery_kwh": 2000},
            "travel": {"streets": True, "noise": "city"},
        }
    )
    logs: list = []
    summary = simulate(scenario, "nearest", SEEDS[0], take_log=logs.append)
    rides_s = logs[0].rides["drop_off_s"] - logs[0].rides["pickup_s"]
    ratio = np.nansum(rides_s) / trips["duration_s"][~np.isnan(rides_s)].sum()
    print(
        f"With noise {scenario.layout.traffic_noise:.2f}, {summary.service_rate:.1%} of "
        f"{len(trips):,} trips are served, in {ratio:.3f} of their recorded time."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--network", type=Path)
    parser.add_argument("--trips", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        cost_of_options()
        gain_of_reassigning(city_with(options.network, Path(scratch)))
        if options.trips:
            ride_times(options.trips, Path(scratch))


if __name__ == "__main__":
    main()
