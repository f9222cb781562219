"""An episode as a network: rides, each in a few slots of its pickup window, and their ends."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from openhail_core.experiments.bound.periods import Periods, divide_horizon, odometer_km
from openhail_core.scenario.drawing import draw_fleet, draw_requests
from openhail_core.scenario.settings import Scenario

# Where and when an empty drive can start (a tail) or must end (a head). Positions are scaled and
# turned so that their norm is the scenario's distance. `clock_km` is a head's latest time and
# minus a tail's earliest, so that their sum is the time between. `rank` does the same for the
# requests' order of issue. `post_km` is the distance to the closest post.
END = np.dtype(
    [
        *[(name, "f8") for name in ("u_km", "v_km", "clock_km", "post_km")],
        *[(name, "i4") for name in ("rank", "period")],
    ]
)
# Far wider than the engine's tolerance, so that its rounding never makes a route that we lack.
_GRACE_S = 1e-5


class Network(NamedTuple):
    """Slot k of request r is head r × slots + k. Tails are the same, and then the vehicles."""

    slots: int
    net_fare: np.ndarray  # by request: the fare less the cost of the ride itself
    ride_km: np.ndarray  # by request
    heads: np.ndarray  # END rows
    tails: np.ndarray  # END rows
    ride_periods: np.ndarray  # (heads, 2): the first and last in which the ride can use energy
    on_grid: bool  # whether distance is |u| + |v|
    in_order: bool  # whether requests can be assigned only in their order of issue
    cost_per_km: float  # of an empty drive; never negative
    bonus: float  # the most that a negative cost_per_km pays for empty driving
    kwh_per_km: float  # the lowest in the fleet
    start_kwh: float  # of the whole fleet
    storage_kwh: float  # the most that the whole fleet can hold
    periods: Periods


def build_network(scenario: Scenario, seed: int, slots: int) -> Network:
    layout, prices, horizon = scenario.layout, scenario.prices, scenario.horizon
    periods, fleet = divide_horizon(scenario), draw_fleet(scenario, seed)
    wait_s = scenario.demand.max_wait_s + _GRACE_S
    requests = draw_requests(scenario, seed)
    issued_s = requests["time_s"]
    requests = requests[(issued_s + wait_s >= horizon.start_s) & (issued_s <= horizon.end_s)]
    origin_km, destination_km = (
        np.column_stack([requests[f"{end}_x_km"], requests[f"{end}_y_km"]])
        for end in ("origin", "destination")
    )
    ride_km = requests["distance_km"]
    fare = prices.base_fare + prices.fare_per_km * np.hypot(*(origin_km - destination_km).T)

    opens_km = odometer_km(layout, np.maximum(requests["time_s"], horizon.start_s) - _GRACE_S)
    closes_km = odometer_km(layout, requests["time_s"] + wait_s)
    edges_km = np.linspace(opens_km, closes_km, slots + 1, axis=1)
    earliest_km, latest_km = edges_km[:, :-1].ravel(), edges_km[:, 1:].ravel()
    length_km, ranks = ride_km.repeat(slots), np.arange(1, len(requests) + 1).repeat(slots)

    def ends(
        position_km: np.ndarray, copies: int, time_km: np.ndarray, rank: np.ndarray | int, sign: int
    ) -> np.ndarray:
        rows = _locate(scenario, position_km).repeat(copies)
        rows["rank"] = sign * rank
        rows["clock_km"], rows["period"] = sign * time_km, periods.at(time_km)
        return rows

    start_km = periods.edges_km[:1]
    longest_km = odometer_km(layout, horizon.end_s + wait_s) - start_km[0]
    targets_kwh = layout.battery_kwh * scenario.charging.target_soc
    return Network(
        slots=slots,
        net_fare=fare - prices.cost_per_km * ride_km,
        ride_km=ride_km,
        heads=ends(origin_km, slots, latest_km, ranks, 1),
        tails=np.concatenate(
            [
                ends(destination_km, slots, earliest_km + length_km, ranks, -1),
                ends(fleet.position_km, 1, start_km, 0, -1),
            ]
        ),
        ride_periods=periods.at(np.column_stack([earliest_km, latest_km + length_km])),
        on_grid=scenario.travel.grid_angle_deg is not None,
        in_order=not scenario.decisions.keep_requests,
        cost_per_km=max(prices.cost_per_km, 0.0),
        bonus=max(-prices.cost_per_km, 0.0) * scenario.fleet.vehicles * longest_km,
        kwh_per_km=layout.consumption_kwh_per_km.min(),
        start_kwh=fleet.energy_kwh.sum(),
        storage_kwh=np.maximum(targets_kwh, fleet.energy_kwh).sum(),
        periods=periods,
    )


def _locate(scenario: Scenario, position_km: np.ndarray) -> np.ndarray:
    layout, grid_angle_deg = scenario.layout, scenario.travel.grid_angle_deg
    angle = math.radians(grid_angle_deg or 0.0)
    cos, sin = math.cos(angle), math.sin(angle)

    def turned_km(points_km: np.ndarray) -> np.ndarray:
        x_km, y_km = (points_km - layout.midpoint_km).T * layout.detour_factor
        return np.column_stack([x_km * cos - y_km * sin, x_km * sin + y_km * cos])

    rows, own_km = np.zeros(len(position_km), END), turned_km(position_km)
    rows["u_km"], rows["v_km"] = own_km.T
    # Infinite where there is no post at all.
    sites = KDTree(turned_km(layout.location_km[layout.posts > 0]))
    rows["post_km"] = sites.query(own_km, p=2 if grid_angle_deg is None else 1)[0]
    return rows
