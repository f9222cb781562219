"""Adds to a copy of the totals what the jobs under way have not booked yet. Changes nothing."""

import numpy as np

from openhail_core.compiling import entry, inlined, kernel, specialised
from openhail_core.engine.model import accounts, ledger
from openhail_core.engine.model.codes import is_driving_to_location
from openhail_core.engine.model.vehicles import free_state, has_rides, job_start
from openhail_core.engine.output.stops import settle_tours
from openhail_core.engine.state.derived import State, Tours
from openhail_core.engine.support.scalars import as_int
from openhail_core.engine.travel import seam
from openhail_core.engine.world import World
from openhail_core.schema import codes
from openhail_core.schema.codes import NONE
from openhail_core.schema.records import STRETCH


@entry
def settle_jobs(
    world: World, fleet: np.ndarray, rides: np.ndarray, totals: np.ndarray, log: np.ndarray
) -> int:
    """Bring `totals`, a copy of the tally, up to now. Logs the open stretches and counts them."""
    travel, tally, now_s, logged = world.travel, totals[0], totals[0]["now_s"], as_int(0)
    for vehicle in range(len(fleet)):
        car = fleet[vehicle]
        free, spec = free_state(world, vehicle, car, now_s), world.specs[vehicle]
        km = seam.driven_km(travel, car, now_s) if is_driving_to_location(car["job"]) else 0.0
        cost = accounts.count_job(world.parameters[0], tally, spec, car, km, free)
        tally["amounts"][ledger.job_kind(car)] -= cost
        labels, start = accounts.job_labels(vehicle, car), job_start(travel, car)
        logged = accounts.log_stretch(log, logged, labels, start, free, km, cost)

        # Edges and rides were booked whole; take back the time that has not passed.
        tally["activity_s"][codes.IS_MOVING] -= max(seam.edge_end_s(travel, car) - now_s, 0.0)
        request = car["last_ride"] if has_rides(travel, car, now_s) else NONE
        while request != NONE and rides[request]["drop_off_s"] > now_s:
            ride = rides[request]
            request, pickup_s = ride["previous"], max(ride["pickup_s"], now_s)
            start_s = car["rides_from_s"] if request == NONE else rides[request]["drop_off_s"]
            tally["activity_s"][codes.IS_CARRYING] -= ride["drop_off_s"] - pickup_s
            tally["activity_s"][codes.IS_PICKING_UP] -= pickup_s - max(start_s, now_s)
    return logged


@inlined
def _settle_tours(tours: Tours, world: World, state: State, totals: np.ndarray) -> None:
    settle_tours(world, state.fleet, tours, state.requests, totals, state.logs.stretches[:0])


@inlined
def _no_tours(tours: None, world: World, state: State, totals: np.ndarray) -> None:
    pass


_settle_any_tours = specialised(Tours, _settle_tours, _no_tours)


@kernel
def end_burn_in(world: World, state: State) -> None:
    """Keep the totals of this moment in the tally's second row."""
    state.tally[1] = state.tally[0]
    settle_jobs(world, state.fleet, state.rides, state.tally[1:], state.logs.stretches[:0])
    _settle_any_tours(state.tours, world, state, state.tally[1:])


def settle(world: World, state: State, with_stretches: bool) -> tuple[np.void, np.ndarray]:
    """Return the tally as of now and, if wanted, the stretches that are under way or planned."""
    totals, tours = state.tally[:1].copy(), state.tours
    most = len(state.fleet) + (3 * tours.tours["count"].sum() if tours else 0)
    log = np.empty(most if with_stretches else 0, STRETCH)
    count = settle_jobs(world, state.fleet, state.rides, totals, log)
    if tours:
        count += settle_tours(world, state.fleet, tours, state.requests, totals, log[count:])
    return totals[0], log[:count]
