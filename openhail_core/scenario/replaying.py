"""Which recorded day an episode replays: one that `reset` names, or one drawn from a list."""

import datetime
import reprlib
import warnings
from collections.abc import Mapping
from typing import Any

from openhail_core.errors import ScenarioError
from openhail_core.scenario.city_checks import check_drawable
from openhail_core.scenario.dates import DateOrder, parse_date
from openhail_core.scenario.settings import Scenario


def day_in_options(options: Mapping[str, Any] | None, *known: str) -> datetime.date | None:
    """Return the `replay_day` among a reset's options, and warn of any that is not known."""
    if not options:
        return None
    if not isinstance(options, Mapping):
        raise ScenarioError(f"options is {reprlib.repr(options)}, but it should be a dict.")
    if unknown := [key for key in options if key not in ("replay_day", *known)]:
        warnings.warn(
            f"The option {reprlib.repr(unknown[0])} of reset() has no effect. "
            f"Choose from: {', '.join(('replay_day', *known))}.",
            stacklevel=3,
        )
    return None if (day := options.get("replay_day")) is None else parse_day(day)


def parse_day(day: Any) -> datetime.date:
    # As text, dates, datetimes and NumPy's and pandas' own all begin with the date.
    text = day.strip() if isinstance(day, str) else str(day)[:10]
    readings = {parse_date(text.upper(), order) for order in DateOrder} - {None}
    if len(readings) != 1:
        trouble = "ambiguous" if readings else "not a date"
        raise ScenarioError(
            f"replay_day is {reprlib.repr(day)}, which is {trouble}. Write it as 2019-03-05."
        )
    return datetime.date.fromisoformat(str(readings.pop()))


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
