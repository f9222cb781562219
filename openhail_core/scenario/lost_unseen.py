"""Tells the user which keys lost requests before any decision could be taken on them."""

import math
import warnings

from openhail_core.errors import LostUnseenWarning
from openhail_core.scenario.keys import ScenarioKeys


def warn_of_lost_unseen(scenario: ScenarioKeys, lost: int, where: str = "") -> None:
    """`where` follows the count, as in " in 3 episodes of base"."""
    if not lost:
        return
    decisions, max_wait_s = scenario.decisions, scenario.demand.max_wait_s
    advice = f"Raise decisions.request_slots, which is {decisions.request_slots}."
    gap_s = min(decisions.clock_s or math.inf, decisions.max_gap_s or math.inf)
    if not decisions.on_request and gap_s > max_wait_s:
        advice += (
            " Requests also expire between epochs: set decisions.clock_s, which is "
            f"{f'{decisions.clock_s:g}' if decisions.clock_s else 'null'}, to at most "
            f"demand.max_wait_s, which is {max_wait_s:g}."
        )
    requests = "1 request was" if lost == 1 else f"{lost:,} requests were"
    warnings.warn(
        f"{requests} lost{where} without ever being shown to the controller. {advice}",
        LostUnseenWarning,
        stacklevel=3,
    )
