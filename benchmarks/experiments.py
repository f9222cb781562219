"""Times of the paper's grid and of the upper bound, and how tight the bound is.

    python -m benchmarks.experiments [grid] [SCENARIO ...]

With no arguments it runs the grid, manhattan-100 and manhattan-scarce. It fails if the grid takes
over a minute on two workers, or if a bound misses its limit of time or tightness.
"""

import argparse
import subprocess
import sys
import tempfile
import time

from benchmarks.units import measure_unit_s
from openhail_core import load_scenario, simulate, upper_bound, warm_up
from openhail_core.controllers.registry import BUILT_IN
from openhail_core.experiments.bound.network import build_network

MOST_GRID_S = 60.0
MOST_BOUND_S = {"manhattan-100": 20.0, "manhattan-2000": 300.0}
MOST_SHARE_OF_FARES = {"manhattan-scarce": 0.99}
SEED = 1


def time_grid(unit_s: float) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", "from openhail_cli.main import main; main()", "experiment"]
        started_s = time.perf_counter()
        options = ["--out", folder, "--workers", "2"]
        subprocess.run([*command, "paper-grid", *options], check=True, capture_output=True)
        wall_s = time.perf_counter() - started_s
    print(f"paper-grid, with its report: {wall_s:.1f} s of wall time, {wall_s / unit_s:.1f} units")
    return wall_s <= MOST_GRID_S


def time_bound(name: str, unit_s: float) -> bool:
    scenario = load_scenario(name)
    started_s = time.process_time()
    bound = upper_bound(scenario, SEED)
    cpu_s = time.process_time() - started_s
    fares = build_network(scenario, SEED, slots=1).net_fare.clip(0).sum()
    # The others need trained values, pooling or prices.
    names = [each for each in BUILT_IN if each not in ("adp", "insertion", "surge")]
    shares = [f"{each} {simulate(scenario, each, SEED).reward / bound:.1%}" for each in names]
    print(
        f"{name}: bound {bound:,.0f}, {1 - bound / fares:.2%} below net fares of {fares:,.0f}; "
        f"{cpu_s:.1f} s of CPU, {cpu_s / unit_s:.1f} units; {', '.join(shares)}",
        flush=True,
    )
    is_tight = bound <= MOST_SHARE_OF_FARES.get(name, float("inf")) * fares
    return is_tight and cpu_s <= MOST_BOUND_S.get(name, float("inf"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["grid", "manhattan-100", "manhattan-scarce"])
    parts = parser.parse_args().parts
    started_s = time.process_time()
    warm_up()
    upper_bound({"demand": {"requests_per_day": 2}}, SEED)
    print(f"Compiling or loading: {time.process_time() - started_s:.1f} s")
    unit_s = measure_unit_s()
    print(f"One unit: {unit_s:.2f} s")
    passed = [time_grid(unit_s) if part == "grid" else time_bound(part, unit_s) for part in parts]
    sys.exit(0 if all(passed) else "A limit was missed.")


if __name__ == "__main__":
    main()
