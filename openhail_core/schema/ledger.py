"""The kinds of amount that the ledger books. docs/model.md gives each price."""

from typing import NamedTuple


class Kind(NamedTuple):
    name: str
    part: str  # of the reward
    figure: str  # of the summary, which gives a cost without its sign


# Snapshots and logs hold these codes, so a new kind goes last.
KINDS = (
    Kind("fare", "service", "fares"),
    Kind("ride_driving", "service", "driving_cost"),
    Kind("wait", "service", "wait_cost"),
    Kind("loss", "service", "lost_cost"),
    Kind("move", "reposition", "driving_cost"),
    Kind("electricity", "reposition", "electricity_cost"),
    Kind("energy_left", "reposition", "energy_value"),
    Kind("lateness", "service", "late_cost"),
)
FARE, RIDE_DRIVING, WAIT, LOSS, MOVE, ELECTRICITY, ENERGY_LEFT, LATENESS = range(len(KINDS))
IS_SERVICE = tuple(kind.part == "service" for kind in KINDS)


def figures_of(amounts: list[float]) -> dict[str, float]:
    """Return the summary's money, given the sum of each kind."""
    figures = dict.fromkeys(("service_reward", "reposition_reward"), 0.0)
    for kind, amount in zip(KINDS, amounts, strict=True):
        figures[f"{kind.part}_reward"] += amount
        sign = -1.0 if kind.figure.endswith("_cost") else 1.0
        figures[kind.figure] = figures.get(kind.figure, 0.0) + sign * amount
    return figures | {"reward": figures["service_reward"] + figures["reposition_reward"]}
