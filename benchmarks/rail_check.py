"""How long `check_plan` takes on every shipped task. Run as `python -m benchmarks.rail_check`."""

import statistics
import time

from benchmarks.units import measure_unit_s
from openhail_rail import RailEpisode, load_pack
from openhail_rail.plan import PlanJson
from openhail_rail.solutions import load_solutions

TARGET_MS = 10.0


def check_ms(episode: RailEpisode, task_id: str, plan: PlanJson) -> float:
    """Return the median CPU time of five calls: reading, simulating, checking and reporting."""
    episode.reset(task_id)
    times_ms = []
    for _ in range(5):
        started_s = time.process_time()
        result = episode.call_tool("check_plan", {"plan": plan})
        times_ms.append(1000 * (time.process_time() - started_s))
        assert result.error is None, result.error
    return statistics.median(times_ms)


def main() -> None:
    pack = load_pack()
    episode = RailEpisode(pack)
    optimal = load_solutions(pack.folder)
    # Sending every train off in the same minute breaks about as many rules as a plan can.
    jammed = {
        task_id: [
            {"train": run.train, "hold": {run.calls[len(run.passed)].point: "23:59"}}
            for run in pack.task(task_id).problem.runs
            if len(run.passed) < len(run.calls) - 1
        ]
        for task_id in optimal
    }
    unit_ms = 1000 * measure_unit_s()
    print(f"{len(optimal)} tasks; one unit is {unit_ms:.0f} ms; the target is {TARGET_MS:g} ms")
    for name, plans in {"optimal": optimal, "empty": {}, "jammed": jammed}.items():
        times_ms = [check_ms(episode, task_id, plans.get(task_id, [])) for task_id in optimal]
        median_ms, worst_ms = statistics.median(times_ms), max(times_ms)
        print(
            f"{name:8} plans: median {median_ms:.2f} ms ({median_ms / unit_ms:.4f} units), "
            f"slowest task {worst_ms:.2f} ms"
        )


if __name__ == "__main__":
    main()
