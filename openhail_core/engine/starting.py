"""Fills the stored part of a new state: from a seed, or from a snapshot."""

from typing import NamedTuple

import numpy as np

from openhail_core.engine import allocation
from openhail_core.engine.allocation import Records
from openhail_core.engine.state.derived import State
from openhail_core.engine.storage import invariants
from openhail_core.engine.storage.migrations import Arrays
from openhail_core.engine.storage.stop_invariants import within
from openhail_core.engine.support.rows import convert, copy_rows
from openhail_core.engine.world import world_of
from openhail_core.errors import ScenarioError, SnapshotError
from openhail_core.sampling.disruptions import (
    Disruptions,
    all_outages,
    all_surges,
    draw_disruptions,
)
from openhail_core.sampling.requests import draw_demand, draw_fleet, draw_requests
from openhail_core.sampling.riders import redraw_patience
from openhail_core.sampling.so_far import draw_today
from openhail_core.scenario.clock import DAY_S, INSTANT_S
from openhail_core.scenario.layout import capacity_changes_of
from openhail_core.scenario.settings import Scenario
from openhail_core.schema import codes
from openhail_core.schema.records import REQUEST


class Start(NamedTuple):
    state: State
    disruptions: Disruptions  # which the kernels know only through the requests and capacities


def episode_requests(scenario: Scenario, seed: int) -> np.ndarray:
    """Return the requests of a seed's episode, with their places and lengths, as REQUEST rows."""
    placed = allocation.placed_requests(scenario, Records(scenario), draw_requests(scenario, seed))
    return placed if placed.dtype == REQUEST else convert(placed, REQUEST)


def episode_capacity_changes(scenario: Scenario, disruptions: Disruptions) -> np.ndarray:
    """Return when posts go out of service and come back, in given and sampled outages."""
    return capacity_changes_of(all_outages(scenario, disruptions), scenario.layout.posts)


def sampled_start(scenario: Scenario, records: Records, seed: int) -> Start:
    disruptions = draw_disruptions(scenario, seed)
    requests, riders = draw_demand(scenario, seed, disruptions)
    requests = allocation.placed_requests(scenario, records, requests)
    state = _new_state(scenario, records, requests, riders, disruptions)
    fleet, tally, start = state.fleet, state.tally[0], draw_fleet(scenario, seed)
    allocation.place_rows(world_of(scenario), records, fleet, start.position_km)
    fleet["to_x_km"], fleet["to_y_km"] = scenario.layout.midpoint_km
    fleet["energy_kwh"] = start.energy_kwh
    fleet["target"] = fleet["last_ride"] = codes.NONE
    fleet["start_s"] = tally["now_s"] = tally["decided_s"] = scenario.horizon.start_s
    tally["epoch_type"], tally["start_kwh"] = codes.AT_RESET, start.energy_kwh.sum()
    return Start(state, disruptions)


def _new_state(
    scenario: Scenario,
    records: Records,
    requests: np.ndarray,
    riders: np.ndarray,
    disruptions: Disruptions,
) -> State:
    state = allocation.new_state(scenario, records, requests, riders)
    if len(disruptions.outages):
        return state._replace(capacity_changes=episode_capacity_changes(scenario, disruptions))
    return state


def stored_part(records: Records, state: State, disruptions: Disruptions) -> Arrays:
    """Return views of what a snapshot holds."""
    tally, tours = state.tally[0], state.tours
    return {
        "tally": state.tally,
        "fleet": state.fleet,
        "requests": state.requests,
        "rides": state.rides[: tally["issued"]],
        "slots": state.slots[: tally["waiting"]],
        "riders": state.riders,
        "tours": tours.tours if tours else np.empty(0, records.stored["tours"]),
        "stops": tours.stops.reshape(-1) if tours else np.empty(0, records.stored["stops"]),
        **disruptions._asdict(),
    }


def restored_start(
    scenario: Scenario, records: Records, stored: Arrays, redraw_seed: int | None
) -> Start:
    """Return a state that holds a copy of `stored`, checked so that the engine can run on it."""
    if not _fits(scenario, stored):
        raise SnapshotError("The snapshot is damaged: its parts do not fit together.")
    if redraw_seed is not None:
        requests, riders, disruptions = _redrawn(scenario, records, stored, redraw_seed)
        stored = stored | {"requests": requests, "riders": riders, **disruptions._asdict()}
    start = _copied_start(scenario, records, stored)
    checks = invariants.stored_state_checks(world_of(scenario), scenario.layout, start.state)
    if rule := invariants.first_broken(checks):
        raise SnapshotError(f"The snapshot is damaged: it breaks the rule that {rule}.")
    if redraw_seed is not None:
        _redraw_issued(scenario, start.state, redraw_seed)
    return start


def future_start(scenario: Scenario, records: Records, stored: Arrays, seed: int) -> Start:
    """Like `restored_start`, unchecked, where `stored` holds the requests to come already."""
    start = _copied_start(scenario, records, stored)
    _redraw_issued(scenario, start.state, seed)
    return start


def _copied_start(scenario: Scenario, records: Records, stored: Arrays) -> Start:
    disruptions = Disruptions(stored["surges"].copy(), stored["outages"].copy())
    requests, riders = copy_rows(stored["requests"]), copy_rows(stored["riders"])
    state = _new_state(scenario, records, requests, riders, disruptions)
    targets = {name: getattr(state, name) for name in ("tally", "fleet", "rides", "slots")}
    if state.tours:
        targets |= {"tours": state.tours.tours, "stops": state.tours.stops.reshape(-1)}
    for name, target in targets.items():
        # As bytes: NumPy copies records field by field.
        source = stored[name].view(np.uint8)
        target.view(np.uint8)[: len(source)] = source
    return Start(state, disruptions)


def _redraw_issued(scenario: Scenario, state: State, seed: int) -> None:
    """Draw anew what is still hidden of the riders who have asked."""
    if scenario.demand.patience_s:
        _redraw_patience(scenario, state, seed)


def _fits(scenario: Scenario, stored: Arrays) -> bool:
    (slots, vehicles, _), tally, requests = scenario.sizes, stored["tally"], len(stored["requests"])
    surges, outages = stored["surges"], stored["outages"]
    if len(surges) and not (
        scenario.demand.random_surges
        and within(surges["place"], 0, len(scenario.load_city().zone_ids) - 1)
        and within(surges["start_s"], 0, scenario.horizon.end_s + DAY_S)
    ):
        return False
    if len(outages) and not (
        scenario.infrastructure.random_outages
        and np.isin(outages["place"], np.flatnonzero(scenario.layout.posts)).all()
        and within(outages["start_s"], 0, scenario.horizon.end_s + DAY_S)
    ):
        return False
    return (
        len(tally) == 1
        and len(stored["fleet"]) == vehicles
        and len(stored["rides"]) == tally[0]["issued"] <= requests
        and len(stored["slots"]) == tally[0]["waiting"] <= slots
        and len(stored["riders"]) in (requests, requests * scenario.shows_riders)
        and len(stored["tours"]) == vehicles * scenario.has_stops
        and len(stored["stops"]) == vehicles * scenario.max_stops
    )


def _redrawn(
    scenario: Scenario, records: Records, stored: Arrays, seed: int
) -> tuple[np.ndarray, np.ndarray, Disruptions]:
    """Return the requests, riders and disruptions with all that is still to come from `seed`."""
    demand, tally = scenario.demand, stored["tally"][0]
    is_fixed = bool(demand.requests or demand.replay_day)
    if is_fixed and not (
        demand.patience_s or demand.random_surges or scenario.infrastructure.random_outages
    ):
        raise ScenarioError(
            f"redraw_seed is {seed}, but this scenario's requests are given or replayed, "
            "so there is nothing to draw them from. Restore without it."
        )
    now_s = tally["now_s"] + INSTANT_S
    past = Disruptions(stored["surges"], stored["outages"])
    disruptions = past.redrawn(draw_disruptions(scenario, seed), now_s)
    today = None
    knows_volume = demand.volume_noise and not is_fixed and scenario.rules_version > 2
    if knows_volume and tally["epoch_type"] != codes.AT_RESET:
        surges = all_surges(scenario, disruptions)
        today = draw_today(scenario, seed, stored["requests"]["time_s"], now_s, surges)
    requests, riders = draw_demand(scenario, seed, disruptions, today)
    # Those of this instant that await their turn in the slots are no longer to come.
    kept = first = 0
    if tally["epoch_type"] != codes.AT_RESET:
        kept = max(int(np.count_nonzero(stored["requests"]["time_s"] <= now_s)), tally["issued"])
        first = int(np.count_nonzero(requests["time_s"] <= now_s))
    future = allocation.placed_requests(scenario, records, requests[first:])
    requests = np.concatenate([stored["requests"][:kept], future], dtype=records.request)
    if len(stored["riders"]):
        return requests, np.concatenate([stored["riders"][:kept], riders[first:]]), disruptions
    return requests, riders[first:] if not kept else riders[:0], disruptions


def _redraw_patience(scenario: Scenario, state: State, seed: int) -> None:
    """The riders who still wait have lasted until now, and that is all that is known of them."""
    tally, (tours, stops, *_) = state.tally[0], state.tours
    is_pickup = (np.arange(stops.shape[1]) < tours["count"][:, None]) & (stops["change"] > 0)
    waiting = np.union1d(stops["request"][is_pickup], state.slots[: tally["waiting"]])
    waited_s = tally["now_s"] + 2 * INSTANT_S - state.requests["time_s"][waiting]
    patience_s = redraw_patience(scenario, seed, waited_s)
    state.riders["patience_s"][waiting] = np.maximum(patience_s, waited_s)
    ids = stops["request"] * is_pickup
    cancels_s = (
        state.requests["time_s"].take(ids) + state.riders["patience_s"].take(ids)
        if len(waiting)
        else np.inf
    )
    first_stop_s = np.where(tours["count"] > 0, stops["arrive_s"][:, 0], np.inf)
    tours["next_event_s"] = np.minimum(
        first_stop_s, np.where(is_pickup, cancels_s, np.inf).min(axis=1)
    )
