"""A scenario's numbers as the kernels read them."""

import math

import numpy as np

from openhail_core.engine.support.schedules import SCHEDULE_SHAPE
from openhail_core.scenario.settings import Scenario
from openhail_core.schema.records import record

# A field that is named like a scenario's key holds that key's value; infinity for null.
PARAMETERS = record(
    record(
        f8="start_s end_s max_wait_s clock_s max_gap_s base_fare fare_per_km cost_per_km "
        "target_soc taper_from_soc taper_end_share middle_x_km middle_y_km "
        "boarding_s max_delay_s pooling_discount per_wait_min per_lost_request "
        "energy_left_per_kwh site_limit_kw "
        "index_lag_s",  # how long ago the index may have seen a vehicle that has stops
        i8="price_steps",
        b1="on_request on_drop_off on_charge_end keep_requests strict kerbside shows_in_turn "
        "pools has_patience",
    ),
    np.dtype([("prices", "f8", SCHEDULE_SHAPE)]),
)
SPEC = record(f8="battery_kwh kwh_per_km charge_kw seats")
# On the plane a vehicle can turn anywhere, so no node prompts the index to follow it.
_INDEX_LAG_S = 60.0


def build_parameters(scenario: Scenario) -> np.ndarray:
    layout, decisions = scenario.layout, scenario.decisions
    table = np.zeros(1, PARAMETERS)
    parameters = table[0]
    sections = (scenario.horizon, scenario.demand, scenario.prices, scenario.charging, decisions)
    for section in (*sections, scenario.fleet, scenario.infrastructure):
        for name, value in section:
            if name in PARAMETERS.names:  # type: ignore[operator]
                parameters[name] = math.inf if value is None else value
    parameters["shows_in_turn"] = decisions.on_request and scenario.rules_version > 1
    parameters["pools"], parameters["has_patience"] = scenario.pools, scenario.demand.has_patience
    if not scenario.pools:
        parameters["max_delay_s"] = math.inf
    parameters["index_lag_s"] = 0.0 if scenario.travel.streets else _INDEX_LAG_S
    parameters["middle_x_km"], parameters["middle_y_km"] = layout.midpoint_km
    parameters["price_steps"] = len(layout.cost_per_kwh) - 1
    parameters["prices"][: len(layout.cost_per_kwh)] = layout.cost_per_kwh.tolist()
    return table


def build_specs(scenario: Scenario) -> np.ndarray:
    layout, specs = scenario.layout, np.empty(scenario.fleet.vehicles, SPEC)
    specs["battery_kwh"] = layout.battery_kwh
    specs["kwh_per_km"] = layout.consumption_kwh_per_km
    specs["charge_kw"], specs["seats"] = layout.charge_kw, layout.seats
    return specs
