"""Turns the programme's counts and prices into orders for single vehicles."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from openhail_core import Scenario, ScenarioError, assignment_mask, reposition_mask

from .forecast import Forecast
from .planning import Fleet, Plan, Settings, make_plan

Observation = Mapping[str, Any]

# Values of V.type.
DROPPED_OFF, IDLE, CHARGING, QUEUED, GOING_TO_CHARGE, MOVING = -1, 0, 1, 2, 3, 4
_NO_TIME = -1.0


class MpcController:
    """Plans anew at every step. It remembers requests, so give each env one of its own."""

    settings = Settings()

    def __init__(self, scenario: Scenario) -> None:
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
            allowed = reposition_mask(observation, self.scenario)
            allowed[serve[serve < len(jobs)]] = np.arange(allowed.shape[1]) == 0
            if is_due:
                self.charge(observation, allowed[:, 1:], reposition)
                self.rebalance(observation, allowed[:, 1:], reposition)
            self._park(observation, allowed, reposition)
        has_clock = decisions.clock_s or decisions.max_gap_s
        return serve, reposition, _NO_TIME if has_clock else self._due_s

    def assign(self, observation: Observation) -> np.ndarray:
        """Match requests to vehicles for the greatest gain. A ride that gains nothing is left."""
        requests, vehicles = observation["request"], observation["V"]
        serve = np.full(len(requests["time"]), len(vehicles["Q"]))
        if requests["distance_km"][0] < 0:
            return serve
        rows, columns = np.nonzero(assignment_mask(observation, self.scenario)[:, :-1])
        if len(rows):
            gains = np.zeros((rows.max() + 1, len(vehicles["Q"])))
            gains[rows, columns] = np.maximum(self._ride_gains(observation, rows, columns), 0.0)
            rows, columns = linear_sum_assignment(gains, maximize=True)
            taken = gains[rows, columns] > 0
            serve[rows[taken]] = columns[taken]
        return serve

    def charge(self, observation: Observation, allowed: np.ndarray, reposition: np.ndarray) -> None:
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
        for vehicle in sorted(np.flatnonzero(at_site), key=lambda each: -soc[each]):
            site = target[vehicle]
            may_leave = soc[vehicle] > 2 * self.settings.low_soc or not posts[site]
            if claims[site] > wanted[site] and may_leave and allowed[vehicle, site]:
                reposition[vehicle], at_site[vehicle] = 2 * site + 1, False
                claims[site] -= 1

        sites = np.flatnonzero(posts)
        has_room = soc < self.scenario.charging.target_soc - 0.15
        free = np.flatnonzero(~at_site & has_room & allowed[:, sites].any(axis=1))
        if not len(free):
            return
        sites_km = self.scenario.layout.location_km[sites]
        drive_s = self.geography.travel_s(vehicles["loc"][free, None], sites_km, self._last_s)
        drive_s[~allowed[np.ix_(free, sites)]] = np.inf
        charge_s = 3600 * self.scenario.layout.battery_kwh.mean() / 2 / self._post_kw[sites]
        for index in np.argsort(soc[free]):
            vehicle = free[index]
            if soc[vehicle] <= self.settings.low_soc:
                ahead = np.maximum(claims[sites] + 1 - posts[sites], 0) / posts[sites]
                delay_s, longest_s = drive_s[index] + ahead * charge_s, np.inf
            else:
                delay_s = np.where(claims[sites] < wanted[sites], drive_s[index], np.inf)
                longest_s = 2 * self.settings.step_s * (1 - soc[vehicle])
            if delay_s.min() < longest_s:
                site = sites[delay_s.argmin()]
                reposition[vehicle] = 2 * site + 2
                claims[site] += 1

    def rebalance(
        self, observation: Observation, allowed: np.ndarray, reposition: np.ndarray
    ) -> None:
        """Send the plan's numbers of vehicles, each to the zone that is shortest of them."""
        vehicles, forecast = observation["V"], self.forecast
        zones = forecast.zone_at(self._next_places_km(vehicles))
        present = np.bincount(zones, minlength=len(forecast.centres_km))
        pickups = forecast.pickups_per_s(self._last_s + self.settings.step_s)
        movable = (vehicles["type"] <= IDLE) & (reposition == 0)
        counts = np.round(self.plan.moves).astype(int)
        for source, target in zip(*np.nonzero(counts), strict=True):
            for _ in range(counts[source, target]):
                need = np.where(forecast.region_of_zone == target, pickups / (present + 1), -1.0)
                zone = need.argmax()
                location = self._zone_location[zone]
                able = movable & allowed[:, location] & (forecast.region_of_zone[zones] == source)
                if able.any():
                    km = np.linalg.norm(vehicles["loc"] - forecast.centres_km[zone], axis=1)
                    vehicle = np.where(able, km, np.inf).argmin()
                    reposition[vehicle], movable[vehicle] = 2 * location + 1, False
                    present[zone] += 1

    def _park(self, observation: Observation, allowed: np.ndarray, reposition: np.ndarray) -> None:
        """Send those that may not stay at the kerb to the closest location."""
        for vehicle in np.flatnonzero(~allowed[:, 0] & (reposition == 0)):
            place_km = observation["V"]["loc"][vehicle]
            km = self.geography.travel_km(place_km, self.scenario.layout.location_km)
            reposition[vehicle] = 2 * np.where(allowed[vehicle, 1:], km, np.inf).argmin() + 1

    def _ride_gains(
        self, observation: Observation, rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        """Each pair's money, and the change in what the plan says that the vehicle is worth."""
        requests, vehicles, prices = observation["request"], observation["V"], self.scenario.prices
        origin_km, destination_km = requests["orig"][rows], requests["dest"][rows]
        place_km, free_s = vehicles["loc"][columns], vehicles["time"][columns]
        # One call for both legs. The trip is timed as if it began a little earlier than it does.
        km, arrival_s, *_ = self.geography.drives(
            np.stack([place_km, origin_km]), np.stack([origin_km, destination_km]), free_s
        )
        pickup_s, drop_off_s = arrival_s[0], arrival_s.sum(axis=0) - free_s
        line_km = np.hypot(*(destination_km - origin_km).T)
        gain = prices.base_fare + prices.fare_per_km * line_km + prices.per_lost_request
        gain -= prices.per_wait_min * (pickup_s - requests["time"][rows]) / 60
        gain -= prices.cost_per_km * (km[0] + requests["distance_km"][rows])
        kwh = self.scenario.layout.consumption_kwh_per_km[columns] * km.sum(axis=0)
        change = self._value(destination_km, drop_off_s) - self._value(place_km, free_s)
        return gain + self.settings.value_share * (change - self.plan.kwh_value * kwh)

    def _value(self, places_km: np.ndarray, times_s: np.ndarray) -> np.ndarray:
        values, region = self.plan.vehicle_value, self.forecast.region_at(places_km)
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
