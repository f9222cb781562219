"""A dispatch problem as data. The simulator and the solver share this module and no logic."""

from functools import cached_property
from typing import Literal, NamedTuple

from openhail_rail.line import Line
from openhail_rail.stored import Frozen

LOST_STOP_COST = 30
MAX_DELAY_MIN = 120
# A late train cuts a longer timetabled wait down to this.
MAX_NEEDED_DWELL_MIN = 1


class Call(NamedTuple):
    """A run's timetable at one timing point. `stop` is false where it only passes."""

    point: str
    arrival_min: int
    departure_min: int
    stop: bool


class Run(Frozen):
    """One train from origin to destination, with a call at every timing point on its way.

    A run under way has `passed`, the actual arrival and departure at its first calls, and reaches
    (or has reached) the station after those at `next_arrival_min`. No plan changes these.
    """

    train: str
    calls: tuple[Call, ...]
    passed: tuple[tuple[int, int], ...] = ()
    next_arrival_min: int | None = None

    @cached_property
    def index_of(self) -> dict[str, int]:
        return {call.point: index for index, call in enumerate(self.calls)}


class NextRun(Frozen):
    """A set's first run after the window."""

    train: str
    departure_min: int
    stops: int


class TrainSet(Frozen):
    """A train set, which works `trains` in order from `station`, and must end at `end_station`."""

    name: str
    station: str
    ready_min: int
    trains: tuple[str, ...]
    end_station: str
    next_run: NextRun | None = None


class Closure(Frozen):
    """The stretch between two stations is closed, or down to one track, from start until end."""

    effect: Literal["closed", "one_track"]
    ends: tuple[str, str]
    start_min: int
    end_min: int
    stranded_train: str | None = None


class Problem(Frozen):
    """All that decides whether a plan is legal, and what it costs."""

    line: Line
    now_min: int
    window_end_min: int
    closures: tuple[Closure, ...]
    runs: tuple[Run, ...]
    sets: tuple[TrainSet, ...]

    @cached_property
    def by_train(self) -> dict[str, Run]:
        return {run.train: run for run in self.runs}


class Incident(Frozen):
    """The recorded disruption behind a task."""

    record_id: str
    date: str
    day_type: Literal["weekday", "saturday", "sunday"]
    kind: Literal["broken_down_train", "collision", "signal_failure", "points_failure"]
    cause: str
    duration_min: int
    positions: Literal["timetable", "archive"] = "timetable"


class Task(Frozen):
    """A problem with its origin and the two costs that grading needs. It holds no plan."""

    task_id: str
    incident: Incident
    problem: Problem
    optimum: int
    floor: int
