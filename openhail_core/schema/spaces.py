"""The Gymnasium spaces of a scenario."""

from typing import Any

import numpy as np
from gymnasium import spaces

from openhail_core.scenario.city import bundled_cities
from openhail_core.scenario.city_format import LONGEST_TRIP_KM
from openhail_core.scenario.clock import HOUR_S
from openhail_core.scenario.keys import MOST_TRAFFIC_DEVIATIONS
from openhail_core.scenario.quantities import MOST_SEATS
from openhail_core.scenario.settings import Scenario
from openhail_core.scenario.travel_estimates import longest_ride
from openhail_core.schema import codes
from openhail_core.schema.fares import fare_for
from openhail_core.schema.observation_layout import FIELDS, ObservationFormat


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
    packing, ranges = ObservationFormat(scenario), _ranges(scenario)
    tree: dict[str, Any] = {}
    for path in packing.paths:
        field, ends = packing.dtype[path], ranges[FIELDS[path].quantity]
        low, high = (np.broadcast_to(end, field.shape).astype(field.base) for end in ends)
        group, _, name = path.rpartition(".")
        branch = tree.setdefault(group, {}) if group else tree
        branch[name] = spaces.Box(low, high, field.shape, field.base.type)
    return spaces.Dict(
        {name: spaces.Dict(part) if isinstance(part, dict) else part for name, part in tree.items()}
    )


def _ranges(scenario: Scenario) -> dict[str, tuple[Any, Any]]:
    """Return the lowest and highest value of each quantity."""
    layout, demand = scenario.layout, scenario.demand
    given_km = (demand.requests and demand.requests.distance_km) or [0.0]
    # `reset` can name a day of any imported city, which a client may not have.
    may_replay = not demand.requests and scenario.city not in (None, *bundled_cities())
    recorded_km = max(*given_km, LONGEST_TRIP_KM if may_replay else 0.0)
    (trip_km, drive_s), streets = longest_ride(layout, recorded_km), layout.streets
    least_kw = min(layout.power_kw.min(), layout.charge_kw.min())
    least_kw = min(least_kw, scenario.infrastructure.site_limit_kw or np.inf)
    least_kw *= scenario.charging.taper_end_share if scenario.charging.taper_from_soc < 1 else 1
    charge_s = layout.battery_kwh.max() / least_kw * HOUR_S
    end_s = scenario.horizon.end_s

    drive_s += scenario.fleet.boarding_s + (demand.max_delay_s or 0.0) * scenario.pools
    terms, factors = demand.booking_terms, scenario.decisions.fare_factors
    wanted_s, most_factor = (
        end_s + 1 + (terms.release_s if terms else 0),
        factors.high if factors else 1,
    )
    given = (demand.requests and demand.requests.traffic) or [(1.0, 1.0)]
    traffic = max(np.max(given), np.exp(MOST_TRAFFIC_DEVIATIONS * layout.traffic_noise)) + 1e-9
    if scenario.has_traffic:  # Each stop may be late.
        drive_s *= traffic * scenario.max_stops
    free_s = wanted_s + demand.max_wait_s + max(drive_s, charge_s)
    line_km = np.hypot(*np.ptp(layout.bounds_km, axis=0))
    fare = fare_for(abs(scenario.prices.base_fare), abs(scenario.prices.fare_per_km), line_km)
    last_node, prices = len(streets.node_km) - 1 if streets else 0, layout.cost_per_kwh["value"]
    return {
        "now": (0.0, end_s),
        "epoch": (codes.AT_RESET, codes.AT_HORIZON),
        "tariff": (min(prices.min(), 0.0), max(prices.max(), 1.0)),
        "speed": (0.0, layout.speed_kmh["value"].max()),
        "issue time": (0.0, end_s + 1),
        "wanted time": (0.0, wanted_s),
        "fare factor": (0.0, most_factor),
        "traffic factor": (0.0, traffic),
        "money": (-fare * most_factor - 1, fare * most_factor + 1),
        "count": (0, np.iinfo(np.int32).max - 1),
        "free time": (0.0, free_s),
        "stop time": (-1.0, free_s),
        # Interpolation may round a point on the area's edge to just outside it.
        "point": (layout.bounds_km[0] - 1e-6, layout.bounds_km[1] + 1e-6),
        "trip length": (-1.0, trip_km),
        "posts": (0, max(layout.posts.max(), 1)),
        "vehicles": (0, scenario.fleet.vehicles),
        "energy": (0.0, layout.battery_kwh),
        "job": (codes.DROPPED_OFF, codes.SERVING),
        "activity": (0, len(codes.ACTIVITIES) - 1),
        "location": (codes.NONE, len(layout.posts) - 1),
        "node": (0, last_node),
        "node or none": (codes.NONE, last_node),
        "request": (codes.NONE, np.iinfo(np.int32).max - 1),
        "party": (0, MOST_SEATS),
        "load": (0, np.minimum(layout.seats, MOST_SEATS)),
        "change of load": (-MOST_SEATS, MOST_SEATS),
        "stops": (0, scenario.max_stops),
    }
