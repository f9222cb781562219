"""What each vehicle sees of its surroundings, and the orders that it may give itself."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from openhail_core.env.choices.format import half_width_km
from openhail_core.scenario.clock import DAY_S
from openhail_core.scenario.settings import Scenario
from openhail_core.schema import codes
from openhail_core.schema.batching import check_count
from openhail_core.schema.observation_layout import Observation
from openhail_core.setups.zone_state import ZoneObserver

_ZONE_FIELDS = ("idle", "arriving", "requests_issued", "requests_lost", "forecast")
_OWN_FEATURES, _CHOICE_FEATURES = 7 + len(codes.ACTIVITIES), 6


class Views(NamedTuple):
    features: np.ndarray  # (N, F) float32
    masks: np.ndarray  # (N, 2k + 1)
    meanings: np.ndarray  # (N, 2k + 1) reposition codes; CARRY_ON where masked


class VehicleViews:
    def __init__(self, scenario: Scenario, k: int) -> None:
        self._scenario, self._k = scenario, check_count("k", k)
        self._half_km = half_width_km(scenario.layout)
        self.zones = ZoneObserver(scenario, None, forecast_ticks=1)
        zone = len(_ZONE_FIELDS)
        self.features = _OWN_FEATURES + zone + 2 * k * (_CHOICE_FEATURES + zone)

    def view(self, observation: Observation, info: Mapping[str, Any], allowed: np.ndarray) -> Views:
        """`allowed` is the reposition mask."""
        fleet, layout, zoning = observation["V"], self._scenario.layout, self.zones.zoning
        state, capacity = self.zones.observe(observation, info), observation["chargers"]["capacity"]
        vehicles, at_km = len(fleet["Q"]), fleet["loc"]
        counts = np.column_stack([state.fields[name] for name in _ZONE_FIELDS])
        by_zone = counts / (counts + vehicles / zoning.count)

        km = self._scenario.geography.travel_km(at_km[:, None], layout.location_km)
        parks, has_park = self._closest(km, allowed[:, 1:])
        sites, has_site = self._closest(km, allowed[:, 1:] & (capacity > 0))
        found, exists = np.hstack([parks, sites]), np.hstack([has_park, has_site])
        choices = np.dstack(
            [
                exists,
                np.take_along_axis(km, found, axis=1) / self._half_km,
                (layout.location_km[found] - at_km[:, None]) / self._half_km,
                (state.free_posts / np.maximum(capacity, 1))[found],
                found == fleet["target_charger"][:, None],
                by_zone[zoning.of_location[found]],
            ]
        )
        now_s = float(observation["time"])
        angle, left_s = 2 * np.pi * now_s / DAY_S, self._scenario.horizon.end_s - now_s
        features = np.column_stack(
            [
                np.tile([np.sin(angle), np.cos(angle), left_s / DAY_S], (vehicles, 1)),
                (at_km - layout.midpoint_km) / self._half_km,
                fleet["Q"] / layout.battery_kwh,
                (fleet["time"] - now_s) / self._scenario.decisions.clock_s,
                fleet["activity"][:, None] == np.arange(len(codes.ACTIVITIES)),
                by_zone[zoning.zone_of(at_km)],
                (choices * exists[..., None]).reshape(vehicles, -1),
            ]
        )
        orders = codes.move_code(found, np.arange(2 * self._k) >= self._k) * exists
        # Carrying on is always safe: the dispatcher looks after a vehicle whose ride ends.
        return Views(
            features.clip(-1, 1).astype(np.float32),
            np.insert(exists, 0, True, axis=1),
            np.insert(orders, 0, codes.CARRY_ON, axis=1),
        )

    def _closest(self, km: np.ndarray, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each vehicle's k closest allowed locations, and which of the k exist."""
        ranks = np.arange(self._k)
        order = np.where(allowed, km.round(9), np.inf).argsort(axis=1, kind="stable")
        return order.take(ranks, axis=1, mode="clip"), ranks < allowed.sum(axis=1, keepdims=True)
