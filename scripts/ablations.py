"""`adp`, with one part swapped for a simple rule. scripts/check_benchmark.py plays these."""

import math
from typing import Any

import numpy as np

from openhail_core import Scenario, make_controller
from openhail_core.controllers.adp import scores
from openhail_core.schema import codes

_LOW_SOC = 0.2
# Of the flat prices from 0.05 to 0.37, this one earns most on training seeds.
_FLAT_COST_PER_KWH = 0.2


def _adp(scenario: Scenario, **parts: Any) -> Any:
    adp: Any = make_controller("adp", scenario)
    vars(adp).update(parts)
    adp.data = adp.data  # which compiles the new functions
    return adp


def without_moves(scenario: Scenario) -> Any:
    """Idle vehicles stay at the kerb. Orders to charge, and to leave a post, stand."""

    def move(move: Any, data: Any) -> float:
        stands = move.charges or not move.code or move.activity == codes.IS_CHARGING
        return scores.move(move, data) if stands else -math.inf

    return _adp(scenario, move=move)


def taking_every_rider(scenario: Scenario) -> Any:
    """As many riders as possible get a vehicle, with the least total wait."""
    return _adp(scenario, ride=lambda ride, data: 1e6 - ride.wait_s)


def charging_when_low(scenario: Scenario) -> Any:
    """A vehicle that is low goes to the closest site, and stays until it is full or has a ride."""

    def move(move: Any, data: Any) -> float:
        if move.charges and not move.code:
            return 1e9
        if move.charges:
            is_low = move.depart_kwh <= _LOW_SOC * move.battery_kwh
            return 1e8 - move.arrive_s if is_low and move.usable_posts else -math.inf
        return scores.move(move, data)

    return _adp(scenario, move=move)


def at_a_flat_price(scenario: Scenario, cost_per_kwh: float = _FLAT_COST_PER_KWH) -> Any:
    """Electricity seems to cost the same all day, and stored energy to be worth the same."""
    adp = _adp(scenario)
    adp.data.tariff[:] = cost_per_kwh - scenario.prices.energy_left_per_kwh
    before_last_half_day = adp.data.values.charge[: -int(12 * scores.HOUR_S / scores.STEP_S)]
    before_last_half_day[:] = before_last_half_day.mean(axis=0)
    return adp


def blind_to_surges(scenario: Scenario) -> Any:
    """The requests of late seem to be the usual ones, whatever the day has shown."""

    def taken(choice: Any, score: float, data: Any) -> None:
        scores.taken(choice, score, data)
        for zone in range(len(data.supply)):
            data.recent[zone] = data.usual[int(choice.now_s / scores.STEP_S), zone]

    return _adp(scenario, taken=taken)


def blind_to_outages(scenario: Scenario) -> Any:
    """Every post seems to be in service."""
    adp, posts = _adp(scenario), {"capacity": scenario.layout.posts}
    return lambda seen: adp(seen | {"chargers": seen["chargers"] | posts})


def without_prices(scenario: Scenario) -> Any:
    """Every fare factor stays at 1."""
    return _adp(scenario, fare_factors=None)


def at_one_price(scenario: Scenario) -> Any:
    """Every zone has the same fare factor, all day."""
    zones = len(scenario.geography.zone_ids)
    return _adp(scenario, fare_factors=lambda _, data: np.full(zones, data.weights.factor))
