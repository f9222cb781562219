"""Finds a scenario, follows `extends`, and locates its city."""

import difflib
import functools
import os
import reprlib
from collections.abc import Iterable, Mapping
from importlib import resources
from pathlib import Path
from typing import Any

from openhail_core.errors import ScenarioError
from openhail_core.scenario.batch_slots import gives_slots, with_batch_slots
from openhail_core.scenario.city import bundled_cities
from openhail_core.scenario.city_checks import check_drawable, warn_of_unrecorded_hours
from openhail_core.scenario.files import read_scenario_file
from openhail_core.scenario.idle_keys import warn_of_idle_keys
from openhail_core.scenario.overriding import merge
from openhail_core.scenario.settings import Scenario
from openhail_core.scenario.short_trips import warn_of_short_trips
from openhail_core.scenario.validation import validate

ScenarioSource = str | os.PathLike[str] | Mapping[str, Any] | Scenario

_MOST_BASES = 20


def load_scenario(source: ScenarioSource) -> Scenario:
    """Load a bundled scenario by name, a YAML or JSON file, or a mapping of keys."""
    if isinstance(source, Scenario):
        return source
    if isinstance(source, str) and source in _bundled_files():
        return _load_bundled(source)
    scenario = validate(_gather_keys(source, folder=Path.cwd()))
    if scenario.city is not None and scenario.city not in bundled_cities():
        scenario._city_folder = Path(scenario.city)
    scenario = with_batch_slots(scenario)
    scenario.layout  # noqa: B018 - faults that only the city shows should surface on loading
    check_drawable(scenario)
    warn_of_unrecorded_hours(scenario)
    warn_of_idle_keys(scenario)
    warn_of_short_trips(scenario)
    return scenario


def load_untrusted_scenario(
    source: str | Mapping[str, Any], cities: Mapping[str, Path] | None = None
) -> Scenario:
    """Load a scenario that may name only bundled scenarios, bundled cities and `cities`.

    Nothing in it is opened as a path. Its layout is not built yet, so that the caller can check
    its size first; `scenario.layout` may still raise ScenarioError.
    """
    if isinstance(source, str) and source in _bundled_files():
        return _load_bundled(source)
    scenario = validate(_gather_keys(source, folder=None))
    if scenario.city is not None and scenario.city not in bundled_cities():
        if not cities or scenario.city not in cities:
            offered = [*bundled_cities(), *(cities or ())]
            raise ScenarioError(
                f"city is {reprlib.repr(scenario.city)}, which is not offered here. "
                f"{_choices(scenario.city, offered)} A server offers more with --cities DIR."
            )
        scenario._city_folder = cities[scenario.city]
    return with_batch_slots(scenario)


def with_overrides(scenario: ScenarioSource, overrides: Mapping[str, Any]) -> Scenario:
    """Return a scenario with some keys changed, given by section: {"fleet": {"vehicles": 5}}."""
    return load_scenario({**overrides, "extends": scenario})


def bundled_scenarios() -> list[str]:
    return sorted(_bundled_files())


@functools.cache
def _bundled_files() -> dict[str, Path]:
    folder = Path(str(resources.files("openhail_configs"))) / "scenarios"
    return {path.stem: path for path in folder.glob("*.yaml")}


@functools.cache
def _load_bundled(name: str) -> Scenario:
    return with_batch_slots(validate(_gather_keys(name, folder=None)))


def _gather_keys(source: Any, folder: Path | None, depth: int = 0) -> dict[str, Any]:
    """Return the keys of `source` over its base's. Paths start at `folder`; None bars them."""
    key = "extends" if depth else "The scenario"
    if depth > _MOST_BASES:
        raise ScenarioError(
            f"extends is {reprlib.repr(source)}, which leads in a circle or through more than "
            f"{_MOST_BASES} scenarios. Shorten the chain."
        )
    if isinstance(source, Scenario):
        city = {"city": str(source._city_folder)} if source._city_folder else {}
        keys: dict[str, Any] = source.to_mapping() | city
        if not gives_slots(source):  # They follow from keys that may be about to change.
            del keys["decisions"]["request_slots"]
        return keys
    if isinstance(source, Mapping):
        keys = dict(source)
    elif not isinstance(source, str | os.PathLike):
        raise ScenarioError(
            f"{key} is {reprlib.repr(source)}. Give a bundled name, a file or a mapping of keys."
        )
    elif source in _bundled_files():
        keys = read_scenario_file(_bundled_files()[str(source)])
    elif folder and os.path.isfile(path := folder / os.path.expanduser(source)):  # noqa: PTH111, PTH113
        keys, folder = read_scenario_file(path), path.parent
    else:
        raise ScenarioError(
            f"{key} is {str(source)[:200]!r}, which is not a bundled scenario"
            f"{' or a file' if folder else ''}. {_choices(str(source), bundled_scenarios())}"
        )
    if folder and isinstance(keys.get("city"), str | os.PathLike):
        keys["city"] = _locate_city(str(keys["city"]), folder)
    base = keys.pop("extends", None)
    # A section left empty in YAML reads as null, and changes nothing.
    keys = {name: value for name, value in keys.items() if not _is_empty_section(name, value)}
    return keys if base is None else merge(_gather_keys(base, folder, depth + 1), keys)


def _is_empty_section(name: str, value: Any) -> bool:
    field = Scenario.model_fields.get(name)
    return value is None and field is not None and field.default is not None


def _locate_city(city: str, folder: Path) -> str:
    if city in bundled_cities():
        return city
    path = folder / os.path.expanduser(city)  # noqa: PTH111
    if not os.path.isdir(path):  # noqa: PTH112 - unlike Path's, it takes any text without raising
        raise ScenarioError(
            f"city is {city[:200]!r}, which is neither a bundled city nor a folder. "
            f"{_choices(city, bundled_cities())} Or name a folder written by openhail import-trips."
        )
    return str(path.resolve())


def _choices(name: str, known: Iterable[str]) -> str:
    known = list(known)
    close = difflib.get_close_matches(name[:200].lower(), known, n=1)
    return (f"Did you mean {close[0]}? " if close else "") + f"Choose from: {', '.join(known)}."
