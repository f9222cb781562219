"""The regions that `mpc` plans for, and the trips that it expects between them."""

import functools
from typing import Any, NamedTuple

import numpy as np

from openhail_core import Scenario

_PERIOD_S = 1800.0  # the usual demand and the travel times are looked up this often
_SURGE_MEMORY_S, _VOLUME_MEMORY_S = 900.0, 4 * 3600.0
_TRIP_MEMORY_S = 3 * 3600.0  # of the trips seen, where they are the whole forecast
# The day's volume is believed after about this many requests.
_VOLUME_PRIOR = 50.0
# A zone surges once its recent requests pass those expected by this many standard deviations.
_SURGE_DEVIATIONS = 3.0


class Period(NamedTuple):
    trips_per_s: np.ndarray  # (Z, Z)
    drive_s: np.ndarray  # (Z, Z)


class Trips(NamedTuple):
    """The trips that start in each region."""

    per_s: np.ndarray  # (R,)
    shares: np.ndarray  # (R, R) of their destinations
    drive_s: np.ndarray  # (R, R)
    km: np.ndarray  # (R,) the mean drive
    fare: np.ndarray  # (R,) the mean fare


class Forecast:
    """The city's usual demand, corrected by the requests that the episode has shown so far.

    Where there is no other day to go by, it is those requests alone.
    """

    def __init__(self, scenario: Scenario, geography: Any, regions: int) -> None:
        self._geography, self._horizon = geography, scenario.horizon
        self.centres_km = centres_km = self._geography.zone_centres_km
        self._km = _with_trips_within(self._geography.travel_km(centres_km[:, None], centres_km))
        line_km = _with_trips_within(np.linalg.norm(centres_km[:, None] - centres_km, axis=2))
        self._fare = scenario.prices.base_fare + scenario.prices.fare_per_km * line_km

        pickups = np.ones(len(centres_km))
        if geography.has_forecast:
            pickups = geography.expected_trips(self._horizon.start_s, self._horizon.end_s).sum(1)
        self.hubs = _choose_hubs(self._km, pickups, regions)
        self.region_of_zone = self._km[self.hubs].argmin(axis=0)
        self.region_of_zone[self.hubs] = np.arange(len(self.hubs))
        self.hub_km = self._km[np.ix_(self.hubs, self.hubs)]
        self._members = np.eye(len(self.hubs))[self.region_of_zone]  # (Z, R)
        self.reset()

    def reset(self) -> None:
        zones = len(self.centres_km)
        # Row 0 fades quickly, to find surges, and row 1 slowly, to find the day's volume.
        self._seen, self._expected = np.zeros((2, zones)), np.zeros((2, zones))
        self._factor, self._updated_s = np.ones(zones), self._horizon.start_s
        self._seen_trips, self._watched_s = np.zeros((zones, zones)), _PERIOD_S / 2

    def region_at(self, points_km: np.ndarray) -> np.ndarray:
        return self.region_of_zone[self._geography.nearest_zone_of(points_km)]

    def update(self, ends_km: np.ndarray, now_s: float) -> None:
        """Take in the origins and destinations, (n, 2, 2), of the requests since the last time."""
        elapsed_s, self._updated_s = now_s - self._updated_s, now_s
        zones, destinations = self._geography.nearest_zone_of(ends_km).T
        if not self._geography.has_forecast:
            fading = np.exp(-elapsed_s / _TRIP_MEMORY_S)
            self._seen_trips *= fading
            self._watched_s = self._watched_s * fading + elapsed_s
            np.add.at(self._seen_trips, (zones, destinations), 1)
            return
        kept = np.exp(-elapsed_s / np.array([[_SURGE_MEMORY_S], [_VOLUME_MEMORY_S]]))
        usual = self._period(now_s - elapsed_s / 2).trips_per_s.sum(axis=1) * elapsed_s
        self._seen = self._seen * kept + np.bincount(zones, minlength=len(usual))
        self._expected = self._expected * kept + usual
        # Capped, so that a few surging zones do not pass for a busy day.
        calm = np.minimum(self._seen[1], 2 * self._expected[1] + 2).sum()
        volume = (calm + _VOLUME_PRIOR) / (self._expected[1].sum() + _VOLUME_PRIOR)
        seen, expected = self._seen[0], volume * self._expected[0]
        surges = seen > expected + _SURGE_DEVIATIONS * np.sqrt(expected + 0.5)
        self._factor = volume * np.where(surges, seen / np.maximum(expected, 0.1), 1.0)

    def pickups_per_s(self, time_s: float) -> np.ndarray:
        """(Z,) with the present corrections."""
        return self._period(time_s).trips_per_s.sum(axis=1) * self._factor

    def trips(self, time_s: float, surging: bool = True) -> Trips:
        """Without `surging`, the present surges are taken to be over."""
        period, members = self._period(time_s), self._members
        factor = self._factor if surging else np.full_like(self._factor, self._factor.min())
        # The small number gives a region without demand plain means, and no zero to divide by.
        trips = period.trips_per_s * factor[:, None] + 1e-15
        between = members.T @ trips @ members
        per_s = between.sum(axis=1)
        return Trips(
            per_s=per_s,
            shares=between / per_s[:, None],
            drive_s=members.T @ (trips * period.drive_s) @ members / between,
            km=(trips * self._km).sum(axis=1) @ members / per_s,
            fare=(trips * self._fare).sum(axis=1) @ members / per_s,
        )

    def hub_s(self, time_s: float) -> np.ndarray:
        return self._period(time_s).drive_s[np.ix_(self.hubs, self.hubs)]

    def _period(self, time_s: float) -> Period:
        first_s, last_s = self._horizon.start_s, self._horizon.end_s
        start_s = first_s + (min(time_s, last_s - 1e-6) - first_s) // _PERIOD_S * _PERIOD_S
        period = _look_up(self._geography, start_s, min(start_s + _PERIOD_S, last_s))
        if self._geography.has_forecast:
            return period
        return period._replace(trips_per_s=self._seen_trips / self._watched_s)


@functools.lru_cache(maxsize=64)
def _look_up(geography: Any, start_s: float, end_s: float) -> Period:
    centres_km = geography.zone_centres_km
    drive_s = _with_trips_within(geography.travel_s(centres_km[:, None], centres_km, start_s))
    return Period(geography.expected_trips(start_s, end_s) / (end_s - start_s), drive_s)


def _with_trips_within(between: np.ndarray) -> np.ndarray:
    """Make a trip within a zone as long as one to the closest other zone."""
    closest = np.sort(between, axis=1)[:, min(1, len(between) - 1)]
    return between + np.diag(closest - between.diagonal())


def _choose_hubs(km: np.ndarray, pickups: np.ndarray, count: int) -> np.ndarray:
    """Choose zones one by one, each time the one that most shortens the way to the pickups."""
    hubs: list[int] = []
    closest_km = np.full(len(km), np.inf)
    km = km - np.diag(km.diagonal())
    for _ in range(min(count, len(km))):
        totals = np.minimum(km, closest_km) @ pickups
        totals[hubs] = np.inf
        hubs.append(int(totals.argmin()))
        closest_km = np.minimum(closest_km, km[hubs[-1]])
    return np.array(hubs)
