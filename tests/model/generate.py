"""Seeded small scenarios and actions that mix every option.

Two scenarios in three lie on an integer grid, with rates that keep times exact in binary (128 s a
kilometre, 64 s a kWh). There, job ends, ticks, deadlines and distances tie all the time.
"""

import math
import os
import random
import warnings
from itertools import pairwise, permutations
from unittest import mock

import numpy as np

from openhail_core.errors import InfeasibleActionError
from openhail_core.routing import building, fastest_paths_of
from openhail_core.scenario.loading import load_scenario
from tests.model.cities import city_with_streets
from tests.model.slow import rules

_RIDES = ("pooled", "settled", "in_turn", "pooled", "settled")


def seeds(count):
    """Return `count` seeds, or the range in OPENHAIL_TEST_SEEDS (as in 1000:5000) for a hunt."""
    return range(*map(int, os.environ.get("OPENHAIL_TEST_SEEDS", f"0:{count}").split(":")))


class _Draws(random.Random):
    def __init__(self, seed, reach_km):
        super().__init__(seed)
        self.on_grid, self.reach_km = seed % 3 > 0, reach_km
        self.start_s = self.choice([0, 0, 640, 74_880, 85_440])  # some cross midnight or 03:00
        self.length_s = self.choice([1024, 2048, 2560, 3000])

    def sometimes(self, chance=0.35):
        return self.random() < chance

    def number(self, low, high, step):
        if self.on_grid:
            return low + step * self.randint(0, int((high - low) / step))
        return self.uniform(low, high)

    def point(self):
        return [self.number(-self.reach_km, self.reach_km, 1) for _ in "xy"]

    def time_s(self):
        nudge_s = self.choice([0] * 12 + [1e-10, -1e-10, 5e-4])
        return max(0, self.start_s + self.number(-64, self.length_s + 64, 64) + nudge_s)

    def by_time(self, values):
        first = self.start_s // 60 + 180
        minutes = {(first + self.choice([0, 5, 16, 16, 32, 41, 700])) % 1440 for _ in range(4)}
        return {f"{at // 60:02}:{at % 60:02}": self.choice(values) for at in sorted(minutes)}


def random_scenario(seed, vehicles=None, reach_km=None, **decisions):
    """A scenario on the plane, with the options that every controller can play."""
    return _load(_keys(_Draws(seed, reach_km or 1 + seed % 2), vehicles, decisions))


def mixed_scenario(
    seed, vehicles=None, reach_km=None, streets=None, rides=None, market=False, **decisions
):
    """That scenario with the remaining options mixed in. By default, half are on streets.

    `rides` is "settled" at their assignment, "in_turn" as stops without seats, or "pooled". With
    `market` it also has some of prices, bookings, re-assignment and traffic.
    """
    draw = _Draws(seed, reach_km or 1 + seed % 2)
    keys = _keys(draw, vehicles, decisions)
    keys["decisions"] = {"kerbside": draw.sometimes()} | keys["decisions"]
    if seed // 2 % 2 if streets is None else streets:
        _add_streets(draw, keys)
    _add_prices_and_limits(draw, keys)
    _add_riders(draw, keys, rides or _RIDES[seed // 4 % len(_RIDES)])
    if market:
        _add_market(draw, keys)
    scenario = _load(keys)
    if scenario.travel.streets and seed % 5 < 2:
        # Hub labels, as on a large network. The engine finds them built.
        with mock.patch.object(building, "fits_table", return_value=False):
            assert len(fastest_paths_of(scenario.layout.streets).labels)
    return scenario


def _load(keys):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*shorter than the straight line")
        return load_scenario(keys)


def _add_prices_and_limits(draw, keys):
    for key in ("per_wait_min", "per_lost_request", "energy_left_per_kwh"):
        keys["prices"][key] = draw.choice([0, 0, 0.25, 3])
    keys["infrastructure"]["site_limit_kw"] = draw.choice([None, None, 20, 56.25, 84.375])


def _add_riders(draw, keys, rides):
    fleet, demand = keys["fleet"], keys["demand"]
    if rides == "pooled":
        # Busy enough that rides overlap.
        count = len(demand["requests"]["time_s"]) + 12
        demand |= _demand(draw, count) | {"max_delay_s": draw.choice([128, 384, 640, 1024])}
        fleet["seats"], keys["prices"]["pooling_discount"] = draw.randint(1, 4), 0.25
        for kind in fleet["types"][1:]:
            kind["seats"] = draw.choice([None, 2, 6])
    times_s = demand["requests"]["time_s"]
    if draw.sometimes(0.5):
        demand["requests"]["party"] = [draw.choice([1, 1, 1, 2, 3]) for _ in times_s]
    if rides == "settled":
        return
    fleet["max_stops"] = draw.choice([None, None, 3, 6])
    fleet["boarding_s"] = draw.choice([0, draw.number(32, 64, 32)])
    if draw.sometimes(0.6) or (rides == "in_turn" and not fleet["boarding_s"]):
        longest_s = demand["max_wait_s"] + 64
        demand["requests"]["patience_s"] = [draw.number(0, longest_s, 32) for _ in times_s]


def _add_market(draw, keys):
    demand, given, has_stops = (
        keys["demand"],
        keys["demand"]["requests"],
        "max_stops" in keys["fleet"],
    )
    times_s = given["time_s"]
    if draw.sometimes(0.6) or not has_stops:
        given["willingness"] = [draw.choice([0.75, 1, 1.5, 2, 4]) for _ in times_s]
        keys["decisions"]["fare_factors"] = {"low": draw.choice([0.5, 0.5, 1.25]), "high": 2}
    if has_stops and draw.sometimes(0.6):
        given["time_s"] = [max(0, time_s - draw.choice([0, 64, 320, 1280])) for time_s in times_s]
        given["wanted_s"], demand["bookings"] = times_s, {"release_s": draw.choice([0, 128, 384])}
        keys["prices"]["per_lost_booking"] = draw.choice([None, 0, 7])
    if has_stops and draw.sometimes(0.6):
        factors = [0.25, 0.5, 1, 1.5, 2, 3]
        given["traffic"] = [draw.choices(factors, k=2) for _ in times_s]
        keys["prices"]["per_late_min"] = draw.choice([0, 2])
    keys["decisions"]["reassign"] = has_stops and draw.sometimes(0.7)


def _add_streets(draw, keys):
    """One-way streets whose times and lengths have little to do with the straight line."""
    count = draw.randint(2, 6 + 4 * draw.reach_km**2)
    points = [(0.0, 0.0), (0.0, 1.0)] if draw.sometimes() else []
    while len(points) < count:
        x_km, y_km = draw.point()
        points = list(dict.fromkeys([*points, (x_km + draw.choice([0, 0, 0.5]), y_km)]))
    ring = draw.sample(range(count), count)
    pairs, density = [*pairwise([*ring, ring[0]])], draw.choice([0.1, 0.4, 0.8])
    pairs += [
        (start, end)
        for start, end in permutations(range(count), 2)
        if math.dist(points[start], points[end]) < 1.6 and draw.sometimes(density)
    ]
    edges = {pair: (draw.number(32, 128, 32), draw.number(0.25, 1.5, 0.25)) for pair in pairs}
    by_hour = [draw.choice([0.5, 1, 2, 1.3]) for _ in range(24)] if draw.sometimes() else None
    boards = [count % 2 or node % 4 != 1 for node in range(count)]
    keys["city"] = city_with_streets(points, edges, by_hour, boards)
    factors = draw.by_time([0.5, 1, 2, 0.7]) if draw.sometimes() else None
    keys["travel"] = {"streets": True, "time_factor_by_time": factors}
    del keys["fleet"]["speed_kmh"]


def _keys(draw, vehicles, decisions):
    vehicles = vehicles or draw.randint(1, 7)
    return {
        "area": {"x_km": [-draw.reach_km, draw.reach_km + 1], "y_km": [-draw.reach_km, 9]},
        "horizon": {"start_s": draw.start_s, "end_s": draw.start_s + draw.length_s},
        "demand": _demand(draw, draw.randint(0, 20) + vehicles),
        "fleet": _fleet(draw, vehicles),
        "infrastructure": _infrastructure(draw, vehicles),
        "charging": {
            "target_soc": draw.choice([1, 1, 0.75, 0.5]),
            "taper_from_soc": draw.choice([1, 1, 1, 0.875, 0.5, 0]),
            "taper_end_share": draw.choice([0.25, 0.25, 0.05, 1]),
        },
        "travel": {
            "detour_factor": draw.choice([1, 1, 1, 1.5]),
            "grid_angle_deg": draw.choice([None, None, None, 0, 0, 29, -45]),
            "speed_kmh_by_time": draw.by_time([14.0625, 28.125, 56.25, 112.5, 40])
            if draw.sometimes()
            else None,
        },
        "prices": {
            "cost_per_kwh": draw.choice([0, 0.5]),
            "cost_per_kwh_by_time": draw.by_time([-0.25, 0, 0.5, 2]) if draw.sometimes() else None,
        },
        "decisions": {
            "on_request": draw.sometimes(0.7),
            "on_drop_off": draw.sometimes(0.6),
            "on_charge_end": draw.sometimes(0.5),
            "clock_s": draw.choice([None, 128, 256, 320, 173.3]),
            "max_gap_s": draw.choice([None, None, None, 64, 192, 200.5]),
            "request_slots": draw.choice([1, 1, 2, 3, 6]),
            "keep_requests": draw.sometimes(0.5),
            "strict": draw.sometimes(),
        }
        | decisions,
    }


def _demand(draw, count):
    requests = {
        "time_s": sorted(draw.time_s() for _ in range(count)),
        "origin_km": [draw.point() for _ in range(count)],
        "destination_km": [draw.point() for _ in range(count)],
    }
    if draw.sometimes(0.5):
        requests["distance_km"] = [draw.number(0, 3, 0.5) for _ in range(count)]
    return {"max_wait_s": draw.choice([64, 128, 256, 384, 384, 640, 1024]), "requests": requests}


def _fleet(draw, vehicles):
    types = []
    if draw.sometimes():
        types = [
            {"share": 2},
            {"share": draw.choice([1, 2]), "battery_kwh": 8, "consumption_kwh_per_km": 0.5},
            {"share": 1, "charge_kw": 112.5, "consumption_kwh_per_km": draw.choice([0, 0.125])},
        ]
    return {
        "vehicles": vehicles,
        "battery_kwh": 4,
        "charge_kw": draw.choice([56.25, 28.125, 14.0625]),
        "consumption_kwh_per_km": draw.choice([0.25, 0.25, 0.5]),
        "speed_kmh": draw.choice([28.125, 56.25]) if draw.on_grid else draw.uniform(15, 60),
        "types": types,
        "start": {
            "position_km": [draw.point() for _ in range(vehicles)],
            "energy_kwh": [min(4, draw.number(0, 5, 0.25)) for _ in range(vehicles)],
        },
    }


def _infrastructure(draw, vehicles):
    places = [draw.point() for _ in range(draw.randint(1, 3) + vehicles // 25)]
    if draw.sometimes():
        places.append(draw.choice(places))
    posts = [draw.choice([0, 1, 1, 2, 3]) for _ in places]
    outages = []
    for _ in range(draw.choice([0, 0, 2, 5]) if any(posts) else 0):
        start_s = draw.time_s()
        outages.append(
            {
                "location": draw.choice([site for site, count in enumerate(posts) if count]),
                "start_s": start_s,
                "end_s": start_s + draw.number(64, 768, 64),
                "posts": draw.choice([None, 1, 1, 2]),
            }
        )
    by_site = [draw.choice([None, 14.0625, 28.125, 225]) for _ in places]
    power_kw = draw.choice([None, None, 28.125, by_site])
    return {"position_km": places, "posts": posts, "power_kw": power_kw, "outages": outages}


class ErraticPolicy:
    """Gives mostly sensible orders, some infeasible ones, and asks for times that tie."""

    def __init__(self, world, seed, gives_routes=False):
        self.world, self.draw = world, random.Random(seed)
        self.gives_routes = gives_routes and world.pools
        self.restlessness = self.draw.choice([0.1, 0.3, 0.6])

    def __call__(self, observation):
        reckless = self.draw.random() < 0.25
        serve = [
            self._vehicle(allowed, reckless)
            for allowed in rules.assignment_mask(self.world, observation)
        ]
        targets = observation["V"]["target_charger"]
        allowed_codes = rules.allowed_codes(self.world, observation, serve)
        reposition = [
            self._code(allowed, target, reckless)
            for allowed, target in zip(allowed_codes, targets, strict=True)
        ]
        action = np.array(serve), np.array(reposition), self._epoch(observation, reckless)
        if self.gives_routes and self.draw.random() < 0.4:
            vehicles = self.draw.choices(range(len(reposition)), k=self.draw.choice([1, 1, 2]))
            action = *action, {one: self._route(observation, one, reckless) for one in vehicles}
        if self.world.has_prices or self.world.reassigns:
            parts = dict(zip(("serve", "reposition", "epoch", "routes"), action, strict=False))
            return parts | self._market_orders(observation, reckless)
        return action

    def _market_orders(self, observation, reckless):
        orders, draw = {}, self.draw
        if (span := self.world.scenario.decisions.fare_factors) and draw.random() < 0.3:
            orders["fare_factors"] = draw.choice([span.low, span.low, 1.5, 2])
        if not self.world.reassigns:
            return orders
        stops, vehicles = observation["stops"], range(len(self.world.specs))
        waiting = stops["request"][stops["change"] > 0].tolist() + [draw.randrange(30)] * reckless
        moves = {one: draw.choice(vehicles) for one in draw.choices(waiting, k=2 * bool(waiting))}
        if self.gives_routes and draw.random() < 0.4:
            orders["routes"] = self._exchange(stops["request"].tolist(), moves)
        elif draw.random() < 0.6:
            orders["reassign"] = moves
        return orders

    def _exchange(self, held, moves):
        """Routes that move riders. Their old vehicles get one only sometimes."""
        concerned = [at for at, ids in enumerate(held) if set(ids) & set(moves)]
        chosen = {*moves.values(), *(at for at in concerned if self.draw.random() < 0.5)}
        routes = {at: [one for one in held[at] if one >= 0 and one not in moves] for at in chosen}
        for one, vehicle in list(moves.items()) * 2:
            routes[vehicle].insert(self.draw.choice([0, len(routes[vehicle])]), one)
        return routes

    def _route(self, observation, vehicle, reckless):
        ids = [each for each in observation["stops"]["request"][vehicle].tolist() if each >= 0]
        if self.draw.random() < 0.5:
            self.draw.shuffle(ids)
        for request in rules.real_requests(observation):
            for _ in range(self.draw.choice([0, 2])):
                ids.insert(self.draw.randint(0, len(ids)), request.id)
        if reckless:
            other = self.draw.randrange(30)
            ids = self.draw.choice([ids[1:], [*ids, other], [other, other, *ids], ids[:1] + ids])
        return ids

    def _vehicle(self, allowed, reckless):
        if reckless and self.draw.random() < 0.5:
            return self.draw.randrange(len(allowed))
        return int(self.draw.choice(np.flatnonzero(allowed).tolist()))

    def _code(self, allowed, target, reckless):
        if self.draw.random() > self.restlessness:
            return 0
        if reckless:
            allowed = range(2 * len(self.world.locations) + 1)
        same_target = [code for code in allowed if code and (code - 1) // 2 == target]
        charging = [code for code in allowed if code and code % 2 == 0]
        return self.draw.choice(self.draw.choice([same_target, charging, allowed]) or allowed)

    def _epoch(self, observation, reckless):
        now_s = float(observation["time"])
        times = [0.0, now_s, (now_s // 64 + 1) * 64, now_s + self.draw.uniform(0, 300), 1e9]
        times += [float(self.draw.choice(observation["V"]["next_epoch"].tolist()))] * 2
        if reckless:
            times += [now_s - 1, now_s - 1e-10]
        return self.draw.choice(times) if self.draw.random() < 0.3 else -1.0


def attempt(env, action):
    """Return the step's results, or None if strict mode refused the action."""
    try:
        return env.step(action)
    except InfeasibleActionError:
        return None
