"""The records that follow from the stored ones, or are scratch space. A restore rebuilds them."""

from typing import Any, NamedTuple

import numpy as np

from openhail_core.engine.support.heap import Heap
from openhail_core.schema.records import record

LOCATION = record(
    f8="x_km y_km power_kw reserve_km "  # reserve: the distance on to the nearest post
    "load_kw",  # the ratings of the vehicles that are charging
    i4="capacity occupancy queue first last unsettled",
)
# A vehicle's neighbours in its queue, and whether it is in the lists DIRTY and WATCHED.
LINKS = record(i4="ahead behind", i1="dirty watched")
# Where the assignments of an action that is being checked would leave a vehicle.
DRAFT = record(i8="row", f8="time_s energy_kwh")

# Whose rule the engine follows by itself between the agent's decisions...
NO_RULE, NEAREST_RULE, RANDOM_RULE, INSERTION_RULE = range(4)
# ...and when it stops to ask the agent.
ASK_ALWAYS, ASK_AS_DISPATCHER, ASK_AT_CLOCK, ASK_NEVER = range(4)

# See autopilot.py.
AUTOPILOT = record(
    f8="low_soc watch_soc ready_soc rebalance_wait_share",
    i8="rule asks parks batch reassigns orders_moves ride_hook move_hook hook_data",
)
# A vehicle's cheapest insertion of a request: before which stops its two go, and what that costs.
QUOTE = record(f8="cost pickup_s reach_s", i8="first second lacks_energy")

LOG_ROWS = record(i8="stretches ledger plans")

CONTROL = np.dtype(
    [
        ("autopilot", AUTOPILOT),
        ("reward", record(f8="service reposition common")),  # of this step; see model/ledger.py
        ("fault", record(i8="kind vehicle subject", f8="amount")),  # its first; see model/orders.py
        ("next_change", "i8"),  # of `capacity_changes`
        ("passed", "i8"),  # see model/market.py
        ("next_booking", "i8"),  # of `market.booking_order`
        ("logged", LOG_ROWS),
        ("most_logged", LOG_ROWS),  # beyond which a step in parts pauses, for the logs to grow
        ("work_left", "i8"),  # until it pauses anyway
        # What a paused step goes on with: the counts at its start, and its next decisions.
        ("step", record(i8="issued served rejected", f8="asked_s tick_s")),
    ]
)


class Logs(NamedTuple):
    """What is kept only on request. Each is empty otherwise."""

    stretches: np.ndarray  # STRETCH
    ledger: np.ndarray  # ENTRY
    plans: np.ndarray  # PLANNED_STOP
    decisions: np.ndarray  # (R,) DECISION
    vehicle_rewards: np.ndarray  # (N,) of this step


class Tours(NamedTuple):
    """The stops that vehicles hold, which a snapshot stores, and scratch space to change them."""

    tours: np.ndarray  # (N,) TOUR
    stops: np.ndarray  # (N, S) STOP, of which each vehicle's first tour["count"] are to come

    draft: np.ndarray  # (S + 1,) STOP; see model/stops.py
    new_stops: np.ndarray  # (2,) STOP: the pickup and the drop-off that are being placed
    asked: np.ndarray  # (N,) the vehicles that are to quote for them
    quotes: np.ndarray  # (N,) QUOTE
    routes: np.ndarray  # the agent's: their number, then each one's vehicle, length and request ids
    reassigns: np.ndarray  # the agent's or the rule's: their number, then pairs of id and vehicle
    ids: np.ndarray  # of each row of `requests`, in a state that was rebuilt from an observation
    orders: np.ndarray  # (N,) the reposition codes that the `insertion` rule is choosing
    claims: np.ndarray  # (D,) the vehicles that want a post at each location


class Market(NamedTuple):
    """Empty in a scenario without prices or bookings."""

    zones: np.ndarray  # (Z,) ZONE, which a snapshot stores
    booking_order: np.ndarray  # the requests whose bookings are yet to be made, soonest first
    booked: np.ndarray  # (quarter-hours, Z) the bookings made and not issued, by wanted time


class State(NamedTuple):
    tally: np.ndarray  # (1,) TALLY
    fleet: np.ndarray  # (N,) VEHICLE
    requests: np.ndarray  # (R,) REQUEST, in order of time
    rides: np.ndarray  # (R,) RIDE, filled as far as tally["issued"]
    slots: np.ndarray  # (M,) indices of the tally["waiting"] requests on show
    riders: np.ndarray  # (R,) RIDER; empty if the scenario says nothing of them
    tours: Any  # Tours, or None in a scenario without stops
    market: Market

    control: np.ndarray  # (1,) CONTROL
    locations: np.ndarray  # (D,) LOCATION
    capacity_changes: np.ndarray
    links: np.ndarray  # (N,) LINKS
    lists: np.ndarray  # see support/work_lists.py
    heap: Heap
    index: Any  # of the vehicles by place: a GridIndex or a ScanIndex
    stale_s: np.ndarray  # (N,) from when a vehicle's part of the observation is out of date
    flags: np.ndarray  # for `list_flagged`
    serve: np.ndarray  # (M,) the assignments being carried out
    drafts: np.ndarray  # (N,) DRAFT
    logs: Logs
