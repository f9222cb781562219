"""The integer codes in observations, actions and logs.

They are plain numbers, which kernels take as constants. The functions take numbers or arrays.
"""

from typing import Any

# V.type: a vehicle's job, or the order that it has for after its ride.
DROPPED_OFF = -1
IDLE = 0
CHARGING = 1
QUEUED = 2
GOING_TO_CHARGE = 3
MOVING = 4
SERVING = 10
JOBS = (DROPPED_OFF, IDLE, CHARGING, QUEUED, GOING_TO_CHARGE, MOVING, SERVING)

# V.activity: what a vehicle is doing at this moment.
ACTIVITIES = ("idle", "to_pickup", "carrying", "moving", "queued", "charging")
IS_IDLE, IS_PICKING_UP, IS_CARRYING, IS_MOVING, IS_QUEUED, IS_CHARGING = range(6)

# epoch_type: why the policy is asked.
AT_RESET = -1
AT_DROP_OFF = 0
AT_CHARGE_END = 1
AT_REQUEST = 3
AT_CLOCK = 4
AT_ASKED_TIME = 5
AT_HORIZON = 6
EPOCH_NAMES = {
    AT_DROP_OFF: "drop_off",
    AT_CHARGE_END: "charge_end",
    AT_REQUEST: "request",
    AT_CLOCK: "clock",
    AT_ASKED_TIME: "asked",
    AT_HORIZON: "horizon",
}

# What became of a request. Only a log tells the reason for a loss; without one it is "lost".
OUTCOMES = (
    *("served", "waiting", "lost"),
    *("nobody_in_reach", "nobody_with_charge", "declined", "cancelled", "never_shown"),
    "too_few_seats",
)
SERVED, WAITING, LOST, OUT_OF_REACH, OUT_OF_CHARGE, DECLINED, CANCELLED, NEVER_SHOWN = range(8)
TOO_FEW_SEATS = 8

NONE = -1  # no vehicle, location, ride or row
CARRY_ON = 0  # the reposition code that gives no order

# Ordered to charge, an idle vehicle this close to its target level does not queue.
NEARLY_FULL_KWH = 0.1


def move_code(location: Any, charges: Any) -> Any:
    """The reposition code that sends a vehicle to a location, to park or to charge there."""
    return 2 * location + 1 + charges


def location_of(code: Any) -> Any:
    return (code - 1) >> 1


def orders_charge(code: Any) -> Any:
    """Whether a reposition code other than CARRY_ON asks for a charge."""
    return code & 1 == 0


def is_driving_to_location(job: Any) -> Any:
    return (job == MOVING) | (job == GOING_TO_CHARGE)


def wants_post(job: Any) -> Any:
    return (job == CHARGING) | (job == QUEUED) | (job == GOING_TO_CHARGE)


def has_end(job: Any) -> Any:
    """Whether the job ends by itself, at a known time."""
    return (job == CHARGING) | (job == GOING_TO_CHARGE) | (job == MOVING) | (job == SERVING)
