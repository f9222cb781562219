"""Masks and the controllers' rules, by brute force, from an observation."""

import functools
import math

import numpy as np
from scipy.optimize import linear_sum_assignment

from tests.model.slow.by_time import INSTANT_S
from tests.model.slow.stops import RESERVE_KWH, Plan, observed_plans
from tests.model.slow.vehicle import DROPPED_OFF, SERVING
from tests.model.slow.world import Request


def real_requests(observation):
    rows = observation["request"]
    names = ("time", "orig", "dest", "distance_km", "id", "party")
    columns = (rows[name].tolist() for name in names if name in rows)
    early_s = (rows.get("wanted_time", rows["time"]) - rows["time"]).tolist()
    shown = zip(map(Request, *columns), early_s, strict=True)
    return [request._replace(early_s=early) for request, early in shown if request.distance_km >= 0]


def reserve_km(world, observation):
    """Return c(p)."""
    return functools.partial(world.km_to_post, observation["chargers"]["capacity"].tolist())


def insertions(world, observation):
    """Yield (row, request, vehicle, plan before, plan after) for each pair that has one."""
    plans, reserve = observed_plans(world, observation), reserve_km(world, observation)
    for row, request in enumerate(real_requests(observation)):
        for vehicle, plan in enumerate(plans):
            if inserted := plan.with_request(request, reserve):
                yield row, request, vehicle, plan, inserted


def insertion_costs_s(world, observation):
    costs_s = np.full((len(observation["request"]["time"]), len(world.specs)), math.inf)
    for row, _, vehicle, plan, inserted in insertions(world, observation):
        added = plan.added_by(inserted)
        costs_s[row, vehicle] = world.travel.seconds_at(float(observation["time"]), added)
    return costs_s


def waits_s(world, observation):
    """Return each real request's wait for each vehicle; infinite where the mask forbids it."""
    fleet, requests = observation["V"], real_requests(observation)
    free = list(zip(*(fleet[name].tolist() for name in ("loc", "time", "Q")), strict=True))
    waits = np.full((len(requests), len(free)), math.inf)
    if world.pools:
        for row, request, vehicle, _, inserted in insertions(world, observation):
            waits[row, vehicle] = inserted.reach_s(request) - request.wanted_s
        return waits
    for row, request in enumerate(requests):
        onward_km = request.distance_km + reserve_km(world, observation)(request.destination)
        for vehicle, (position, free_s, energy_kwh) in enumerate(free):
            pickup_km = world.distance_km(position, request.origin)
            wait_s = world.pickup_s(free_s, position, request) - request.wanted_s
            need_kwh = (pickup_km + onward_km) * world.specs[vehicle].consumption_kwh_per_km
            if wait_s <= world.max_wait_s + INSTANT_S and energy_kwh >= need_kwh + RESERVE_KWH:
                waits[row, vehicle] = wait_s
    if world.has_stops:
        waits[:, fleet["stop_count"] + 2 > world.max_stops] = math.inf
    return waits


def assignment_mask(world, observation):
    waits = waits_s(world, observation)
    mask = np.zeros((len(observation["request"]["time"]), len(world.specs) + 1), bool)
    mask[: len(waits), :-1] = waits < math.inf
    mask[:, -1] = True
    return mask


def after_rides(world, observation, serve):
    """Return each vehicle's (position, energy, type), with the assigned at their drop-off."""
    fleet = observation["V"]
    states = list(zip(*(fleet[name].tolist() for name in ("loc", "Q", "type")), strict=True))
    plans = _plans_to_extend(world, observation) if world.has_stops and len(serve) else None
    reserve = reserve_km(world, observation) if world.pools else None
    counts = fleet["stop_count"].tolist() if plans else None
    for request, vehicle in zip(real_requests(observation), serve, strict=False):
        if vehicle < len(states) and plans:
            plan = plans[vehicle].with_request(request, reserve)
            if plan and counts[vehicle] + 2 <= world.max_stops:
                position, _, energy_kwh = plan.end
                plans[vehicle], states[vehicle] = plan, (position, energy_kwh, DROPPED_OFF)
                counts[vehicle] += 2
        elif vehicle < len(states):
            position, energy_kwh, _ = states[vehicle]
            km = world.distance_km(position, request.origin) + request.distance_km
            energy_kwh -= km * world.specs[vehicle].consumption_kwh_per_km
            states[vehicle] = (request.destination, energy_kwh, DROPPED_OFF)
    return states


def _plans_to_extend(world, observation):
    """Without seats new stops go last, so a plan may as well begin where the vehicle is free."""
    if world.pools:
        return observed_plans(world, observation)
    columns = (observation["V"][name].tolist() for name in ("loc", "time", "Q"))
    return [Plan(world, *row) for row in zip(world.specs, *columns, strict=True)]


def reposition_mask(world, observation, serve=None):
    onward_km = [reserve_km(world, observation)(place) for place in world.locations]
    states, rows = after_rides(world, observation, () if serve is None else serve), []
    for spec, (position, energy_kwh, kind) in zip(world.specs, states, strict=True):
        allowed = [
            kind != SERVING
            and energy_kwh
            >= (world.distance_km(position, place) + km) * spec.consumption_kwh_per_km + RESERVE_KWH
            for place, km in zip(world.locations, onward_km, strict=True)
        ]
        may_stay = world.scenario.decisions.kerbside or kind != DROPPED_OFF or not any(allowed)
        rows.append([may_stay, *allowed])
    return np.array(rows)


def allowed_codes(world, observation, serve):
    """Return, for each vehicle, the reposition codes among which `random` draws."""
    posts = observation["chargers"]["capacity"]
    return [
        [
            code
            for code in range(2 * len(posts) + 1)
            if row[(code + 1) // 2] and (code == 0 or code % 2 or posts[code // 2 - 1])
        ]
        for row in reposition_mask(world, observation, serve)
    ]


def assign(world, observation):
    """The assignment rule."""
    waits = waits_s(world, observation)
    serve = np.full(len(observation["request"]["time"]), len(world.specs))
    if len(waits) == 1:
        pairs = [(0, waits[0].argmin())]
    else:
        costs = np.minimum(waits, world.max_wait_s + 1)
        pairs = zip(*linear_sum_assignment(costs), strict=True)
    for row, vehicle in pairs:
        if waits[row, vehicle] < math.inf:
            serve[row] = vehicle
    return serve


def send_to_closest(world, observation, serve, low_soc=-math.inf, kerbside=False):
    """Return `nearest`'s reposition codes. Without `low_soc`, nobody is sent to charge."""
    mask, codes = reposition_mask(world, observation, serve), []
    for vehicle, (position, energy_kwh, kind) in enumerate(after_rides(world, observation, serve)):
        by_distance = sorted(
            np.flatnonzero(mask[vehicle, 1:]),
            key=lambda site: world.distance_km(position, world.locations[site]),
        )
        with_posts = [site for site in by_distance if observation["chargers"]["capacity"][site]]
        if with_posts and energy_kwh <= low_soc * world.specs[vehicle].battery_kwh:
            codes.append(2 * with_posts[0] + 2)
        elif by_distance and kind == DROPPED_OFF and not kerbside:
            codes.append(2 * by_distance[0] + 1)
        else:
            codes.append(0)
    return np.array(codes)


def nearest(world, observation, low_soc=0.2):
    serve = assign(world, observation)
    return serve, send_to_closest(world, observation, serve, low_soc), -1.0


def random_between_draws(world, observation, serve):
    """Return the reposition codes of `random` at an epoch where it draws nothing."""
    codes = send_to_closest(world, observation, serve)
    codes[[vehicle for vehicle in serve if vehicle < len(codes)]] = 0
    return codes
