"""A city's zones, demand and streets as messages, for a client that lacks the city."""

import dataclasses
from typing import Any

import numpy as np

from openhail_core.geography.demand import UsualDemand
from openhail_core.scenario.streets import ARRAY_TYPES, StreetNetwork
from openhail_core.scenario.zones import Zones
from openhail_core.wire.arrays import unpack_array

Message = dict[str, Any]

MOST_DRIVES = 20_000  # in one `travel` call
_DEMAND_COLUMNS = ("weekday", "quarter", "origin", "destination", "count")


def pack_zones(zones: Zones) -> Message:
    return {name: getattr(zones, name) for name in ("ids", "triangles_km", "triangle_zone")}


def unpack_zones(message: Message) -> Zones:
    arrays = (unpack_array(message[name]) for name in ("triangles_km", "triangle_zone"))
    return Zones(tuple(message["ids"]), *arrays)


def pack_demand(usual: UsualDemand) -> Message:
    columns = {name: getattr(usual, name) for name in _DEMAND_COLUMNS}
    narrow = {name: it.astype(np.min_scalar_type(it.max())) for name, it in columns.items()}
    return narrow | {"trips_per_day": usual.trips_per_day}


def unpack_demand(message: Message) -> UsualDemand:
    columns = {name: unpack_array(message[name]).astype(np.int32) for name in _DEMAND_COLUMNS}
    return UsualDemand(trips_per_day=message["trips_per_day"], **columns)


def pack_streets(streets: StreetNetwork) -> Message:
    return {field.name: getattr(streets, field.name) for field in dataclasses.fields(streets)}


def unpack_streets(message: Message) -> StreetNetwork:
    given = {field.name: message[field.name] for field in dataclasses.fields(StreetNetwork)}
    given.update({name: unpack_array(given[name]) for name in ARRAY_TYPES})
    return StreetNetwork(**given)
