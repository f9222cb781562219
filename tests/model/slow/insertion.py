"""The controller `insertion`, by brute force, from observations."""

import math

import numpy as np
from scipy.optimize import linear_sum_assignment

from tests.model.slow import rules
from tests.model.slow.by_time import INSTANT_S
from tests.model.slow.stops import observed_plans
from tests.model.slow.vehicle import CHARGING, DROPPED_OFF, GOING_TO_CHARGE, IDLE, MOVING, QUEUED

_WANTS_POST = (CHARGING, QUEUED, GOING_TO_CHARGE)


class Insertion:
    """With `dispatches`, it gives only the orders that the dispatcher of that name gives."""

    def __init__(
        self, world, batch=False, ready_soc=0.5, low_soc=0.2, wait_share=0.8, dispatches=False
    ):
        self.world, self.batch, self.dispatches = world, batch, dispatches
        self.ready_soc, self.low_soc, self.wait_share = ready_soc, low_soc, wait_share

    def __call__(self, observation, serve=None):
        """`serve` stands in for step 1, where ties leave that open."""
        serve = self.assign(observation) if serve is None else serve
        states = rules.after_rides(self.world, observation, serve)
        mask = rules.reposition_mask(self.world, observation, serve)[:, 1:]
        plans = observed_plans(self.world, observation)
        reserve_km = rules.reserve_km(self.world, observation)
        for request, number in zip(rules.real_requests(observation), serve, strict=False):
            if number < len(plans):
                plans[number] = plans[number].with_request(request, reserve_km)
        codes = self._charge_or_park(observation, plans, states, mask)
        if not self.dispatches:
            self._rebalance(observation, serve, plans, states, mask, codes)
        return serve, codes, -1.0

    def ready(self, observation):
        fleet, batteries_kwh = observation["V"], [spec.battery_kwh for spec in self.world.specs]
        is_low = fleet["Q"] <= self.ready_soc * np.array(batteries_kwh)
        return ~(np.isin(fleet["type"], _WANTS_POST) & is_low)

    def has_tied_matchings(self, observation):
        """Whether several matchings are the best, so that the rule leaves the choice open."""
        if not self.batch:
            return False
        nudges_s = np.random.default_rng(0).uniform(0, 1e-6, self.world.scenario.sizes[:2])
        return self.matches(observation, nudges_s) != self.matches(observation, -nudges_s)

    def matches(self, observation, nudges_s=0.0):
        """Return the vehicle of each matched row."""
        costs_s = rules.insertion_costs_s(self.world, observation) + nudges_s
        costs_s[:, ~self.ready(observation)] = math.inf
        pairs = zip(*linear_sum_assignment(np.minimum(costs_s, 1e5)), strict=True)
        return {row: vehicle for row, vehicle in pairs if costs_s[row, vehicle] < math.inf}

    def assign(self, observation):
        plans, ready = observed_plans(self.world, observation), self.ready(observation)
        serve = np.full(len(observation["request"]["time"]), len(plans))
        matches = self.matches(observation) if self.batch else {}
        reserve_km = rules.reserve_km(self.world, observation)
        for row, request in enumerate(rules.real_requests(observation)):
            offers = {
                vehicle: plan
                for vehicle in np.flatnonzero(ready)
                if (plan := plans[vehicle].with_request(request, reserve_km))
            }
            if matches.get(row) in offers:
                serve[row] = matches[row]
            elif offers:
                serve[row] = min(offers, key=lambda one: plans[one].added_by(offers[one]))
            if offers:
                plans[serve[row]] = offers[serve[row]]
        return serve

    def _charge_or_park(self, observation, plans, states, mask):
        world, fleet, posts = self.world, observation["V"], observation["chargers"]["capacity"]
        codes, free_s = np.zeros(len(states), int), [plan.end[1] for plan in plans]
        bound_for = [
            target if kind in _WANTS_POST else -1
            for target, (_, _, kind) in zip(fleet["target_charger"], states, strict=True)
        ]
        for vehicle, (position, energy_kwh, kind) in enumerate(states):
            spec, allowed = world.specs[vehicle], np.flatnonzero(mask[vehicle])
            is_free = kind in (IDLE, MOVING) and not fleet["stop_count"][vehicle]
            may_charge = kind == DROPPED_OFF or (is_free and not self.dispatches)
            expected_s = {}
            for site in allowed[posts[allowed] > 0]:
                km = world.distance_km(position, world.locations[site])
                lacks_kwh = world.target_kwh(spec) - (energy_kwh - km * spec.consumption_kwh_per_km)
                charge_s = max(lacks_kwh, 0) / world.rating_kw(spec, site) * 3600
                ahead = max(bound_for.count(site) - (posts[site] - 1), 0)
                arrival_s = world.travel.arrival_s(free_s[vehicle], position, world.locations[site])
                expected_s[site] = arrival_s + charge_s * (1 + ahead / posts[site])
            if may_charge and expected_s and energy_kwh <= self.low_soc * spec.battery_kwh:
                bound_for[vehicle] = _soonest(expected_s)
                codes[vehicle] = 2 * bound_for[vehicle] + 2
            elif kind == DROPPED_OFF and len(allowed) and not world.scenario.decisions.kerbside:
                codes[vehicle] = 2 * self._closest(position, allowed) + 1
        return codes

    def _rebalance(self, observation, serve, plans, states, mask, codes):
        world, now_s = self.world, float(observation["time"])
        for request, number in zip(rules.real_requests(observation), serve, strict=False):
            if number < len(plans):
                wait_s = plans[number].pickup_s(request) - request.wanted_s
                is_unmet = wait_s > self.wait_share * world.max_wait_s
            else:
                is_unmet = self._is_new(now_s - request.time_s)
            site = self._closest(request.origin, range(len(world.locations)))
            arrivals_s = {
                vehicle: world.travel.arrival_s(now_s, position, world.locations[site])
                for vehicle, (position, energy_kwh, kind) in enumerate(states)
                if kind in (IDLE, DROPPED_OFF) and vehicle not in serve and not codes[vehicle]
                if energy_kwh > self.low_soc * world.specs[vehicle].battery_kwh
                if mask[vehicle, site]
            }
            if is_unmet and arrivals_s:
                codes[_soonest(arrivals_s)] = 2 * site + 1

    def _is_new(self, age_s):
        decisions = self.world.scenario.decisions
        if not decisions.keep_requests:
            return True
        if decisions.on_request:
            return age_s <= INSTANT_S
        period_s = min(decisions.clock_s or math.inf, decisions.max_gap_s or math.inf)
        return age_s < period_s - INSTANT_S

    def _closest(self, point, sites):
        return min(
            sites, key=lambda site: self.world.distance_km(point, self.world.locations[site])
        )


def _soonest(times_s):
    """Return the lowest key among those of the earliest instant."""
    return min(
        key for key, time_s in times_s.items() if time_s <= min(times_s.values()) + INSTANT_S
    )
