"""An episode as a network: rides, each in a few slots of its pickup window, and their ends."""

from typing import NamedTuple

import numpy as np

from openhail_core.engine.allocation import Records, place_rows, placed_requests
from openhail_core.engine.starting import episode_requests
from openhail_core.engine.world import world_of
from openhail_core.experiments.bound import travel
from openhail_core.experiments.bound.periods import Periods, divide_horizon
from openhail_core.sampling.requests import draw_fleet
from openhail_core.scenario.settings import Scenario
from openhail_core.schema.fares import fare_for
from openhail_core.schema.records import record

# Where and when an empty drive can start (a tail) or must end (a head). `clock_km` is a head's
# latest time and minus a tail's earliest, so that their sum is the time between. `rank` does the
# same for the requests' order of issue. `post_km` and `post_clock_km` are the least distance and
# time from a tail to any post, or from any post to a head.
END = record(f8="x_km y_km clock_km post_km post_clock_km", i4="node rank period")
# Far wider than the engine's tolerance, so that its rounding never makes a route that we lack.
_GRACE_S = 1e-5


class Network(NamedTuple):
    """Slot k of request r is head r × slots + k. Tails are the same, and then the vehicles."""

    slots: int
    net_fare: np.ndarray  # by request: the fare less the cost of the ride itself
    ride_km: np.ndarray  # by request
    wait_cost: np.ndarray  # by head: the least that its rider's wait costs
    heads: np.ndarray  # END rows
    tails: np.ndarray  # END rows
    ride_periods: np.ndarray  # (heads, 2): the first and last in which the ride can use energy
    ways: travel.Ways
    in_order: bool  # whether requests can be assigned only in their order of issue
    cost_per_km: float  # of an empty drive; never negative
    lost_cost: float  # what a ride spares, of the price on lost riders
    left_per_kwh: float  # what energy is worth at the end
    # The reward for serving nobody and ending without energy, and the most that a negative
    # cost_per_km pays for empty driving.
    constant: float
    kwh_per_km: float  # the lowest in the fleet
    start_kwh: float  # of the whole fleet
    storage_kwh: float  # the most that the whole fleet can hold
    periods: Periods


def build_network(scenario: Scenario, seed: int, slots: int) -> Network:
    layout, prices, horizon = scenario.layout, scenario.prices, scenario.horizon
    ways, fleet = travel.ways_of(scenario), draw_fleet(scenario, seed)
    periods = divide_horizon(scenario, seed, ways)
    wait_s = scenario.demand.max_wait_s + _GRACE_S
    requests = placed_requests(scenario, Records(scenario), episode_requests(scenario, seed))
    issued_s = requests["time_s"]
    issued = (issued_s <= horizon.end_s).sum()
    requests = requests[(issued_s + wait_s >= horizon.start_s) & (issued_s <= horizon.end_s)]
    origin_km, destination_km = (
        np.column_stack([requests[f"{end}_x_km"], requests[f"{end}_y_km"]])
        for end in ("origin", "destination")
    )
    ride_km, (ride_clock_km, line_km) = requests["distance_km"], np.empty((2, len(requests)))
    travel.fill_trips(ways, requests, ride_clock_km, line_km)
    fare = fare_for(prices.base_fare, prices.fare_per_km, line_km)

    opens_s = np.maximum(requests["time_s"], horizon.start_s) - _GRACE_S
    edges_s = np.linspace(opens_s, requests["time_s"] + wait_s, slots + 1, axis=1)
    edges_km = travel.read_clock(ways, edges_s)[0]
    earliest_km, latest_km = edges_km[:, :-1].ravel(), edges_km[:, 1:].ravel()
    length_km, ranks = ride_clock_km.repeat(slots), np.arange(1, len(requests) + 1).repeat(slots)
    least_wait_s = (edges_s[:, :-1] - requests["time_s"][:, None]).ravel()
    sites = _places(scenario, layout.location_km[layout.posts > 0])

    def ends(
        position_km: np.ndarray, copies: int, time_km: np.ndarray, rank: np.ndarray | int, sign: int
    ) -> np.ndarray:
        rows = _places(scenario, position_km)
        travel.fill_ways_to_posts(ways, rows, sites, sign < 0)
        rows = rows.repeat(copies)
        rows["rank"] = sign * rank
        rows["clock_km"], rows["period"] = sign * time_km, periods.at(time_km)
        return rows

    start_km, start_kwh = periods.edges_km[:1], fleet.energy_kwh.sum()
    longest_km = travel.most_km(ways, layout, horizon.start_s, horizon.end_s + wait_s)
    constant = max(-prices.cost_per_km, 0.0) * scenario.fleet.vehicles * longest_km
    constant -= prices.per_lost_request * issued + prices.energy_left_per_kwh * start_kwh
    targets_kwh = layout.battery_kwh * scenario.charging.target_soc
    return Network(
        slots=slots,
        net_fare=fare - prices.cost_per_km * ride_km,
        ride_km=ride_km,
        wait_cost=prices.per_wait_min * least_wait_s / 60,
        heads=ends(origin_km, slots, latest_km, ranks, 1),
        tails=np.concatenate(
            [
                ends(destination_km, slots, earliest_km + length_km, ranks, -1),
                ends(fleet.position_km, 1, start_km, 0, -1),
            ]
        ),
        ride_periods=periods.at(np.column_stack([earliest_km, latest_km + length_km])),
        ways=ways,
        in_order=not scenario.decisions.keep_requests,
        cost_per_km=max(prices.cost_per_km, 0.0),
        lost_cost=prices.per_lost_request,
        left_per_kwh=prices.energy_left_per_kwh,
        constant=constant,
        kwh_per_km=layout.consumption_kwh_per_km.min(),
        start_kwh=start_kwh,
        storage_kwh=np.maximum(targets_kwh, fleet.energy_kwh).sum(),
        periods=periods,
    )


def _places(scenario: Scenario, position_km: np.ndarray) -> np.ndarray:
    world, rows = world_of(scenario), np.zeros(len(position_km), END)
    place_rows(world, Records(scenario), rows, position_km)
    return rows
