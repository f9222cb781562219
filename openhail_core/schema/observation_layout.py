"""An observation's fields, and the one block of memory that is copied and seen through views."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from openhail_core.scenario.clock import DAY_S, QUARTER_S
from openhail_core.scenario.settings import Scenario

Observation = dict[str, Any]


class Field(NamedTuple):
    dtype: str
    shape: str  # of M slots, N vehicles, D locations, S stops, Z zones, K quarter-hours
    quantity: str  # whose range spaces.py gives
    needs: tuple[str, ...] = ()  # the options without which a scenario does not show it


def _float(shape: str, quantity: str, *needs: str) -> Field:
    return Field("<f8", shape, quantity, needs)


def _integer(shape: str, quantity: str, *needs: str) -> Field:
    return Field("<i4", shape, quantity, needs)


# In the order of the block. docs/model.md says what each means.
FIELDS = {
    "time": _float("", "now"),
    "cost_per_kwh": _float("", "tariff", "tariffs"),
    "speed_kmh": _float("", "speed", "speeds"),
    "request.time": _float("M", "issue time"),
    "request.orig": _float("M2", "point"),
    "request.dest": _float("M2", "point"),
    "request.process_time": _float("M", "trip length"),
    "request.distance_km": _float("M", "trip length"),
    "chargers.loc": _float("D2", "point"),
    "V.loc": _float("N2", "point"),
    "V.time": _float("N", "free time"),
    "V.Q": _float("N", "energy"),
    "V.dest": _float("N2", "point"),
    "V.t_dest": _float("N", "free time"),
    "V.q_dest": _float("N", "energy"),
    "V.next_epoch": _float("N", "free time"),
    "V.type": _integer("N", "job"),
    "V.used_charger": _integer("N", "location"),
    "V.target_charger": _integer("N", "location"),
    "V.activity": _integer("N", "activity"),
    "chargers.capacity": _integer("D", "posts"),
    "chargers.occupancy": _integer("D", "posts"),
    "chargers.queue": _integer("D", "vehicles"),
    "epoch_type": _integer("", "epoch"),
    "V.node": _integer("N", "node", "nodes"),
    "request.id": _integer("M", "request", "riders"),
    "request.party": _integer("M", "party", "riders"),
    "request.latest_pickup": _float("M", "stop time", "stops"),
    "request.latest_drop_off": _float("M", "stop time", "stops"),
    "V.position": _float("N2", "point", "stops"),
    "V.turn_loc": _float("N2", "point", "stops"),
    "V.turn_time": _float("N", "free time", "stops"),
    "V.turn_Q": _float("N", "energy", "stops"),
    "stops.loc": _float("NS2", "point", "stops"),
    "stops.time": _float("NS", "stop time", "stops"),
    "stops.latest": _float("NS", "stop time", "stops"),
    "stops.request": _integer("NS", "request", "stops"),
    "stops.change": _integer("NS", "change of load", "stops"),
    "V.load": _integer("N", "load", "stops"),
    "V.stop_count": _integer("N", "stops", "stops"),
    "V.turn_node": _integer("N", "node", "stops", "nodes"),
    "stops.node": _integer("NS", "node or none", "stops", "nodes"),
    "stops.discount": _float("NS", "money", "discounts"),
    "fare_factors": _float("Z", "fare factor", "prices"),
    "request.fare_factor": _float("M", "fare factor", "prices"),
    "request.wanted_time": _float("M", "wanted time", "bookings"),
    "stops.earliest": _float("NS", "stop time", "bookings"),
    "bookings": _integer("ZK", "count", "bookings"),
    "V.traffic": _float("N", "traffic factor", "traffic"),
}
PATHS = tuple(FIELDS)
# Every block has room for these, so that the engine can write them without asking.
_ALWAYS_STORED = ("cost_per_kwh", "speed_kmh")


def _options(scenario: Scenario) -> dict[str, object]:
    has_nodes = scenario.engine_kind.has_nodes
    return {
        "tariffs": scenario.prices.cost_per_kwh_by_time,
        "speeds": scenario.travel.speed_kmh_by_time and not has_nodes,
        "nodes": has_nodes,
        "riders": scenario.shows_riders,
        "stops": scenario.has_stops,
        "discounts": scenario.pools and scenario.prices.pooling_discount,
        "prices": scenario.demand.has_willingness,
        "bookings": scenario.demand.booking_terms,
        "traffic": scenario.has_traffic,
    }


def booked_quarters(scenario: Scenario) -> int:
    """K: how many quarter-hours of bookings the observation shows."""
    if not (terms := scenario.demand.booking_terms):
        return 0
    is_drawn = not (scenario.demand.requests or scenario.demand.replay_day)
    return math.ceil(min(terms.lead_s.high if is_drawn else DAY_S, DAY_S) / QUARTER_S) + 1


class ObservationFormat:
    """The record that holds a whole observation. Fields are named by path, as in "V.loc"."""

    def __init__(self, scenario: Scenario) -> None:
        sizes = dict(zip("MNDS2", (*scenario.sizes, scenario.max_stops, 2), strict=True))
        sizes |= {"Z": scenario.layout.market_zones, "K": booked_quarters(scenario)}
        options = _options(scenario)
        self.paths = tuple(
            path for path in PATHS if all(map(options.__getitem__, FIELDS[path].needs))
        )
        fields = [
            (path, field.dtype, tuple(sizes[size] for size in field.shape))
            for path, field in FIELDS.items()
            if path in self.paths or path in _ALWAYS_STORED
        ]
        self.dtype = np.dtype(fields, align=True)

    @cached_property
    def unpack(self) -> Callable[[np.ndarray], Observation]:
        """Gives views of a block, or of a batch of blocks, as the observation's nested dict."""
        # Written out as one expression, since this runs every step and a loop takes twice as long.
        tree: dict[str, list[str]] = {}
        for group, _, name in sorted(path.partition(".") for path in self.paths):
            tree.setdefault(group, []).extend([f"{name!r}: block['{group}.{name}']"] * bool(name))
        parts = (
            f"{group!r}: {{{', '.join(fields)}}}" if fields else f"{group!r}: block[{group!r}]"
            for group, fields in tree.items()
        )
        return eval(f"lambda block: {{{', '.join(parts)}}}")  # of FIELDS' names, and nothing else

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "unpack"}
