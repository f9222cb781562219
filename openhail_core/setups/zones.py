"""`OpenhailZones-v0`: at each tick, a desired spread of the idle vehicles over zones."""

import reprlib
from collections.abc import Collection
from typing import Any

import numpy as np
from gymnasium import spaces

from openhail_core.errors import MalformedActionError, ResetNeededError
from openhail_core.scenario.loading import ScenarioSource, load_scenario
from openhail_core.schema import codes
from openhail_core.schema.observation_layout import booked_quarters
from openhail_core.setups.over_fleet import OverFleet
from openhail_core.setups.zone_orders import ZoneOrders
from openhail_core.setups.zone_state import ZONE_INFO, ZoneObserver, ZoneState, default_dispatcher

Fields = dict[str, np.ndarray]
_MOST_REQUESTS = 1e9


class ZonesOverFleet(OverFleet):
    """The zone set-up over a local or remote env that has a dispatcher, and ZONE_INFO."""

    def __init__(self, fleet: Any, zones: int | None, forecast_ticks: int) -> None:
        super().__init__(fleet)
        self._observer = ZoneObserver(self.scenario, zones, forecast_ticks)
        self.zones = self._observer.zoning
        self._orders = ZoneOrders(self.scenario, self.zones)
        self._state: ZoneState | None = None
        (slots, vehicles, _), count = self.scenario.sizes, self.zones.count
        self._serve = np.full(slots, vehicles)

        def up_to(most: float, *shape: int) -> spaces.Box:
            return spaces.Box(0.0, most, shape or (count,), np.float32)

        self._factors = self.scenario.decisions.fare_factors
        self.action_space = up_to(1.0, (3 if self._factors else 2) * count)
        shown: dict[str, spaces.Space] = (
            {name: up_to(vehicles) for name in ("idle", "arriving", "charging")}
            | {name: up_to(1.0) for name in ("idle_soc", "arriving_soc")}
            | {name: up_to(_MOST_REQUESTS) for name in ("requests_issued", "requests_lost")}
            | {
                "free_posts": up_to(max(self.scenario.layout.posts.sum(), 1)),
                "forecast": up_to(_MOST_REQUESTS, count, forecast_ticks),
                "time": up_to(self.scenario.horizon.end_s, 1),
            }
        )
        if self.scenario.demand.has_willingness:
            shown["fare_factor"] = up_to(self._factors.high if self._factors else 1.0)
            shown["requests_priced_out"] = up_to(_MOST_REQUESTS)
        if quarters := booked_quarters(self.scenario):
            shown["bookings"] = up_to(_MOST_REQUESTS, count, quarters)
        self.observation_space = spaces.Dict(shown)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Fields, dict[str, Any]]:
        observation, info = self.fleet.reset(seed=self._episode_seed(seed), options=options)
        self._observer.begin()
        return self._observe(observation, info), info | {"moves": 0, "charge_orders": 0}

    def step(self, action: Any) -> tuple[Fields, float, bool, bool, dict[str, Any]]:
        """The action is Z weights of the desired spread, then Z shares that should charge.

        With `decisions.fare_factors`, Z more place each zone's factor within that range.
        """
        if self._state is None:
            raise ResetNeededError("No episode has begun. Call reset() first.")
        spread, charging, *prices = self._parse(action)
        reposition = self._orders.reposition(self._state, spread, charging)
        ordered = reposition.nonzero()[0]
        if len(ordered):
            columns = 1 + codes.location_of(reposition[ordered])
            reposition[ordered] *= self.fleet.reposition_mask()[ordered, columns]
        orders: Any = self._serve, reposition, -1.0
        if span := self._factors:
            factors = np.interp(prices[0], (0, 1), (span.low, span.high))
            orders = {"reposition": reposition, "fare_factors": factors[self.zones.of_city_zone]}
        observation, reward, terminated, _, info = self.fleet.step(orders)
        given = reposition[reposition != codes.CARRY_ON]
        charges = int(codes.orders_charge(given).sum())
        info |= {"moves": len(given) - charges, "charge_orders": charges}
        return self._observe(observation, info), reward, terminated, False, info

    def _parse(self, action: Any) -> np.ndarray:
        parts = 3 if self._factors else 2
        try:
            values = np.asarray(action, float).reshape(parts, self.zones.count)
        except (TypeError, ValueError):
            values = np.array(np.nan)
        if not np.isfinite(values).all():
            raise MalformedActionError(
                f"The action is {reprlib.repr(action)}, but it should be "
                f"{parts * self.zones.count} finite numbers: a weight for each zone, then the "
                "share of each that should charge"
                + (", then each one's price, from 0 to 1." if self._factors else ".")
            )
        return np.maximum(values, 0.0)

    def _observe(self, observation: Any, info: dict[str, Any]) -> Fields:
        self._state = self._observer.observe(observation, info)
        return {name: values.astype(np.float32) for name, values in self._state.fields.items()}


class OpenhailZonesEnv(ZonesOverFleet):
    """A dispatcher assigns the requests, and the agent rebalances and charges zone by zone.

    Args:
        zones: The number of clusters of the city's zones; by default, the zones themselves.
        forecast_ticks: For how many ticks ahead the expected requests are shown.
        dispatcher: By default `insertion` in a scenario with pooling, and else `nearest`.
    """

    def __init__(
        self,
        scenario: ScenarioSource = "manhattan-100",
        zones: int | None = None,
        forecast_ticks: int = 4,
        dispatcher: str | None = None,
        render_mode: str | None = None,
        extra_info: Collection[str] = (),
    ) -> None:
        from openhail_core.env.single import OpenhailEnv  # The light client imports this module.

        scenario = load_scenario(scenario)
        dispatcher, keys = dispatcher or default_dispatcher(scenario), (*ZONE_INFO, *extra_info)
        fleet = OpenhailEnv(scenario, dispatcher, render_mode, copy=False, extra_info=keys)
        super().__init__(fleet, zones, forecast_ticks)
