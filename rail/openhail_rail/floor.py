"""The floor: a lower bound on the cost that the disruption makes unavoidable."""

from itertools import combinations

from openhail_rail.cost import run_costs
from openhail_rail.plan import Change
from openhail_rail.simulation import Movement, time_run
from openhail_rail.task import Problem, Run


def floor_cost(problem: Problem) -> int:
    """Sum the least that each run would cost with the line to itself and a set wherever needed."""
    return sum(_least_cost(problem, run) for run in problem.runs)


def _least_cost(problem: Problem, run: Run) -> int:
    turns = [i for i, call in enumerate(run.calls) if problem.line.by_code[call.point].can_turn]
    options = [
        wait_for_closures(problem, run, Change(first, last))
        for first, last in combinations(turns, 2)
        if not run.passed or (first == 0 and last >= len(run.passed))
    ]
    if not run.passed:
        options.append(Movement(run, Change(0, turns[-1], cancel=True), {}))
    return min(sum(item.cost for item in run_costs(problem, option)) for option in options)


def wait_for_closures(problem: Problem, run: Run, change: Change) -> Movement:
    """Run a train alone, adding to `change` a hold before each closed stretch that it meets."""
    times = time_run(problem, run, change, problem.now_min)
    for closure in problem.closures:
        entry, exit_ = sorted(run.index_of.get(end, -1) for end in closure.ends)
        if (
            closure.effect == "closed"
            and max(change.first, len(run.passed)) <= entry < exit_ <= change.last
            and times[entry].departure_min < closure.end_min
            and times[exit_].arrival_min > closure.start_min
        ):
            change.holds[entry] = closure.end_min
            return wait_for_closures(problem, run, change)
    return Movement(run, change, times)
