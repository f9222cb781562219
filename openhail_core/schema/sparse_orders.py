"""Turns an action's `assignments` and `moves`, which list only its orders, into dense arrays."""

import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from openhail_core.errors import MalformedActionError
from openhail_core.schema.codes import move_code


def dense_orders(parts: Mapping[str, Any], slots: int, vehicles: int, locations: int) -> tuple:
    """Return `serve`, `reposition` and `epoch`. What the parts leave out asks for nothing."""
    for dense, sparse in (("serve", "assignments"), ("reposition", "moves")):
        if dense in parts and sparse in parts:
            raise MalformedActionError(f"The action has both {dense} and {sparse}. Give one.")
    return (
        parts["serve"] if "serve" in parts else _serve(parts, slots, vehicles),
        parts["reposition"] if "reposition" in parts else _reposition(parts, vehicles, locations),
        parts.get("epoch", -1.0),
    )


def _serve(parts: Mapping[str, Any], slots: int, vehicles: int) -> np.ndarray:
    serve = np.full(slots, vehicles, np.int64)
    for name, assignment in _listed(parts, "assignments", ("row", "vehicle")).items():
        row = _below(slots, assignment.get("row", 0), name, "row")
        if serve[row] != vehicles:
            raise MalformedActionError(f"{name} names row {row} a second time. Keep one.")
        serve[row] = _below(vehicles, assignment.get("vehicle"), name, "vehicle")
    return serve


def _reposition(parts: Mapping[str, Any], vehicles: int, locations: int) -> np.ndarray:
    reposition = np.zeros(vehicles, np.int64)
    for name, move in _listed(parts, "moves", ("vehicle", "location", "charge")).items():
        vehicle = _below(vehicles, move.get("vehicle"), name, "vehicle")
        if reposition[vehicle]:
            raise MalformedActionError(f"{name} names vehicle {vehicle} a second time. Keep one.")
        location = _below(locations, move.get("location"), name, "location")
        reposition[vehicle] = move_code(location, bool(move.get("charge")))
    return reposition


def _listed(parts: Mapping[str, Any], part: str, keys: tuple[str, ...]) -> dict[str, Mapping]:
    orders = parts.get(part, ())
    if not isinstance(orders, list | tuple) or not all(
        isinstance(order, Mapping) and order.keys() <= set(keys) for order in orders
    ):
        raise MalformedActionError(
            f"{part} is {reprlib.repr(orders)}, but it should list mappings of {', '.join(keys)}."
        )
    return {f"{part}[{number}]": order for number, order in enumerate(orders)}


def _below(count: int, index: Any, name: str, key: str) -> int:
    if not isinstance(index, int | np.integer) or not 0 <= index < count:
        raise MalformedActionError(
            f"{name}.{key} is {reprlib.repr(index)}, but it should be from 0 to {count - 1}."
        )
    return int(index)
