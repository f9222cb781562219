"""The section "Stops and pooling" of docs/model.md, on top of the rest of the slow model."""

import math
from collections import Counter

import numpy as np

from tests.model.slow import rules
from tests.model.slow.by_time import INSTANT_S
from tests.model.slow.model import SlowModel
from tests.model.slow.stops import Plan, stops_of
from tests.model.slow.vehicle import DRIVING_TO_LOCATION, GOING_TO_CHARGE, SERVING


def slow_model(scenario):
    """Return the slow model that the scenario needs."""
    model = SlowModel(scenario)
    return ModelWithStops(model.scenario) if model.world.has_stops else model


class ModelWithStops(SlowModel):
    def _plan(self, vehicle):
        free = vehicle.loc, max(vehicle.time, self.now_s), vehicle.Q
        return vehicle.plan or Plan(self.world, vehicle.spec, *free)

    def _reserve_km(self, point):
        return self.world.km_to_post(self.world.posts_in_service(self.now_s), point)

    def _assign(self, vehicle, request):
        if request is None:
            return self._reject("empty row")
        reserve_km = self._reserve_km if self.world.pools else None
        if not (plan := self._plan(vehicle).with_request(request, reserve_km)):
            return self._reject("no insertion")
        self._book_fare(request, 1)
        self._follow(vehicle, plan)
        return True

    def _holder(self, number):
        """Return the vehicle for which a rider is waiting."""
        return next((one for one in self.fleet if number in self._plan(one).waiting()), None)

    def _reassign(self, number, vehicle):
        if not (holder := self._holder(number)):
            return self._reject("not waiting")
        if holder is vehicle:
            return None
        theirs = [stop for stop in holder.plan.stops if stop.request == number]
        reserve_km = self._reserve_km if self.world.pools else None
        longer, shorter = (
            self._plan(vehicle).with_stops(*theirs, reserve_km),
            holder.plan.without(number),
        )
        if not longer or not shorter.is_feasible(None):
            return self._reject("cannot reassign")
        self._shorten(holder, shorter)
        self._follow(vehicle, longer)
        self.totals["reassignments"] += 1
        return None

    def _take_routes(self, routes):
        """Return the vehicle of each request that a route took."""
        holders = [(self._holder(one), self.fleet[at]) for at, ids in routes.items() for one in ids]
        if self.world.reassigns and any(holder and holder is not own for holder, own in holders):
            return self._take_joint_routes(routes)
        taken = {}
        for number, ids in sorted(routes.items()):
            vehicle, ids = self.fleet[number], list(ids)
            new = [each for each in self.slots if each.id in ids and each.id not in taken]
            due = [*self._plan(vehicle).stops, *self._stops_of(new)]
            if Counter(ids) != Counter(stop.request for stop in due):
                self._reject("wrong stops")
            elif ids:
                plan = self._routed(vehicle, ids, due)
                if not plan.is_feasible(self._reserve_km):
                    self._reject("infeasible route")
                    continue
                for request in new:
                    self._book_fare(request, 1)
                    taken[request.id] = number
                self._follow(vehicle, plan)
        return taken

    def _stops_of(self, requests):
        return [stop for each in requests for stop in stops_of(self.world, each)]

    def _routed(self, vehicle, ids, stops):
        by_kind = {(stop.request, stop.change > 0): stop for stop in stops}
        return self._plan(vehicle).timed(
            [by_kind[one, one in ids[at + 1 :]] for at, one in enumerate(ids)]
        )

    def _take_joint_routes(self, routes):
        """Afterwards each stop must be held once, and a rider on board by the same vehicle."""
        named = {one: number for number, ids in routes.items() for one in ids}
        new = [each for each in self.slots if each.id in named]
        before = [self._plan(one) for one in self.fleet]
        stops = [*(stop for plan in before for stop in plan.stops), *self._stops_of(new)]
        ids = [
            list(routes.get(at, [stop.request for stop in plan.without(*named).stops]))
            for at, plan in enumerate(before)
        ]
        due = Counter(stop.request for stop in stops)
        is_whole = sum(map(Counter, ids), Counter()) == due
        is_whole &= all(own.count(one) == due[one] for own in ids for one in own)
        for own, plan in zip(ids, before, strict=True):
            is_whole &= all(due[stop.request] == 2 or stop.request in own for stop in plan.stops)
        changed = [
            at
            for at, plan in enumerate(before)
            if len(ids[at]) != len(plan.stops) or routes.get(at)
        ]
        plans = {at: self._routed(self.fleet[at], ids[at], stops) for at in changed if is_whole}
        if not is_whole or not all(
            plan.is_feasible(self._reserve_km if routes.get(at) else None)
            for at, plan in plans.items()
        ):
            self._reject("infeasible routes")
            return {}
        for at, plan in plans.items():
            self.totals["reassignments"] += len(set(before[at].waiting()) - set(ids[at]))
            (self._follow if at in routes else self._shorten)(self.fleet[at], plan)
        for request in new:
            self._book_fare(request, 1)
        return {request.id: named[request.id] for request in new}

    def _begin_legs(self):
        for vehicle in self.fleet if self.world.has_traffic else ():
            if (plan := vehicle.plan) and plan.traffic is None:
                traffic = self.requests[plan.stops[0].request].traffic[plan.stops[0].change < 0]
                self._shorten(vehicle, plan._replace(traffic=traffic).timed(plan.stops))

    def _follow(self, vehicle, plan):
        """Replace a vehicle's stops, and book the difference. Any move is cancelled."""
        self.totals.subtract(self._plan(vehicle).totals())
        self.totals.update(plan.totals())
        for stop in plan.stops:
            (self.pickup_s if stop.change > 0 else self.drop_off_s)[stop.request] = stop.time_s
        vehicle.plan = plan if plan.stops else None
        vehicle.type, vehicle.target_charger = SERVING, -1
        vehicle.loc, vehicle.time, vehicle.Q = plan.end
        vehicle.dest, vehicle.t_dest, vehicle.q_dest = plan.end
        vehicle.committed = tuple(each for each in vehicle.committed if each[0] == "moving")
        if not plan.stops:
            vehicle.committed += (("to_pickup", vehicle.time),)

    def _next_stop_event_s(self, vehicle):
        stops = vehicle.plan.stops if vehicle.plan else ()
        cancels_s = [self.requests[stop.request].cancels_s for stop in stops if stop.change > 0]
        return min([math.inf, *(stop.time_s for stop in stops), *cancels_s])

    def _reach_stops(self, vehicle):
        while self._next_stop_event_s(vehicle) <= self.now_s + INSTANT_S:
            if vehicle.plan.stops[0].time_s <= self.now_s + INSTANT_S:
                self._reach_stop(vehicle)
            else:
                self._cancel(vehicle)

    def _reach_stop(self, vehicle):
        stop, *others = vehicle.plan.stops
        changes = Counter()
        for each in vehicle.plan.stops:
            changes[each.request] += each.change
        on_board = {request for request, change in changes.items() if change}
        if len(on_board) > 1 and vehicle.km_since_stop + stop.km > 1e-9:
            for request in on_board - self.shared:
                fare = self.world.fare(self.requests[request])
                self.totals["fares"] -= self.scenario.prices.pooling_discount * fare
            self.shared |= on_board
        if (late_s := stop.time_s - stop.latest_s) > INSTANT_S:
            self.late_s[stop.request] = max(late_s, self.late_s.get(stop.request, 0))
        leaves_s = self.now_s + self.world.boarding_s * (stop.change > 0)
        turn = {"loc": stop.loc, "time_s": leaves_s, "energy_kwh": max(0.0, stop.left_kwh)}
        vehicle.plan = (
            vehicle.plan._replace(**turn, stops=tuple(others), traffic=None) if others else None
        )
        vehicle.km_since_stop = 0.0

    def _cancel(self, vehicle):
        waiting = (self.requests[number] for number in vehicle.plan.waiting())
        request = next(each for each in waiting if each.cancels_s <= self.now_s + INSTANT_S)
        self._book_fare(request, -1)
        self.totals["cancelled"] += 1
        del self.pickup_s[request.id], self.drop_off_s[request.id]
        self._shorten(vehicle, vehicle.plan.without(request.id))

    def _shorten(self, vehicle, plan):
        """Like `_follow`, but a move that was to come after the stops still does."""
        kind, site = vehicle.type, vehicle.target_charger
        self._follow(vehicle, plan)
        if kind in DRIVING_TO_LOCATION and self._can_reach(vehicle, site):
            self._start_leg(vehicle, site, kind == GOING_TO_CHARGE)

    def _drive_to_stop(self, vehicle, until_s):
        plan = vehicle.plan
        if not plan or until_s <= plan.time_s:
            return
        stop, *others = plan.stops
        way = self.world.travel.drive(
            plan.time_s, plan.loc, stop.loc, until_s, stop.km, plan.traffic or 1.0
        )
        own_km = None if stop.own_km is None else stop.own_km - way.km
        vehicle.plan = plan._replace(
            loc=way.place,
            time_s=way.time_s,
            energy_kwh=max(0.0, plan.energy_kwh - way.km * vehicle.spec.consumption_kwh_per_km),
            stops=(stop._replace(km=stop.km - way.km, own_km=own_km), *others),
        )
        vehicle.edge, vehicle.km_since_stop = way.edge, vehicle.km_since_stop + way.km

    def insertion_costs_s(self):
        return rules.insertion_costs_s(self.world, self.observe())

    def observe(self):
        observation, travel = super().observe(), self.world.travel
        plans, width = [self._plan(one) for one in self.fleet], self.world.max_stops
        promises_s = np.full((self.scenario.decisions.request_slots, 2), -1.0)
        for row, request in enumerate(self.slots):
            promises_s[row] = [_shown(each) for each in self.world.promises_s(request)]
        observation["request"]["latest_pickup"] = promises_s[:, 0]
        observation["request"]["latest_drop_off"] = promises_s[:, 1]
        fleet = {
            "position": [
                travel.position(plan.loc, one.edge, self.now_s)
                for one, plan in zip(self.fleet, plans, strict=True)
            ],
            "turn_loc": [plan.loc for plan in plans],
            "turn_time": [plan.time_s for plan in plans],
            "turn_Q": [plan.energy_kwh for plan in plans],
            "load": [plan.load for plan in plans],
            "stop_count": [len(plan.stops) for plan in plans],
        }
        fields = {
            "loc": (lambda stop: stop.loc, self.midpoint),
            "time": (lambda stop: stop.time_s, -1.0),
            "latest": (lambda stop: _shown(stop.latest_s), -1.0),
            "request": (lambda stop: stop.request, -1),
            "change": (lambda stop: stop.change, 0),
        }
        if self.world.has_traffic:
            fleet["traffic"] = [plan.traffic or 1.0 for plan in plans]
        if self.world.has_bookings:
            fields["earliest"] = (lambda stop: stop.earliest_s or -1.0, -1.0)
        if self.world.pools and (share := self.scenario.prices.pooling_discount):
            fares = {
                each.id: self.world.fare(each) * (each.id not in self.shared)
                for each in self.requests
            }
            fields["discount"] = (lambda stop: share * fares[stop.request], 0.0)
        if self.scenario.travel.streets:
            fleet["turn_node"] = [travel.index[plan.loc] for plan in plans]
            fields["node"] = (lambda stop: travel.index[stop.loc], -1)
        observation["V"] |= {name: np.array(values) for name, values in fleet.items()}
        observation["stops"] = {
            name: np.array([([*map(read, plan.stops)] + [empty] * width)[:width] for plan in plans])
            for name, (read, empty) in fields.items()
        }
        return observation


def _shown(time_s):
    return -1.0 if time_s == math.inf else time_s
