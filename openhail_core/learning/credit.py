"""Credits each vehicle's decisions with what that vehicle added to the fleet's reward.

Paying a vehicle its own fares would teach it to crowd where others already serve everyone. So a
ride earns its whole fare only if no other vehicle could have taken it. Otherwise it earns what it
freed that backup to earn, which is found in hindsight by the same rule, and fades with time.
"""

import math

import numpy as np

from openhail_core.compiling import entry
from openhail_core.schema.codes import NONE


@entry
def credit_rides(
    rides: np.ndarray, decisions: np.ndarray, backup_s: float, next_rides: np.ndarray
) -> None:
    """Add to each decision's reward. `next_rides` is (N, 2) zeros, for a share and its time."""
    for index in range(len(rides) - 1, -1, -1):
        ride, share = rides[index], 1.0
        if ride["backup"] != NONE:
            waited_s = max(next_rides[ride["backup"], 1] - ride["time_s"], 0.0)
            share = next_rides[ride["backup"], 0] * math.exp(-waited_s / backup_s)
        next_rides[ride["vehicle"], 0], next_rides[ride["vehicle"], 1] = share, ride["time_s"]
        if ride["decision"] != NONE:
            earned = share * ride["net_fare"] + (1.0 - share) * ride["saving"]
            decisions[ride["decision"]]["reward"] += earned


@entry
def fill_advantages(
    decisions: np.ndarray, values: np.ndarray, discount_s: float, trace_s: float, out: np.ndarray
) -> None:
    """Generalised advantage estimation along each vehicle's own chain of decisions."""
    for index in range(len(decisions) - 1, -1, -1):
        decision = decisions[index]
        out[index], later = decision["reward"] - values[index], decision["next"]
        if later != NONE:
            gap_s = decisions[later]["time_s"] - decision["time_s"]
            onward = values[later] + math.exp(-gap_s / trace_s) * out[later]
            out[index] += math.exp(-gap_s / discount_s) * onward
