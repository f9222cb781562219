"""The speed table: `make bench`. Run it on an otherwise idle machine; it takes three minutes."""

import os
import platform
from collections.abc import Callable

from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks import local, peer, remote
from benchmarks.units import BASELINE_UNITS, beside_unit
from openhail_core import load_scenario, warm_up
from openhail_core.scenario.loading import with_overrides
from openhail_server.launch import local_server

TEN_TIMES = {
    "fleet": {"vehicles": 20_000},
    "demand": {"requests_per_day": 400_000},
    "infrastructure": {"posts_per_site": 400},
}
BATCHED = {"decisions": {"on_request": False, "clock_s": 60, "request_slots": 64}}
# The paper's implementation on manhattan-100.
SMALL_BASELINE_UNITS = 0.85


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.3g} µs"


class SpeedTable:
    def __init__(self) -> None:
        self.table = Table("Path", "Time", "Result", "Must", "Aim", box=box.MARKDOWN)
        self.units_s: list[float] = []

    def add(self, path: str, seconds: float | None, *rest: str) -> None:
        self.table.add_row(path, duration(seconds) if seconds else "", *rest)

    def against_baseline(
        self, path: str, measure_s: Callable[[], float], *goals: str, units: float = BASELINE_UNITS
    ) -> None:
        self.add_ratio(path, *beside_unit(measure_s), *goals, units=units)

    def add_ratio(
        self, path: str, seconds: float, unit_s: float, *goals: str, units: float = BASELINE_UNITS
    ) -> None:
        self.units_s.append(unit_s)
        ratio = units * unit_s / seconds
        self.add(path, seconds, f"{ratio:,.{int(ratio < 100)}f} ×", *goals)


def main() -> None:
    warm_up()
    rows, scenario = SpeedTable(), load_scenario("manhattan-2000")
    add, against = rows.add, rows.against_baseline

    against("simulate()", lambda: local.simulate_s(scenario), "200 ×", "500 ×")
    against("env.step, full observations", lambda: local.stepped_day_s(scenario), "15 ×", "25 ×")
    with local_server() as url:
        stepped, unit_s = beside_unit(lambda: remote.time_stepped_day(url))
        rows.add_ratio("Remote, every step", stepped.wall_s, unit_s, "2 ×", "4 ×")
        empty = remote.time_empty_round_trips(url)
        dispatched = "Remote, with a dispatcher"
        against(dispatched, lambda: remote.time_dispatched_day(url).wall_s, "100 ×", "300 ×")
    large_s, growth = local.growth(scenario, with_overrides(scenario, TEN_TIMES))
    add("20,000 vehicles, simulate()", large_s, f"{growth:.1f} × the time of 2,000", "15 ×", "11 ×")
    speedup = f"{local.thread_speedup(scenario):.2f} × one thread"
    add("Vector env of 16 on 2 threads", None, speedup, "1.7 ×", "1.9 ×")
    add("Each further env", None, f"{local.memory_per_env_mb():.1f} MB", "10 MB", "5 MB")
    env = local.env_at_noon(scenario)
    both_s = local.median_s(lambda: env.restore(env.snapshot()), 1000)
    size = f"{len(env.snapshot()) / 1e6:.1f} MB"
    add("Snapshot and restore, mid-day", both_s, size, "1 ms", "0.2 ms")

    against("simulate(), random", lambda: local.simulate_s(scenario, "random", 5))
    against("simulate(), planner", lambda: local.simulate_s(scenario, "planner", 3), "20 ×")
    batched, small = with_overrides(scenario, BATCHED), load_scenario("manhattan-100")
    against("simulate(), 64 slots each minute", lambda: local.simulate_s(batched, repeats=5))
    own = "simulate(), manhattan-100 and its baseline"
    against(own, lambda: local.simulate_s(small), units=SMALL_BASELINE_UNITS)
    for mask in (env.assignment_mask, env.reposition_mask):
        add(f"{mask.__name__}()", local.median_s(mask, 500))
    step_s, empty_s = stepped.wall_s / stepped.calls, empty.wall_s / empty.calls
    add("Empty WebSocket round trip", empty_s)
    add("One remote step", step_s, f"{step_s / empty_s:.1f} × the empty trip")
    (peer_s, minutes), unit_s = beside_unit(lambda: peer.time_peer_day(scenario))
    rows.add_ratio(f"ride-gym, extrapolated from {minutes} minutes", peer_s, unit_s)
    add("openhail run, compiling", local.command_s(cold=True), "", "60 s")
    add("openhail run, later", local.command_s(cold=False), "", "3 s")

    console = Console(width=130)
    console.print(rows.table)
    console.print(
        f"One unit took {min(rows.units_s):.2f} to {max(rows.units_s):.2f} s, and the baseline is "
        f"{BASELINE_UNITS:g} units. {os.cpu_count()} cores, {platform.machine()}, "
        f"Python {platform.python_version()}.\n"
        "ride-gym's model differs: it steps each minute, and has no batteries or charging."
    )


if __name__ == "__main__":
    main()
