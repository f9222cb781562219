"""From an action on the wire, dense or sparse, to the form that the environment takes."""

from typing import Any, NamedTuple

import numpy as np

from openhail_core.errors import MalformedActionError
from openhail_core.schema.sparse_orders import dense_orders
from openhail_core.wire.arrays import DTYPES


class Sizes(NamedTuple):
    slots: int
    vehicles: int
    locations: int


def dense_action(action: dict[str, Any], sizes: Sizes) -> tuple[Any, ...] | dict[str, Any]:
    """The environment checks the dense forms' shapes and ranges, as it does in process."""
    dense = {
        name: codes_of(name, action[name]) for name in ("serve", "reposition") if name in action
    }
    orders = dense_orders(action | dense, *sizes)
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
