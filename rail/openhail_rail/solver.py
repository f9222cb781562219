"""The optimum, from CP-SAT. It shares the problem's data with the simulator, and no logic.

A leg joins two neighbouring stations, and a block two neighbouring stations where trains can turn.
Each run has a Boolean for each block that it may cover, and a delay for each leg. Times are whole
minutes and a train may be held at any station, so every solution is a plan and every legal plan
is a solution.
"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Any

from openhail_core.errors import import_extra
from openhail_rail.clock import clock
from openhail_rail.task import (
    LOST_STOP_COST,
    MAX_DELAY_MIN,
    MAX_NEEDED_DWELL_MIN,
    Problem,
    Run,
    TrainSet,
)

cp_model = import_extra("ortools.sat.python.cp_model", "rail")

# A CP-SAT variable, linear expression or constant.
Term = Any


@dataclass(frozen=True)
class Solution:
    """`plan` and `cost` are None if none was found; with `optimal`, none exists."""

    plan: list[dict[str, Any]] | None
    cost: int | None
    optimal: bool
    effort: float


class _RunVariables:
    """One run's choices. Dictionaries are keyed by call index."""

    def __init__(self, model: Any, problem: Problem, run: Run) -> None:
        self.run = run
        points = [problem.line.by_code[call.point] for call in run.calls]
        self.rising = points[0].km < points[-1].km
        self.free_from = len(run.passed)
        self.stations = [index for index, point in enumerate(points) if point.is_station]
        self.turns = [index for index, point in enumerate(points) if point.can_turn]
        self.arrival: dict[int, Term] = {i: times[0] for i, times in enumerate(run.passed)}
        self.departure: dict[int, Term] = {i: times[1] for i, times in enumerate(run.passed)}
        if run.passed:
            self.arrival[self.free_from] = run.next_arrival_min
        self.leaves: dict[int, Term] = {}
        self._choose_extent(model)
        self._time_legs(model, problem)

    def _choose_extent(self, model: Any) -> None:
        started = bool(self.run.passed)
        self.extents = {
            (first, last): model.new_bool_var("")
            for first, last in combinations(self.turns, 2)
            if not started or (first == 0 and last >= self.free_from)
        }
        self.cancelled = model.new_constant(0) if started else model.new_bool_var("")
        model.add_exactly_one([self.cancelled, *self.extents.values()])
        for start, end in pairwise(self.turns):
            covers = model.new_bool_var("")
            over = [chosen for (a, b), chosen in self.extents.items() if a <= start and end <= b]
            model.add(covers == sum(over))
            self.leaves.update(dict.fromkeys(range(start, end), covers))

    def _time_legs(self, model: Any, problem: Problem) -> None:
        calls = self.run.calls
        for start, end in pairwise(self.stations):
            if start < self.free_from:
                continue
            runs, call = self.leaves[start], calls[start]
            delay = model.new_int_var(0, MAX_DELAY_MIN, "")
            # A leg that is not run takes the price of a lost stop as its delay. That makes the
            # objective a plain sum of delays, whose bounds propagate before extents are chosen.
            model.add(delay == LOST_STOP_COST).only_enforce_if(~runs)
            for index in range(start, end):
                self.departure[index] = calls[index].departure_min + delay
                self.arrival[index + 1] = calls[index + 1].arrival_min + delay
            if call.departure_min < problem.now_min:
                model.add(self.departure[start] >= problem.now_min).only_enforce_if(runs)
            if start > 0:
                dwells = model.add(self.departure[start] >= self.arrival[start] + self.dwell(start))
                if start in self.turns or start == self.free_from:
                    dwells.only_enforce_if(runs, self.leaves[start - 1])

    def dwell(self, index: int) -> int:
        call = self.run.calls[index]
        return min(call.departure_min - call.arrival_min, MAX_NEEDED_DWELL_MIN)

    def starts_at(self, index: int) -> list[Term]:
        return [chosen for (first, _), chosen in self.extents.items() if first == index]

    def ends_at(self, index: int) -> list[Term]:
        return [chosen for (_, last), chosen in self.extents.items() if last == index]

    def span(self, ends: tuple[str, str]) -> tuple[int, int] | None:
        """Return the calls at which the run enters and leaves a stretch, if it crosses it."""
        if not all(end in self.run.index_of for end in ends):
            return None
        entry, exit_ = sorted(self.run.index_of[end] for end in ends)
        return entry, exit_


class _Formulation:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.model = cp_model.CpModel()
        self.runs = {run.train: _RunVariables(self.model, problem, run) for run in problem.runs}
        self.horizon_min = (
            max(run.calls[-1].arrival_min for run in problem.runs)
            + MAX_DELAY_MIN
            + problem.line.turn_min
            + 24 * 60
        )
        self.costs: list[Term] = []
        self.stays: dict[str, list[Any]] = defaultdict(list)
        for variables in self.runs.values():
            self._price_stops(variables)
        for train_set in problem.sets:
            self._chain(train_set)
        for code, stays in self.stays.items():
            self.model.add_cumulative(stays, [1] * len(stays), problem.line.by_code[code].tracks)
        self._keep_out_of_closures()
        for one, other in combinations(self.runs.values(), 2):
            if one.rising == other.rising:
                self._follow(one, other)
            else:
                self._oppose(one, other)
        self.model.minimize(sum(self.costs))

    def _price_stops(self, v: _RunVariables) -> None:
        calls = v.run.calls
        if v.run.passed:
            late_min = v.arrival[v.free_from] - calls[v.free_from].arrival_min
            if late_min > MAX_DELAY_MIN:
                self.model.add(sum(v.ends_at(v.free_from)) == 0)
        for index in range(v.free_from, len(calls)):
            call = calls[index]
            if not call.stop:
                continue
            if index == len(calls) - 1:
                self.costs.append(v.arrival[index] - call.arrival_min)
            elif index == 0 or index not in v.turns:
                self.costs.append(v.departure[index] - call.departure_min)
            else:
                cost = self.model.new_int_var(0, MAX_DELAY_MIN, "")
                on_leaving = v.departure[index] - call.departure_min
                on_arrival = v.arrival[index] - call.arrival_min
                self.model.add(cost == on_leaving).only_enforce_if(v.leaves[index])
                self.model.add(cost == on_arrival).only_enforce_if(~v.leaves[index])
                self.costs.append(cost)

    def _time(self) -> Term:
        return self.model.new_int_var(0, self.horizon_min, "")

    def _chain(self, train_set: TrainSet) -> None:
        """Carry a set's place and the time that it is ready from each run to the next."""
        model, line = self.model, self.problem.line
        places = [point.code for point in line.points if point.can_turn]
        is_at: dict[str, Term] = {code: int(code == train_set.station) for code in places}
        came: Term = self.problem.now_min
        ready: Term = train_set.ready_min
        for train in train_set.trains:
            v = self.runs[train]
            arrives = self._time()
            is_ready = self._time()
            model.add(arrives == came).only_enforce_if(v.cancelled)
            model.add(is_ready == ready).only_enforce_if(v.cancelled)
            model.add(is_ready == arrives + line.turn_min).only_enforce_if(~v.cancelled)
            for index in v.turns:
                code = v.run.calls[index].point
                starts, ends = model.new_bool_var(""), model.new_bool_var("")
                model.add(starts == sum(v.starts_at(index)))
                model.add(ends == sum(v.ends_at(index)))
                model.add(starts <= is_at[code])
                after = model.new_bool_var("")
                model.add(after == is_at[code] - starts + ends)
                is_at[code] = after
                if v.ends_at(index):
                    model.add(arrives == v.arrival[index]).only_enforce_if(ends)
                if v.starts_at(index) and not v.run.passed:
                    model.add(v.departure[index] >= ready).only_enforce_if(starts)
                if index in v.departure and line.by_code[code].kind == "loop":
                    self._stay_before_leaving(v, index, starts, came)
            came, ready = arrives, is_ready
        if train_set.trains:
            model.add(is_at[train_set.end_station] == 1)
        next_run = train_set.next_run
        goes = self._time()
        model.add_max_equality(goes, [ready, next_run.departure_min if next_run else 0])
        if next_run:
            self.costs.append(next_run.stops * (goes - next_run.departure_min))
        if line.by_code[train_set.end_station].kind == "loop":
            self._stay(train_set.end_station, came, goes, model.new_constant(1))

    def _stay_before_leaving(self, v: _RunVariables, index: int, starts: Term, came: Term) -> None:
        if index < v.free_from:
            return
        since = self._time()
        self.model.add(since == came).only_enforce_if(starts)
        if index > 0:
            self.model.add(since == v.arrival[index]).only_enforce_if(~starts)
        self._stay(v.run.calls[index].point, since, v.departure[index], v.leaves[index])

    def _stay(self, code: str, since: Term, until: Term, present: Term) -> None:
        """Take a track at a loop, from now at the earliest, up to and including `until`."""
        start = self._time()
        self.model.add_max_equality(start, [since, self.problem.now_min])
        end = self._time()
        self.model.add_max_equality(end, [until + 1, self.problem.now_min])
        stay = self.model.new_optional_interval_var(start, self._time(), end, present, "")
        self.stays[code].append(stay)

    def _holds_if(self, condition: Term) -> Term:
        literal = self.model.new_bool_var("")
        self.model.add(condition).only_enforce_if(literal)
        return literal

    def _clear_of(
        self, v: _RunVariables, span: tuple[int, int], start: int, end: int
    ) -> list[Term]:
        """Return literals, any of which keeps a run off a stretch for a period."""
        entry, exit_ = span
        return [
            self._holds_if(v.arrival[exit_] <= start),
            self._holds_if(v.departure[entry] >= end),
        ]

    def _keep_out_of_closures(self) -> None:
        self.unaffected: dict[tuple[int, str], list[Term]] = {}
        for number, closure in enumerate(self.problem.closures):
            for train, v in self.runs.items():
                span = v.span(closure.ends)
                if span is None:
                    continue
                clear = self._clear_of(v, span, closure.start_min, closure.end_min)
                if closure.effect == "one_track":
                    self.unaffected[number, train] = clear
                elif train != closure.stranded_train:
                    self.model.add_bool_or([~v.leaves[span[0]], ~v.leaves[span[1] - 1], *clear])

    def _oppose(self, a: _RunVariables, b: _RunVariables) -> None:
        stretches: list[tuple[tuple[str, str], int | None]] = [
            (section.ends, None) for section in self.problem.line.single_track
        ]
        for index, closure in enumerate(self.problem.closures):
            if closure.effect == "one_track":
                stretches.append((closure.ends, index))
        for ends, number in stretches:
            span_a, span_b = a.span(ends), b.span(ends)
            if not span_a or not span_b or (span_a[1] <= a.free_from and span_b[1] <= b.free_from):
                continue
            a_first = self.model.new_bool_var("")
            both_run = [a.leaves[span_a[0]], b.leaves[span_b[0]]]
            if number is not None:
                # Two intervals and a period share a minute only if each pair of them does.
                clear = self.unaffected[number, a.run.train] + self.unaffected[number, b.run.train]
                both_run += [~literal for literal in clear]
            self.model.add(a.arrival[span_a[1]] <= b.departure[span_b[0]]).only_enforce_if(
                a_first, *both_run
            )
            self.model.add(b.arrival[span_b[1]] <= a.departure[span_a[0]]).only_enforce_if(
                ~a_first, *both_run
            )

    def _follow(self, a: _RunVariables, b: _RunVariables) -> None:
        """Order two runs that go the same way. No halt lets one pass, so a block has one order."""
        for start, end in pairwise(a.turns):
            span = b.span((a.run.calls[start].point, a.run.calls[end].point))
            if span is None:
                continue
            a_first = self.model.new_bool_var("")
            both_run = [a.leaves[start], b.leaves[span[0]]]
            self._lead(a, b, start, end, [a_first, *both_run])
            self._lead(b, a, *span, [~a_first, *both_run])

    def _lead(
        self, ahead: _RunVariables, behind: _RunVariables, start: int, end: int, when: list[Term]
    ) -> None:
        headway_min = self.problem.line.headway_min
        shift = behind.run.index_of[ahead.run.calls[start].point] - start
        for i, j in pairwise(index for index in ahead.stations if start <= index <= end):
            conditions = []
            if j > ahead.free_from or j + shift > behind.free_from:
                conditions.append(behind.departure[i + shift] >= ahead.departure[i] + headway_min)
                conditions.append(behind.arrival[j + shift] >= ahead.arrival[j] + headway_min)
            if j < end and j >= ahead.free_from:
                conditions.append(behind.arrival[j + shift] > ahead.departure[j])
            for condition in conditions:
                self.model.add(condition).only_enforce_if(when)

    def read_plan(self, solver: Any) -> list[dict[str, Any]]:
        entries = []
        for train_set in self.problem.sets:
            ready_min = train_set.ready_min
            for train in train_set.trains:
                v = self.runs[train]
                if solver.value(v.cancelled):
                    entries.append({"train": train, "cancel": True})
                    continue
                first, last = next(key for key, chosen in v.extents.items() if solver.value(chosen))
                entries.append(self._read_entry(solver, v, first, last, ready_min))
                ready_min = solver.value(v.arrival[last]) + self.problem.line.turn_min
        order = list(self.runs)
        changed = [entry for entry in entries if len(entry) > 1]
        return sorted(changed, key=lambda entry: order.index(entry["train"]))

    def _read_entry(
        self, solver: Any, v: _RunVariables, first: int, last: int, ready_min: int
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
                if leaves_min > max(able_min, calls[index].departure_min, self.problem.now_min):
                    entry.setdefault("hold", {})[calls[index].point] = clock(leaves_min)
        return entry


def solve(problem: Problem, max_effort: float | None = None) -> Solution:
    """Find a cheapest legal plan.

    `max_effort` is in CP-SAT's deterministic seconds. With that limit and one worker, the answer
    does not depend on the machine's speed or load.
    """
    formulation = _Formulation(problem)
    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1
    # The linear relaxation of either-or constraints is too weak to repay its time.
    solver.parameters.linearization_level = 0
    if max_effort is not None:
        solver.parameters.max_deterministic_time = max_effort
    status = solver.solve(formulation.model)
    assert status != cp_model.MODEL_INVALID, formulation.model.validate()
    effort = round(solver.response_proto.deterministic_time, 3)
    if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return Solution(None, None, status == cp_model.INFEASIBLE, effort)
    plan = formulation.read_plan(solver)
    return Solution(plan, round(solver.objective_value), status == cp_model.OPTIMAL, effort)
