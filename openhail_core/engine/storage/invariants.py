"""What must hold of an episode's state. Each check yields (whether it holds, what it says)."""

import functools

import numpy as np

from openhail_core.engine.index.grid_layout import GridIndex
from openhail_core.engine.state.derived import State
from openhail_core.engine.storage.row_invariants import (
    VEHICLE_RULES,
    judge_requests,
    judge_vehicles,
)
from openhail_core.engine.storage.stop_invariants import (
    Checks,
    place_checks,
    rider_checks,
    stop_checks,
    within,
)
from openhail_core.engine.world import World
from openhail_core.scenario.clock import INSTANT_S
from openhail_core.scenario.layout import Layout
from openhail_core.schema import codes
from openhail_core.schema.codes import NONE


def first_broken(checks: Checks) -> str | None:
    """Stop at the first failure, since later checks may index with what earlier ones cleared."""
    return next((rule for holds, rule in checks if not holds), None)


def stored_state_checks(world: World, layout: Layout, state: State) -> Checks:
    """What the engine relies on. A snapshot passes these before the engine runs on it."""
    parameters, tally = world.parameters[0], state.tally[0]
    now_s, issued, waiting = tally["now_s"], tally["issued"], tally["waiting"]
    yield (
        parameters["start_s"] <= tally["decided_s"] <= now_s <= parameters["end_s"],
        "time is in the horizon",
    )
    for totals in state.tally:
        yield within(np.hstack(totals.item()), -1e30, 1e30), "totals are finite"
    yield tally["epoch_type"] in (codes.AT_RESET, *codes.EPOCH_NAMES), "the epoch has a known type"
    is_over = tally["epoch_type"] == codes.AT_HORIZON
    yield is_over == (now_s == parameters["end_s"]), "the episode ends at the horizon"
    yield 0 <= tally["served"] <= issued <= len(state.requests), "requests are served once issued"
    yield 0 <= waiting <= len(state.slots), "the waiting requests fit the slots"

    requests, rides, slots = state.requests, state.rides[:issued], state.slots[:waiting]
    yield from place_checks(world, requests, state.fleet)
    # Two nodes read as one float are a tiny number, which passes.
    finite, in_order, none_negative = judge_requests(requests, requests.view("f8"))
    yield finite, "requests are finite"
    yield in_order, "requests are in order of time"
    yield none_negative, "no trip has a negative length"
    times_s = requests["time_s"]
    yield not issued or times_s[issued - 1] <= now_s + INSTANT_S, "no future request is issued"
    yield within(slots, 0, issued - 1), "the slots hold issued requests"
    yield (slots[:-1] < slots[1:]).all(), "the slots are in order"
    unserved = (rides["vehicle"][slots] == NONE) & (rides["previous"][slots] == NONE)
    yield unserved.all(), "no served request is in a slot"
    yield from _vehicle_checks(world, layout, state)
    if len(state.riders):
        yield from rider_checks(state.riders, state.market.zones)
    if state.tours:
        yield from stop_checks(world, state)


def _vehicle_checks(world: World, layout: Layout, state: State) -> Checks:
    fleet, now_s = state.fleet, state.tally[0]["now_s"]
    occupancy = np.zeros(len(layout.posts), np.int64)
    numbers = fleet.view("f8").reshape(len(fleet), -1), _float_columns(fleet.dtype)
    rides = state.rides[: state.tally[0]["issued"]]
    if state.tours:
        yield (fleet["last_ride"] == NONE).all(), "stops stand in for chains of rides"
    broken = judge_vehicles(
        world,
        fleet,
        *numbers,
        rides,
        not state.tours,
        now_s,
        occupancy,
    )
    yield broken == NONE, VEHICLE_RULES[broken]
    capacity = layout.posts.copy()
    for change in state.capacity_changes[state.capacity_changes["time_s"] <= now_s + INSTANT_S]:
        capacity[change["location"]] = change["posts"]
    yield (occupancy <= capacity).all(), "no station exceeds its posts"


@functools.cache
def _float_columns(dtype: np.dtype) -> np.ndarray:
    fields = (dtype.fields or {}).values()
    return np.array([offset // 8 for field, offset, *_ in fields if field == np.float64])


def derived_state_checks(world: World, state: State, totals: np.void, energy_kwh: float) -> Checks:
    """That queues, heap and index agree with the vehicles, and that the books balance."""
    fleet, locations, count = state.fleet, state.locations, len(state.fleet)
    job, target = fleet["job"], fleet["target"]

    def per_location(chosen: np.ndarray) -> np.ndarray:
        return np.bincount(target[chosen], minlength=len(locations))

    yield (
        (per_location(job == codes.CHARGING) == locations["occupancy"]).all(),
        "occupancy is counted",
    )
    yield (per_location(job == codes.QUEUED) == locations["queue"]).all(), "queues are counted"
    next_kw = np.minimum(locations["power_kw"], world.specs["charge_kw"][locations["first"]])
    limit_kw = world.parameters[0]["site_limit_kw"]
    yield (locations["load_kw"] <= limit_kw + 1e-5).all(), "no site exceeds its power"
    full = (locations["occupancy"] == locations["capacity"]) | (
        locations["load_kw"] + next_kw > limit_kw
    )
    yield full[locations["queue"] > 0].all(), "nobody queues beside a free post"
    for location in np.flatnonzero(locations["queue"]):
        queued = np.flatnonzero((job == codes.QUEUED) & (target == location))
        order = queued[np.argsort(fleet["key_s"][queued], kind="stable")]
        links = [locations[location]["first"], *state.links["behind"][order]]
        yield links == [*order, NONE], "queues are in order of arrival"

    heap = state.heap.events[: state.heap.places[-1]]
    ending = np.flatnonzero(codes.has_end(job))
    yield np.array_equal(np.sort(heap["vehicle"]), ending), "each job under way has one event"
    yield (heap["due_s"] <= fleet["end_s"][heap["vehicle"]]).all(), "no event comes too late"
    parents = np.arange(len(heap) - 1) // 2
    yield (heap["due_s"][parents] <= heap["due_s"][1:]).all(), "the heap is in order"
    if isinstance(state.index, GridIndex):
        standing = ~codes.is_driving_to_location(job) & (target != NONE)
        yield (per_location(standing) == state.index.parked[:, -1]).all(), "parked are indexed"

    elapsed_s = totals["now_s"] - world.parameters[0]["start_s"]
    yield np.isclose(totals["activity_s"].sum(), count * elapsed_s, 1e-9, 1e-4), "time adds up"
    balance_kwh = totals["start_kwh"] + totals["charged_kwh"] - totals["used_kwh"]
    yield np.isclose(balance_kwh, energy_kwh, 1e-9, 1e-5), "energy adds up"
    served = (state.rides["vehicle"][: totals["issued"]] != NONE).sum()
    yield served == totals["served"], "served requests are counted"
