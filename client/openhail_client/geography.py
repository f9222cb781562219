"""Asks the server for the parts of `scenario.geography` that need the city or the engine."""

import functools
from typing import Any

import numpy as np

from openhail_client.retrying_calls import Message, RetryingCaller
from openhail_core.errors import MissingExtraError, OpenhailError, ScenarioError, require_engine
from openhail_core.geography.demand import UsualDemand
from openhail_core.geography.geography import Geography
from openhail_core.geography.source import Drives, LocalSource
from openhail_core.scenario.settings import Scenario
from openhail_core.scenario.validation import validate
from openhail_core.scenario.zones import Zones
from openhail_core.wire import geography as wire
from openhail_core.wire.arrays import unpack_array


def with_server_geography(scenario: Scenario, caller: RetryingCaller) -> Scenario:
    """Return the scenario itself if all is here, or else a copy that asks the server."""
    if scenario.is_city_here and _has_engine():
        return scenario
    copy = scenario.model_copy()
    vars(copy)["geography"] = Geography(copy, _ServerSource(copy, caller))
    return copy


async def fetch_scenario(caller: RetryingCaller) -> Scenario:
    """Return a scenario whose city only the server has, with the streets that it drives on."""
    scenario = validate((await caller.call({"op": "scenario"}))["scenario"])
    if scenario.travel.streets:
        scenario._streets = wire.unpack_streets(await caller.call({"op": "streets"}))
    return scenario


class _ServerSource(LocalSource):
    def __init__(self, scenario: Scenario, caller: RetryingCaller) -> None:
        super().__init__(scenario)
        self._caller = caller

    def zones(self) -> Zones:
        if self.scenario.is_city_here:
            return super().zones()
        return wire.unpack_zones(self._ask({"op": "zones"}))

    def usual_demand(self, replaying: Scenario) -> UsualDemand:
        if self.scenario.is_city_here:
            return super().usual_demand(replaying)
        days = [day.isoformat() for day in replaying.demand.replay_days]
        return wire.unpack_demand(self._ask({"op": "demand", "replay_days": days}))

    def drives(self, from_km: np.ndarray, to_km: np.ndarray, at_s: np.ndarray) -> Drives:
        if _has_engine():
            return super().drives(from_km, to_km, at_s)
        columns = {
            "from_km": np.broadcast_to(from_km, (*at_s.shape, 2)).reshape(-1, 2),
            "to_km": np.broadcast_to(to_km, (*at_s.shape, 2)).reshape(-1, 2),
            "at_s": at_s.ravel(),
        }
        out = np.empty((len(Drives._fields), at_s.size))
        for start in range(0, at_s.size, wire.MOST_DRIVES):
            piece = slice(start, start + wire.MOST_DRIVES)
            call: dict[str, Any] = {name: it[piece].ravel() for name, it in columns.items()}
            reply = self._ask({"op": "travel", **call})
            out[:, piece] = [unpack_array(reply[name]) for name in Drives._fields]
        return Drives(*out)

    def _ask(self, call: Message) -> Message:
        try:
            return self._caller.call_blocking(call)
        except OpenhailError as error:
            if not str(error).startswith("op should be one of"):
                raise
            raise ScenarioError(
                "The geography needs the city and the engine here, since the server is too old "
                "to send it. Upgrade the server."
            ) from None


@functools.cache
def _has_engine() -> bool:
    try:
        require_engine()
    except MissingExtraError:
        return False
    return True
