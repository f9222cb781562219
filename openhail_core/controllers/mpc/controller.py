"""Turns the programme's counts and prices into orders for single vehicles."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import ValidationError

from openhail_core import (
    Scenario,
    ScenarioError,
    choose_moves,
    match,
    move_candidates,
    ride_candidates,
)

from .forecast import Forecast
from .planning import Fleet, Plan, Settings, make_plan

Observation = Mapping[str, Any]

# Values of V.type.
DROPPED_OFF, IDLE, CHARGING, QUEUED, GOING_TO_CHARGE, MOVING = -1, 0, 1, 2, 3, 4
_NO_TIME = -1.0
_ORDERED = 1.0  # as a move's score


class MpcController:
    """Plans anew at every step. It remembers requests, so give each env one of its own.

    Any field of `Settings` is an option.
    """

    settings = Settings()

    def __init__(self, scenario: Scenario, **settings: Any) -> None:
        try:
            self.settings = dataclasses.replace(self.settings, **settings)
        except ValidationError as error:
            fault = error.errors()[0]
            raise ScenarioError(
                f"mpc's option {fault['loc'][0]} is {fault['input']!r}. {fault['msg']}. "
                f"Its options are {[*vars(self.settings)]}."
            ) from None
        if np.isfinite(scenario.layout.seats).any():
            raise ScenarioError(
                "mpc plans for one request a vehicle, but fleet.seats turns pooling on. "
                "Use insertion."
            )
        if not len(scenario.geography.zone_ids):
            raise ScenarioError("mpc plans by zones, but this scenario has none. Give it a city.")
        self.scenario, layout = scenario, scenario.layout
        self._expect(scenario.geography.replaying(()))
        to_centres_km = self.geography.travel_km(
            layout.location_km[:, None], self.forecast.centres_km
        )
        self._zone_location = to_centres_km.argmin(axis=0)
        limit_kw = scenario.infrastructure.site_limit_kw or np.inf
        self._post_kw = np.minimum(layout.power_kw, min(layout.charge_kw.mean(), limit_kw))
        self._most_posts = np.floor(limit_kw / np.maximum(self._post_kw, 1e-6))
        self.reset()

    def _expect(self, geography: Any) -> None:
        self.geography = geography
        self.forecast = Forecast(self.scenario, geography, self.settings.regions)
        self._location_region = self.forecast.region_at(self.scenario.layout.location_km)

    def reset(self, seed: int = 0) -> None:
        self.forecast.reset()
        self._ends_km: list[np.ndarray] = []
        self._due_s = self._newest_s = self._last_s = -np.inf

    def __call__(self, observation: Observation) -> tuple[np.ndarray, np.ndarray, float]:
        now_s, decisions = float(observation["time"]), self.scenario.decisions
        if (geography := self.scenario.geography.for_episode(observation)) is not self.geography:
            self._expect(geography)
            self.reset()
        elif now_s < self._last_s:  # a new episode, or a restored one
            self.reset()
        self._last_s = now_s
        self._note_requests(observation["request"])
        is_due = now_s >= self._due_s
        if is_due:
            self._due_s = (now_s // self.settings.step_s + 1) * self.settings.step_s
            self.forecast.update(np.reshape(self._ends_km, (-1, 2, 2)), now_s)
            self._ends_km.clear()
            fleet = self._count_fleet(observation)
            self.plan: Plan = make_plan(self.scenario, self.settings, self.forecast, fleet, now_s)

        serve, jobs = self.assign(observation), observation["V"]["type"]
        reposition = np.zeros(len(jobs), int)
        if is_due or (not decisions.kerbside and (jobs == DROPPED_OFF).any()):
            due = None if is_due else jobs == DROPPED_OFF
            moves = move_candidates(observation, self.scenario, serve, due)
            # Without an order a vehicle stays or, if it may not, parks at the closest location.
            scores = np.where(moves.charges, -np.inf, moves.depart_s - moves.end_s)
            scores[moves.code == 0] = 0.0
            if is_due:
                self.charge(observation, moves, scores)
                self.rebalance(observation, moves, scores)
            reposition = choose_moves(moves, scores, self.scenario)
        has_clock = decisions.clock_s or decisions.max_gap_s
        return serve, reposition, _NO_TIME if has_clock else self._due_s

    def assign(self, observation: Observation) -> np.ndarray:
        """Match by each ride's money, and the change in what the plan says its vehicle is worth."""
        if observation["request"]["distance_km"][0] < 0:
            return np.full(self.scenario.decisions.request_slots, self.scenario.fleet.vehicles)
        rides = ride_candidates(observation, self.scenario)
        # The plan values a vehicle from now on, so its present job and its energy count there.
        used_kwh = rides.depart_kwh - rides.end_kwh
        money = (
            rides.reward + rides.job_reward + self.scenario.prices.energy_left_per_kwh * used_kwh
        )
        here = self.geography.nearest_zone_of(observation["V"]["loc"][rides.vehicle])
        change = self._value(rides.end_zone, rides.end_s) - self._value(here, rides.depart_s)
        change -= self.plan.kwh_value * used_kwh
        return match(rides, money + self.settings.value_share * change, self.scenario)

    def charge(self, observation: Observation, moves: Any, scores: np.ndarray) -> None:
        """Keep as many vehicles at each region's posts as the plan has, the emptiest first."""
        vehicles, posts = observation["V"], self._posts(observation)
        jobs, target = vehicles["type"], vehicles["target_charger"]
        soc = vehicles["Q"] / self.scenario.layout.battery_kwh
        at_site = (jobs >= CHARGING) & (jobs <= GOING_TO_CHARGE)
        share = self.plan.plugged / np.maximum(self._by_region(posts), 1)
        wanted = np.round(share[self._location_region] * posts)
        # Where every post is wanted, one vehicle more waits, so that none stands empty.
        wanted += (wanted == posts) & (posts > 0)
        claims = np.bincount(target[at_site], minlength=len(posts))
        stops = (moves.code > 0) & ~moves.charges & (moves.location == target[moves.vehicle])
        stops = np.flatnonzero(stops & at_site[moves.vehicle])
        for stop in stops[np.argsort(-soc[moves.vehicle[stops]], kind="stable")]:
            vehicle, site = moves.vehicle[stop], moves.location[stop]
            may_leave = soc[vehicle] > 2 * self.settings.low_soc or not posts[site]
            if claims[site] > wanted[site] and may_leave:
                scores[stop], at_site[vehicle] = _ORDERED, False
                claims[site] -= 1

        has_room = ~at_site & (soc < self.scenario.charging.target_soc - 0.15)
        charges = np.flatnonzero(moves.charges & (moves.code > 0) & has_room[moves.vehicle])
        charges = charges[posts[moves.location[charges]] > 0]
        owners, all_sites = moves.vehicle[charges], moves.location[charges]
        sites_km = self.scenario.layout.location_km[all_sites]
        drives_s = self.geography.travel_s(vehicles["loc"][owners], sites_km, self._last_s)
        half_charge_s = 3600 * self.scenario.layout.battery_kwh.mean() / 2
        for vehicle in sorted(np.unique(owners), key=lambda each: soc[each]):
            own = owners == vehicle
            sites, delay_s, longest_s = all_sites[own], drives_s[own], np.inf
            if soc[vehicle] <= self.settings.low_soc:
                ahead = np.maximum(claims[sites] + 1 - posts[sites], 0) / posts[sites]
                delay_s = delay_s + ahead * half_charge_s / self._post_kw[sites]
            else:
                delay_s = np.where(claims[sites] < wanted[sites], delay_s, np.inf)
                longest_s = 2 * self.settings.step_s * (1 - soc[vehicle])
            if delay_s.min() < longest_s:
                scores[charges[own][delay_s.argmin()]] = 2 * _ORDERED
                claims[sites[delay_s.argmin()]] += 1

    def rebalance(self, observation: Observation, moves: Any, scores: np.ndarray) -> None:
        """Send the plan's numbers of vehicles, each to the zone that is shortest of them."""
        vehicles, forecast = observation["V"], self.forecast
        zones = self.geography.nearest_zone_of(self._next_places_km(vehicles))
        present = np.bincount(zones, minlength=len(forecast.centres_km))
        pickups = forecast.pickups_per_s(self._last_s + self.settings.step_s)
        movable = vehicles["type"] <= IDLE
        movable[moves.vehicle[scores > 0]] = False
        parks = np.flatnonzero((moves.code > 0) & ~moves.charges & movable[moves.vehicle])
        owners, locations = moves.vehicle[parks], moves.location[parks]
        regions, counts = (
            forecast.region_of_zone[zones[owners]],
            np.round(self.plan.moves).astype(int),
        )
        for source, target in zip(*np.nonzero(counts), strict=True):
            for _ in range(counts[source, target]):
                need = np.where(forecast.region_of_zone == target, pickups / (present + 1), -1.0)
                zone = need.argmax()
                able = parks[
                    (locations == self._zone_location[zone]) & (regions == source) & movable[owners]
                ]
                if len(able):
                    soonest = able[moves.end_s[able].argmin()]
                    scores[soonest], movable[moves.vehicle[soonest]] = _ORDERED, False
                    present[zone] += 1

    def _value(self, zones: np.ndarray, times_s: np.ndarray) -> np.ndarray:
        values, region = self.plan.vehicle_value, self.forecast.region_of_zone[zones]
        step = np.minimum((times_s - self.plan.start_s) / self.settings.step_s, len(values) - 1)
        whole = np.minimum(step.astype(int), len(values) - 2)
        before, after = values[whole, region], values[whole + 1, region]
        return before + (step - whole) * (after - before)

    def _note_requests(self, requests: Observation) -> None:
        is_new = (requests["distance_km"] >= 0) & (requests["time"] > self._newest_s)
        if is_new.any():
            self._ends_km.extend(np.stack([requests["orig"], requests["dest"]], axis=1)[is_new])
            self._newest_s = requests["time"][is_new].max()

    def _count_fleet(self, observation: Observation) -> Fleet:
        vehicles, posts = observation["V"], self._posts(observation)
        region = self.forecast.region_at(self._next_places_km(vehicles))
        is_driving = np.isin(vehicles["type"], (GOING_TO_CHARGE, MOVING))
        region_posts = self._by_region(posts)
        return Fleet(
            region=region,
            free_s=np.where(is_driving, vehicles["t_dest"], vehicles["time"]),
            movable=np.bincount(region, vehicles["type"] <= IDLE, len(region_posts)),
            energy_kwh=vehicles["Q"].sum(),
            posts=region_posts,
            post_kw=self._by_region(posts * self._post_kw) / np.maximum(region_posts, 1),
        )

    def _next_places_km(self, vehicles: Observation) -> np.ndarray:
        is_driving = np.isin(vehicles["type"], (GOING_TO_CHARGE, MOVING))
        return np.where(is_driving[:, None], np.asarray(vehicles["dest"]), vehicles["loc"])

    def _posts(self, observation: Observation) -> np.ndarray:
        """(D,) the posts in service that the site's limit lets run at once."""
        return np.minimum(observation["chargers"]["capacity"], self._most_posts)

    def _by_region(self, by_location: np.ndarray) -> np.ndarray:
        return np.bincount(self._location_region, by_location, len(self.forecast.hubs))
