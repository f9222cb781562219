"""The speed table: `make bench`. Run it on an otherwise idle machine; it takes two minutes."""

import os
import platform

from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks import local, peer, remote
from benchmarks.units import BASELINE_UNITS, measure_unit_s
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


def main() -> None:
    warm_up()
    unit_s, scenario = measure_unit_s(), load_scenario("manhattan-2000")
    table = Table("Path", "Time", "Result", "Must", "Aim", box=box.MARKDOWN)

    def against_baseline(path: str, seconds: float, must: str = "", aim: str = "") -> None:
        ratio = BASELINE_UNITS * unit_s / seconds
        table.add_row(path, duration(seconds), f"{ratio:,.{int(ratio < 100)}f} ×", must, aim)

    simulate_s = local.simulate_s(scenario)
    against_baseline("simulate()", simulate_s, "200 ×", "500 ×")
    against_baseline("env.step, full observations", local.stepped_day_s(scenario), "15 ×", "25 ×")
    with local_server() as url:
        stepped = remote.time_stepped_day(url)
        against_baseline("Remote, every step", stepped.wall_s, "2 ×", "4 ×")
        against_baseline(
            "Remote, with a dispatcher", remote.time_dispatched_day(url).wall_s, "100 ×", "300 ×"
        )
        empty = remote.time_empty_round_trips(url)
    large_s = local.simulate_s(with_overrides(scenario, TEN_TIMES), repeats=5)
    scaling = f"{large_s / simulate_s:.1f} × the time of 2,000"
    table.add_row("20,000 vehicles, simulate()", duration(large_s), scaling, "15 ×", "11 ×")
    speedup = f"{local.thread_speedup(scenario):.2f} × one thread"
    table.add_row("Vector env of 16 on 2 threads", "", speedup, "1.7 ×", "1.9 ×")
    table.add_row("Each further env", "", f"{local.memory_per_env_mb():.1f} MB", "10 MB", "5 MB")
    env = local.env_at_noon(scenario)
    both_s = local.median_s(lambda: env.restore(env.snapshot()), 200)
    size = f"{len(env.snapshot()) / 1e6:.1f} MB"
    table.add_row("Snapshot and restore, mid-day", duration(both_s), size, "1 ms", "0.2 ms")

    against_baseline("simulate(), random", local.simulate_s(scenario, "random", 5))
    against_baseline("simulate(), planner", local.simulate_s(scenario, "planner", 3), "20 ×")
    batched_s = local.simulate_s(with_overrides(scenario, BATCHED), repeats=5)
    against_baseline("simulate(), 64 slots matched each minute", batched_s)
    small_s = local.simulate_s(load_scenario("manhattan-100"))
    small = f"{SMALL_BASELINE_UNITS * unit_s / small_s:,.0f} × its own baseline"
    table.add_row("simulate(), manhattan-100", duration(small_s), small)
    for mask in (env.assignment_mask, env.reposition_mask):
        table.add_row(f"{mask.__name__}()", duration(local.median_s(mask, 500)))
    step_s, empty_s = stepped.wall_s / stepped.calls, empty.wall_s / empty.calls
    table.add_row("Empty WebSocket round trip", duration(empty_s))
    table.add_row("One remote step", duration(step_s), f"{step_s / empty_s:.1f} × the empty trip")
    peer_s, minutes = peer.time_peer_day(scenario)
    against_baseline(f"ride-gym, extrapolated from {minutes} minutes", peer_s)
    table.add_row("openhail run, compiling", duration(local.command_s(cold=True)), "", "60 s")
    table.add_row("openhail run, later", duration(local.command_s(cold=False)), "", "3 s")

    console = Console(width=130)
    console.print(table)
    console.print(
        f"One unit is {unit_s:.3f} s, so the baseline is {BASELINE_UNITS * unit_s:.1f} s, and "
        f"simulate() takes {simulate_s / unit_s:.3f} units. {os.cpu_count()} cores, "
        f"{platform.machine()}, Python {platform.python_version()}.\n"
        "ride-gym's model differs: it steps each minute, and has no batteries or charging."
    )


if __name__ == "__main__":
    main()
