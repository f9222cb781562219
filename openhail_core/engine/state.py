"""All of an episode's state, as arrays.

`tally`, `fleet`, `requests`, `rides` and `slots` are the episode, and are what a snapshot holds.
Everything else is derived from them, or is scratch space, and is rebuilt on a restore.
"""

from typing import NamedTuple

import numpy as np

from openhail_core.engine.sifting import new_flags
from openhail_core.env.codes import ACTIVITIES, AT_HORIZON
from openhail_core.scenario.settings import Scenario


def _record(**kinds: str) -> np.dtype:
    """Make a dtype from field names grouped by type: _record(f8="x y", i4="count")."""
    fields = [(name, f"<{kind}") for kind, names in kinds.items() for name in names.split()]
    return np.dtype(fields, align=True)


# These three are the snapshot format: changing one needs a new version and a migration.
TALLY = np.dtype(
    [
        *_record(
            f8="now_s decided_s start_kwh fares electricity_cost pickup_km carrying_km moving_km "
            "used_kwh charged_kwh wait_s max_wait_s",
            i8="epoch_type issued waiting served rejected charges",
        ).descr,
        ("activity_s", "<f8", (len(ACTIVITIES),)),
        ("epochs", "<i8", (AT_HORIZON + 1,)),
    ]
)
# A vehicle's job runs from (x, y, start_s, energy) to (to_x, to_y, end_s, end_energy); where it is
# in between is derived when asked. During a ride the start is the drop-off, still to come.
VEHICLE = _record(
    i4="job target",
    f8="start_s x_km y_km energy_kwh to_x_km to_y_km leg_km end_kwh end_s "
    "billed "  # the part of this job's cost that earlier steps' rewards held
    "key_s power_kw "  # its place in the queue, and the most that its post gives it
    "rides_from_s rides_from_x_km rides_from_y_km",  # where its unbroken run of rides began
    i8="last_ride",
)
# What became of the request with the same index. `previous` is the ride that it was appended to.
RIDE = _record(i4="vehicle previous", f8="pickup_s drop_off_s")

SITE = _record(
    f8="x_km y_km power_kw reserve_km",  # reserve: the distance on to the nearest post
    i4="capacity occupancy queue first last parked unsettled",
)
EVENT = _record(f8="due_s", i8="vehicle")
# An entry of the pickup index: a vehicle, or the head of a cell's circular list. From `ready_km`
# on, the vehicle leaves (x, y), taken from the grid's corner, by (east, north) for each km. In a
# stack only the top is in the list; the others' `previous` is the vehicle above.
NODE = _record(
    f8="ready_km next_ready_km", f4="x_km y_km east north range_km", i4="next previous below"
)
# A copy of what a head says of the first in its list, kept small for the search to run through.
CELL = _record(f8="next_ready_km", i8="next")
# A vehicle that the search has yet to judge, and a lower bound: of its drive, or of its pickup.
LEAD = _record(f8="km", i8="vehicle")
MARKS = _record(i4="ahead behind parked_at parked_as draft", i1="touched watched")
DRAFT = _record(f8="time_s energy_kwh")
CANDIDATE = _record(f8="pickup_s", i8="vehicle")
MATCH_ROW = _record(f8="issued_s price", i8="candidates column")
MATCH_COLUMN = _record(f8="price path", i4="row via done")
# One vehicle doing one thing, evenly, between two times.
STRETCH = _record(
    i4="vehicle activity location request",
    f8="start_s end_s x_km y_km to_x_km to_y_km start_kwh end_kwh",
)

# Rows of `lists`, whose lengths are in `work["length"]`.
TOUCHED, DROPPED, DUE, WATCHED, UNSETTLED = range(5)

# Whose rule the engine follows by itself between the agent's decisions...
NO_RULE, NEAREST_RULE, RANDOM_RULE = range(3)
# ...and when it stops to ask the agent.
ASK_ALWAYS, ASK_AS_DISPATCHER, ASK_AT_CLOCK, ASK_NEVER = range(4)

WORK = np.dtype(
    [
        *_record(
            f8="low_soc watch_soc service reposition fault_amount",
            i8="rule asks events next_change logged fault_vehicle fault_subject",
        ).descr,
        ("length", "<i8", (UNSETTLED + 1,)),
    ]
)


class Matching(NamedTuple):
    """Scratch space for giving up to M requests a vehicle each."""

    candidates: np.ndarray  # (M, min(M, N)) CANDIDATE, earliest pickup first
    rows: np.ndarray  # (M,) MATCH_ROW
    columns: np.ndarray  # (N + M,) MATCH_COLUMN: the vehicles, then "nobody" for each row
    reached: np.ndarray  # (N + M,)


class State(NamedTuple):
    tally: np.ndarray  # (1,) TALLY
    fleet: np.ndarray  # (N,) VEHICLE
    requests: np.ndarray  # (R,) REQUEST, in order of time
    rides: np.ndarray  # (R,) RIDE, filled as far as tally["issued"]
    slots: np.ndarray  # (M,) indices of the tally["waiting"] requests on show

    work: np.ndarray  # (1,) WORK
    sites: np.ndarray  # (D,) SITE
    marks: np.ndarray  # (N,) MARKS
    stale_s: np.ndarray  # (N,) from when a vehicle's part of the observation is out of date
    soc: np.ndarray  # (N,) as last observed
    lists: np.ndarray  # (5, max(N, D))
    heap: np.ndarray  # (N,) EVENT
    heap_place: np.ndarray  # (N,)
    nodes: np.ndarray  # (N + cells,) NODE
    cells: np.ndarray  # CELL
    flags: np.ndarray  # for `list_flagged`
    leads: np.ndarray  # (2, N + 1) LEAD
    parked: np.ndarray  # (D, N) the site["parked"] vehicles standing at each location
    parked_range: np.ndarray  # (D, 2, N) at least their range: km at time zero, km gained a second
    serve: np.ndarray  # (M,) the assignments being carried out
    drafts: np.ndarray  # (M,) DRAFT, where those assignments would leave their vehicles
    log: np.ndarray  # STRETCH rows; empty unless a log is kept


def new_matching(slots: int, vehicles: int) -> Matching:
    return Matching(
        candidates=np.empty((slots, min(slots, vehicles)), CANDIDATE),
        rows=np.zeros(slots, MATCH_ROW),
        columns=np.zeros(vehicles + slots, MATCH_COLUMN),
        reached=np.empty(vehicles + slots, np.int32),
    )


def new_sites(scenario: Scenario) -> np.ndarray:
    layout = scenario.layout
    sites = np.zeros(len(layout.posts), SITE)
    sites["x_km"], sites["y_km"] = layout.location_km.T
    sites["power_kw"], sites["capacity"] = layout.power_kw, layout.posts
    return sites


def new_state(scenario: Scenario, cells: int, requests: np.ndarray) -> State:
    vehicles, slots = scenario.fleet.vehicles, scenario.decisions.request_slots
    locations = len(scenario.layout.posts)
    return State(
        tally=np.zeros(1, TALLY),
        fleet=np.zeros(vehicles, VEHICLE),
        requests=requests,
        rides=np.empty(len(requests), RIDE),
        slots=np.zeros(slots, np.int64),
        work=np.zeros(1, WORK),
        sites=new_sites(scenario),
        marks=np.empty(vehicles, MARKS),
        stale_s=np.empty(vehicles),
        soc=np.empty(vehicles),
        lists=np.empty((UNSETTLED + 1, max(vehicles, locations)), np.int32),
        heap=np.empty(vehicles, EVENT),
        heap_place=np.empty(vehicles, np.int32),
        nodes=np.empty(vehicles + cells, NODE),
        cells=np.empty(cells, CELL),
        flags=new_flags(vehicles),
        leads=np.empty((2, vehicles + 1), LEAD),
        parked=np.empty((locations, vehicles), np.int32),
        parked_range=np.empty((locations, 2, vehicles), np.float32),
        serve=np.empty(slots, np.int64),
        drafts=np.empty(slots, DRAFT),
        log=np.empty(0, STRETCH),
    )
