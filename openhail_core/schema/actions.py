"""Turns whatever a policy returned into the arrays that the engine takes."""

import math
import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from openhail_core.errors import MalformedActionError

Action = tuple[np.ndarray, np.ndarray, Any]

_INT64, _FLOAT64 = np.dtype(np.int64), np.dtype(np.float64)


def parse_action(
    action: Any, slots: int, vehicles: int, locations: int
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return `serve` and `reposition` as int64 arrays of the right shapes, and `epoch`.

    Ranges are left to `check_ranges`, or to the engine, which reads every entry anyway.
    """
    if not isinstance(action, tuple | list) or len(action) != 3:
        raise MalformedActionError(
            f"The action is {reprlib.repr(action)}, but it should be a tuple of three: "
            "(serve, reposition, epoch). Only a scenario with fleet.seats takes routes after them."
        )
    return (
        parse_codes("serve", action[0], slots, vehicles),
        parse_codes("reposition", action[1], vehicles, 2 * locations),
        _parse_epoch(action[2]),
    )


def split_routes(action: Any, vehicles: int, max_stops: int) -> tuple[Any, np.ndarray | None]:
    """Return an action without its fourth part, and that part's routes as one int64 array.

    The array has their number, and then for each its vehicle, its length and its request ids.
    """
    if not isinstance(action, tuple | list) or len(action) != 4:
        return action, None
    routes = parse_routes(action[3], vehicles, max_stops)
    parts = [[vehicle, len(ids), *ids] for vehicle, ids in sorted(routes.items())]
    return action[:3], np.concatenate([[len(parts)], *parts], dtype=np.int64)


def parse_routes(routes: Any, vehicles: int, max_stops: int) -> dict[int, list[int]]:
    """Return each named vehicle's order of stops, as request ids. None names no vehicle."""
    if routes is None:
        return {}
    if not isinstance(routes, Mapping):
        raise MalformedActionError(
            f"routes is {reprlib.repr(routes)}, but it should map vehicles to lists of request ids."
        )
    parsed: dict[int, Any] = {}
    for key, ids in routes.items():
        # JSON's keys are text.
        vehicle = int(key) if isinstance(key, str) and key.isdecimal() and len(key) < 10 else key
        if not isinstance(vehicle, int | np.integer) or not 0 <= vehicle < vehicles:
            raise MalformedActionError(
                f"routes names the vehicle {reprlib.repr(key)}, but vehicles are numbered from 0 "
                f"to {vehicles - 1}."
            )
        length = len(ids) if isinstance(ids, list | tuple) or np.ndim(ids) == 1 else 1
        # A longer route is infeasible whatever it holds, so one stop too many stands for the rest.
        ids, length = (ids[: max_stops + 1], max_stops + 1) if length > max_stops else (ids, length)
        parsed[int(vehicle)] = (
            parse_codes(f"routes[{vehicle}]", ids, length, 2**31 - 1).tolist() if length else []
        )
    return parsed


def check_ranges(serve: np.ndarray, reposition: np.ndarray, vehicles: int, locations: int) -> None:
    check_range("serve", serve, vehicles)
    check_range("reposition", reposition, 2 * locations)


def is_in_range(codes: np.ndarray, highest: int) -> bool:
    """Whether int64 codes are all from 0 to `highest`. As unsigned, a negative one is huge."""
    unsigned = codes.view(np.uint64)
    return unsigned.item(unsigned.argmax()) <= highest  # several times quicker than `max`


def check_range(name: str, values: np.ndarray, highest: int) -> None:
    if np.count_nonzero(outside := (values < 0) | (values > highest)):
        index = int(outside.argmax())
        raise MalformedActionError(
            f"{name}[{index}] is {int(values[index])}, but it should be from 0 to {highest}."
        )


def parse_codes(name: str, values: Any, length: int, highest: int) -> np.ndarray:
    if type(values) is np.ndarray and values.dtype is _INT64 and values.shape == (length,):
        # Any other kind of array would have Numba compile the engine again.
        return values if values.flags.carray else values.copy()
    try:
        codes = np.asarray(values)
    except (TypeError, ValueError):
        codes = np.asarray(None)
    if codes.dtype.kind not in "iuf":
        raise MalformedActionError(
            f"{name} is {reprlib.repr(values)}, but it should be {length} whole numbers "
            f"from 0 to {highest}."
        )
    if codes.shape != (length,):
        raise MalformedActionError(
            f"{name} has shape {codes.shape}, but it should have shape ({length},)."
        )
    if codes.dtype.kind == "f" and (broken := ~np.isfinite(codes) | (codes != codes.round())).any():
        index = int(broken.argmax())
        raise MalformedActionError(
            f"{name}[{index}] is {codes[index]}, but it should be a whole number."
        )
    check_range(name, codes, highest)
    return codes.astype(np.int64)


def _parse_epoch(epoch: Any) -> float:
    time_s = math.nan
    if isinstance(epoch, float):
        time_s = float(epoch)
    elif type(epoch) is np.ndarray and epoch.dtype is _FLOAT64 and not epoch.ndim:
        time_s = epoch.item()
    elif not isinstance(epoch, list | tuple):
        value = np.asarray(epoch)
        if value.shape == () and value.dtype.kind in "iuf":
            time_s = float(value)
    if math.isnan(time_s):
        raise MalformedActionError(
            f"epoch is {reprlib.repr(epoch)}, but it should be one number: a time in seconds, "
            "or -1 to ask for nothing."
        )
    return time_s
