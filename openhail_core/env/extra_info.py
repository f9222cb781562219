"""The keys that `info` has only on request."""

import bisect
import reprlib
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import numpy as np

from openhail_core.errors import ScenarioError
from openhail_core.scenario.settings import Scenario
from openhail_core.scenario.zones import Zones
from openhail_core.schema.codes import NONE

if TYPE_CHECKING:
    from openhail_core.engine.episode import Episode

EXTRA_INFO = (
    "vehicle_rewards",
    "requests_issued_by_zone",
    "requests_lost_by_zone",
    "request_ids",
    "requests_priced_out_by_zone",
)


def check_extra_info(keys: Collection[str] | None) -> tuple[str, ...]:
    named = [keys] if isinstance(keys, str) or not isinstance(keys, Collection) else keys
    if keys and any(key not in EXTRA_INFO for key in named):
        raise ScenarioError(
            f"extra_info is {reprlib.repr(keys)}. List any of: {', '.join(EXTRA_INFO)}."
        )
    return tuple(key for key in EXTRA_INFO if keys and key in named)


def require_zones(scenario: Scenario, what: str) -> Zones:
    if not (zones := scenario.geography.zones).ids:
        raise ScenarioError(
            f"{what} need a city, and this scenario has none. Give it the key city."
        )
    return zones


class ExtraInfo:
    """Call `begin` after each reset or restore, and `read` after that and after each step."""

    def __init__(self, episode: "Episode", keys: tuple[str, ...]) -> None:
        self._episode, self._keys = episode, keys
        by_zone = any(key.endswith("by_zone") for key in keys)
        self._zones = require_zones(episode.scenario, "Counts by zone") if by_zone else None
        if "vehicle_rewards" in keys:
            episode.split_rewards()

    def begin(self) -> None:
        self._episode.vehicle_rewards.fill(0.0)
        if self._zones:
            state = self._episode.state
            requests = state.requests
            if len(state.market.zones):  # A view, since the rows of those who ask move down.
                self._zone = state.riders["zone"]
            else:
                origins_km = np.column_stack([requests["origin_x_km"], requests["origin_y_km"]])
                self._zone = self._episode.scenario.geography.nearest_zone_of(origins_km)
            self._priced_out = np.zeros(len(self._zones.ids), np.int64)
            self._is_counted_lost = np.zeros(len(requests), bool)
            self._issued = self._settled = 0
            self._count_by_zone(len(self._zones.ids))

    def read(self) -> dict[str, Any]:
        return self._with(self._count_by_zone(len(self._zones.ids)) if self._zones else {})

    def take(self) -> dict[str, Any]:
        """As `read`, where compiled code takes the steps and nothing else clears the rewards."""
        found = self.read()
        self._episode.vehicle_rewards.fill(0.0)
        return found

    def of_no_time(self) -> dict[str, Any]:
        """The present request ids, and zeros for the amounts, which stay to be taken."""
        zones = len(self._zones.ids) if self._zones else 0
        zeros = {key: np.zeros(zones, np.int64) for key in self._keys if key.endswith("by_zone")}
        return self._with(zeros | {"vehicle_rewards": np.zeros_like(self._episode.vehicle_rewards)})

    def _with(self, amounts: dict[str, np.ndarray]) -> dict[str, Any]:
        state = self._episode.state
        found = {"vehicle_rewards": self._episode.vehicle_rewards.copy()} | amounts
        if "request_ids" in self._keys:
            is_shown = np.arange(len(state.slots)) < state.tally[0]["waiting"]
            found["request_ids"] = np.where(is_shown, state.slots, NONE)
        return {key: found[key] for key in self._keys}

    def _count_by_zone(self, zones: int) -> dict[str, np.ndarray]:
        """By origin, the requests issued and lost since the last count."""
        episode, first, before = self._episode, self._settled, self._issued
        state, issued = episode.state, int(episode.state.tally[0]["issued"])
        is_lost = state.rides["vehicle"][first:issued] == NONE
        if episode.running:
            is_lost[state.slots[: state.tally[0]["waiting"]] - first] = False
        counted = self._is_counted_lost[first:issued]
        newly_lost = self._zone[first:issued][is_lost & ~counted]
        counted |= is_lost
        # Past its longest wait, a request has been picked up or lost for good.
        demand, times_s = episode.scenario.demand, state.requests["time_s"]
        longest_s = demand.max_wait_s + (terms.release_s if (terms := demand.booking_terms) else 0)
        settled_s = state.tally[0]["now_s"] - longest_s - 1.0
        # Unless traffic makes a rider late, who may then still cancel.
        if not (episode.scenario.has_traffic and demand.has_patience):
            self._settled = bisect.bisect_left(times_s, settled_s, first, issued)
        self._issued, priced_out = issued, np.zeros(zones, np.int64)
        if len(state.market.zones):
            priced_out = state.market.zones["priced_out"] - self._priced_out
            self._priced_out += priced_out
        return {
            "requests_issued_by_zone": np.bincount(self._zone[before:issued], minlength=zones),
            "requests_lost_by_zone": np.bincount(newly_lost, minlength=zones),
            "requests_priced_out_by_zone": priced_out,
        }
