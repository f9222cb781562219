"""Turns the engine's totals into a summary."""

from typing import Any

import numpy as np

from openhail_core.engine.output.log import read_outcomes
from openhail_core.engine.output.totals import settle
from openhail_core.engine.state.derived import State
from openhail_core.engine.world import World
from openhail_core.scenario.clock import INSTANT_S
from openhail_core.scenario.settings import Scenario
from openhail_core.schema import codes
from openhail_core.schema.ledger import ENERGY_LEFT, figures_of
from openhail_core.schema.summary import Summary


def summarise(scenario: Scenario, world: World, state: State) -> Summary:
    settled = settle(world, state, with_stretches=False)[0]
    totals = {name: settled[name].tolist() for name in settled.dtype.names or ()}
    is_over, first = totals["epoch_type"] == codes.AT_HORIZON, 0
    waiting, last = state.slots[: 0 if is_over else totals["waiting"]], totals["issued"]
    if scenario.horizon.burn_in_s:
        counted_from_s = world.parameters[0]["counted_from_s"]
        first = int(state.requests["time_s"][:last].searchsorted(counted_from_s - INSTANT_S))
        totals |= _since_burn_in(scenario, settled, state.tally[1]) | _of_requests(
            world, state, first
        )
    issued, served, riders = last - first, totals["served"], state.riders[first:last]
    bookings = first + np.flatnonzero(riders["booked"]) if len(state.market.booked) else waiting[:0]
    unserved = bookings[state.rides["vehicle"][bookings] == codes.NONE]
    # Taking back the part of rides still to come can leave a rounding error below zero.
    time_s = {
        name: max(value, 0.0)
        for name, value in zip(codes.ACTIVITIES, totals["activity_s"], strict=True)
    }
    money: dict[str, Any] = figures_of(totals["amounts"])
    return Summary(
        **money,
        requests_total=issued,
        requests_served=served,
        requests_lost=issued - served - int((waiting >= first).sum()),
        service_rate=served / max(issued, 1),
        mean_wait_s=totals["wait_s"] / max(served, 1),
        max_wait_s=totals["max_wait_s"],
        elapsed_s=max(totals["now_s"] - float(world.parameters[0]["counted_from_s"]), 0.0),
        vehicle_time_s=time_s,
        distance_km={
            "to_pickup": totals["pickup_km"],
            "carrying": totals["carrying_km"],
            "moving": totals["moving_km"],
        },
        energy_used_kwh=totals["used_kwh"],
        energy_charged_kwh=totals["charged_kwh"],
        charges=totals["charges"],
        mean_queue_wait_s=time_s["queued"] / max(totals["site_visits"], 1),
        rejected=totals["rejected"],
        epochs=sum(totals["epochs"]),
        epochs_by_type={name: totals["epochs"][code] for code, name in codes.EPOCH_NAMES.items()},
        requests_lost_unseen=totals["lost_unseen"],
        requests_cancelled=totals["cancelled"],
        requests_too_large=int((riders["party"] > scenario.layout.seats.max()).sum()),
        requests_priced_out=totals["priced_out"],
        requests_booked=len(bookings),
        bookings_lost=len(np.setdiff1d(unserved, waiting)) if len(unserved) else 0,
        requests_late=totals["late"],
        reassignments=totals["reassignments"],
        mean_delay_s=totals["delay_s"] / max(served, 1),
        mean_occupancy=totals["rider_km"] / totals["carrying_km"] if totals["carrying_km"] else 0.0,
        shared_rate=totals["shared"] / max(served, 1),
        km_saved=totals["direct_km"] - totals["carrying_km"] if scenario.pools else 0.0,
    )


def _since_burn_in(scenario: Scenario, settled: np.void, before: np.void) -> dict[str, Any]:
    if not before["now_s"]:
        before = settled  # Nothing counts yet.
    sums = set(settled.dtype.names or ()) - {"now_s", "epoch_type"}
    gained = {name: (settled[name] - before[name]).tolist() for name in sums}
    if settled["epoch_type"] == codes.AT_HORIZON:
        stored_kwh = float(before["charged_kwh"] - before["used_kwh"])
        gained["amounts"][ENERGY_LEFT] -= scenario.prices.energy_left_per_kwh * stored_kwh
    return gained


def _of_requests(world: World, state: State, first: int) -> dict[str, Any]:
    """A request of the burn-in may be served after it, so these totals are made anew."""
    outcomes = read_outcomes(world, state, first)
    rides = state.rides[first : first + len(outcomes)]
    is_served = rides["vehicle"] != codes.NONE
    waits_s = np.maximum(rides["pickup_s"] - outcomes["wanted_s"], 0.0)[is_served]
    delays_s = rides["drop_off_s"] - outcomes["wanted_s"] - outcomes["direct_s"]
    return {
        "served": len(waits_s),
        "wait_s": float(waits_s.sum()),
        "max_wait_s": float(waits_s.max(initial=0.0)),
        "delay_s": float(delays_s[is_served].sum()),
        "cancelled": int((outcomes["outcome"] == codes.CANCELLED).sum()),
        "shared": int(outcomes["shared"].sum()),
        "late": int((outcomes["late_s"] > 0).sum()),
    }
