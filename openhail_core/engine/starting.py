"""Fills the stored part of a new state: from a seed, or from a snapshot."""

from typing import NamedTuple

import numpy as np

from openhail_core.engine import allocation, redrawing
from openhail_core.engine.allocation import Records
from openhail_core.engine.state.derived import State
from openhail_core.engine.storage import invariants
from openhail_core.engine.storage.migrations import Arrays
from openhail_core.engine.storage.stop_invariants import within
from openhail_core.engine.support.rows import convert, copy_rows
from openhail_core.engine.world import world_of
from openhail_core.errors import SnapshotError
from openhail_core.sampling.disruptions import (
    Disruptions,
    all_outages,
    draw_disruptions,
)
from openhail_core.sampling.requests import draw_demand, draw_fleet, draw_requests
from openhail_core.scenario.clock import DAY_S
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
    requests = allocation.placed_requests(scenario, records, requests, riders)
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
    tally, tours, state = state.tally[0], state.tours, without_priced_out(state)
    return {
        "tally": state.tally,
        "fleet": state.fleet,
        "requests": state.requests,
        "rides": state.rides[: tally["issued"]],
        "slots": state.slots[: tally["waiting"]],
        "riders": state.riders,
        "tours": tours.tours if tours else np.empty(0, records.stored["tours"]),
        "stops": tours.stops.reshape(-1) if tours else np.empty(0, records.stored["stops"]),
        "zones": state.market.zones,
        **disruptions._asdict(),
    }


def without_priced_out(state: State) -> State:
    """Close the gap that model/market.py leaves behind the requests issued."""
    issued, passed = state.tally[0]["issued"], state.control[0]["passed"]
    if not passed:
        return state
    gap = slice(issued, issued + passed)
    return state._replace(
        requests=np.delete(state.requests, gap), riders=np.delete(state.riders, gap)
    )


def restored_start(
    scenario: Scenario, records: Records, stored: Arrays, redraw_seed: int | None
) -> Start:
    """Return a state that holds a copy of `stored`, checked so that the engine can run on it."""
    if not _fits(scenario, stored):
        raise SnapshotError("The snapshot is damaged: its parts do not fit together.")
    if redraw_seed is not None:
        stored = redrawing.redrawn(scenario, records, stored, redraw_seed)
    start = _copied_start(scenario, records, stored)
    checks = invariants.stored_state_checks(world_of(scenario), scenario.layout, start.state)
    if rule := invariants.first_broken(checks):
        raise SnapshotError(f"The snapshot is damaged: it breaks the rule that {rule}.")
    if redraw_seed is not None:
        redrawing.redraw_issued(scenario, start.state, redraw_seed)
    return start


def future_start(scenario: Scenario, records: Records, stored: Arrays, seed: int) -> Start:
    """Like `restored_start`, unchecked, where `stored` holds the requests to come already."""
    start = _copied_start(scenario, records, stored)
    redrawing.redraw_issued(scenario, start.state, seed)
    return start


def _copied_start(scenario: Scenario, records: Records, stored: Arrays) -> Start:
    disruptions = Disruptions(stored["surges"].copy(), stored["outages"].copy())
    requests, riders = copy_rows(stored["requests"]), copy_rows(stored["riders"])
    state = _new_state(scenario, records, requests, riders, disruptions)
    targets = {name: getattr(state, name) for name in ("tally", "fleet", "rides", "slots")}
    targets["zones"] = state.market.zones
    if state.tours:
        targets |= {"tours": state.tours.tours, "stops": state.tours.stops.reshape(-1)}
    for name, target in targets.items():
        # As bytes: NumPy copies records field by field.
        source = stored[name].view(np.uint8)
        target.view(np.uint8)[: len(source)] = source
    return Start(state, disruptions)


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
        len(tally) == 1 + bool(scenario.horizon.burn_in_s)
        and len(stored["zones"]) == scenario.layout.market_zones
        and len(stored["fleet"]) == vehicles
        and len(stored["rides"]) == tally[0]["issued"] <= requests
        and len(stored["slots"]) == tally[0]["waiting"] <= slots
        and len(stored["riders"]) in (requests, requests * scenario.has_riders)
        and len(stored["tours"]) == vehicles * scenario.has_stops
        and len(stored["stops"]) == vehicles * scenario.max_stops
    )
