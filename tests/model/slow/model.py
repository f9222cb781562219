"""docs/model.md read literally: every instant is a pass over the whole fleet.

It shares no code with the engine and has the env's interface, so that one test runs on both.
"""

import copy
import math
from collections import Counter
from operator import itemgetter

import numpy as np

from openhail_core.errors import InfeasibleActionError
from openhail_core.scenario.loading import load_scenario
from tests.model.slow import rules
from tests.model.slow.books import EPOCH_NAMES, reward_parts, summarise
from tests.model.slow.by_time import INSTANT_S
from tests.model.slow.vehicle import (
    CHARGING,
    DRIVING_TO_LOCATION,
    DROPPED_OFF,
    GOING_TO_CHARGE,
    IDLE,
    MOVING,
    QUEUED,
    SERVING,
    Vehicle,
)
from tests.model.slow.world import Request, World


class SlowModel:
    """Takes a scenario that gives its area, requests, vehicles and locations."""

    def __init__(self, scenario):
        self.scenario = load_scenario(scenario)
        self.world = World(self.scenario)
        self.end_s = self.scenario.horizon.end_s
        self.midpoint = (sum(self.scenario.area.x_km) / 2, sum(self.scenario.area.y_km) / 2)

    def __deepcopy__(self, memo=None):
        twin = copy.copy(self)
        twin.fleet = [copy.copy(vehicle) for vehicle in self.fleet]
        twin.future, twin.slots = list(self.future), list(self.slots)
        twin.requests, twin.late_s = list(self.requests), dict(self.late_s)
        twin.totals = Counter(self.totals)
        twin.pickup_s, twin.drop_off_s = dict(self.pickup_s), dict(self.drop_off_s)
        return twin

    def reset(self, seed=None):
        start, snap = self.scenario.fleet.start, self.world.travel.snap
        self.future, self.requests, self.slots, self.late_s = self._would_be_riders(), [], [], {}
        span = self.scenario.decisions.fare_factors
        self.fare_factor = min(max(1.0, span.low), span.high) if span else 1.0
        # By the id of each request served.
        self.pickup_s, self.drop_off_s, self.shared = {}, {}, frozenset()
        self.now_s, self.epoch_type = self.scenario.horizon.start_s, -1
        self.fleet = [
            Vehicle(spec, snap(position), self.now_s, energy_kwh, self.midpoint, self.now_s)
            for spec, position, energy_kwh in zip(
                self.world.specs, start.position_km, start.energy_kwh, strict=True
            )
        ]
        self.totals = Counter()
        self._take_bookings()
        return self.observe(), self._info(self.totals)

    def _would_be_riders(self):
        given, travel = self.scenario.demand.requests, self.world.travel
        ends = [list(map(travel.kerb, each)) for each in (given.origin_km, given.destination_km)]
        trips_km = None if self.scenario.travel.streets or self.world.pools else given.distance_km
        count = len(given.time_s)
        rows = zip(
            given.time_s,
            *ends,
            trips_km or map(travel.distance_km, *ends),
            given.party or [1] * count,
            given.patience_s or [math.inf] * count,
            given.wanted_s or given.time_s,
            given.willingness or [math.inf] * count,
            given.traffic or [(1.0, 1.0)] * count,
            strict=True,
        )
        terms, riders = self.scenario.demand.bookings, []
        for time_s, *trip, party, patience_s, wanted_s, willingness, traffic in rows:
            booked_s, wanted_s = time_s if wanted_s > time_s else None, max(wanted_s, time_s)
            release_s = wanted_s - (terms.release_s if terms else 900)
            issue_s = min(max(release_s, time_s, self.scenario.horizon.start_s), wanted_s)
            hidden = wanted_s + patience_s, wanted_s - issue_s, booked_s, willingness, traffic
            riders.append((wanted_s, Request(issue_s, *trip, -1, party, *hidden)))
        by_wanted_time = [rider for _, rider in sorted(riders, key=itemgetter(0))]
        return sorted(by_wanted_time, key=itemgetter(0))

    def _take_bookings(self):
        for rider in list(self.future):
            is_due = rider.booked_s is not None and rider.booked_s <= self.now_s + INSTANT_S
            if is_due and rider.fare_factor is None:
                at = next(at for at, other in enumerate(self.future) if other is rider)
                self.future[at : at + 1] = self._those_who_ask([rider])
                self.totals["priced_out"] += rider.willingness < self.fare_factor

    def _those_who_ask(self, riders):
        for rider in riders:
            if rider.fare_factor or self.fare_factor <= rider.willingness:
                yield rider._replace(fare_factor=rider.fare_factor or self.fare_factor)

    def step(self, action):
        before = Counter(self.totals)
        if not isinstance(action, dict):
            action = dict(zip(("serve", "reposition", "epoch", "routes"), action, strict=False))
        if self.scenario.decisions.strict:
            self.__deepcopy__()._take_orders(**action)
        asked_s = self._take_orders(**action)
        self._begin_legs()
        self._hand_out_posts()
        self._advance(asked_s)
        self._update_slots()
        self._settle()
        info = self._info(before)
        reward = sum(info["reward_components"].values())
        return self.observe(), reward, self.now_s >= self.end_s, False, info

    def assignment_mask(self):
        return rules.assignment_mask(self.world, self.observe())

    def reposition_mask(self, serve=None):
        return rules.reposition_mask(self.world, self.observe(), serve)

    def _take_orders(
        self, serve=(), reposition=(), epoch=-1, routes=None, reassign=None, fare_factors=None
    ):
        """Steps A and B. Returns the time asked for."""
        self.fare_factor = fare_factors or self.fare_factor
        for number, vehicle in (reassign or {}).items():
            self._reassign(number, self.fleet[vehicle])
        serve = serve if len(serve) else [len(self.fleet)] * len(self.slots)
        routed = self._take_routes(routes) if routes else {}
        rows, self.slots = self.slots, []
        for row, number in enumerate(serve):
            request = rows[row] if row < len(rows) else None
            if request and request.id in routed:
                if number not in (routed[request.id], len(self.fleet)):
                    self._reject("taken by a route")
                continue
            taken = number < len(self.fleet) and self._assign(self.fleet[number], request)
            if request and not taken:
                self.slots.append(request)
        for vehicle, code in zip(self.fleet, reposition, strict=bool(len(reposition))):
            if code:
                self._move(vehicle, site=(int(code) - 1) // 2, to_charge=code % 2 == 0)
        if not 0 < epoch < self.end_s:
            return math.inf
        if epoch < self.now_s - INSTANT_S:
            self._reject("past time")
            return math.inf
        return float(epoch)

    def _reject(self, reason):
        if self.scenario.decisions.strict:
            raise InfeasibleActionError(reason)
        self.totals["rejected"] += 1

    def _assign(self, vehicle, request):
        if request is None:
            return self._reject("empty row")
        pickup_km = self.world.distance_km(vehicle.loc, request.origin)
        pickup_s = self.world.pickup_s(max(self.now_s, vehicle.time), vehicle.loc, request)
        used_kwh = (pickup_km + request.distance_km) * vehicle.spec.consumption_kwh_per_km
        if pickup_s > request.time_s + self.world.max_wait_s + INSTANT_S:
            return self._reject("late pickup")
        if vehicle.Q - used_kwh < -1e-9:
            return self._reject("ride energy")
        vehicle.type, vehicle.target_charger = SERVING, -1
        vehicle.loc = vehicle.dest = request.destination
        vehicle.time = vehicle.t_dest = self.world.drop_off_s(pickup_s, request)
        vehicle.Q = vehicle.q_dest = max(0.0, vehicle.Q - used_kwh)
        vehicle.committed += (("to_pickup", pickup_s), ("carrying", vehicle.time))
        self.pickup_s[request.id], self.drop_off_s[request.id] = pickup_s, vehicle.time
        self._book_fare(request, 1)
        self.totals.update(
            to_pickup_km=pickup_km,
            carrying_km=request.distance_km,
            rider_km=request.distance_km * request.party,
            used_kwh=used_kwh,
        )
        return True

    def _book_fare(self, request, sign):
        fare = self.world.fare(request)
        self.totals.update(served=sign, fares=sign * fare, trip_km=sign * request.distance_km)

    def _move(self, vehicle, site, to_charge):
        if to_charge and not self.world.posts_in_service(self.now_s)[site]:
            self._reject("no post")
        elif site != vehicle.target_charger:
            self._start_leg(vehicle, site, to_charge)
        elif vehicle.type in DRIVING_TO_LOCATION:
            vehicle.type = GOING_TO_CHARGE if to_charge else MOVING
        elif not to_charge:
            vehicle.type = IDLE
        elif vehicle.type == IDLE and self.world.target_kwh(vehicle.spec) - 0.1 > vehicle.Q:
            vehicle.join_queue(self.now_s)
            self.totals["site_visits"] += 1

    def _left_kwh(self, vehicle, site):
        km = self.world.distance_km(vehicle.loc, self.world.locations[site])
        return vehicle.Q - km * vehicle.spec.consumption_kwh_per_km

    def _can_reach(self, vehicle, site):
        return self._left_kwh(vehicle, site) >= -1e-9

    def _start_leg(self, vehicle, site, to_charge):
        if not self._can_reach(vehicle, site):
            self._reject("leg energy")
            return
        left_kwh = self._left_kwh(vehicle, site)
        vehicle.type, vehicle.target_charger = GOING_TO_CHARGE if to_charge else MOVING, site
        vehicle.time = max(self.now_s, vehicle.time)
        vehicle.dest, vehicle.q_dest = self.world.locations[site], max(0.0, left_kwh)
        vehicle.t_dest = self.world.travel.arrival_s(vehicle.time, vehicle.loc, vehicle.dest)

    def _at_site(self, site, kind):
        """Return the vehicles of one type at a site, by key and then by index."""
        there = [one for one in self.fleet if (one.type, one.target_charger) == (kind, site)]
        return sorted(there, key=lambda vehicle: vehicle.queue_key_s)

    def _hand_out_posts(self):
        """Step C, after unplugging whoever an outage leaves without a post."""
        for site, posts in enumerate(self.world.posts_in_service(self.now_s)):
            for vehicle in self._at_site(site, CHARGING)[posts:]:
                vehicle.type = QUEUED
            free = posts - len(self._at_site(site, CHARGING))
            for vehicle in self._at_site(site, QUEUED)[:free]:
                together = [*self._at_site(site, CHARGING), vehicle]
                ratings_kw = [self.world.rating_kw(one.spec, site) for one in together]
                if sum(ratings_kw) > self.world.limit_kw + 1e-9:
                    break
                vehicle.type = CHARGING
                vehicle.q_dest = max(vehicle.Q, self.world.target_kwh(vehicle.spec))
                needs_s = self.world.charge_time_s(vehicle.spec, site, vehicle.Q, vehicle.q_dest)
                vehicle.t_dest = self.now_s + needs_s
                self.totals["charges"] += 1

    def _decision_times(self, asked_s, last_decision_s):
        """Return (epoch type, time) for all that could open a decision, in the order of ties."""
        decisions, times = self.scenario.decisions, [(6, self.end_s), (5, asked_s)]
        if decisions.on_drop_off:
            times += [(0, one.t_dest) for one in self.fleet if one.type == SERVING]
        if decisions.on_charge_end:
            times += [(1, one.t_dest) for one in self.fleet if one.type == CHARGING]
        if decisions.clock_s:
            times.append((4, next_tick_s(last_decision_s, decisions.clock_s)))
        if decisions.max_gap_s:
            times.append((4, last_decision_s + decisions.max_gap_s))
        if decisions.on_request and (rider := next(self._those_who_ask(self.future), None)):
            times.append((3, rider.time_s))
        return [(kind, max(time_s, self.now_s)) for kind, time_s in times]

    def _advance(self, asked_s):
        """Step D."""
        last_decision_s, due = self.now_s, []
        while not due:
            decisions = self._decision_times(asked_s, last_decision_s)
            earliest_s = min(
                *(time_s for _, time_s in decisions),
                *(vehicle.job_end_s for vehicle in self.fleet),
                *map(self._next_stop_event_s, self.fleet),
                self.world.next_outage_edge_s(self.now_s),
            )
            due = [(kind, time_s) for kind, time_s in decisions if time_s <= earliest_s + INSTANT_S]
            self._pass_time(due[0][1] if due else max(earliest_s, self.now_s))
            for vehicle in self.fleet:
                self._reach_stops(vehicle)
            # A cancellation may have brought a last drop-off to this instant.
            decisions = self._decision_times(asked_s, last_decision_s)
            due = [each for each in decisions if each[1] <= self.now_s + INSTANT_S]
            for vehicle in self.fleet:
                if vehicle.type == DROPPED_OFF:
                    vehicle.type = IDLE
                elif vehicle.job_end_s <= self.now_s + INSTANT_S:
                    self.totals["site_visits"] += vehicle.type == GOING_TO_CHARGE
                    vehicle.finish_job(self.now_s)
            self._hand_out_posts()
            self._begin_legs()
        self.epoch_type = due[0][0]
        self.totals[f"{EPOCH_NAMES[self.epoch_type]} epochs"] += 1

    def _pass_time(self, until_s):
        for vehicle in self.fleet:
            for activity, seconds in vehicle.time_by_activity(self.now_s, until_s):
                self.totals[f"{activity}_s"] += seconds
            self._drive_to_stop(vehicle, until_s)
            if vehicle.type in DRIVING_TO_LOCATION and until_s > vehicle.time:
                self._drive(vehicle, until_s)
            elif vehicle.type == CHARGING:
                self._charge(vehicle, until_s)
            vehicle.time = max(vehicle.time, until_s)
            vehicle.committed = tuple(each for each in vehicle.committed if each[1] > until_s)
        self.totals["elapsed_s"] += until_s - self.now_s
        self.now_s = until_s

    def _drive(self, vehicle, until_s):
        way = self.world.travel.drive(vehicle.time, vehicle.loc, vehicle.dest, until_s)
        vehicle.loc, vehicle.time, km, vehicle.edge = way
        vehicle.committed = (("moving", vehicle.time),)
        vehicle.Q -= km * vehicle.spec.consumption_kwh_per_km
        self.totals.update(moving_km=km, used_kwh=km * vehicle.spec.consumption_kwh_per_km)

    def _drive_to_stop(self, vehicle, until_s):
        """This and the next three are for with_stops.py."""

    def _begin_legs(self):
        pass

    def _reach_stops(self, vehicle):
        pass

    def _next_stop_event_s(self, vehicle):
        return math.inf

    def _charge(self, vehicle, until_s):
        for from_s, to_s, price in self.world.price.pieces(self.now_s, until_s):
            reached_kwh = self.world.energy_after_kwh(
                vehicle.spec, vehicle.target_charger, vehicle.Q, to_s - from_s
            )
            kwh = min(reached_kwh, vehicle.q_dest) - vehicle.Q
            vehicle.Q += kwh
            self.totals.update(charged_kwh=kwh, electricity_cost=kwh * price)

    def _update_slots(self):
        """Step E."""
        decisions = self.scenario.decisions
        waiting = self.slots if decisions.keep_requests else []
        in_turn, new = decisions.on_request and self.now_s < self.end_s, []
        self._take_bookings()
        while self.future and self.future[0].time_s <= self.now_s + INSTANT_S:
            if in_turn and len(new) == decisions.request_slots:
                break
            if not (request := next(self._those_who_ask([self.future.pop(0)]), None)):
                self.totals["priced_out"] += 1
                continue
            request = request._replace(id=len(self.requests))
            self.requests.append(request)
            self.totals.update(issued=1, lost_unseen=1, too_large=not self.world.fits(request))
            if self._still_waits(request):
                new.append(request)
        self.totals["lost_unseen"] -= min(len(new), decisions.request_slots)
        self.slots = [*filter(self._still_waits, waiting), *new][-decisions.request_slots :]

    def _still_waits(self, request):
        """Also counts it if it has cancelled."""
        expires_s = request.wanted_s + self.world.max_wait_s
        has_cancelled = request.cancels_s <= min(expires_s, self.now_s + INSTANT_S)
        self.totals["cancelled"] += has_cancelled and self.world.fits(request)
        return min(expires_s, request.cancels_s) > self.now_s + INSTANT_S

    def _settle(self):
        """Work out anew the totals that follow from the others, and from the rides' times."""
        totals, is_over = self.totals, self.now_s >= self.end_s
        served = [self.requests[number] for number in self.pickup_s]
        waits_s = [self.pickup_s[each.id] - each.wanted_s for each in served]
        totals["wait_s"], totals["max_wait_s"] = sum(waits_s), max([0, *waits_s])
        totals["delay_s"] = sum(
            self.drop_off_s[each.id] - self.world.drop_off_s(each.wanted_s, each) for each in served
        )
        totals["shared"] = len(self.shared)
        totals["lost"] = totals["issued"] - len(served) - (0 if is_over else len(self.slots))
        booked = {each.id for each in self.requests if each.booked_s is not None}
        waiting = set() if is_over else {each.id for each in self.slots}
        totals["booked"], totals["bookings_lost"] = (
            len(booked),
            len(booked - waiting - set(self.pickup_s)),
        )
        totals["late"], totals["late_s"] = len(self.late_s), sum(self.late_s.values())
        if is_over:
            gain_kwh = sum(one.Q for one in self.fleet) - sum(self.scenario.fleet.start.energy_kwh)
            totals["energy_value"] = self.scenario.prices.energy_left_per_kwh * gain_kwh

    def observe(self):
        empty = Request(self.end_s + 1, self.midpoint, self.midpoint, -1.0, party=0)
        rows = self.slots + [empty] * (self.scenario.decisions.request_slots - len(self.slots))
        time_s, origins, destinations, km, ids, parties = map(
            np.array, zip(*(row[:6] for row in rows), strict=True)
        )
        shown = [vehicle.observed(self.now_s, self.end_s + 1) for vehicle in self.fleet]
        observation = {
            "time": self.now_s,
            "epoch_type": self.epoch_type,
            "request": {
                "time": time_s,
                "orig": origins,
                "dest": destinations,
                "process_time": km,
                "distance_km": km,
            },
            "chargers": {
                "loc": np.array(self.world.locations),
                "capacity": np.array(self.world.posts_in_service(self.now_s)),
                "occupancy": self._count_by_site(CHARGING),
                "queue": self._count_by_site(QUEUED),
            },
            "V": {field: np.array([one[field] for one in shown]) for field in shown[0]},
        }
        if self.world.has_stops or self.scenario.demand.requests.party:
            observation["request"] |= {"id": ids, "party": parties}
        if self.world.has_prices:
            observation["fare_factors"] = np.array([self.fare_factor])
            observation["request"]["fare_factor"] = np.array(
                [row.fare_factor or 0.0 for row in rows]
            )
        if self.world.has_bookings:
            observation["request"]["wanted_time"] = np.array([row.wanted_s for row in rows])
            made = [each.wanted_s for each in self.future if each.fare_factor]
            ahead = [
                int((at_s + INSTANT_S) // 900 - (self.now_s + INSTANT_S) // 900) for at_s in made
            ]
            observation["bookings"] = np.array([[ahead.count(quarter) for quarter in range(97)]])
        if self.scenario.travel.streets:
            nodes = [self.world.travel.index[vehicle.loc] for vehicle in self.fleet]
            observation["V"]["node"] = np.array(nodes)
        elif self.scenario.travel.speed_kmh_by_time:
            observation["speed_kmh"] = self.world.travel.speed_kmh.at(self.now_s)
        if self.scenario.prices.cost_per_kwh_by_time:
            observation["cost_per_kwh"] = self.world.price.at(self.now_s)
        return observation

    def _count_by_site(self, kind):
        sites = [vehicle.target_charger for vehicle in self.fleet if vehicle.type == kind]
        return np.array([sites.count(site) for site in range(len(self.world.locations))])

    def _info(self, before):
        gained = Counter(self.totals)
        gained.subtract(before)
        return {
            "epoch_type": self.epoch_type,
            "delta_time": gained["elapsed_s"],
            "reward_components": reward_parts(gained, self.scenario.prices),
            "requests_added": gained["issued"],
            "requests_served": gained["served"],
            "mean_soc": sum(one.Q / one.spec.battery_kwh for one in self.fleet) / len(self.fleet),
            "charger_occupancy": self._count_by_site(CHARGING),
            "charger_queue": self._count_by_site(QUEUED),
            "rejected": gained["rejected"],
        }

    def summary(self):
        return summarise(self.totals, self.scenario.prices)


def next_tick_s(time_s, clock_s):
    return (math.floor((time_s + INSTANT_S) / clock_s) + 1) * clock_s
