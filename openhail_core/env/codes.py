"""The integer codes in observations. Plain integers, which kernels take as constants."""

# V.type: a vehicle's job, or the order that it has for after its ride.
DROPPED_OFF = -1
IDLE = 0
CHARGING = 1
QUEUED = 2
GOING_TO_CHARGE = 3
MOVING = 4
SERVING = 10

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

NONE = -1  # no vehicle, location, ride or row
