"""A scenario's numbers as the kernels read them."""

import math
from operator import attrgetter

import numpy as np

from openhail_core.engine.support.schedules import SCHEDULE_SHAPE
from openhail_core.engine.travel import seam
from openhail_core.scenario.keys import Prices
from openhail_core.scenario.settings import Scenario
from openhail_core.schema.observation_layout import booked_quarters
from openhail_core.schema.records import record

# The keys that kernels read under their own names; infinity for null. Every price is among them.
_NUMBERS = (
    *("horizon.start_s", "horizon.end_s", "demand.max_wait_s", "fleet.boarding_s"),
    *("charging.target_soc", "charging.taper_from_soc", "charging.taper_end_share"),
    *("decisions.clock_s", "decisions.max_gap_s", "infrastructure.site_limit_kw"),
    *(f"prices.{name}" for name in Prices.model_fields if not name.startswith("cost_per_kwh")),
)
_FLAGS = tuple(
    f"decisions.{name}"
    for name in (
        "on_request",
        "on_drop_off",
        "on_charge_end",
        "keep_requests",
        "strict",
        "kerbside",
        "reassign",
    )
)
PARAMETERS = record(
    np.dtype([(key.partition(".")[2], "f8") for key in _NUMBERS]),
    record(
        f8="middle_x_km middle_y_km max_delay_s most_seats counted_from_s "
        "index_lag_s",  # how long ago the index may have seen a vehicle that has stops
        i8="price_steps booked_quarters",
        b1="shows_in_turn boards_in_turn pools has_patience has_traffic prices_losses",
    ),
    np.dtype([(key.partition(".")[2], "?") for key in _FLAGS]),
    np.dtype([("prices", "f8", SCHEDULE_SHAPE)]),
)
SPEC = record(f8="battery_kwh kwh_per_km charge_kw seats")
# Where a vehicle can turn anywhere, no node prompts the index to follow it.
_INDEX_LAG_S = 60.0


def build_parameters(scenario: Scenario, travel: seam.Travel) -> np.ndarray:
    layout, demand, prices, horizon = (
        scenario.layout,
        scenario.demand,
        scenario.prices,
        scenario.horizon,
    )
    values = {key.partition(".")[2]: attrgetter(key)(scenario) for key in _NUMBERS + _FLAGS}
    values |= {
        "middle_x_km": layout.midpoint_km[0],
        "middle_y_km": layout.midpoint_km[1],
        "max_delay_s": demand.max_delay_s if scenario.pools else None,
        "most_seats": layout.seats.max(),
        "index_lag_s": _INDEX_LAG_S if seam.keeps_straight_course(travel) else 0.0,
        "price_steps": len(layout.cost_per_kwh) - 1,
        "booked_quarters": booked_quarters(scenario),
        "pools": scenario.pools,
        "has_patience": demand.has_patience,
        "has_traffic": scenario.has_traffic,
        "prices_losses": bool(prices.per_lost_request or prices.per_lost_booking),
        "counted_from_s": horizon.start_s + horizon.burn_in_s,
        # Only the replay of an old journal runs under older rules.
        "shows_in_turn": scenario.decisions.on_request and scenario.rules_version > 1,
        "boards_in_turn": scenario.rules_version > 2,
    }
    if prices.per_lost_booking is None:
        values["per_lost_booking"] = prices.per_lost_request
    table = np.zeros(1, PARAMETERS)
    table[0]["prices"][: len(layout.cost_per_kwh)] = layout.cost_per_kwh.tolist()
    # A field without a value, or a value without a field, is an error.
    for name in (set(PARAMETERS.names or ()) | values.keys()) - {"prices"}:
        table[0][name] = math.inf if values[name] is None else values[name]
    return table


def build_specs(scenario: Scenario) -> np.ndarray:
    layout, specs = scenario.layout, np.empty(scenario.fleet.vehicles, SPEC)
    specs["battery_kwh"] = layout.battery_kwh
    specs["kwh_per_km"] = layout.consumption_kwh_per_km
    specs["charge_kw"], specs["seats"] = layout.charge_kw, layout.seats
    return specs
