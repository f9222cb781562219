"""Lays a scenario's keys over those of the one that it extends."""

import warnings
from collections.abc import Mapping
from typing import Any

from openhail_core.scenario.idle_keys import REPLACES, TYPES_OWN


def merge(base: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    # Only sections merge: a list, or a table by time of day, is one value.
    merged = base | {"description": ""} | overrides
    for name, section in overrides.items():
        if isinstance(section, Mapping) and isinstance(base.get(name), Mapping):
            merged[name] = {**base[name], **section}
    _warn_of_idle_overrides(merged, overrides)
    return merged


def _warn_of_idle_overrides(merged: dict[str, Any], overrides: dict[str, Any]) -> None:
    replaces = REPLACES | {"fleet.types": _set_by_every_type(_get(merged, "fleet.types"))}
    for stronger, weaker_keys in replaces.items():
        inherited = _get(merged, stronger) if _get(overrides, stronger) is None else None
        if inherited is None or inherited is False:
            continue
        for key in weaker_keys:
            if _get(overrides, key) is not None:
                warnings.warn(
                    f"{key} has no effect here, since the scenario that this one extends sets "
                    f"{stronger}. Override {stronger} instead, or with it.",
                    stacklevel=2,
                )


def _set_by_every_type(types: Any) -> list[str]:
    if not isinstance(types, list | tuple) or not types:
        return []
    return [
        f"fleet.{name}"
        for name in TYPES_OWN
        if all(isinstance(kind, Mapping) and kind.get(name) is not None for kind in types)
    ]


def _get(keys: dict[str, Any], path: str) -> Any:
    section, name = path.split(".")
    return keys[section].get(name) if isinstance(keys.get(section), Mapping) else None
