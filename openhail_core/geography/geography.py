"""`scenario.geography`. It needs only NumPy; what it cannot work out, its source is asked for."""

import datetime
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from openhail_core.errors import OpenhailError
from openhail_core.geography import demand
from openhail_core.geography.demand import UsualDemand
from openhail_core.geography.source import Drives, LocalSource
from openhail_core.scenario.city_format import FARTHEST_KM
from openhail_core.scenario.clock import DAY_S, INSTANT_S
from openhail_core.scenario.replaying import Days, with_days
from openhail_core.scenario.settings import Scenario
from openhail_core.scenario.zones import NO_ZONES, Zones

_LATEST_S = 1e12
_MOST_REPLAYS_KEPT = 8


class Geography:
    """Points are in km, with x and y on the last axis. Times are on the simulation's clock."""

    def __init__(self, scenario: Scenario, source: LocalSource | None = None) -> None:
        self._scenario, self._source = scenario, source or LocalSource(scenario)
        self._own, self._replays = self, dict[Days, Geography]()

    def __deepcopy__(self, memo: dict[int, Any]) -> "Geography":
        return self  # It never changes, so a copy of a controller can share it.

    def replaying(self, days: Iterable[datetime.date]) -> "Geography":
        """Return the geography of an episode that replays one of these days.

        Without any, it is the scenario's own. The result never changes.
        """
        own, days = self._own, tuple(sorted(set(days)))
        if set(days) <= set(own.replay_days):
            return own
        if (found := own._replays.get(days)) is None:
            found = Geography(with_days(own._scenario, days), own._source)
            found._own, found.zones = own, own.zones
            own._replays = dict([*own._replays.items(), (days, found)][-_MOST_REPLAYS_KEPT:])
        return found

    def for_episode(self, observation: Mapping[str, Any]) -> "Geography":
        """Return the geography whose forecast leaves out the day of an observation's episode."""
        day = getattr(observation, "replay_day", None)
        return self if day is None else self.replaying((day,))

    @property
    def replay_days(self) -> Days:
        """The recorded days that may be played, and that no forecast is made from."""
        return self._scenario.demand.replay_days

    @cached_property
    def zones(self) -> Zones:
        """A scenario that neither names a city nor draws from one has none."""
        has_city = self._scenario.city or self._scenario.draws_from_city
        return self._source.zones() if has_city else NO_ZONES

    @cached_property
    def usual_demand(self) -> UsualDemand:
        """The city's weekly pattern. A replay's own days are left out."""
        return self._source.usual_demand(self._scenario)

    @property
    def has_forecast(self) -> bool:
        """False where the requests are listed, or where the city has only the replayed days."""
        return not self._scenario.demand.requests and self.usual_demand.trips_per_day > 0

    @property
    def requests_per_day(self) -> float:
        """The requests to expect in a day, without surges."""
        return demand.day_volume(self._scenario, self.usual_demand)

    @property
    def zone_ids(self) -> np.ndarray:
        """(Z,) text, as in the city's zone file and in `demand.surges`."""
        return np.array(self.zones.ids, str)

    @property
    def zone_centres_km(self) -> np.ndarray:
        """(Z, 2): each zone's centroid or, where that lies outside it, a point inside nearby."""
        return self.zones.centres_km

    def zone_of(self, points_km: ArrayLike) -> np.ndarray:
        """Return each point's index into `zone_ids`, or -1 where it lies in no zone."""
        points = _points("points_km", points_km)
        return self.zones.zone_of(points.reshape(-1, 2)).reshape(points.shape[:-1])[()]

    def nearest_zone_of(self, points_km: ArrayLike) -> np.ndarray:
        """Like `zone_of`, but a point outside all zones counts for the nearest. Never -1."""
        from openhail_core.scenario.locating import zone_or_nearest  # loads Numba, if it is here

        points = _points("points_km", points_km)
        _check_range("points_km", points, -FARTHEST_KM, FARTHEST_KM)
        return zone_or_nearest(self.zones, points.reshape(-1, 2)).reshape(points.shape[:-1])[()]

    def cost_per_kwh(self, at_s: ArrayLike) -> np.ndarray:
        """Return the price of electricity at each time."""
        times_s, tariff = _numbers("at_s", at_s), self._scenario.layout.cost_per_kwh
        _check_range("at_s", times_s, 0.0, _LATEST_S)
        steps = tariff["start_s"].searchsorted((times_s + INSTANT_S) % DAY_S, "right") - 1
        return tariff["value"][steps]

    def travel_s(self, from_km: ArrayLike, to_km: ArrayLike, at_s: ArrayLike) -> np.ndarray:
        """Return the duration of each drive that starts at `at_s`. The arguments broadcast."""
        return self.drives(from_km, to_km, at_s).arrival_s - np.asarray(at_s, float)

    def travel_km(self, from_km: ArrayLike, to_km: ArrayLike) -> np.ndarray:
        """Return the length of each drive: on streets, that of the fastest path."""
        return self.drives(from_km, to_km, 0.0).km

    def drives(self, from_km: ArrayLike, to_km: ArrayLike, at_s: ArrayLike) -> Drives:
        """Return the lengths and the arrival times together."""
        starts, ends = _points("from_km", from_km), _points("to_km", to_km)
        times_s = _numbers("at_s", at_s)
        _check_range("from_km", starts, -FARTHEST_KM, FARTHEST_KM)
        _check_range("to_km", ends, -FARTHEST_KM, FARTHEST_KM)
        _check_range("at_s", times_s, 0.0, _LATEST_S)
        try:
            shape = np.broadcast_shapes(starts.shape[:-1], ends.shape[:-1], times_s.shape)
        except ValueError:
            raise OpenhailError(
                f"from_km, to_km and at_s have shapes {starts.shape}, {ends.shape} and "
                f"{times_s.shape}, which do not broadcast. For all pairs, pass from_km[:, None]."
            ) from None
        columns = self._source.drives(starts, ends, np.broadcast_to(times_s, shape))
        return Drives(*(column.reshape(shape)[()] for column in columns))

    def expected_trips(self, start_s: float, end_s: float) -> np.ndarray:
        """Return the mean number of requests between two times, (Z, Z) by origin and destination.

        Only the part within the horizon counts. The episode's own requests are never looked at.
        """
        scenario, span_s = self._scenario, (_numbers("start_s", start_s), _numbers("end_s", end_s))
        if span_s[0].ndim or span_s[1].ndim or not span_s[0] <= span_s[1]:
            raise OpenhailError(
                f"start_s is {start_s} and end_s is {end_s}, but they should be two times, with "
                "the earlier first."
            )
        start_s, end_s = np.clip(span_s, scenario.horizon.start_s, scenario.horizon.end_s)
        trips = demand.given_trips(scenario, self.zones, start_s, end_s)
        if self.has_forecast or (scenario.demand.requests and scenario.demand.surges):
            trips += demand.sampled_trips(scenario, self.zones, self.usual_demand, start_s, end_s)
        return trips


def _numbers(name: str, values: Any) -> np.ndarray:
    try:
        return np.asarray(values, float)
    except (TypeError, ValueError) as error:
        raise OpenhailError(f"{name} should be an array of numbers: {error}") from None


def _points(name: str, values: ArrayLike) -> np.ndarray:
    points_km = _numbers(name, values)
    if points_km.shape[-1:] != (2,):
        raise OpenhailError(
            f"{name} has shape {points_km.shape}, but its last axis should hold an x and a y."
        )
    return points_km


def _check_range(name: str, values: np.ndarray, low: float, high: float) -> None:
    if values.size and not (low <= values.min() and values.max() <= high):
        wrong = values[~((values >= low) & (values <= high))][0]
        raise OpenhailError(f"{name} holds {wrong}, but it should lie from {low:g} to {high:g}.")
