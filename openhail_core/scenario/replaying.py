"""Which recorded day an episode replays: one that `reset` names, or one drawn from a list."""

import datetime
import difflib
import reprlib
import warnings
from collections.abc import Mapping
from typing import Any

from openhail_core.errors import ScenarioError
from openhail_core.scenario.city_checks import check_drawable
from openhail_core.scenario.dates import possible_dates
from openhail_core.scenario.settings import Scenario


def day_in_options(options: Mapping[str, Any] | None, *known: str) -> datetime.date | None:
    """Return the `replay_day` among a reset's options, and object to any that is not known."""
    if not options:
        return None
    if not isinstance(options, Mapping):
        raise ScenarioError(f"options is {reprlib.repr(options)}, but it should be a dict.")
    known = ("replay_day", *known)
    for key in (key for key in options if key not in known):
        fault = (
            f"The option {reprlib.repr(key)} of reset() has no effect. "
            f"Choose from: {', '.join(known)}."
        )
        # Wrappers and checkers pass options of their own, but a misspelt day plays other demand.
        is_day = len(_readings(options[key])) > 0
        if is_day or difflib.get_close_matches(str(key).lower(), known):
            raise ScenarioError(fault)
        warnings.warn(fault, stacklevel=3)
    return None if (day := options.get("replay_day")) is None else parse_day(day)


def _readings(day: Any) -> set[datetime.date]:
    # As text, dates, datetimes and NumPy's and pandas' own all begin with the date.
    return possible_dates(day if isinstance(day, str) else str(day)[:10])


def parse_day(day: Any) -> datetime.date:
    readings = _readings(day)
    if len(readings) != 1:
        trouble = "ambiguous" if readings else "not a date"
        raise ScenarioError(
            f"replay_day is {reprlib.repr(day)}, which is {trouble}. Write it as 2019-03-05."
        )
    return readings.pop()


def on_day(scenario: Scenario, day: datetime.date | None) -> Scenario:
    """Return the scenario replaying that day, which the city must have; or without one, itself."""
    if day is None or day == scenario.demand.replay_day:
        return scenario
    if scenario.demand.requests:
        raise ScenarioError(
            f"replay_day is {day}, but demand.requests gives the requests. Remove one of them."
        )
    copy = scenario.model_copy(
        update={"demand": scenario.demand.model_copy(update={"replay_day": day})}
    )
    vars(copy)["layout"] = scenario.layout  # and with it the engine's tables
    check_drawable(copy)
    return copy
