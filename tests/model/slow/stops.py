"""Orders of stops: their times, whether they are feasible, and insertion at every position."""

import math
from itertools import combinations_with_replacement
from typing import NamedTuple

from tests.model.slow.by_time import INSTANT_S

RESERVE_KWH = 0.001


class Stop(NamedTuple):
    request: int
    loc: tuple
    change: int  # in the riders on board
    latest_s: float
    own_km: float | None = None  # what is left of a trip that keeps its recorded length
    # Filled in by `Plan.timed`.
    time_s: float = math.nan
    km: float = math.nan
    load: int = 0  # on the way here
    left_kwh: float = math.nan


class Plan(NamedTuple):
    """A vehicle's turn, and the stops that it drives to from there."""

    world: object
    spec: object
    loc: tuple
    time_s: float
    energy_kwh: float
    stops: tuple = ()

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
        travel, load = self.world.travel, self.load
        place, time_s, energy_kwh, rows = self.loc, self.time_s, self.energy_kwh, []
        for stop in stops:
            km = travel.distance_km(place, stop.loc) if stop.own_km is None else stop.own_km
            time_s = travel.arrival_s(time_s, place, stop.loc, km)
            energy_kwh -= km * self.spec.consumption_kwh_per_km
            rows.append(Stop(*stop[:5], time_s, km, load, energy_kwh))
            place, load = stop.loc, load + stop.change
            time_s += self.world.boarding_s * (stop.change > 0)
        return self._replace(stops=tuple(rows))

    def is_feasible(self, reserve_km):
        """`reserve_km` is c(p), or None for an assignment without seats, which needs none."""
        if len(self.stops) > self.world.max_stops:
            return False
        for stop in self.stops:
            if stop.time_s > stop.latest_s + INSTANT_S or stop.load > (self.spec.seats or math.inf):
                return False
        if reserve_km is None:
            return self.stops[-1].left_kwh >= -1e-9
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
        """Return the plan after the best feasible insertion, or None."""
        (pickup, drop_off), old = stops_of(self.world, request), self.stops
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
    own_km = None if world.pools else request.distance_km
    return (
        Stop(request.id, tuple(request.origin), request.party, latest_pickup_s),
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
        place, time_s, energy_kwh = (fleet[f"turn_{key}"][vehicle] for key in ("loc", "time", "Q"))
        plan = Plan(world, spec, tuple(place.tolist()), float(time_s), float(energy_kwh), rows)
        plans.append(plan.timed(rows))
    return plans
