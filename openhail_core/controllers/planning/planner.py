"""`planner`: prices cover, time and energy, and gives each order that is worth most."""

import dataclasses
import math
import numbers
from typing import Any

import numpy as np

from openhail_core.controllers.planning.base import (
    Outlook,
    PlanningController,
    new_policy,
)
from openhail_core.controllers.planning.kernels.state import NETWORK
from openhail_core.errors import ScenarioError
from openhail_core.scenario.settings import Scenario


@dataclasses.dataclass(frozen=True)
class Weights(Outlook):
    """Prices are shares of the mean net fare, or of that fare per km; see kernels/values.py."""

    review_s: float = 600.0
    recount_s: float = 30.0
    window_s: float = 700.0
    patience_s: float = 4500.0
    drain_s: float = 2000.0
    ride_s: float = 2400.0

    travel_s: float = 1250.0  # after a drive of this long, half of a place's gain is left
    path_share: float = 0.9  # how much the cover given on the way counts
    inertia: float = 0.004  # in favour of leaving a vehicle as it is
    charging_cover: float = 0.9  # how much a vehicle at a post counts as cover
    charge_s: float = 2100.0  # how long a visit to a post is expected to last
    crowding: float = 0.011  # the price of a km charged at a site whose posts are all wanted

    range_price: float = 0.0075  # of any km in the battery that the day still needs
    low_price: float = 0.27  # more for the last km in the battery...
    low_km: float = 13.0  # ...fading over about this range
    scarce_price: float = 0.4  # more, as the fleet's need for energy over its supply...
    scarce_from: float = 0.42  # ...passes this
    need_slack: float = 4.0  # a vehicle may need this many times the average

    loss_share: float = 0.3  # of the cover that a vehicle gives up for a ride
    drop_off_share: float = 0.32  # of the cover that it will give at the drop-off
    time_share: float = 0.42  # of the mean gain, for each window that it is occupied
    unplug_s: float = 300.0  # the charging lost when it is taken off a post
    wait_price: float = 0.08  # of an hour of a rider's wait

    # Once the fleet's need for energy over its supply passes this, nothing takes a vehicle off a
    # post at which nobody queues, as long as a kWh is worth its price.
    keep_from: float = 0.42


# The kernels divide by these.
_ABOVE_ZERO = ("review_s", "window_s", "ride_s", "travel_s", "charge_s", "low_km")


class PlannerController(PlanningController):
    """Any field of `Weights` is an option.

    A vehicle may wait where it dropped off if the scenario allows that, or `kerbside` says so.
    """

    weights = Weights()

    def __init__(self, scenario: Scenario, kerbside: bool | None = None, **weights: float) -> None:
        for name, value in weights.items():
            _check_weight(name, value)
        self.weights = dataclasses.replace(self.weights, **weights)
        settings, policy = dataclasses.asdict(self.weights), new_policy(np.zeros(1, NETWORK))
        super().__init__(scenario, settings, policy, kerbside)


def _check_weight(name: str, value: Any) -> None:
    known = ["kerbside", *(field.name for field in dataclasses.fields(Weights))]
    if name not in known:
        raise ScenarioError(f"The controller 'planner' has no {name!r}. Its options are {known}.")
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and 0 <= value < math.inf and (value or name not in _ABOVE_ZERO)):
        least = "above 0" if name in _ABOVE_ZERO else "0 or more"
        raise ScenarioError(f"{name} is {value!r}, but it should be a number, {least}.")
