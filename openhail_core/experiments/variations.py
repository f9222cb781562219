"""Crosses an experiment's axes into scenarios."""

import contextlib
import itertools
import json
import math
import reprlib
from collections.abc import Iterable, Mapping
from operator import attrgetter
from pathlib import Path
from typing import Any

from openhail_core.errors import ScenarioError
from openhail_core.experiments.config import MOST_EPISODES, Config, refuse_repeats
from openhail_core.experiments.results import Variation
from openhail_core.scenario.idle_keys import idle_keys
from openhail_core.scenario.keys import Section
from openhail_core.scenario.loading import load_scenario
from openhail_core.scenario.settings import Scenario
from openhail_core.scenario.validation import validate

_MOST_VARIATIONS = 2000
_SECTIONS = {
    name for name, field in Scenario.model_fields.items() if isinstance(field.default, Section)
}

# The values of an axis, by label. Each sets some keys, spelled "section.key".
_Axis = dict[str, dict[str, Any]]


def cross_axes(config: Config, folder: Path) -> list[Variation]:
    """Return every combination of the axes' values, checked. Paths start at `folder`."""
    axes = {name: _read_axis(name, values) for name, values in config.vary.items()}
    if isinstance(config.scenario, list):
        refuse_repeats("vary", ["scenario", *axes], "Rename that axis.")
        labels = [_name_of(source, number) for number, source in enumerate(config.scenario, 1)]
        bases = [{"extends": source} for source in config.scenario]
        axes = {"scenario": _labelled("scenario", labels, bases)} | axes
    count = math.prod(map(len, axes.values()))
    episodes = count * len(config.controllers) * len(config.seed_list)
    if count > _MOST_VARIATIONS or episodes > MOST_EPISODES:
        raise ScenarioError(
            f"The experiment has {count:,} variations and {episodes:,} episodes, but the limits "
            f"are {_MOST_VARIATIONS:,} and {MOST_EPISODES:,}. Split it."
        )
    with contextlib.chdir(folder):
        variations = [
            _combine(config, axes, dict(zip(axes, labels, strict=True)))
            for labels in itertools.product(*axes.values())
        ]
    refuse_repeats("The list of variations", (each.label for each in variations), "Relabel one.")
    refuse_idle_keys([variation.scenario for variation in variations], _keys_set(axes))
    return variations


def refuse_idle_keys(scenarios: list[dict[str, Any]], varied: Iterable[str]) -> None:
    """Refuse a key that is varied to no effect: the study would wrongly find no difference."""
    loaded = [validate(keys) for keys in scenarios]
    idle = [idle_keys(scenario) for scenario in loaded]
    for key in varied:
        if (
            all(key in each for each in idle)
            and len({*map(repr, map(attrgetter(key), loaded))}) > 1
        ):
            raise ScenarioError(f"{key} is varied, but has no effect {idle[0][key]}.")


def _keys_set(axes: dict[str, _Axis]) -> list[str]:
    return [*{key: 0 for axis in axes.values() for keys in axis.values() for key in keys}]


def _read_axis(name: str, values: Any) -> _Axis:
    if isinstance(values, list | tuple):
        labels = [each if isinstance(each, str) else _spell(each) for each in values]
        return _labelled(f"vary.{name}", labels, [dotted({name: value}) for value in values])
    if isinstance(values, Mapping) and all(isinstance(v, Mapping | None) for v in values.values()):
        settings = [dotted(keys or {}) for keys in values.values()]
        return _labelled(f"vary.{name}", list(map(str, values)), settings)
    raise ScenarioError(
        f"vary.{name} is {reprlib.repr(values)}. Give a key its list of values, like "
        "fleet.vehicles: [50, 100], or give labels their keys, like "
        "size: {small: {fleet.vehicles: 50}}."
    )


def _labelled(key: str, labels: list[str], settings: list[dict[str, Any]]) -> _Axis:
    if not labels:
        raise ScenarioError(f"{key} is empty. Give it a value, or remove it.")
    refuse_repeats(key, labels, "Remove one.")
    return dict(zip(labels, settings, strict=True))


def _spell(value: Any) -> str:
    return json.dumps(value, default=str, skipkeys=True).strip('"')


def _name_of(source: Any, number: int) -> str:
    return f"scenario {number}" if isinstance(source, Mapping | Scenario) else str(source)


def dotted(keys: Mapping[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in keys.items():
        if name in _SECTIONS and isinstance(value, Mapping):
            flat |= {f"{name}.{key}": inner for key, inner in value.items()}
        else:
            flat[str(name)] = value
    return flat


def _combine(config: Config, axes: dict[str, _Axis], chosen: dict[str, str]) -> Variation:
    words = [
        f"{name.rpartition('.')[2]}={label}" if isinstance(config.vary.get(name), list) else label
        for name, label in chosen.items()
    ]
    label = ", ".join(words) or _name_of(config.scenario, 1)
    settings = [item for name, value in chosen.items() for item in axes[name][value].items()]
    refuse_repeats(f"The variation {label}", (key for key, _ in settings), "Set it in one axis.")
    keys: dict[str, Any] = {"extends": config.scenario}
    for key, value in settings:
        section, dot, inner = key.partition(".")
        if dot and isinstance(keys.setdefault(section, {}), Mapping):
            keys[section] = {**keys[section], inner: value}
        else:
            keys[key] = value
    try:
        scenario = load_scenario(keys if chosen else config.scenario)
    except ScenarioError as error:
        raise ScenarioError(f"In {label}: {error}") from None
    return Variation(
        label=label,
        axes=chosen,
        scenario=scenario.to_mapping(),
        vehicles=scenario.fleet.vehicles,
        locations=len(scenario.layout.posts),
        posts=int(scenario.layout.posts.sum()),
    )
