"""The invariants of each request and vehicle, compiled because every restore tests them all.

The rows may be damaged, so a value is tested before it serves as an index. NaN fails every test.
"""

import numpy as np

from openhail_core.compiling import entry, inlined
from openhail_core.engine.model.codes import has_end, is_driving_to_location, wants_post
from openhail_core.engine.model.vehicles import has_rides
from openhail_core.engine.support.rows import VehicleRow
from openhail_core.engine.travel.seam import longest_km
from openhail_core.engine.world import World
from openhail_core.schema import codes
from openhail_core.schema.codes import NONE

_LARGEST = 1e15
VEHICLE_RULES = (
    "jobs are known",
    "targets are locations",
    "vehicles are finite",
    "targets suit their jobs",
    "energy fits the battery",
    "legs fit the area",
    "jobs start after time zero",
    "no job is overdue",
    "charging vehicles draw power",
    "only a ride keeps a vehicle busy",
    "unfinished rides form chains",
)


@entry
def judge_requests(requests: np.ndarray, numbers: np.ndarray) -> tuple[bool, bool, bool]:
    """Whether they are finite, in order of time, and of no negative length."""
    finite, in_order, none_negative, before_s = True, True, True, -np.inf
    for position in range(len(numbers)):
        finite &= abs(numbers[position]) <= _LARGEST
    for position in range(len(requests)):
        request = requests[position]
        in_order &= before_s <= request["time_s"]
        none_negative &= request["distance_km"] >= 0.0
        before_s = request["time_s"]
    return finite, in_order, none_negative


@entry
def judge_vehicles(
    world: World,
    fleet: np.ndarray,
    numbers: np.ndarray,
    columns: np.ndarray,
    rides: np.ndarray,
    chains_rides: bool,
    now_s: float,
    occupancy: np.ndarray,
) -> int:
    """Return the first of VEHICLE_RULES that a vehicle breaks, or NONE; and count the charging.

    `numbers` is the fleet as floats, of which those in `columns` really are.
    """
    for vehicle in range(len(fleet)):
        car, battery_kwh, finite = fleet[vehicle], world.specs[vehicle]["battery_kwh"], True
        job, target, is_busy = car["job"], car["target"], car["start_s"] > now_s
        has_target = wants_post(job) or is_driving_to_location(job)
        is_riding = chains_rides and has_rides(world.travel, car, now_s)
        for column in columns:
            finite &= abs(numbers[vehicle, column]) <= _LARGEST
        holds = (
            job in codes.JOBS,
            NONE <= target < len(occupancy),
            finite,
            job == codes.IDLE or (target != NONE) == has_target,
            0 <= car["energy_kwh"] <= battery_kwh and 0 <= car["end_kwh"] <= battery_kwh,
            0 <= car["leg_km"] <= longest_km(world.travel),
            car["start_s"] >= 0,
            car["end_s"] >= now_s or not has_end(job),
            car["power_kw"] > 0 or job != codes.CHARGING,
            not is_busy or job == codes.SERVING or is_driving_to_location(job),
            not is_riding or _rides_form_a_chain(rides, vehicle, car, now_s),
        )
        for rule in range(len(holds)):
            if not holds[rule]:
                return rule
        if job == codes.CHARGING:
            occupancy[target] += 1
    return NONE


@inlined
def _rides_form_a_chain(rides: np.ndarray, vehicle: int, car: VehicleRow, now_s: float) -> bool:
    """Walk back from the last ride. More steps than there are rides would mean a circle."""
    index = car["last_ride"]
    for step in range(len(rides)):
        if not 0 <= index < len(rides):
            return False
        ride = rides[index]
        is_finite = 0 <= ride["pickup_s"] <= _LARGEST and 0 <= ride["drop_off_s"] <= _LARGEST
        if ride["vehicle"] != vehicle or not is_finite:
            return False
        if step and index == car["last_ride"]:
            return False
        if ride["previous"] == NONE or (step and ride["drop_off_s"] <= now_s):
            return True
        index = ride["previous"]
    return False
