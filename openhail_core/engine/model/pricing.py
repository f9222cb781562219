"""The amounts that the scenario's prices give. ledger.py books them."""

from openhail_core.compiling import inlined
from openhail_core.engine.model.charging import electricity_cost
from openhail_core.engine.model.vehicles import Free
from openhail_core.engine.support.rows import ParameterRow, RequestRow, SpecRow, VehicleRow
from openhail_core.engine.travel.seam import straight_km
from openhail_core.schema import codes, fares

_fare_for = inlined(fares.fare_for)


@inlined
def fare(parameters: ParameterRow, request: RequestRow) -> float:
    line_km = straight_km(
        request["destination_x_km"] - request["origin_x_km"],
        request["destination_y_km"] - request["origin_y_km"],
    )
    return _fare_for(parameters["base_fare"], parameters["fare_per_km"], line_km)


@inlined
def driving_cost(parameters: ParameterRow, km: float) -> float:
    return parameters["cost_per_km"] * km


@inlined
def wait_cost(parameters: ParameterRow, wait_s: float) -> float:
    return parameters["per_wait_min"] * wait_s / 60.0


@inlined
def loss_cost(parameters: ParameterRow, is_booked: bool) -> float:
    return parameters["per_lost_booking"] if is_booked else parameters["per_lost_request"]


@inlined
def job_cost(
    parameters: ParameterRow, spec: SpecRow, car: VehicleRow, km: float, reached: Free
) -> float:
    """What the job has cost by the time it has `reached` a state, `km` along its leg."""
    if car["job"] == codes.CHARGING:
        return electricity_cost(parameters, spec, car, reached.time_s, reached.energy_kwh)
    return driving_cost(parameters, km)
