"""A pooled vehicle's stops to come, and its way to them, for the map of a watched session."""

from typing import Any

import numpy as np

from openhail_core import routing
from openhail_core.env.single import OpenhailEnv
from openhail_core.rendering.basemap import KM_DIGITS


def plan_of(env: OpenhailEnv, vehicle: int) -> dict[str, Any]:
    seen, streets = env.packed_observation, env.scenario.layout.streets
    to_come = vehicle, slice(seen["V.stop_count"][vehicle])
    points_km = way_km = seen["stops.loc"][to_come]
    if not len(points_km):
        return {"stops": [], "route_km": []}
    if streets:
        ends = np.append(seen["V.turn_node"][vehicle], seen["stops.node"][to_come])
        way_km = streets.node_km[
            routing.trace_paths(routing.fastest_paths_of(streets), ends[:-1], ends[1:])[0]
        ]
    stops = zip(
        seen["stops.request"][to_come], seen["stops.change"][to_come], points_km, strict=True
    )
    return {
        "stops": [
            {"request": request, "is_pickup": change > 0, "point_km": point_km}
            for request, change, point_km in stops
        ],
        "route_km": np.vstack([seen["V.position"][vehicle], way_km]).round(KM_DIGITS),
    }
