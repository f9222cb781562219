"""docs/model.md read literally: every instant is a pass over the whole fleet.

It shares no code with the engine and has the env's interface, so that one test runs on both.
"""

import copy
import math
from collections import Counter

import numpy as np

from openhail_core.errors import InfeasibleActionError
from openhail_core.scenario.loading import load_scenario
from tests.model.slow import rules
from tests.model.slow.books import EPOCH_NAMES, reward_parts, summarise
from tests.model.slow.vehicle import (
    CHARGING,
    DROPPED_OFF,
    GOING_TO_CHARGE,
    IDLE,
    MOVING,
    QUEUED,
    SERVING,
    Vehicle,
)
from tests.model.slow.world import INSTANT_S, Request, World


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
        twin.totals = Counter(self.totals)
        return twin

    def reset(self, seed=None):
        given, start = self.scenario.demand.requests, self.scenario.fleet.start
        trips_km = given.distance_km or map(
            self.world.distance_km, given.origin_km, given.destination_km
        )
        requests = map(Request, given.time_s, given.origin_km, given.destination_km, trips_km)
        self.future = sorted(requests, key=lambda request: request.time_s)
        self.slots = []
        self.now_s, self.epoch_type = self.scenario.horizon.start_s, -1
        self.fleet = [
            Vehicle(spec, position, self.now_s, energy_kwh, self.midpoint, self.now_s)
            for spec, position, energy_kwh in zip(
                self.world.specs, start.position_km, start.energy_kwh, strict=True
            )
        ]
        self.totals = Counter()
        return self.observe(), self._info(self.totals)

    def step(self, action):
        before = Counter(self.totals)
        if self.scenario.decisions.strict:
            self.__deepcopy__()._take_orders(*action)
        asked_s = self._take_orders(*action)
        self._hand_out_posts()
        self._advance(asked_s)
        self._update_slots()
        info = self._info(before)
        reward = sum(info["reward_components"].values())
        return self.observe(), reward, self.now_s >= self.end_s, False, info

    def assignment_mask(self):
        return rules.assignment_mask(self.world, self.observe())

    def reposition_mask(self, serve=None):
        return rules.reposition_mask(self.world, self.observe(), serve)

    def _take_orders(self, serve, reposition, epoch):
        """Steps A and B. Returns the time asked for."""
        rows, self.slots = self.slots, []
        for row, number in enumerate(serve):
            request = rows[row] if row < len(rows) else None
            taken = number < len(self.fleet) and self._assign(self.fleet[number], request)
            if request and not taken:
                self.slots.append(request)
        for vehicle, code in zip(self.fleet, reposition, strict=True):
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
        pickup_s = self.world.arrival_s(max(self.now_s, vehicle.time), pickup_km)
        used_kwh = (pickup_km + request.distance_km) * vehicle.spec.consumption_kwh_per_km
        if pickup_s > request.time_s + self.world.max_wait_s + INSTANT_S:
            return self._reject("late pickup")
        if vehicle.Q - used_kwh < -1e-9:
            return self._reject("ride energy")
        vehicle.type, vehicle.target_charger = SERVING, -1
        vehicle.loc = vehicle.dest = request.destination
        vehicle.time = vehicle.t_dest = self.world.arrival_s(pickup_s, request.distance_km)
        vehicle.Q = vehicle.q_dest = max(0.0, vehicle.Q - used_kwh)
        vehicle.rides += ((pickup_s, vehicle.time),)
        prices, wait_s = self.scenario.prices, pickup_s - request.time_s
        direct_km = math.dist(request.origin, request.destination)
        self.totals.update(
            served=1,
            fares=prices.base_fare + prices.fare_per_km * direct_km,
            to_pickup_km=pickup_km,
            carrying_km=request.distance_km,
            used_kwh=used_kwh,
            wait_s=wait_s,
        )
        self.totals["max_wait_s"] = max(self.totals["max_wait_s"], wait_s)
        return True

    def _move(self, vehicle, site, to_charge):
        if to_charge and not self.world.posts_in_service(self.now_s)[site]:
            self._reject("no post")
        elif site != vehicle.target_charger:
            self._start_leg(vehicle, site, to_charge)
        elif vehicle.type in (GOING_TO_CHARGE, MOVING):
            vehicle.type = GOING_TO_CHARGE if to_charge else MOVING
        elif not to_charge:
            vehicle.type = IDLE
        elif vehicle.type == IDLE and self.world.target_kwh(vehicle.spec) - 0.1 > vehicle.Q:
            vehicle.join_queue(self.now_s)

    def _start_leg(self, vehicle, site, to_charge):
        km = self.world.distance_km(vehicle.loc, self.world.locations[site])
        left_kwh = vehicle.Q - km * vehicle.spec.consumption_kwh_per_km
        if left_kwh < -1e-9:
            self._reject("leg energy")
            return
        vehicle.type, vehicle.target_charger = GOING_TO_CHARGE if to_charge else MOVING, site
        vehicle.time = max(self.now_s, vehicle.time)
        vehicle.dest, vehicle.q_dest = self.world.locations[site], max(0.0, left_kwh)
        vehicle.t_dest = self.world.arrival_s(vehicle.time, km)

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
        if decisions.on_request and self.future:
            times.append((3, self.future[0].time_s))
        return [(kind, max(time_s, self.now_s)) for kind, time_s in times]

    def _advance(self, asked_s):
        """Step D."""
        last_decision_s, due = self.now_s, []
        while not due:
            decisions = self._decision_times(asked_s, last_decision_s)
            earliest_s = min(
                *(time_s for _, time_s in decisions),
                *(vehicle.job_end_s for vehicle in self.fleet),
                self.world.next_outage_edge_s(self.now_s),
            )
            due = [(kind, time_s) for kind, time_s in decisions if time_s <= earliest_s + INSTANT_S]
            self._pass_time(due[0][1] if due else max(earliest_s, self.now_s))
            for vehicle in self.fleet:
                if vehicle.type == DROPPED_OFF:
                    vehicle.type = IDLE
                elif vehicle.job_end_s <= self.now_s + INSTANT_S:
                    vehicle.finish_job(self.now_s)
            self._hand_out_posts()
        self.epoch_type = due[0][0]
        self.totals[f"{EPOCH_NAMES[self.epoch_type]} epochs"] += 1

    def _pass_time(self, until_s):
        for vehicle in self.fleet:
            for activity, seconds in vehicle.time_by_activity(self.now_s, until_s):
                self.totals[f"{activity}_s"] += seconds
            if vehicle.type in (GOING_TO_CHARGE, MOVING) and until_s > vehicle.time:
                self._drive(vehicle, until_s)
            elif vehicle.type == CHARGING:
                self._charge(vehicle, until_s)
            vehicle.time = max(vehicle.time, until_s)
            vehicle.rides = tuple(ride for ride in vehicle.rides if ride[1] > until_s)
        self.totals["elapsed_s"] += until_s - self.now_s
        self.now_s = until_s

    def _drive(self, vehicle, until_s):
        left_km = self.world.distance_km(vehicle.loc, vehicle.dest)
        km = min(left_km, self.world.km_driven(vehicle.time, until_s))
        share = km / left_km if left_km else 1
        ends = zip(vehicle.loc, vehicle.dest, strict=True)
        vehicle.loc = tuple(here + share * (there - here) for here, there in ends)
        vehicle.Q -= km * vehicle.spec.consumption_kwh_per_km
        self.totals.update(moving_km=km, used_kwh=km * vehicle.spec.consumption_kwh_per_km)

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
        while self.future and self.future[0].time_s <= self.now_s + INSTANT_S:
            waiting.append(self.future.pop(0))
            self.totals["issued"] += 1
        expired_s = self.now_s - self.world.max_wait_s + INSTANT_S
        alive = [request for request in waiting if request.time_s > expired_s]
        self.slots = alive[-decisions.request_slots :]

    def observe(self):
        empty = Request(self.end_s + 1, self.midpoint, self.midpoint, -1.0)
        rows = self.slots + [empty] * (self.scenario.decisions.request_slots - len(self.slots))
        time_s, origins, destinations, km = map(np.array, zip(*rows, strict=True))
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
        if self.scenario.travel.speed_kmh_by_time:
            observation["speed_kmh"] = self.world.speed_kmh.at(self.now_s)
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
            "reward_components": reward_parts(gained, self.scenario.prices.cost_per_km),
            "requests_added": gained["issued"],
            "requests_served": gained["served"],
            "mean_soc": sum(one.Q / one.spec.battery_kwh for one in self.fleet) / len(self.fleet),
            "charger_occupancy": self._count_by_site(CHARGING),
            "charger_queue": self._count_by_site(QUEUED),
            "rejected": gained["rejected"],
        }

    def summary(self):
        in_slots = len(self.slots) if self.now_s < self.end_s else 0
        return summarise(self.totals, self.scenario.prices.cost_per_km, in_slots)


def next_tick_s(time_s, clock_s):
    return (math.floor((time_s + INSTANT_S) / clock_s) + 1) * clock_s
