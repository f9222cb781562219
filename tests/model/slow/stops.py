"""Orders of stops: their times, whether they are feasible, and insertion at every position."""

import math
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from tests.model.slow.by_time import INSTANT_S

RESERVE_KWH = 0.001


class Stop(NamedTuple):
    request: int
    loc: tuple
    change: int  # in the riders on board
    latest_s: float
    own_km: float | None = None  # what is left of a trip that keeps its recorded length
    earliest_s: float = 0.0
    # Filled in by `Plan.timed`.
    time_s: float = math.nan
    km: float = math.nan
    load: int = 0  # on the way here
    left_kwh: float = math.nan
    reach_s: float = math.nan
    limit_s: float = math.nan  # its promise, or the later time that was planned before


class Plan(NamedTuple):
    """A vehicle's turn, and the stops that it drives to from there."""

    world: object
    spec: object
    loc: tuple
    time_s: float
    energy_kwh: float
    stops: tuple = ()
    traffic: float | None = None  # of the first leg, once it has begun

    @property
    def load(self):
        return -sum(stop.change for stop in self.stops)

    @property
    def end(self):
        """Where, when and with what energy the vehicle is next free."""
        if not self.stops:
            return self.loc, self.time_s, self.energy_kwh
        return self.stops[-1].loc, self.stops[-1].time_s, max(0.0, self.stops[-1].left_kwh)

    def timed(self, stops):
        """Return the plan that drives to these stops instead."""
        same_leg = stops and self.stops and stops[0][:3] == self.stops[0][:3]
        traffic = self.traffic if same_leg else None
        travel, load = self.world.travel, self.load
        place, time_s, energy_kwh, rows = self.loc, self.time_s, self.energy_kwh, []
        for stop in stops:
            km = travel.distance_km(place, stop.loc) if stop.own_km is None else stop.own_km
            reach_s = travel.arrival_s(time_s, place, stop.loc, km, (not rows and traffic) or 1.0)
            time_s = max(reach_s, stop.earliest_s)
            limit_s = stop.time_s if stop.time_s > stop.latest_s + INSTANT_S else stop.latest_s
            energy_kwh -= km * self.spec.consumption_kwh_per_km
            rows.append(Stop(*stop[:6], time_s, km, load, energy_kwh, reach_s, limit_s))
            place, load = stop.loc, load + stop.change
            time_s += self.world.boarding_s * (stop.change > 0)
        return self._replace(stops=tuple(rows), traffic=traffic)

    def without(self, *ids):
        return self.timed([stop for stop in self.stops if stop.request not in ids])

    def waiting(self):
        return [stop.request for stop in self.stops if stop.change > 0]

    def is_feasible(self, reserve_km):
        """`reserve_km` is c(p), or None for an assignment without seats, which needs none."""
        if len(self.stops) > self.world.max_stops:
            return False
        for stop in self.stops:
            if stop.time_s > stop.limit_s + INSTANT_S or stop.load > (self.spec.seats or math.inf):
                return False
        if reserve_km is None:
            return not self.stops or self.stops[-1].left_kwh >= -1e-9
        need_kwh = reserve_km(self.stops[-1].loc) * self.spec.consumption_kwh_per_km
        return self.stops[-1].left_kwh >= need_kwh + RESERVE_KWH

    def driving(self):
        """Return the kilometres on the plane, and the edges' own seconds on streets."""
        if not self.world.scenario.travel.streets:
            return sum(stop.km for stop in self.stops)
        places = [self.loc, *(stop.loc for stop in self.stops)]
        return sum(map(self.world.travel.own_s, places, places[1:]))

    def added_by(self, plan):
        """Return the driving that another plan adds, rounded so that equal sums tie."""
        return round((plan.driving() - self.driving()) * 2**24) / 2**24

    def with_request(self, request, reserve_km):
        return self.with_stops(*stops_of(self.world, request), reserve_km)

    def with_stops(self, pickup, drop_off, reserve_km):
        """Return the plan after the best feasible insertion, or None."""
        old, reach_s = self.stops, self.world.travel.arrival_s(self.time_s, self.loc, pickup.loc)
        if self.world.pools and reach_s > np.fmax(pickup.latest_s, pickup.time_s) + INSTANT_S:
            return None
        positions = range(len(old) + 1) if self.world.pools else [len(old)]
        pairs = sorted(combinations_with_replacement(positions, 2), key=lambda pair: -pair[0])
        plans = (
            self.timed((*old[:first], pickup, *old[first:second], drop_off, *old[second:]))
            for first, second in pairs
        )
        feasible = (plan for plan in plans if plan.is_feasible(reserve_km))
        return min(feasible, key=self.added_by, default=None)

    def pickup_s(self, request):
        return next(stop.time_s for stop in self.stops if stop.request == request.id)

    def reach_s(self, request):
        return next(stop.reach_s for stop in self.stops if stop.request == request.id)

    def totals(self):
        """Return what driving to all the stops adds to the summary."""
        km = sum(stop.km for stop in self.stops)
        return {
            "to_pickup_km": sum(stop.km for stop in self.stops if not stop.load),
            "carrying_km": sum(stop.km for stop in self.stops if stop.load),
            "rider_km": sum(stop.km * stop.load for stop in self.stops),
            "used_kwh": min(km * self.spec.consumption_kwh_per_km, self.energy_kwh),
        }


def stops_of(world, request):
    latest_pickup_s, latest_drop_off_s = world.promises_s(request)
    earliest_s = request.wanted_s if request.early_s else 0.0
    own_km = None if world.pools else request.distance_km
    return (
        Stop(request.id, tuple(request.origin), request.party, latest_pickup_s, None, earliest_s),
        Stop(request.id, tuple(request.destination), -request.party, latest_drop_off_s, own_km),
    )


def observed_plans(world, observation):
    """Return each vehicle's plan as an observation shows it. Only pooling shows all of it."""
    fleet, stops, plans = observation["V"], observation["stops"], []
    for vehicle, spec in enumerate(world.specs):
        ids, places, changes, latest_s = (
            stops[name][vehicle, : fleet["stop_count"][vehicle]].tolist()
            for name in ("request", "loc", "change", "latest")
        )
        rows = tuple(map(Stop, ids, map(tuple, places), changes, latest_s))
        if world.has_bookings:
            earliest_s = stops["earliest"][vehicle].tolist()
            rows = tuple(row._replace(earliest_s=earliest_s[at]) for at, row in enumerate(rows))
        traffic = float(fleet["traffic"][vehicle]) if world.has_traffic else None
        place, time_s, energy_kwh = (fleet[f"turn_{key}"][vehicle] for key in ("loc", "time", "Q"))
        plan = Plan(
            world, spec, tuple(place.tolist()), float(time_s), float(energy_kwh), rows, traffic
        )
        plans.append(plan.timed(rows))
    return plans
