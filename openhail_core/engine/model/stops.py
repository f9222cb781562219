"""Works out a new order of stops for a vehicle, and puts it in force.

The order is first written to the one `draft`. Its stops before `first` are those that the vehicle
has, and a later one whose `leg_km` is NaN has a new stop before it.
"""

import math
from typing import NamedTuple

import numpy as np

from openhail_core.compiling import inlined, kernel
from openhail_core.engine.model import accounts, ledger
from openhail_core.engine.model.accounts import Labels
from openhail_core.engine.model.jobs import close_job, serve_until
from openhail_core.engine.model.orders import (
    BROKEN_DELAY,
    BROKEN_WAIT,
    FEASIBLE,
    OVERFULL,
    STOPS_ENERGY,
    Fault,
)
from openhail_core.engine.model.pricing import driving_cost, wait_cost
from openhail_core.engine.model.vehicles import (
    ROUNDING_KWH,
    Free,
    can_spare,
    direct_arrival_s,
    free_state,
    wanted_s,
)
from openhail_core.engine.state.derived import State
from openhail_core.engine.support.rows import (
    ParameterRow,
    RequestRow,
    Row,
    StopRow,
    TourRow,
    VehicleRow,
)
from openhail_core.engine.support.scalars import FALSE, as_int
from openhail_core.engine.travel import seam
from openhail_core.engine.travel.nearby import closest_post
from openhail_core.engine.travel.seam import Travel
from openhail_core.engine.world import World
from openhail_core.scenario.clock import INSTANT_S
from openhail_core.schema import codes
from openhail_core.schema.codes import NONE
from openhail_core.schema.ledger import FARE, RIDE_DRIVING, WAIT

# What a slack gains so that rounding it to float32 cannot rule a feasible insertion out.
_SLACK_SHARE, _SLACK_SPARE = 1e-6, 1e-6


class Draft(NamedTuple):
    """Whose stops the draft holds, how many, and from which on they differ."""

    vehicle: int
    length: int
    first: int


@inlined
def turn_of(world: World, vehicle: int, car: VehicleRow, tour: TourRow, now_s: float) -> Free:
    """Where, when and with what energy a vehicle can next change course."""
    if not tour["count"]:
        return free_state(world, vehicle, car, now_s)
    place, km, time_s = seam.progress(world.travel, tour, now_s)
    return Free(
        place, time_s, max(tour["energy_kwh"] - km * world.specs[vehicle]["kwh_per_km"], 0.0)
    )


@inlined
def first_chance(world: World, vehicle: int, car: VehicleRow, tour: TourRow, now_s: float) -> Free:
    """From where and when a vehicle can soonest drive to a new pickup.

    Without pooling the turn would be no bound: a recorded trip may be shorter than the line.
    """
    if world.parameters[0]["pools"]:
        return turn_of(world, vehicle, car, tour, now_s)
    return free_state(world, vehicle, car, now_s)


@inlined
def leaves_s(parameters: ParameterRow, stop: StopRow) -> float:
    return stop["arrive_s"] + (parameters["boarding_s"] if stop["change"] > 0 else 0.0)


@kernel
def write_stop(world: World, request: RequestRow, index: int, change: int, stop: StopRow) -> None:
    """Make `stop` the pickup of a request if `change` is above zero, and else its drop-off."""
    travel, parameters = world.travel, world.parameters[0]
    stop["request"], stop["change"], stop["leg_km"] = index, change, math.nan
    stop["arrive_s"] = stop["earliest_s"] = 0.0
    if change > 0:
        seam.put_place(travel, stop, seam.origin_of(travel, request))
        stop["latest_s"] = wanted_s(request) + parameters["max_wait_s"]
        stop["earliest_s"] = wanted_s(request) if request["early_s"] else 0.0
    else:
        seam.put_place(travel, stop, seam.destination_of(travel, request))
        stop["latest_s"] = direct_arrival_s(travel, request) + parameters["max_delay_s"]


@inlined
def write_party(world: World, state: State, index: int, is_pickup: bool, stop: StopRow) -> None:
    """Like `write_stop`. A rider who has a vehicle brings the time that is planned for them."""
    party, ride = as_int(state.riders[index]["party"]), state.rides[index]
    write_stop(world, state.requests[index], index, party if is_pickup else -party, stop)
    if ride["vehicle"] != NONE:
        stop["arrive_s"] = ride["pickup_s"] if is_pickup else ride["drop_off_s"]


@inlined
def limit_s(stop: StopRow) -> float:
    """How late a stop may be: its promise, or its planned time if traffic has made that later."""
    return stop["arrive_s"] if stop["arrive_s"] > stop["latest_s"] + INSTANT_S else stop["latest_s"]


@inlined
def time_stop(travel: Travel, stop: StopRow, start_s: float, slowdown: float) -> None:
    reach_s = seam.arrival_s(travel, start_s, stop["leg_effort"] * (1.0 + slowdown))
    stop["arrive_s"] = max(reach_s, stop["earliest_s"])
    stop["idle_s"] = stop["arrive_s"] - reach_s


@inlined
def _keeps_its_leg(tour: TourRow, stops: np.ndarray, draft: np.ndarray, length: int) -> bool:
    """Whether the draft begins with the stop that the vehicle is driving to."""
    is_same = (draft[0]["request"] == stops[0]["request"]) & (
        draft[0]["change"] == stops[0]["change"]
    )
    return (tour["count"] > 0) & (length > 0) & is_same


@kernel
def judge_draft(
    world: World, state: State, plan: Draft, keeps_reserve: bool
) -> tuple[Fault, float]:
    """Fill in the draft's legs and times. Returns its first fault, and the km that it adds."""
    travel, parameters, (vehicle, length, first) = world.travel, world.parameters[0], plan
    tour, stops, draft = state.tours.tours[vehicle], state.tours.stops[vehicle], state.tours.draft
    turn = turn_of(world, vehicle, state.fleet[vehicle], tour, state.tally[0]["now_s"])
    place, time_s, load, added_km = turn.place, turn.time_s, as_int(tour["load"]), 0.0
    for position in range(first):
        load += draft[position]["change"]
    if first:
        before = draft[first - 1]
        place, time_s = seam.place_of(travel, before), leaves_s(parameters, before)
    elif tour["count"]:
        added_km -= seam.distance_km(travel, place, seam.place_of(travel, stops[0]))
    for position in range(max(first, 1), tour["count"]):
        added_km -= stops[position]["leg_km"]

    fault = Fault(FEASIBLE, vehicle, NONE, 0.0)
    slowdown = tour["slowdown"] if _keeps_its_leg(tour, stops, draft, length) else 0.0
    for position in range(first, length):
        stop = draft[position]
        start, place = place, seam.place_of(travel, stop)
        if math.isnan(stop["leg_km"]):
            stop["leg_km"], stop["leg_effort"] = seam.drive(travel, start, place)
        latest_s = limit_s(stop)
        time_stop(travel, stop, time_s, 0.0 if position else slowdown)
        time_s, load = leaves_s(parameters, stop), load + stop["change"]
        added_km += stop["leg_km"]
        late_s, request = stop["arrive_s"] - latest_s, as_int(stop["request"])
        if fault.kind == FEASIBLE and late_s > INSTANT_S:
            kind = BROKEN_WAIT if stop["change"] > 0 else BROKEN_DELAY
            fault = Fault(kind, vehicle, request, late_s)
        elif fault.kind == FEASIBLE and load > world.specs[vehicle]["seats"]:
            fault = Fault(OVERFULL, vehicle, request, float(load))
    if fault.kind != FEASIBLE:
        return fault, added_km

    kwh_per_km = world.specs[vehicle]["kwh_per_km"]
    left_kwh = _final_kwh(state.fleet[vehicle], tour, turn) - added_km * kwh_per_km
    lasts = left_kwh >= -ROUNDING_KWH
    if keeps_reserve and not can_spare(kwh_per_km, left_kwh, seam.longest_km(travel)):
        reserve_km = closest_post(travel, world.near_sites, state.locations, place)[1]
        lasts = can_spare(kwh_per_km, left_kwh, reserve_km)
    if lasts:
        return fault, added_km
    return Fault(STOPS_ENERGY, vehicle, NONE, left_kwh), added_km


@inlined
def _final_kwh(car: VehicleRow, tour: TourRow, turn: Free) -> float:
    return car["energy_kwh"] if tour["count"] else turn.energy_kwh


@kernel
def count_ride(world: World, state: State, vehicle: int, index: int, sign: int) -> None:
    """Add a request to the totals as served by a vehicle, or with a sign of -1 take it back.

    It counts as picked up at its wanted time and driven directly, until `adopt_draft` knows better.
    """
    tally, request, ride = state.tally[0], state.requests[index], state.rides[index]
    direct_s = direct_arrival_s(world.travel, request)
    ledger.book(state, FARE, vehicle, index, sign * ride["fare"])
    tally["served"] += sign
    tally["direct_km"] += sign * request["distance_km"]
    if sign < 0:
        wait_s = ride["pickup_s"] - wanted_s(request)
        tally["wait_s"] -= wait_s
        tally["delay_s"] -= ride["drop_off_s"] - direct_s
        ledger.book(state, WAIT, vehicle, index, wait_cost(world.parameters[0], wait_s))
    ride["vehicle"] = vehicle if sign > 0 else NONE
    ride["pickup_s"], ride["drop_off_s"] = wanted_s(request), direct_s


@kernel
def adopt_draft(world: World, state: State, plan: Draft, added_km: float, cause: int) -> None:
    """Give the vehicle the stops that `judge_draft` has timed, in place of any move or charge.

    The driving that they add is booked to the request `cause`, which may be NONE.
    """
    travel, parameters, tally = world.travel, world.parameters[0], state.tally[0]
    vehicle, length, first = plan
    car, tour, stops = state.fleet[vehicle], state.tours.tours[vehicle], state.tours.stops[vehicle]
    turn = turn_of(world, vehicle, car, tour, tally["now_s"])
    left_kwh = _final_kwh(car, tour, turn) - added_km * world.specs[vehicle]["kwh_per_km"]
    close_job(world, state, vehicle, free_state(world, vehicle, car, tally["now_s"]), FALSE)
    if first == 0:
        if tour["count"]:
            close_leg(world, state, vehicle, turn, seam.driven_km(travel, tour, tally["now_s"]))
        seam.put_place(travel, tour, turn.place)
        tour["start_s"], tour["energy_kwh"] = turn.time_s, turn.energy_kwh
        if parameters["has_traffic"] and not _keeps_its_leg(tour, stops, state.tours.draft, length):
            tour["slowdown"], tour["hides_traffic"] = 0.0, length > 0

    for position in range(first, length):
        stops[position] = state.tours.draft[position]
    note_times(parameters, state, vehicle, stops[first:length])
    ledger.book(state, RIDE_DRIVING, vehicle, cause, -driving_cost(parameters, added_km))
    if len(state.logs.plans):
        _log_plan(state.logs.plans, state.control[0], tally["now_s"], vehicle, stops[:length])

    tour["count"], end = length, turn
    if length:
        end = Free(
            seam.place_of(travel, stops[length - 1]), stops[length - 1]["arrive_s"], left_kwh
        )
        if first == 0:
            seam.set_out(travel, tour, seam.place_of(travel, stops[0]), stops[0]["leg_km"])
    serve_until(travel, car, end)
    measure_slack(travel, parameters, tour, stops)
    schedule_tour(tour, stops, state.requests, state.riders, parameters)


@kernel
def note_times(parameters: ParameterRow, state: State, vehicle: int, stops: np.ndarray) -> None:
    """Give the rides of these stops their new times, and book the change in their waits."""
    tally, waited_s = state.tally[0], 0.0
    for stop in stops:
        ride = state.rides[stop["request"]]
        if stop["change"] > 0:
            later_s = stop["arrive_s"] - ride["pickup_s"]
            waited_s += later_s
            ride["pickup_s"] = stop["arrive_s"]
            if parameters["per_wait_min"]:
                index = as_int(stop["request"])
                ledger.book(state, WAIT, vehicle, index, -wait_cost(parameters, later_s))
        else:
            tally["delay_s"] += stop["arrive_s"] - ride["drop_off_s"]
            ride["drop_off_s"] = stop["arrive_s"]
    tally["wait_s"] += waited_s


@kernel
def _log_plan(log: np.ndarray, control: Row, now_s: float, vehicle: int, stops: np.ndarray) -> None:
    for position in range(min(max(len(stops), 1), len(log) - control["logged"]["plans"])):
        row = log[control["logged"]["plans"]]
        row["time_s"], row["vehicle"], row["request"], row["change"] = now_s, vehicle, NONE, 0
        row["position"] = position
        if len(stops):
            row["request"], row["change"] = stops[position]["request"], stops[position]["change"]
        control["logged"]["plans"] += 1


@kernel
def measure_slack(
    travel: Travel, parameters: ParameterRow, tour: TourRow, stops: np.ndarray
) -> None:
    # A detour may also use up the time spent standing, and that of traffic on a leg it displaces.
    slack, length = math.inf, as_int(tour["count"])
    spare = _SLACK_SPARE + (max(tour["slowdown"], 0.0) * stops[0]["leg_effort"] if length else 0.0)
    for stop in stops[:length]:
        if stop["idle_s"]:
            spare += seam.effort_between(
                travel, stop["arrive_s"] - stop["idle_s"], stop["arrive_s"]
            )
    for position in range(length - 1, -1, -1):
        stop = stops[position]
        if stop["change"] > 0 and parameters["boarding_s"] > 0.0:
            # Moved to a slower time of day, boarding would take up less of the later stops' slack.
            slack += seam.effort_between(travel, stop["arrive_s"], leaves_s(parameters, stop))
        if stop["latest_s"] < math.inf:
            slack = min(slack, seam.effort_between(travel, stop["arrive_s"], limit_s(stop)))
        stop["slack"] = slack + abs(slack) * _SLACK_SHARE + spare


@kernel
def schedule_tour(
    tour: TourRow,
    stops: np.ndarray,
    requests: np.ndarray,
    riders: np.ndarray,
    parameters: ParameterRow,
) -> None:
    tour["next_event_s"] = stops[0]["arrive_s"] if tour["count"] else math.inf
    for position in range(tour["count"] if parameters["has_patience"] else 0):
        cancels_s = cancel_time_s(stops[position], requests, riders)
        tour["next_event_s"] = min(tour["next_event_s"], cancels_s)


@inlined
def cancel_time_s(stop: StopRow, requests: np.ndarray, riders: np.ndarray) -> float:
    if stop["change"] <= 0:
        return math.inf
    return wanted_s(requests[stop["request"]]) + riders[stop["request"]]["patience_s"]


@inlined
def activity_with(load: int) -> int:
    return codes.IS_CARRYING if load else codes.IS_PICKING_UP


@kernel
def log_leg(
    log: np.ndarray,
    count: int,
    labels: Labels,
    stop: StopRow,
    ends: tuple[Free, Free],
    km: float,
    cost: float,
) -> int:
    """Log the way to a stop, and apart from it any time that an early vehicle stands there."""
    start, end = ends
    reach_s = stop["arrive_s"] - stop["idle_s"] if stop["idle_s"] else math.inf
    there = Free(end.place, min(max(reach_s, start.time_s), end.time_s), end.energy_kwh)
    count = accounts.log_stretch(log, count, labels, start, there, km, cost)
    return accounts.log_stretch(log, count, labels, there, end, 0.0, 0.0)


@kernel
def close_leg(world: World, state: State, vehicle: int, reached: Free, km: float) -> None:
    """Book a tour's course as far as it has `reached`, `km` along, and start the tour there."""
    tour, control, log = state.tours.tours[vehicle], state.control[0], state.logs.stretches
    start = Free(seam.place_of(world.travel, tour), tour["start_s"], tour["energy_kwh"])
    load, request = as_int(tour["load"]), as_int(state.tours.stops[vehicle, 0]["request"])
    accounts.count_leg(state.tally[0], load, km, start.energy_kwh - reached.energy_kwh)
    state.tally[0]["activity_s"][activity_with(load)] += reached.time_s - start.time_s
    if len(log):
        labels = Labels(vehicle, activity_with(load), NONE, request, load)
        cost, logged = driving_cost(world.parameters[0], km), control["logged"]
        stop = state.tours.stops[vehicle, 0]
        logged["stretches"] = log_leg(
            log, logged["stretches"], labels, stop, (start, reached), km, cost
        )
    seam.put_place(world.travel, tour, reached.place)
    tour["start_s"], tour["energy_kwh"] = reached.time_s, reached.energy_kwh
    tour["driven_km"] += km
