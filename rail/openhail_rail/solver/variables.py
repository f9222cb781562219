"""The choices that the solver makes for one run."""

from itertools import combinations, pairwise
from typing import Any

from openhail_rail.task import (
    LOST_STOP_COST,
    MAX_DELAY_MIN,
    MAX_NEEDED_DWELL_MIN,
    Problem,
    Run,
)

# A CP-SAT variable, linear expression or constant.
Term = Any


class RunVariables:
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
