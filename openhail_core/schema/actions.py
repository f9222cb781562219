"""Turns whatever a policy returned into the arrays that the engine takes."""

import math
import reprlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from openhail_core.errors import MalformedActionError
from openhail_core.scenario.settings import Scenario
from openhail_core.schema.sparse_orders import dense_orders

Action = tuple[np.ndarray, np.ndarray, Any]

_PARTS = (
    "serve",
    "reposition",
    "epoch",
    "routes",
    "reassign",
    "fare_factors",
    "assignments",
    "moves",
)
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
            "(serve, reposition, epoch), or a mapping with such keys. Only a scenario with "
            "fleet.seats takes routes after them."
        )
    return (
        parse_codes("serve", action[0], slots, vehicles),
        parse_codes("reposition", action[1], vehicles, 2 * locations),
        _parse_epoch(action[2]),
    )


class Extras(NamedTuple):
    """The parts of an action that only some scenarios take."""

    routes: dict[int, list[int]]
    reassign: dict[int, int]
    fare_factors: np.ndarray | None  # (Z,)


def split_action(action: Any, scenario: Scenario) -> tuple[Any, Extras | None]:
    """Return an action in any form as a tuple of three, and its other parts if it has any."""
    _, vehicles, _ = sizes = scenario.sizes
    if isinstance(action, tuple | list) and len(action) == 4 and scenario.pools:
        action = dict(zip(_PARTS, action, strict=False))
    if not isinstance(action, Mapping):
        return action, None
    parts = {name: part for name, part in action.items() if part is not None}
    if unknown := [name for name in action if name not in _PARTS]:
        raise MalformedActionError(
            f"The action has the key {reprlib.repr(unknown[0])}. Choose from: {', '.join(_PARTS)}."
        )
    extras = Extras(
        parse_routes(parts.get("routes"), vehicles, scenario.max_stops),
        _parse_reassign(parts.get("reassign", {}), scenario),
        _parse_fare_factors(parts["fare_factors"], scenario) if "fare_factors" in parts else None,
    )
    if extras.routes and not scenario.pools:
        raise MalformedActionError("The action has routes, which need fleet.seats in the scenario.")
    orders = dense_orders(parts, *sizes)
    return orders, extras if any(extras[:2]) or extras.fare_factors is not None else None


def _whole(key: Any) -> Any:
    """JSON's keys are text."""
    return int(key) if isinstance(key, str) and key.isdecimal() and len(key) < 11 else key


def _parse_reassign(moves: Any, scenario: Scenario) -> dict[int, int]:
    if not isinstance(moves, Mapping):
        raise MalformedActionError(
            f"reassign is {reprlib.repr(moves)}, but it should map request ids to vehicles."
        )
    if not moves:
        return {}
    if not scenario.decisions.reassign:
        raise MalformedActionError("The action has reassign, but decisions.reassign is false.")
    vehicles, count = scenario.fleet.vehicles, len(moves)
    if count > (most := vehicles * scenario.max_stops):
        raise MalformedActionError(
            f"reassign names {count} riders, but the fleet has {most} stops."
        )
    ids = parse_codes("reassign's ids", [*map(_whole, moves)], count, 2**31 - 1)
    targets = parse_codes("reassign's vehicles", [*moves.values()], count, vehicles - 1)
    return dict(zip(ids.tolist(), targets.tolist(), strict=True))


def _parse_fare_factors(given: Any, scenario: Scenario) -> np.ndarray:
    if not (span := scenario.decisions.fare_factors):
        raise MalformedActionError(
            "The action has fare_factors, but the scenario lacks decisions.fare_factors."
        )
    zones = scenario.layout.market_zones
    try:
        factors = np.broadcast_to(np.asarray(given).astype(float, casting="same_kind"), zones)
    except (TypeError, ValueError):
        raise MalformedActionError(
            f"fare_factors is {reprlib.repr(given)}, but it should be one number, or one for each "
            f"of the {zones} zones."
        ) from None
    # A float32 at the end of the range may lie just outside it.
    inside = factors.clip(span.low, span.high)
    if (outside := ~(abs(factors - inside) <= 1e-6 * inside)).any():
        raise MalformedActionError(
            f"fare_factors[{outside.argmax()}] is {factors[outside.argmax()]:g}, but it should be "
            f"from {span.low:g} to {span.high:g} (decisions.fare_factors)."
        )
    return inside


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
        vehicle = _whole(key)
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
