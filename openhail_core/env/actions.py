"""Turns whatever a policy returned into the arrays that the engine takes."""

import math
import reprlib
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
            "(serve, reposition, epoch)."
        )
    return (
        parse_codes("serve", action[0], slots, vehicles),
        parse_codes("reposition", action[1], vehicles, 2 * locations),
        _parse_epoch(action[2]),
    )


def check_ranges(serve: np.ndarray, reposition: np.ndarray, vehicles: int, locations: int) -> None:
    check_range("serve", serve, vehicles)
    check_range("reposition", reposition, 2 * locations)


def check_range(name: str, values: np.ndarray, highest: int) -> None:
    if values.min() < 0 or values.max() > highest:
        index = int(np.argmax((values < 0) | (values > highest)))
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
