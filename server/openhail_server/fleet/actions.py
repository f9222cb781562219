"""From an action on the wire, dense or sparse, to the form that the environment takes."""

from typing import Any, NamedTuple

import numpy as np

from openhail_core.errors import MalformedActionError
from openhail_core.schema.codes import move_code
from openhail_core.wire.arrays import DTYPES


class Sizes(NamedTuple):
    slots: int
    vehicles: int
    locations: int


def dense_action(action: dict[str, Any], sizes: Sizes) -> tuple[Any, ...] | dict[str, Any]:
    """The environment checks the dense forms' shapes and ranges, as it does in process."""
    for dense, sparse in (("serve", "assignments"), ("reposition", "moves")):
        if dense in action and sparse in action:
            raise MalformedActionError(f"The action has both {dense} and {sparse}. Give one.")
    orders = (
        codes_of("serve", action["serve"])
        if "serve" in action
        else _serve(action.get("assignments", ()), sizes),
        codes_of("reposition", action["reposition"])
        if "reposition" in action
        else _reposition(action.get("moves", ()), sizes),
        action.get("epoch", -1.0),
    )
    if not (action.get("routes") or action.get("reassign") or "fare_factors" in action):
        return orders
    return dict(zip(("serve", "reposition", "epoch"), orders, strict=True)) | {
        "routes": action.get("routes"),
        "reassign": action.get("reassign"),
        "fare_factors": codes_of("fare_factors", action.get("fare_factors")),
    }


def codes_of(name: str, codes: Any) -> Any:
    if not isinstance(codes, dict):
        return codes
    dtype, data = DTYPES[codes["dtype"]], codes["data"]
    if len(data) != codes["shape"][0] * dtype.itemsize:
        raise MalformedActionError(
            f"{name} has {len(data)} bytes, which is not {codes['shape'][0]} × {dtype.name}."
        )
    array = np.frombuffer(data, dtype)
    return array if dtype.kind == "f" else array.astype(np.int64)


def _serve(assignments: Any, sizes: Sizes) -> np.ndarray:
    serve = np.full(sizes.slots, sizes.vehicles, np.int64)
    for number, assignment in enumerate(assignments):
        name = f"assignments[{number}]"
        row = _below(sizes.slots, assignment.get("row", 0), name, "row")
        if serve[row] != sizes.vehicles:
            raise MalformedActionError(f"{name} names row {row} a second time. Keep one.")
        serve[row] = _below(sizes.vehicles, assignment["vehicle"], name, "vehicle")
    return serve


def _reposition(moves: Any, sizes: Sizes) -> np.ndarray:
    reposition = np.zeros(sizes.vehicles, np.int64)
    for number, move in enumerate(moves):
        name = f"moves[{number}]"
        vehicle = _below(sizes.vehicles, move["vehicle"], name, "vehicle")
        if reposition[vehicle]:
            raise MalformedActionError(f"{name} names vehicle {vehicle} a second time. Keep one.")
        location = _below(sizes.locations, move["location"], name, "location")
        reposition[vehicle] = move_code(location, move.get("charge", False))
    return reposition


def _below(count: int, index: int, name: str, key: str) -> int:
    if index >= count:
        raise MalformedActionError(
            f"{name}.{key} is {index}, but it should be from 0 to {count - 1}."
        )
    return index
