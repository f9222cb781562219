"""What must hold of an episode's state. Each check yields (whether it holds, what it says)."""

from collections.abc import Iterator

import numpy as np

from openhail_core.compiling import entry
from openhail_core.engine.state import State
from openhail_core.engine.world import World
from openhail_core.env import codes
from openhail_core.env.codes import NONE
from openhail_core.scenario.clock import INSTANT_S
from openhail_core.scenario.layout import Layout

Checks = Iterator[tuple[object, str]]

_LARGEST = 1e15
_JOBS = np.zeros(codes.SERVING + 2, bool)
_JOBS[[*range(codes.DROPPED_OFF, codes.MOVING + 1), codes.SERVING]] = True


def first_broken(checks: Checks) -> str | None:
    """Stop at the first failure, since later checks may index with what earlier ones cleared."""
    return next((rule for holds, rule in checks if not holds), None)


def _within(values: np.ndarray, low: float, high: float) -> bool:
    # NaN fails both comparisons.
    return not values.size or bool(values.min() >= low and values.max() <= high)


def stored_state_checks(world: World, layout: Layout, state: State) -> Checks:
    """What compiled code relies on. A snapshot passes these before any kernel sees it."""
    rules, tally = world.rules[0], state.tally[0]
    now_s, issued, waiting = tally["now_s"], tally["issued"], tally["waiting"]
    yield (
        rules["start_s"] <= tally["decided_s"] <= now_s <= rules["end_s"],
        "time is in the horizon",
    )
    yield _within(np.hstack(tally.item()), -1e30, 1e30), "totals are finite"
    yield tally["epoch_type"] in (codes.AT_RESET, *codes.EPOCH_NAMES), "the epoch has a known type"
    is_over = tally["epoch_type"] == codes.AT_HORIZON
    yield is_over == (now_s == rules["end_s"]), "the episode ends at the horizon"
    yield 0 <= tally["served"] <= issued <= len(state.requests), "requests are served once issued"
    yield 0 <= waiting <= len(state.slots), "the waiting requests fit the slots"

    requests, rides, slots = state.requests, state.rides[:issued], state.slots[:waiting]
    finite, in_order, none_negative = _judge_requests(requests, requests.view("f8"))
    yield finite, "requests are finite"
    yield in_order, "requests are in order of time"
    yield none_negative, "no trip has a negative length"
    times_s = requests["time_s"]
    yield not issued or times_s[issued - 1] <= now_s + INSTANT_S, "no future request is issued"
    yield _within(slots, 0, issued - 1), "the slots hold issued requests"
    yield (slots[:-1] < slots[1:]).all(), "the slots are in order"
    unserved = (rides["vehicle"][slots] == NONE) & (rides["previous"][slots] == NONE)
    yield unserved.all(), "no served request is in a slot"
    yield from _vehicle_checks(world, layout, state)


@entry
def _judge_requests(requests: np.ndarray, numbers: np.ndarray) -> tuple[bool, bool, bool]:
    """Compiled, as the requests are most of a snapshot. It indexes with nothing that it reads."""
    finite, in_order, none_negative, before_s = True, True, True, -np.inf
    for position in range(len(numbers)):
        finite &= abs(numbers[position]) <= _LARGEST
    for position in range(len(requests)):
        request = requests[position]
        in_order &= before_s <= request["time_s"]
        none_negative &= request["distance_km"] >= 0.0
        before_s = request["time_s"]
    return finite, in_order, none_negative


def _vehicle_checks(world: World, layout: Layout, state: State) -> Checks:
    fleet, now_s, issued = state.fleet, state.tally[0]["now_s"], state.tally[0]["issued"]
    job, target = fleet["job"].copy(), fleet["target"].copy()
    yield _within(job, codes.DROPPED_OFF, codes.SERVING) and _JOBS[job].all(), "jobs are known"
    yield _within(target, NONE, len(layout.posts) - 1), "targets are locations"
    # The two int32 fields lead the record, and `last_ride` closes it.
    floats = fleet.view("f8").reshape(len(fleet), -1)[:, 1:-1]
    yield _within(floats, -_LARGEST, _LARGEST), "vehicles are finite"
    at_location = (job >= codes.CHARGING) & (job <= codes.MOVING)
    yield ((target != NONE) == at_location)[job != codes.IDLE].all(), "targets suit their jobs"
    for name in ("energy_kwh", "end_kwh"):
        yield _within(fleet[name] / world.specs["battery_kwh"], 0, 1), "energy fits the battery"
    longest_km = np.ptp(layout.bounds_km, axis=0).sum() * 1.5 * layout.detour_factor + 1
    yield _within(fleet["leg_km"], 0, longest_km), "legs fit the area"
    yield _within(fleet["start_s"], 0, _LARGEST), "jobs start after time zero"
    charging = job == codes.CHARGING
    ends = charging | (job >= codes.GOING_TO_CHARGE)
    yield (fleet["end_s"][ends] >= now_s).all(), "no job is overdue"
    yield (fleet["power_kw"][charging] > 0).all(), "charging vehicles draw power"
    capacity = layout.posts.copy()
    for change in layout.capacity_changes[layout.capacity_changes["time_s"] <= now_s + INSTANT_S]:
        capacity[change["location"]] = change["posts"]
    occupancy = np.bincount(target[charging], minlength=len(capacity))
    yield (occupancy <= capacity).all(), "no station exceeds its posts"

    # Walk back through all unfinished rides at once. Meeting one twice would mean a circle.
    vehicles = np.flatnonzero(fleet["start_s"] > now_s)
    yield (job[vehicles] >= codes.GOING_TO_CHARGE).all(), "only a ride keeps a vehicle busy"
    rides, met = fleet["last_ride"][vehicles], np.zeros(issued, bool)
    while len(rides):
        yield _within(rides, 0, issued - 1), "rides belong to issued requests"
        rows = state.rides.take(rides)
        yield (rows["vehicle"] == vehicles).all() and not met[rides].any(), "rides form chains"
        met[rides] = True
        times_s = np.concatenate([rows["pickup_s"], rows["drop_off_s"]])
        yield _within(times_s, 0, _LARGEST), "rides are finite"
        first_round = rides == fleet["last_ride"][vehicles]
        going_on = ((rows["drop_off_s"] > now_s) | first_round) & (rows["previous"] != NONE)
        vehicles, rides = vehicles[going_on], rows["previous"][going_on]


def derived_state_checks(world: World, state: State, totals: np.void, energy_kwh: float) -> Checks:
    """That queues, heap and index agree with the vehicles, and that the books balance."""
    fleet, sites, count = state.fleet, state.sites, len(state.fleet)
    job, target = fleet["job"], fleet["target"]

    def per_site(chosen: np.ndarray) -> np.ndarray:
        return np.bincount(target[chosen], minlength=len(sites))

    yield (per_site(job == codes.CHARGING) == sites["occupancy"]).all(), "occupancy is counted"
    yield (per_site(job == codes.QUEUED) == sites["queue"]).all(), "queues are counted"
    full = sites["occupancy"] == sites["capacity"]
    yield full[sites["queue"] > 0].all(), "nobody queues beside a free post"
    for location in np.flatnonzero(sites["queue"]):
        queued = np.flatnonzero((job == codes.QUEUED) & (target == location))
        order = queued[np.argsort(fleet["key_s"][queued], kind="stable")]
        links = [sites[location]["first"], *state.marks["behind"][order]]
        yield links == [*order, NONE], "queues are in order of arrival"

    heap = state.heap[: state.work[0]["events"]]
    ending = np.flatnonzero((job == codes.CHARGING) | (job >= codes.GOING_TO_CHARGE))
    yield np.array_equal(np.sort(heap["vehicle"]), ending), "each job under way has one event"
    yield (heap["due_s"] <= fleet["end_s"][heap["vehicle"]]).all(), "no event comes too late"
    parents = np.arange(len(heap) - 1) // 2
    yield (heap["due_s"][parents] <= heap["due_s"][1:]).all(), "the heap is in order"
    standing = (job <= codes.QUEUED) & (target != NONE)
    yield (per_site(standing) == sites["parked"]).all(), "parked are indexed"

    elapsed_s = totals["now_s"] - world.rules[0]["start_s"]
    yield np.isclose(totals["activity_s"].sum(), count * elapsed_s, 1e-9, 1e-4), "time adds up"
    balance_kwh = totals["start_kwh"] + totals["charged_kwh"] - totals["used_kwh"]
    yield np.isclose(balance_kwh, energy_kwh, 1e-9, 1e-5), "energy adds up"
    served = (state.rides["vehicle"][: totals["issued"]] != NONE).sum()
    yield served == totals["served"], "served requests are counted"
