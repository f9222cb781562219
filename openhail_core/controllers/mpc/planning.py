"""The linear programme: how many vehicles serve, move and charge, by region and step.

The first steps follow vehicles from region to region. The hours after them count only the whole
fleet, and are there to show when energy will be needed and what it will cost. All batteries are
taken as one.
"""

from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from pydantic.dataclasses import dataclass
from scipy.special import pdtrc

from openhail_core import Scenario

from .forecast import Forecast, Trips
from .linear import LinearProgramme

HOUR_S = 3600.0


_Share = Annotated[float, Field(gt=0, le=1)]


@dataclass(frozen=True, config={"extra": "forbid", "allow_inf_nan": False})
class Settings:
    regions: PositiveInt = 16
    neighbours: NonNegativeInt = 5  # the regions to which a vehicle may move in one go
    step_s: PositiveFloat = 600.0
    steps: PositiveInt = 4
    later_hours: PositiveInt = 14
    pickup_share: _Share = 0.5  # the usual drive to a rider, as a share of the longest wait
    reach_share: _Share = 0.9  # of a region's idle vehicles, those that a rider can get
    busy_share: _Share = 0.75  # of the fleet's time, the most that rides take in the later hours
    plugged_share: _Share = 0.85  # of a post's time, that in which it delivers its power
    reserve_soc: _Share = 0.4  # below this mean charge, single batteries start to run out...
    shortage_price: NonNegativeFloat = 0.04  # ...at this cost an hour, as a share of a kWh's fares
    low_soc: _Share = 0.12  # a vehicle charges below this, whatever the plan
    value_share: NonNegativeFloat = 0.9  # how far an assignment trusts the plan's prices


class Fleet(NamedTuple):
    """What the programme needs to know of the present."""

    region: np.ndarray  # (N,) where each vehicle is next available
    free_s: np.ndarray  # (N,) and when
    movable: np.ndarray  # (R,) the vehicles that can be sent elsewhere now
    energy_kwh: float
    posts: np.ndarray  # (R,) those that can run at once
    post_kw: np.ndarray  # (R,) their mean power


class Plan(NamedTuple):
    start_s: float
    moves: np.ndarray  # (R, R) vehicles to send now
    plugged: np.ndarray  # (R,) vehicles to have at the posts now
    vehicle_value: np.ndarray  # (steps + 1, R) what one more vehicle would earn from then on
    kwh_value: float


def make_plan(
    scenario: Scenario, settings: Settings, forecast: Forecast, fleet: Fleet, now_s: float
) -> Plan:
    """Solve the programme. Arrays are indexed by step, and then by region."""
    layout, prices, step_s = scenario.layout, scenario.prices, settings.step_s
    starts_s, lengths_s = _times(scenario, settings, now_s)
    steps, regions = settings.steps, len(forecast.hubs)
    each_step = [forecast.trips(s, k < steps) for k, s in enumerate(starts_s + lengths_s / 2)]
    trips = Trips(*map(np.array, zip(*each_step, strict=True)))
    demand = trips.per_s * lengths_s[:, None]
    pickup_s = settings.pickup_share * scenario.demand.max_wait_s
    ride_s = (trips.shares * trips.drive_s).sum(axis=2)
    ride_km = trips.km * (1 + pickup_s / np.maximum(ride_s, 1.0))
    ride_gain = trips.fare + prices.per_lost_request - prices.cost_per_km * ride_km
    ride_gain -= prices.per_wait_min * pickup_s / 60
    kwh_per_km, tariff = (
        layout.consumption_kwh_per_km.mean(),
        scenario.geography.cost_per_kwh(starts_s),
    )
    programme = LinearProgramme()

    # A step uses at most the vehicles that are in the region, or that arrive there.
    late = (fleet.free_s - now_s) / step_s
    arriving = [np.bincount(fleet.region, share, regions) for share in _spread(late, steps)]
    vehicles = programme.rows(np.array(arriving, float))
    # A step passes on at most the energy that it inherits and charges, less what it uses.
    energy = programme.rows(np.append(fleet.energy_kwh, np.zeros(len(starts_s) - 1)))

    # Demand is random, so each further vehicle on offer in a region is less likely to get a ride.
    widths, chances = _tiers(demand[:steps], settings.reach_share)
    offered = programme.columns(np.zeros(widths.shape), widths)
    rides = programme.columns(ride_gain[:steps])
    matched = programme.rows(np.zeros((steps, regions)))
    programme.put(matched, rides, 1.0)
    programme.put(matched, offered, -chances)
    programme.put(vehicles, offered, 1.0)
    programme.put(vehicles[1:], offered[:, :-1], -1.0)
    programme.put(vehicles[1:], rides[:-1], 1.0)
    programme.put(energy[:steps, None], rides, ride_km[:steps] * kwh_per_km)
    step = np.arange(steps)[:, None, None]
    drop_off = step + np.maximum((pickup_s + trips.drive_s[:steps]) / step_s, 1.0)
    for arrival, share in enumerate(_spread(drop_off, steps)):
        programme.put(vehicles[arrival], rides[:, :, None], -share * trips.shares[:steps])

    others_s = forecast.hub_s(now_s) + np.diag(np.full(regions, np.inf))
    targets = others_s.argsort(axis=1)[:, : min(settings.neighbours, regions - 1)]
    move_km, move_s = (np.take_along_axis(v, targets, 1) for v in (forecast.hub_km, others_s))
    moves = programme.columns(np.tile(-prices.cost_per_km * move_km, (steps, 1, 1)))
    programme.put(vehicles[:, :, None], moves, 1.0)
    programme.put(programme.rows(fleet.movable)[:, None], moves[0], 1.0)
    programme.put(energy[:steps, None, None], moves, move_km * kwh_per_km)
    for arrival, share in enumerate(_spread(step + move_s / step_s, steps)):
        programme.put(vehicles[arrival, targets], moves, -share)

    post_kwh = settings.plugged_share * fleet.post_kw * lengths_s[:, None] / HOUR_S
    plugged = programme.columns(-(tariff[:, None] * post_kwh)[:steps], fleet.posts)
    programme.put(vehicles, plugged, 1.0)
    programme.put(vehicles[1:], plugged[:-1], -1.0)
    programme.put(energy[:steps, None], plugged, -post_kwh[:steps])

    # In the later hours, rides and charges share the time of the whole fleet.
    later, weights = slice(steps, None), trips.per_s[steps:]
    gain, km, busy_s = (
        np.average(v[later], axis=1, weights=weights) for v in (ride_gain, ride_km, ride_s)
    )
    fleet_time = programme.rows(scenario.fleet.vehicles * lengths_s[later])
    later_rides = programme.columns(gain, demand[later].sum(axis=1))
    programme.put(fleet_time, later_rides, (busy_s + pickup_s) / settings.busy_share)
    programme.put(energy[later], later_rides, km * kwh_per_km)
    mean_kwh = post_kwh[later] @ fleet.posts / max(fleet.posts.sum(), 1.0)
    later_plugged = programme.columns(-tariff[later] * mean_kwh, fleet.posts.sum())
    programme.put(fleet_time, later_plugged, lengths_s[later])
    programme.put(energy[later], later_plugged, -mean_kwh)

    is_last = starts_s[-1] + lengths_s[-1] >= scenario.horizon.end_s
    left_value = np.zeros(len(starts_s))
    left_value[-1] = prices.energy_left_per_kwh if is_last else tariff.mean()
    battery_kwh = layout.battery_kwh.sum()
    full_kwh = max(scenario.charging.target_soc * battery_kwh, fleet.energy_kwh)
    stored = programme.columns(left_value, full_kwh)
    programme.put(energy, stored, 1.0)
    programme.put(energy[1:], stored[:-1], -1.0)
    fare_per_kwh = max(ride_gain.mean(), 0.0) / max(ride_km.mean() * kwh_per_km, 1e-6)
    short = programme.columns(-settings.shortage_price * fare_per_kwh * lengths_s / HOUR_S)
    reserve = programme.rows(np.full(len(starts_s), -settings.reserve_soc * battery_kwh))
    programme.put(reserve, [stored, short], -1.0)

    amounts, values = programme.solve()
    sent = np.zeros((regions, regions))
    np.put_along_axis(sent, targets, amounts[moves[0]], 1)
    vehicle_value = np.vstack([values[vehicles], np.zeros(regions)])
    return Plan(now_s, sent, amounts[plugged[0]], vehicle_value, float(values[energy[0]]))


def _times(scenario: Scenario, settings: Settings, now_s: float) -> tuple[np.ndarray, np.ndarray]:
    """Return each step's start, and its length within the horizon."""
    lengths_s = np.repeat([settings.step_s, HOUR_S], [settings.steps, settings.later_hours])
    starts_s = now_s + np.cumsum(lengths_s) - lengths_s
    return starts_s, np.clip(scenario.horizon.end_s - starts_s, 0.0, lengths_s)


def _spread(step: np.ndarray, steps: int) -> list[np.ndarray]:
    """Share an arrival between the two steps around it. Returns each step's share."""
    return [np.maximum(1.0 - np.abs(step - whole), 0.0) for whole in range(steps)]


def _tiers(demand: np.ndarray, reach_share: float) -> tuple[np.ndarray, np.ndarray]:
    """Cut the vehicles on offer into tiers. Returns their sizes, and their chances of a ride.

    The last tier has no limit and no chance: it holds the vehicles that only stand there.
    """
    deviation = np.sqrt(demand) + 0.5
    edges = np.maximum(demand + np.array([-0.7, 0.5, 2.0])[:, None, None] * deviation, 0.0)
    widths = np.diff(edges, axis=0, prepend=0.0)
    chances = reach_share * pdtrc(np.floor(edges - widths / 2), demand)
    none = np.zeros((1, *demand.shape))
    return np.concatenate([widths / reach_share, none + np.inf]), np.concatenate([chances, none])
