"""The Gymnasium spaces of a scenario."""

from typing import Any

import numpy as np
from gymnasium import spaces

from openhail_core.scenario.city import bundled_cities
from openhail_core.scenario.city_format import LONGEST_TRIP_KM
from openhail_core.scenario.clock import HOUR_S
from openhail_core.scenario.quantities import MOST_SEATS
from openhail_core.scenario.settings import Scenario
from openhail_core.scenario.travel_estimates import longest_ride
from openhail_core.schema import codes
from openhail_core.schema.observation_layout import ObservationFormat

# Interpolation may round a point on the area's edge to just outside it.
_MARGIN_KM = 1e-6


def action_space(scenario: Scenario) -> spaces.Tuple:
    vehicles, locations = scenario.fleet.vehicles, len(scenario.layout.posts)
    return spaces.Tuple(
        [
            spaces.MultiDiscrete(np.full(scenario.decisions.request_slots, vehicles + 1)),
            spaces.MultiDiscrete(np.full(vehicles, 2 * locations + 1)),
            spaces.Box(-1.0, scenario.horizon.end_s + 1, shape=(), dtype=np.float64),
        ]
    )


def observation_space(scenario: Scenario) -> spaces.Dict:
    packing, ranges = ObservationFormat(scenario), observation_ranges(scenario)
    tree: dict[str, Any] = {}
    for path in packing.paths:
        field = packing.dtype[path]
        low, high = (np.broadcast_to(end, field.shape).astype(field.base) for end in ranges[path])
        group, _, name = path.rpartition(".")
        branch = tree.setdefault(group, {}) if group else tree
        branch[name] = spaces.Box(low, high, field.shape, field.base.type)
    return spaces.Dict(
        {name: spaces.Dict(part) if isinstance(part, dict) else part for name, part in tree.items()}
    )


def observation_ranges(scenario: Scenario) -> dict[str, tuple[Any, Any]]:
    """Return the lowest and highest value of each field, by path."""
    layout, demand = scenario.layout, scenario.demand
    given_km = (demand.requests and demand.requests.distance_km) or [0.0]
    # `reset` can name a day of any imported city, which a client may not have.
    may_replay = not demand.requests and scenario.city not in (None, *bundled_cities())
    recorded_km = max(*given_km, LONGEST_TRIP_KM if may_replay else 0.0)
    (trip_km, drive_s), streets = longest_ride(layout, recorded_km), layout.streets
    least_kw = min(layout.power_kw.min(), layout.charge_kw.min())
    least_kw *= scenario.charging.taper_end_share if scenario.charging.taper_from_soc < 1 else 1
    charge_s = layout.battery_kwh.max() / least_kw * HOUR_S
    end_s = scenario.horizon.end_s

    point = (layout.bounds_km[0] - _MARGIN_KM, layout.bounds_km[1] + _MARGIN_KM)
    drive_s += scenario.fleet.boarding_s + (demand.max_delay_s or 0.0) * scenario.pools
    free_time = (0.0, end_s + 1 + demand.max_wait_s + max(drive_s, charge_s))
    stop_time, last_node = (-1.0, free_time[1]), len(streets.node_km) - 1 if streets else 0
    request_id, most_riders = (codes.NONE, np.iinfo(np.int32).max - 1), MOST_SEATS
    energy = (0.0, layout.battery_kwh)
    location = (codes.NONE, len(layout.posts) - 1)
    posts = (0, max(layout.posts.max(), 1))
    prices = layout.cost_per_kwh["value"]
    return {
        "time": (0.0, end_s),
        "epoch_type": (codes.AT_RESET, codes.AT_HORIZON),
        "cost_per_kwh": (min(prices.min(), 0.0), max(prices.max(), 1.0)),
        "speed_kmh": (0.0, layout.speed_kmh["value"].max()),
        "request.time": (0.0, end_s + 1),
        "request.orig": point,
        "request.dest": point,
        "request.process_time": (-1.0, trip_km),
        "request.distance_km": (-1.0, trip_km),
        "chargers.loc": point,
        "chargers.capacity": posts,
        "chargers.occupancy": posts,
        "chargers.queue": (0, scenario.fleet.vehicles),
        "V.loc": point,
        "V.dest": point,
        "V.time": free_time,
        "V.t_dest": free_time,
        "V.next_epoch": free_time,
        "V.Q": energy,
        "V.q_dest": energy,
        "V.type": (codes.DROPPED_OFF, codes.SERVING),
        "V.used_charger": location,
        "V.target_charger": location,
        "V.node": (0, last_node),
        "request.id": request_id,
        "request.party": (0, most_riders),
        "request.latest_pickup": stop_time,
        "request.latest_drop_off": stop_time,
        "V.position": point,
        "V.turn_loc": point,
        "V.turn_time": free_time,
        "V.turn_Q": energy,
        "V.turn_node": (0, last_node),
        "V.load": (0, np.minimum(layout.seats, most_riders)),
        "V.stop_count": (0, scenario.max_stops),
        "stops.loc": point,
        "stops.time": stop_time,
        "stops.latest": stop_time,
        "stops.request": request_id,
        "stops.change": (-most_riders, most_riders),
        "stops.node": (codes.NONE, last_node),
        "V.activity": (0, len(codes.ACTIVITIES) - 1),
    }
