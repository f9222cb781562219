"""What must hold of an episode's state. Each check yields (whether it holds, what it says)."""

from collections.abc import Iterator

import numpy as np

from openhail_core.engine.row_checks import VEHICLE_RULES, judge_requests, judge_vehicles
from openhail_core.engine.state import State
from openhail_core.engine.world import World
from openhail_core.env import codes
from openhail_core.env.codes import NONE
from openhail_core.scenario.clock import INSTANT_S
from openhail_core.scenario.layout import Layout

Checks = Iterator[tuple[object, str]]


def first_broken(checks: Checks) -> str | None:
    """Stop at the first failure, since later checks may index with what earlier ones cleared."""
    return next((rule for holds, rule in checks if not holds), None)


def _within(values: np.ndarray, low: float, high: float) -> bool:
    # NaN fails both comparisons.
    return not values.size or bool(values.min() >= low and values.max() <= high)


def stored_state_checks(world: World, layout: Layout, state: State) -> Checks:
    """What the engine relies on. A snapshot passes these before the engine runs on it."""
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
    finite, in_order, none_negative = judge_requests(requests, requests.view("f8"))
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


def _vehicle_checks(world: World, layout: Layout, state: State) -> Checks:
    fleet, now_s = state.fleet, state.tally[0]["now_s"]
    longest_km = np.ptp(layout.bounds_km, axis=0).sum() * 1.5 * layout.detour_factor + 1
    occupancy = np.zeros(len(layout.posts), np.int64)
    # The two int32 fields lead the record, and `last_ride` closes it.
    numbers = fleet.view("f8").reshape(len(fleet), -1)[:, 1:-1]
    rides = state.rides[: state.tally[0]["issued"]]
    broken = judge_vehicles(fleet, numbers, world.specs, rides, now_s, longest_km, occupancy)
    yield broken == NONE, VEHICLE_RULES[broken]
    capacity = layout.posts.copy()
    for change in layout.capacity_changes[layout.capacity_changes["time_s"] <= now_s + INSTANT_S]:
        capacity[change["location"]] = change["posts"]
    yield (occupancy <= capacity).all(), "no station exceeds its posts"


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
