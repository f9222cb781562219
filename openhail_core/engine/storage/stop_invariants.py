"""What must hold of riders and stops. Each check yields (whether it holds, what it says)."""

from collections.abc import Iterator

import numpy as np

from openhail_core.engine.state.derived import State
from openhail_core.engine.travel import seam
from openhail_core.engine.world import World
from openhail_core.sampling.riders import SLOWDOWNS
from openhail_core.scenario.clock import INSTANT_S
from openhail_core.schema import codes, records

Checks = Iterator[tuple[object, str]]
_LARGEST = 1e15


def within(values: np.ndarray, low: float, high: float) -> bool:
    # NaN fails both comparisons.
    return not values.size or bool(values.min() >= low and values.max() <= high)


def place_checks(world: World, *arrays: np.ndarray) -> Checks:
    for name, limit in seam.row_limits(world.travel).items():
        for rows in arrays:
            if name in (rows.dtype.names or ()):
                yield within(rows[name], 0, limit - 1), "places are on the streets"


def rider_checks(riders: np.ndarray, zones: np.ndarray) -> Checks:
    yield within(riders["party"], 1, 10**6), "a party has riders"
    yield within(riders["patience_s"], 0, np.inf), "patience is not negative"
    yield within(riders["status"], records.ALONE, records.PRICED_OUT), "riders have a known status"
    if len(zones):
        yield within(riders["zone"], 0, len(zones) - 1), "riders are in zones"
        yield within(zones["fare_factor"], 1e-3, 1e6), "fare factors are positive"
        yield within(riders["fare_factor"], 0, 1e6), "fare factors are positive"
        yield within(riders["booked_s"], -_LARGEST, _LARGEST), "bookings have a time"


def stop_checks(world: World, state: State) -> Checks:
    tours, all_stops, tally = state.tours.tours, state.tours.stops, state.tally[0]
    yield within(tours["count"], 0, all_stops.shape[1]), "stops fit their vehicle's list"
    held = np.arange(all_stops.shape[1]) < tours["count"][:, None]
    stops, vehicles = all_stops[held], np.nonzero(held)[0]
    yield from place_checks(world, tours, stops)
    for rows in (tours, stops):
        for name in rows.dtype.names:
            most = np.inf if name in ("next_event_s", "latest_s", "slack") else _LARGEST
            yield within(rows[name], -_LARGEST, most), "stops are finite"
    yield within(stops["request"], 0, tally["issued"] - 1), "stops are of issued requests"
    yield (state.rides["vehicle"][stops["request"]] == vehicles).all(), "stops suit their rides"
    parties = state.riders["party"][stops["request"]]
    yield (np.abs(stops["change"]) == parties).all(), "a party boards and leaves whole"
    loads = tours["load"][:, None] + np.cumsum(all_stops["change"] * held, axis=1)
    yield (loads[:, -1] == 0).all() and within(loads, 0, np.inf), "every rider is dropped off"
    most_on_board = np.maximum(loads.max(axis=1), tours["load"])
    yield (most_on_board <= world.specs["seats"]).all(), "no vehicle is overfull"
    if world.parameters[0]["has_traffic"]:
        for slowdowns in (
            tours["slowdown"],
            tours["edge_slowdown"],
            *(state.riders[it] for it in SLOWDOWNS),
        ):
            yield within(slowdowns, -0.9995, 1e6), "traffic factors are positive"
    else:
        yield within(stops["latest_s"] - stops["arrive_s"], -1e-6, np.inf), "promises are kept"
        yield not (tours["slowdown"].any() or tours["edge_slowdown"].any()), "there is no traffic"
    yield not tours["hides_traffic"].any(), "every leg has begun"
    yield within(stops["arrive_s"], tally["now_s"] - INSTANT_S, np.inf), "no stop is overdue"
    yield (
        within(stops["leg_km"], 0, np.inf) and within(stops["leg_effort"], 0, np.inf),
        "legs have a length",
    )
    is_busy, job = tours["count"] > 0, state.fleet["job"]
    rides_on = (job == codes.SERVING) | codes.is_driving_to_location(job)
    yield rides_on[is_busy].all(), "a vehicle with stops is on its way"
    yield (tours["next_event_s"][~is_busy] == np.inf).all(), "only stops are due"
