"""The rules and the cost as a CP-SAT model."""

from collections import defaultdict
from itertools import combinations, pairwise
from typing import Any

from openhail_rail.clock import DAY_MIN
from openhail_rail.solver.variables import RunVariables, Term
from openhail_rail.task import (
    MAX_DELAY_MIN,
    Problem,
    TrainSet,
)


class Formulation:
    def __init__(self, model: Any, problem: Problem) -> None:
        self.problem = problem
        self.model = model
        self.runs = {run.train: RunVariables(self.model, problem, run) for run in problem.runs}
        self.horizon_min = problem.now_min + 2 * DAY_MIN
        self.costs: list[Term] = []
        self.stays: dict[str, list[Any]] = defaultdict(list)
        self.unaffected: dict[tuple[int, str], list[Term]] = {}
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

    def _price_stops(self, v: RunVariables) -> None:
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

    def _stay_before_leaving(self, v: RunVariables, index: int, starts: Term, came: Term) -> None:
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

    def _clear_of(self, v: RunVariables, span: tuple[int, int], start: int, end: int) -> list[Term]:
        """Return literals, any of which keeps a run off a stretch for a period."""
        entry, exit_ = span
        return [
            self._holds_if(v.arrival[exit_] <= start),
            self._holds_if(v.departure[entry] >= end),
        ]

    def _keep_out_of_closures(self) -> None:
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

    def _oppose(self, a: RunVariables, b: RunVariables) -> None:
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

    def _follow(self, a: RunVariables, b: RunVariables) -> None:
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
        self, ahead: RunVariables, behind: RunVariables, start: int, end: int, when: list[Term]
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
