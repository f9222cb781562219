"""Where a geography gets its facts: the city and the engine on this machine."""

from typing import NamedTuple

import numpy as np

from openhail_core.geography.demand import UsualDemand, usual_demand_of
from openhail_core.scenario.settings import Scenario
from openhail_core.scenario.zones import Zones, zones_of


class Drives(NamedTuple):
    km: np.ndarray
    arrival_s: np.ndarray
    # How far a vehicle gets in the drive's time at the usual speed. On the plane it equals `km`.
    usual_km: np.ndarray


class LocalSource:
    """A remote client replaces the answers for which it lacks the city or the engine."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario

    def zones(self) -> Zones:
        return zones_of(self.scenario.load_city())

    def usual_demand(self, replaying: Scenario) -> UsualDemand:
        """`replaying` is the scenario, or one that differs only in the days that it replays."""
        return usual_demand_of(replaying)

    def drives(self, from_km: np.ndarray, to_km: np.ndarray, at_s: np.ndarray) -> Drives:
        """Return flat arrays. The points have been checked, and broadcast to the times' shape."""
        from openhail_core.geography.travel import measure_drives  # loads Numba

        return Drives(*measure_drives(self.scenario, from_km, to_km, at_s))
