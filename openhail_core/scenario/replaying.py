"""Which recorded day an episode replays: one that `reset` names, or one drawn from a list."""

import datetime
import difflib
import reprlib
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from openhail_core.errors import ScenarioError
from openhail_core.scenario.city_checks import check_drawable
from openhail_core.scenario.dates import possible_dates
from openhail_core.scenario.settings import Scenario

Days = tuple[datetime.date, ...]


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
    copy = with_days(scenario, day)
    check_drawable(copy)
    return copy


def with_days(scenario: Scenario, days: datetime.date | Days) -> Scenario:
    """Return a copy that replays these days. It needs no city, and checks nothing."""
    copy = scenario.model_copy(
        update={"demand": scenario.demand.model_copy(update={"replay_day": days})}
    )
    vars(copy)["layout"] = scenario.layout  # and with it the engine's tables
    return copy


class _EnvGeography:
    """Stands for the geography of the days that an env plays, whenever it was taken from it."""

    def __init__(self, own: Any) -> None:
        self.present = own

    def for_episode(self, observation: Mapping[str, Any]) -> Any:
        present = self.present
        if isinstance(observation, _ReplayedObservation):
            return present.for_episode(observation)
        # It may be a slice of this env's batch, or come from another episode of the scenario.
        return present.replaying((*present.replay_days, *present.replaying(()).replay_days))

    def __getattr__(self, name: str) -> Any:
        if name == "present":  # while it is being unpickled
            raise AttributeError(name)
        return getattr(self.present, name)


def for_env(scenario: Scenario) -> Scenario:
    """Return an equal scenario of an env's own, whose geography `follow_days` can change."""
    if not scenario.city:  # Only a city that was named can have recorded days.
        return scenario
    copy = scenario.model_copy()
    geography = _EnvGeography(scenario.geography.replaying(()))
    vars(copy).update(layout=scenario.layout, geography=geography)
    return copy


def follow_days(scenario: Scenario, days: Iterable[datetime.date | None]) -> None:
    """Keep an env's forecasts off the days that it plays. None stands for the scenario's own."""
    geography: Any = scenario.geography
    if isinstance(geography, _EnvGeography):
        named = set(days)
        own = scenario.demand.replay_days if None in named else ()
        geography.present = geography.replaying((*filter(None, named), *own))


class _ReplayedObservation(dict[str, Any]):
    replay_day: datetime.date


def marked(observation: dict[str, Any], day: datetime.date | None) -> dict[str, Any]:
    """Note on an observation the day that `reset` named, for a controller made apart from it."""
    if day is None:
        return observation
    observation = _ReplayedObservation(observation)
    observation.replay_day = day
    return observation
