"""Hands an observation to the kernels, which index without checks, as arrays known to fit."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from openhail_core.engine.allocation import Records, new_locations
from openhail_core.engine.observed_state import ObservedState
from openhail_core.engine.policy.observed import POST_SEEN, Rows, Scratch, Vehicles
from openhail_core.engine.support.flag_scan import new_flags
from openhail_core.engine.travel.nearby import measure_reserves
from openhail_core.engine.world import world_of
from openhail_core.errors import OpenhailError
from openhail_core.scenario.settings import Scenario

_FLOAT, _INTEGER = np.dtype(np.float64), np.dtype(np.int32)
_PATHS = (
    *("V.loc", "V.node", "V.time", "V.Q", "V.type"),
    *("request.time", "request.orig", "request.dest", "request.distance_km"),
)


class ObservationReader:
    """Reads one scenario's observations, with arrays or plain lists as fields. For one thread."""

    def __init__(self, scenario: Scenario) -> None:
        self.world = world_of(scenario)
        records = Records(scenario)
        self.kind = records.kind
        self.vehicles = vehicles = scenario.fleet.vehicles
        self.slots = slots = scenario.decisions.request_slots
        self.locations = len(scenario.layout.posts)
        self.scratch = Scratch(
            locations=new_locations(scenario, records),
            location_columns=np.zeros((5, self.locations)),
            requests=np.empty(slots, records.request),
            flags=new_flags(vehicles),
            listed=np.empty(vehicles, np.int32),
            battery_kwh=scenario.layout.battery_kwh.copy(),
            posts_seen=np.empty(vehicles, POST_SEEN),
        )
        sites = scenario.infrastructure
        self._has_outages = bool(sites.outages or sites.random_outages)
        self._has_nodes, self._no_nodes = records.has_nodes, np.empty(0, _INTEGER)
        self._shapes = (
            *(
                (vehicles, 2),
                (vehicles * records.has_nodes,),
                (vehicles,),
                (vehicles,),
                (vehicles,),
            ),
            *((slots,), (slots, 2), (slots, 2), (slots,)),
        )
        self._measure_posts()
        # Where vehicles hold stops, rides are worked out on a whole state.
        self.observed_state = ObservedState(scenario) if scenario.has_stops else None

    def read(self, observation: Mapping[str, Any]) -> tuple[float, Vehicles, Rows]:
        """Return the time, the vehicles and the request rows, and note the posts in service."""
        array = np.ascontiguousarray
        try:
            fleet, request, now_s = observation["V"], observation["request"], observation["time"]
            loc, time_s = array(fleet["loc"], _FLOAT), array(fleet["time"], _FLOAT)
            energy, job = array(fleet["Q"], _FLOAT), array(fleet["type"], _INTEGER)
            nodes = array(fleet["node"], _INTEGER) if self._has_nodes else self._no_nodes
            issued_s, km = array(request["time"], _FLOAT), array(request["distance_km"], _FLOAT)
            origin, destination = array(request["orig"], _FLOAT), array(request["dest"], _FLOAT)
            if self._has_outages:
                self._note_capacity(observation["chargers"]["capacity"])
        except (KeyError, TypeError) as error:
            raise OpenhailError(
                f"This is not a whole observation ({error!r}). Pass the dict that comes first in "
                "what reset() or step() returns."
            ) from None
        shapes = (
            *(loc.shape, nodes.shape, time_s.shape, energy.shape, job.shape),
            *(issued_s.shape, origin.shape, destination.shape, km.shape),
        )
        if shapes != self._shapes:
            path, shape, expected = next(
                row for row in zip(_PATHS, shapes, self._shapes, strict=True) if row[1] != row[2]
            )
            raise OpenhailError(
                f"The observation's {path} has shape {shape}, but the scenario gives it "
                f"{expected}. Pass one observation of this scenario."
            )
        return float(now_s), (loc, nodes, time_s, energy, job), (issued_s, origin, destination, km)

    def _note_capacity(self, capacity: Any) -> None:
        locations = self.scratch.locations
        if not np.array_equal(locations["capacity"], capacity):
            locations["capacity"] = capacity
            self._measure_posts()

    def _measure_posts(self) -> None:
        locations = self.scratch.locations
        measure_reserves(self.world.travel, self.world.near_sites, locations)
        for row, name in enumerate(("x_km", "y_km", "node", "reserve_km")):
            if name in locations.dtype.names:  # type: ignore[operator]
                self.scratch.location_columns[row] = locations[name]
        self.scratch.posts_seen["x_km"] = np.nan
