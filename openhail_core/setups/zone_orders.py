"""Turns a desired spread of idle vehicles, and the shares that should charge, into orders."""

import numpy as np

from openhail_core.scenario.settings import Scenario
from openhail_core.schema import codes
from openhail_core.setups.zone_kernels.flow import least_cost_flow
from openhail_core.setups.zone_state import ZoneState
from openhail_core.setups.zoning import Zoning


class ZoneOrders:
    def __init__(self, scenario: Scenario, zoning: Zoning) -> None:
        layout, self._zoning = scenario.layout, zoning
        # The time of day scales all drives alike, so the cheapest flow is the same at any time.
        self._to_location_s = scenario.geography.travel_s(
            zoning.centres_km[:, None], layout.location_km, scenario.horizon.start_s
        )
        self._to_zone_s = self._to_location_s[:, zoning.location]
        self._full_soc = scenario.charging.target_soc - codes.NEARLY_FULL_KWH / layout.battery_kwh

    def reposition(self, state: ZoneState, spread: np.ndarray, charging: np.ndarray) -> np.ndarray:
        """Return each vehicle's code. In each zone the emptiest charge, and the fullest move."""
        count, reposition = self._zoning.count, np.zeros(len(self._full_soc), np.int64)
        order = np.lexsort((state.idle.soc, state.idle.zone))
        vehicles, zone, soc = (column[order] for column in state.idle)
        idle = np.bincount(zone, minlength=count)
        rank = np.arange(len(zone)) - (idle.cumsum() - idle)[zone]

        wanted = (rank < np.rint(charging * idle)[zone]) & (soc < self._full_soc[vehicles])
        chargers = wanted.nonzero()[0]
        if len(chargers) > (posts := state.free_posts.sum()):
            chargers = np.sort(chargers[soc[chargers].argsort(kind="stable")[:posts]])
        supply = np.bincount(zone[chargers], minlength=count)
        if len(chargers):
            sites = _sinks(least_cost_flow(supply, state.free_posts, self._to_location_s))
            reposition[vehicles[chargers]] = codes.move_code(sites, True)

        others = np.flatnonzero(reposition[vehicles] == codes.CARRY_ON)
        if spread.any() and len(others):
            surplus = self._surplus(idle - supply, spread)
            leaving, lacking = np.maximum(surplus, 0), np.maximum(-surplus, 0)
            to_last = (idle - supply).cumsum()[zone[others]] - np.arange(len(others))
            movers = vehicles[others[to_last <= leaving[zone[others]]]]
            targets = _sinks(least_cost_flow(leaving, lacking, self._to_zone_s))
            reposition[movers] = codes.move_code(self._zoning.location[targets], False)
        return reposition

    def _surplus(self, present: np.ndarray, spread: np.ndarray) -> np.ndarray:
        """Each zone's vehicles less those desired there, rounded by largest remainder."""
        zoning, exact = self._zoning, spread / spread.sum() * present.sum()
        desired = exact.astype(np.int64)
        desired[(desired - exact).argsort(kind="stable")[: present.sum() - desired.sum()]] += 1
        # No order leads to a zone without a location, so its lack passes to the location's zone.
        lacking = np.maximum(desired - present, 0)
        passed = np.bincount(zoning.of_location[zoning.location], lacking, zoning.count)
        return np.maximum(present - desired, 0) - passed.astype(np.int64)


def _sinks(flow: np.ndarray) -> np.ndarray:
    """The sink of each unit of a flow, in order of their sources."""
    sources, sinks = flow.nonzero()
    return sinks.repeat(flow[sources, sinks])
