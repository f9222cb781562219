"""The built-in controller for pooling. docs/model.md gives its rule."""

import math
from collections.abc import Mapping
from typing import Any

from openhail_core.controllers.rules import RuleController, check_flag, check_share
from openhail_core.engine.autopilot import (
    LOW_SOC,
    READY_SOC,
    REBALANCE_WAIT_SHARE,
    Autopilot,
    require_pooling,
)
from openhail_core.engine.state.derived import ASK_NEVER, INSERTION_RULE
from openhail_core.errors import ScenarioError
from openhail_core.scenario.settings import Scenario
from openhail_core.schema.actions import Action


class InsertionController(RuleController):
    """Inserts where that adds the least driving, rebalances to unmet demand, and avoids queues.

    A `rebalance_wait_share` of None turns rebalancing off.
    """

    def __init__(
        self,
        scenario: Scenario,
        seed: int = 0,
        batch: bool = False,
        low_soc: float = LOW_SOC,
        ready_soc: float = READY_SOC,
        rebalance_wait_share: float | None = REBALANCE_WAIT_SHARE,
        reassign: bool = False,
    ) -> None:
        require_pooling("insertion", scenario)
        if check_flag("reassign", reassign) and not scenario.decisions.reassign:
            raise ScenarioError("insertion's option reassign needs decisions.reassign: true.")
        share = rebalance_wait_share
        self.autopilot = Autopilot(
            INSERTION_RULE,
            ASK_NEVER,
            low_soc=check_share("low_soc", low_soc),
            parks=not scenario.decisions.kerbside,
            batch=check_flag("batch", batch),
            reassigns=reassign,
            ready_soc=check_share("ready_soc", ready_soc),
            rebalance_wait_share=math.inf
            if share is None
            else check_share("rebalance_wait_share", share),
        )
        super().__init__(scenario)

    def __call__(self, observation: Mapping[str, Any]) -> Action | dict[str, Any]:
        serve, reposition, epoch = self._decide(observation, self.autopilot)
        if not (self.autopilot.reassigns and (state := self._reader.observed_state)):
            return serve, reposition, epoch
        return {"serve": serve, "reposition": reposition, "reassign": state.reassigned()}
