"""The three set-ups for learners, with the fleet on a server."""

import dataclasses
import datetime
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from openhail_client.credentials import ConcealedSpec
from openhail_client.env import RemoteOpenhailEnv
from openhail_client.retrying_calls import Message
from openhail_client.scenarios import describe_scenario
from openhail_client.session import DEFAULT_URL, RETRY_S, TIMEOUT_S, RemoteSession, member_resets
from openhail_client.tcp import BlockingStream, run_sync
from openhail_client.vector import RemoteBatch
from openhail_core.env.choices.format import Questions, choice_settings
from openhail_core.env.extra_info import check_extra_info
from openhail_core.scenario.loading import ScenarioSource
from openhail_core.schema.batching import only_of
from openhail_core.setups.choice_single import ChoiceOverFleet
from openhail_core.setups.choice_vector import BaseChoiceVectorEnv
from openhail_core.setups.zone_state import ZONE_INFO, default_dispatcher
from openhail_core.setups.zones import ZonesOverFleet
from openhail_core.wire.arrays import pack_array, unpack_array
from openhail_core.wire.infos import unpack_infos


class RemoteOpenhailChoiceEnv(ConcealedSpec, ChoiceOverFleet):
    """`OpenhailChoiceEnv` on a server. Other options are `RemoteOpenhailEnv`'s."""

    def __init__(
        self,
        url: str = DEFAULT_URL,
        scenario: ScenarioSource = "manhattan-100",
        token: str | None = None,
        *,
        k: int = 4,
        asks: Collection[str] | None = None,
        low_soc: float = 0.2,
        **options: Any,
    ) -> None:
        super().__init__(RemoteOpenhailEnv(url, scenario, token, **options), k, asks, low_soc)


class RemoteOpenhailChoiceVectorEnv(RemoteBatch, BaseChoiceVectorEnv):
    """`OpenhailChoiceVectorEnv` on a server, which takes all the answers in one message.

    With same-step autoreset, a step in which episodes end takes a second message to reset them.
    """

    def __init__(
        self,
        url: str = DEFAULT_URL,
        scenario: ScenarioSource = "manhattan-100",
        token: str | None = None,
        *,
        num_envs: int = 1,
        k: int = 4,
        asks: Collection[str] | None = None,
        low_soc: float = 0.2,
        dispatcher: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
        extra_info: Collection[str] = (),
        timeout_s: float = TIMEOUT_S,
        retry_s: float = RETRY_S,
    ) -> None:
        super().__init__(num_envs, autoreset_mode, max_episode_steps, render_mode)
        self.settings = choice_settings(k, asks, low_soc, dispatcher)
        self._set_spaces(*self.settings.spaces())
        session = RemoteSession(
            *(BlockingStream, url, scenario, token, dispatcher, None, False, timeout_s, retry_s),
            num_envs=self.num_envs,
            extra_info=extra_info,
            choice=dataclasses.asdict(self.settings),
        )
        self.extra_info = check_extra_info(extra_info)
        self._open(session, dispatcher)

    def _advance(
        self, answers: np.ndarray, seeds: Mapping[int, int], day: datetime.date | None = None
    ) -> Questions:
        call: Message = {"op": "choose", "answers": pack_array(answers.astype(np.int32))}
        if seeds:
            call["resets"] = member_resets(seeds, day)
        return run_sync(self._session.choose(call, self._absorb, len(seeds) == self.num_envs))

    def _absorb(self, reply: Message) -> Questions:
        self._infos = reply["infos"]
        return Questions(*(unpack_array(reply[name]) for name in Questions._fields))

    def _extra_info(self, answered: np.ndarray, present: np.ndarray) -> dict[str, Any]:
        return only_of(unpack_infos(self._infos), present)


def _dispatched_fleet(
    url: str, scenario: ScenarioSource, token: str | None, keys: Collection[str], **options: Any
) -> RemoteOpenhailEnv:
    if not options.get("dispatcher"):
        if (known := describe_scenario(scenario)[0]) is None:
            with RemoteOpenhailEnv(url, scenario, token) as asked:
                known = asked.scenario
        assert known is not None
        options["dispatcher"] = default_dispatcher(known)
    options["extra_info"] = (*keys, *options.get("extra_info", ()))
    return RemoteOpenhailEnv(url, scenario, token, masks=True, **options)


class RemoteOpenhailZonesEnv(ConcealedSpec, ZonesOverFleet):
    """`OpenhailZonesEnv` on a server. Other options are `RemoteOpenhailEnv`'s."""

    def __init__(
        self,
        url: str = DEFAULT_URL,
        scenario: ScenarioSource = "manhattan-100",
        token: str | None = None,
        *,
        zones: int | None = None,
        forecast_ticks: int = 4,
        **options: Any,
    ) -> None:
        fleet = _dispatched_fleet(url, scenario, token, ZONE_INFO, **options)
        super().__init__(fleet, zones, forecast_ticks)


def parallel_env(
    url: str = DEFAULT_URL,
    scenario: ScenarioSource = "manhattan-100",
    token: str | None = None,
    *,
    k: int = 4,
    **options: Any,
) -> Any:
    """`openhail_core.parallel_env` on a server. Other options are `RemoteOpenhailEnv`'s."""
    from openhail_core.setups.vehicles import VEHICLE_INFO, VehicleAgents  # needs PettingZoo

    return VehicleAgents(_dispatched_fleet(url, scenario, token, VEHICLE_INFO, **options), k)
