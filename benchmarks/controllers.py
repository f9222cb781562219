"""A day of `manhattan-2000` with `planner` and with `ppo`, against the speed baseline.

python -m benchmarks.controllers
"""

import time

from benchmarks.units import BASELINE_UNITS, measure_unit_s
from openhail_core import load_scenario, make_controller, simulate


def main() -> None:
    scenario = load_scenario("manhattan-2000")
    started_s = time.process_time()
    simulate("manhattan-100", "planner")
    print(f"First episode, with loading or compiling: {time.process_time() - started_s:.1f} s")
    unit_s = measure_unit_s()
    for name in ("planner", "ppo"):
        for kerbside in (True, False):
            times_s = []
            for seed in (1, 2, 3):
                started_s = time.process_time()
                simulate(scenario, make_controller(name, scenario, kerbside=kerbside), seed)
                times_s.append(time.process_time() - started_s)
            median_s = sorted(times_s)[1]
            print(
                f"{name}, kerbside={kerbside}: {median_s:.2f} s, {median_s / unit_s:.2f} units, "
                f"{BASELINE_UNITS * unit_s / median_s:.1f} times the baseline's speed"
            )


if __name__ == "__main__":
    main()
