"""What the engine does by itself between the agent's decisions."""

import math
from dataclasses import dataclass, replace
from typing import Any

from openhail_core.engine.state.derived import (
    ASK_ALWAYS,
    ASK_AS_DISPATCHER,
    INSERTION_RULE,
    NEAREST_RULE,
    NO_RULE,
    RANDOM_RULE,
)
from openhail_core.engine.support.rows import Row
from openhail_core.errors import ScenarioError
from openhail_core.scenario.settings import Scenario

LOW_SOC, READY_SOC, REBALANCE_WAIT_SHARE = 0.2, 0.5, 0.8


@dataclass(frozen=True)
class Autopilot:
    """The codes are in state/derived.py."""

    rule: int = NO_RULE
    asks: int = ASK_ALWAYS
    low_soc: float = -1.0  # at or below this the rule sends a vehicle to charge
    parks: bool = True  # whether it sends the others to a location after their rides
    # Of the `insertion` rule; see docs/model.md.
    batch: bool = False
    reassigns: bool = False
    ready_soc: float = -1.0
    rebalance_wait_share: float = math.inf  # infinite for no rebalancing at all
    # The addresses of compiled functions, or 0. The first takes (world, state, matching), and fills
    # `state.serve` in place of the rule. The second takes (world, state) before the rule's moves.
    ride_hook: int = 0
    move_hook: int = 0
    hook_data: int = 0  # an address for their own use
    orders_moves: bool = True  # whether the rule gives any reposition order

    def explain(self, error: Exception) -> Exception:
        """Return what to raise for an error that came from a hook."""
        return error

    def write_to(self, row: Row) -> None:
        for name in _WRITTEN:
            row[name] = getattr(self, name)
        # A dispatcher leaves alone every vehicle that is not at the end of a ride.
        row["watch_soc"] = -1.0 if self.asks == ASK_AS_DISPATCHER else self.low_soc


_WRITTEN = tuple(vars(Autopilot()))
DISPATCHERS = {
    "nearest": Autopilot(NEAREST_RULE, ASK_AS_DISPATCHER, LOW_SOC),
    "random": Autopilot(RANDOM_RULE, ASK_AS_DISPATCHER),
    "insertion": Autopilot(INSERTION_RULE, ASK_AS_DISPATCHER, LOW_SOC, ready_soc=READY_SOC),
}


def dispatcher_autopilot(name: Any, scenario: Scenario) -> Autopilot:
    """`name` is None, one of DISPATCHERS, or a `Scored` controller."""
    if name is None:
        return Autopilot()
    if hasattr(name, "as_dispatcher"):
        return name.as_dispatcher(scenario)
    if not isinstance(name, str) or name not in DISPATCHERS:
        raise ScenarioError(f"dispatcher is {name!r}. Choose from: {', '.join(DISPATCHERS)}.")
    if DISPATCHERS[name].rule == INSERTION_RULE:
        require_pooling("insertion", scenario)
    return replace(DISPATCHERS[name], parks=not scenario.decisions.kerbside)


def require_pooling(what: str, scenario: Scenario) -> None:
    if not scenario.pools:
        raise ScenarioError(
            f"{what} needs a scenario with fleet.seats and demand.max_delay_s. Give them; with one "
            "seat, no ride is shared."
        )
