"""Books every amount of money, once. The step's reward, the totals and the log all come from here.

A move or a charge is booked when it ends. Until then each step's reward holds an advance on it.
"""

import numpy as np

from openhail_core.compiling import inlined, kernel
from openhail_core.engine.state.derived import Logs, State
from openhail_core.engine.support.rows import Row, VehicleRow
from openhail_core.engine.support.scalars import as_int
from openhail_core.schema import codes
from openhail_core.schema.codes import NONE
from openhail_core.schema.ledger import ELECTRICITY, FARE, IS_SERVICE, MOVE, RIDE_DRIVING


@inlined
def book(state: State, kind: int, vehicle: int, request: int, amount: float) -> None:
    """Add an amount to the reward. It may belong to no vehicle, or to no request."""
    tally, control, logs = state.tally[0], state.control[0], state.logs
    tally["amounts"][kind] += amount
    _pay(control, logs.vehicle_rewards, IS_SERVICE[kind], vehicle, amount)
    if request != NONE and kind != FARE and kind != RIDE_DRIVING:
        state.rides[request]["penalty"] -= amount
    if len(logs.decisions):
        subjects = as_int(kind), as_int(vehicle), as_int(request)
        _log(logs, control, subjects, tally["now_s"], tally["now_s"], amount)


@inlined
def job_kind(car: VehicleRow) -> int:
    return as_int(ELECTRICITY if car["job"] == codes.CHARGING else MOVE)


@inlined
def book_job(state: State, vehicle: int, cost: float) -> None:
    """Book what the vehicle's move or charge has cost, now that it ends."""
    tally, control, car, logs = state.tally[0], state.control[0], state.fleet[vehicle], state.logs
    tally["amounts"][job_kind(car)] -= cost
    advance_job(control, logs.vehicle_rewards, vehicle, car, cost)
    car["billed"] = 0.0
    if len(logs.ledger):
        subjects = job_kind(car), as_int(vehicle), as_int(NONE)
        _log(logs, control, subjects, car["start_s"], tally["now_s"], -cost)


@inlined
def advance_job(
    control: Row, vehicle_rewards: np.ndarray, vehicle: int, car: VehicleRow, cost: float
) -> None:
    """Take from the step's reward what a job has cost since the last advance on it."""
    _pay(control, vehicle_rewards, False, vehicle, car["billed"] - cost)
    car["billed"] = cost


@inlined
def _pay(
    control: Row, vehicle_rewards: np.ndarray, is_service: bool, vehicle: int, amount: float
) -> None:
    if is_service:
        control["reward"]["service"] += amount
    else:
        control["reward"]["reposition"] += amount
    if vehicle == NONE:
        control["reward"]["common"] += amount
    elif len(vehicle_rewards):
        vehicle_rewards[vehicle] += amount


@inlined
def share_common(control: Row, vehicle_rewards: np.ndarray) -> None:
    """Give each vehicle an equal share of the step's amounts that belong to none."""
    for vehicle in range(len(vehicle_rewards)):
        vehicle_rewards[vehicle] += control["reward"]["common"] / len(vehicle_rewards)


@kernel
def _log(
    logs: Logs,
    control: Row,
    subjects: tuple[int, int, int],
    start_s: float,
    now_s: float,
    amount: float,
) -> None:
    kind, _, request = subjects
    if kind == RIDE_DRIVING and request != NONE:
        decision = logs.decisions[request]
        before = 0.0 if np.isnan(decision["driving_cost"]) else decision["driving_cost"]
        decision["driving_cost"] = before - amount
    if amount and control["logged"]["ledger"] < len(logs.ledger):
        entry = logs.ledger[control["logged"]["ledger"]]
        entry["kind"], entry["vehicle"], entry["request"] = subjects
        entry["start_s"], entry["time_s"], entry["amount"] = start_s, now_s, amount
        control["logged"]["ledger"] += 1
