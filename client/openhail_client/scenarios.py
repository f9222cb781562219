"""What a server is told of a scenario: its keys and its city's name, never a path."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pydantic_core

from openhail_core.errors import ScenarioError
from openhail_core.scenario.city import bundled_cities
from openhail_core.scenario.files import read_scenario_file
from openhail_core.scenario.loading import ScenarioSource, bundled_scenarios, load_scenario
from openhail_core.scenario.settings import Scenario

_MOST_BASES = 8


def describe_scenario(source: ScenarioSource) -> tuple[Scenario | None, dict[str, Any]]:
    """Return the scenario, or None if only the server has its city, and the keys of `open`."""
    label = Path(source).stem[:200] if isinstance(source, str | Path) else None
    try:
        scenario = load_scenario(source)
    except ScenarioError:
        if (keys := _keys_for_a_city_elsewhere(source)) is None:
            raise
        return None, {"scenario": keys, "label": label}
    order: dict[str, Any] = {"scenario": scenario.to_mapping(), "label": label}
    if scenario.city or scenario.draws_from_city:
        # A scenario that a server has pinned may name a city that is not here.
        with suppress(ScenarioError):
            city = scenario.load_city()
            order["city_digest"] = city.digest
            if streets := scenario.load_streets():
                order["streets_digest"] = streets.digest
            order["scenario"]["city"] = scenario.city and city.name
    return scenario, order


def _keys_for_a_city_elsewhere(source: Any) -> Any:
    """Return the keys, with the files that they extend read in, if they name an unknown city."""
    chain: list[dict[str, Any]] = []
    folder, is_elsewhere = Path.cwd(), None
    while source is not None and not (isinstance(source, str) and source in bundled_scenarios()):
        if isinstance(source, Scenario):
            source = source.to_mapping()
        elif isinstance(source, str | Path) and _exists(folder, source):
            path = folder / Path(source).expanduser()
            source, folder = read_scenario_file(path), path.parent
        if not isinstance(source, Mapping) or len(chain) == _MOST_BASES:
            return None
        keys = dict(source)
        if is_elsewhere is None and "city" in keys:
            city = keys["city"]
            is_name = isinstance(city, str) and Path(city).name == city
            is_elsewhere = is_name and city not in bundled_cities() and not _exists(folder, city)
        elif "city" in keys:
            del keys["city"]  # overridden, and perhaps a path
        source = keys.pop("extends", None)
        chain.append(keys)
    if not is_elsewhere:
        return None
    for keys in reversed(chain):
        source = keys if source is None else keys | {"extends": source}
    return pydantic_core.to_jsonable_python(source, fallback=lambda array: array.tolist())


def _exists(folder: Path, name: str | Path) -> bool:
    try:
        return (folder / Path(name).expanduser()).exists()
    except (OSError, RuntimeError):
        return False
