"""The optimum, from CP-SAT. It shares the problem's data with the simulator, and no logic.

A leg joins two neighbouring stations, and a block two neighbouring stations where trains can turn.
Each run has a Boolean for each block that it may cover, and a delay for each leg. Times are whole
minutes and a train may be held at any station, so every solution is a plan and every legal plan
is a solution.
"""

from dataclasses import dataclass
from typing import Any

from openhail_core.errors import import_extra
from openhail_rail.clock import clock
from openhail_rail.solver.formulation import Formulation
from openhail_rail.solver.variables import RunVariables
from openhail_rail.task import Problem

cp_model = import_extra("ortools.sat.python.cp_model", "rail")


@dataclass(frozen=True)
class Solution:
    """`plan` and `cost` are None if none was found; with `optimal`, none exists."""

    plan: list[dict[str, Any]] | None
    cost: int | None
    optimal: bool


def solve(problem: Problem, max_effort: float | None = None) -> Solution:
    """Find a cheapest legal plan.

    `max_effort` is in CP-SAT's deterministic seconds. With that limit and one worker, the answer
    does not depend on the machine's speed or load.
    """
    formulation = Formulation(cp_model.CpModel(), problem)
    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1
    # The linear relaxation of either-or constraints is too weak to repay its time.
    solver.parameters.linearization_level = 0
    # The first plans found are very poor, and halving the cost beats improving it step by step.
    solver.parameters.binary_search_num_conflicts = 300
    if max_effort is not None:
        solver.parameters.max_deterministic_time = max_effort
    status = solver.solve(formulation.model)
    assert status != cp_model.MODEL_INVALID, formulation.model.validate()
    if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return Solution(None, None, status == cp_model.INFEASIBLE)
    plan = _read_plan(solver, problem, formulation.runs)
    return Solution(plan, round(solver.objective_value), status == cp_model.OPTIMAL)


def _read_plan(
    solver: Any, problem: Problem, runs: dict[str, RunVariables]
) -> list[dict[str, Any]]:
    entries = []
    for train_set in problem.sets:
        ready_min = train_set.ready_min
        for train in train_set.trains:
            v = runs[train]
            if solver.value(v.cancelled):
                entries.append({"train": train, "cancel": True})
                continue
            first, last = next(key for key, chosen in v.extents.items() if solver.value(chosen))
            entries.append(_read_entry(solver, problem, v, first, last, ready_min))
            ready_min = solver.value(v.arrival[last]) + problem.line.turn_min
    order = list(runs)
    changed = [entry for entry in entries if len(entry) > 1]
    return sorted(changed, key=lambda entry: order.index(entry["train"]))


def _read_entry(
    solver: Any, problem: Problem, v: RunVariables, first: int, last: int, ready_min: int
) -> dict[str, Any]:
    calls = v.run.calls
    entry: dict[str, Any] = {"train": v.run.train}
    if first > 0:
        entry["from"] = calls[first].point
    if last < len(calls) - 1:
        entry["to"] = calls[last].point
    for index in v.stations:
        if max(first, v.free_from) <= index < last:
            able_min = ready_min
            if index > first:
                able_min = solver.value(v.arrival[index]) + v.dwell(index)
            leaves_min = solver.value(v.departure[index])
            if leaves_min > max(able_min, calls[index].departure_min, problem.now_min):
                entry.setdefault("hold", {})[calls[index].point] = clock(leaves_min)
    return entry
