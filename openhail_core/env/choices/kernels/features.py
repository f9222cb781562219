"""Writes the numbers of a question, as the manual lists them and observed.py does."""

import math

import numpy as np

from openhail_core.compiling import inlined, kernel, specialised
from openhail_core.engine.model.codes import location_of
from openhail_core.engine.model.stops import turn_of
from openhail_core.engine.model.vehicles import free_state, wanted_s
from openhail_core.engine.output.observation import quick_sum
from openhail_core.engine.state.buffer import ObservationBuffer
from openhail_core.engine.state.derived import State, Tours
from openhail_core.engine.support.flag_scan import list_flagged
from openhail_core.engine.support.rows import RequestRow
from openhail_core.engine.travel import seam
from openhail_core.engine.travel.terms import Place
from openhail_core.engine.world import World
from openhail_core.env.choices.kernels.dialogue import (
    AFTER_RIDE,
    CHOICE_FEATURES,
    GENERAL_FEATURES,
    REQUEST,
    Dialogue,
)
from openhail_core.scenario.clock import DAY_S
from openhail_core.schema import codes


@inlined
def _put(features: np.ndarray, position: int, value: float) -> None:
    features[np.uint64(position)] = min(max(value, -1.0), 1.0)


@inlined
def _put_place(world: World, dialogue: Dialogue, position: int, x_km: float, y_km: float) -> None:
    parameters, half_km = world.parameters[0], dialogue.progress[0]["half_km"]
    _put(dialogue.features, position, (x_km - parameters["middle_x_km"]) / half_km)
    _put(dialogue.features, position + 1, (y_km - parameters["middle_y_km"]) / half_km)


@inlined
def _put_offset(dialogue: Dialogue, first: int, km: float, start: Place, end: Place) -> None:
    """The four numbers with which every choice begins: a drive, and an offset."""
    progress, features = dialogue.progress[0], dialogue.features
    east_km, north_km = end.x_km - start.x_km, end.y_km - start.y_km
    _put(features, first, 1.0)
    _put(features, first + 1, km / progress["half_km"])
    _put(features, first + 2, east_km / progress["half_km"])
    _put(features, first + 3, north_km / progress["half_km"])


@kernel
def _count_idle(jobs: np.ndarray) -> int:
    idle = np.int32(0)  # which takes twice as many at once as int64
    for vehicle in range(len(jobs)):
        idle = np.int32(idle + (jobs[vehicle] == codes.IDLE))
    return int(idle)


@inlined
def _describe_epoch(
    world: World, state: State, buffer: ObservationBuffer, dialogue: Dialogue
) -> None:
    """Write what all questions of an epoch share, and clear the choices."""
    progress, features = dialogue.progress[0], dialogue.features
    features[0], features[1] = progress["kind"] == REQUEST, progress["kind"] == AFTER_RIDE
    choices = features[GENERAL_FEATURES:]
    for position in range(len(choices)):
        choices[position] = 0.0
    if progress["is_described"]:
        return
    now_s, jobs = (
        state.tally[0]["now_s"],
        buffer.integers[buffer.offsets[0]["V.type"] :][: len(buffer.soc)],
    )
    idle, queued = _count_idle(jobs), 0
    for location in state.locations:
        queued += location["queue"]
    angle = 2 * np.pi * now_s / DAY_S
    _put(features, 2, math.sin(angle))
    _put(features, 3, math.cos(angle))
    _put(features, 4, (world.parameters[0]["end_s"] - now_s) / DAY_S)
    mean_soc = progress["mean_soc"]
    _put(features, 5, quick_sum(buffer.soc) / len(jobs) if math.isnan(mean_soc) else mean_soc)
    _put(features, 6, idle / len(jobs))
    _put(features, 7, queued / len(jobs))
    progress["is_described"] = True


@inlined
def _where_free(tours: None, world: World, state: State, vehicle: int) -> Place:
    return free_state(world, vehicle, state.fleet[vehicle], state.tally[0]["now_s"]).place


@inlined
def _where_turning(tours: Tours, world: World, state: State, vehicle: int) -> Place:
    car, now_s = state.fleet[vehicle], state.tally[0]["now_s"]
    if world.parameters[0]["pools"]:
        return turn_of(world, vehicle, car, tours.tours[vehicle], now_s).place
    return free_state(world, vehicle, car, now_s).place


_sets_out_from = specialised(Tours, _where_turning, _where_free)


@inlined
def describe_request(
    world: World, state: State, buffer: ObservationBuffer, dialogue: Dialogue, request: RequestRow
) -> None:
    """The vehicles on offer are in `meanings`, and their costs in the ranking's first row."""
    parameters, progress, features = world.parameters[0], dialogue.progress[0], dialogue.features
    at, origin = buffer.offsets[0], seam.origin_of(world.travel, request)
    _describe_epoch(world, state, buffer, dialogue)
    features[1] = wanted_s(request) > request["time_s"]
    _put_place(world, dialogue, 8, origin.x_km, origin.y_km)
    _put_place(world, dialogue, 10, request["destination_x_km"], request["destination_y_km"])
    _put(features, 12, request["distance_km"] / (2 * progress["half_km"]))

    longest_s = max(parameters["max_wait_s"], 1.0)
    for choice in range(progress["k"]):
        if not dialogue.mask[1 + choice]:
            break
        vehicle, first = dialogue.meanings[1 + choice], GENERAL_FEATURES + choice * CHOICE_FEATURES
        place = _sets_out_from(state.tours, world, state, vehicle)
        _put_offset(dialogue, first, seam.distance_km(world.travel, place, origin), origin, place)
        ranked_by = dialogue.ranking.candidates[0, choice]["pickup_s"]
        if parameters["pools"]:
            cost_s = max(ranked_by, 0.0) / seam.effort_per_s(world.travel, state.tally[0]["now_s"])
            _put(features, first + 4, cost_s / (cost_s + longest_s))
        else:
            _put(features, first + 4, (ranked_by - wanted_s(request)) / longest_s)
        job = buffer.integers[at["V.type"] + vehicle]
        _put(features, first + 5, buffer.soc[vehicle])
        _put(features, first + 6, 1.0 * (job == codes.CHARGING) - 1.0 * (job == codes.IDLE))


@inlined
def describe_vehicle(
    world: World,
    state: State,
    buffer: ObservationBuffer,
    dialogue: Dialogue,
    place: Place,
    soc: float,
) -> None:
    """The orders on offer are in `meanings`."""
    k, features = dialogue.progress[0]["k"], dialogue.features
    _describe_epoch(world, state, buffer, dialogue)
    _put_place(world, dialogue, 8, place.x_km, place.y_km)
    features[10] = features[11] = 0.0
    _put(features, 12, soc)

    _count_bound(buffer, dialogue)
    usual = len(state.fleet) / len(state.locations)
    for choice in range(2 * k):
        if not dialogue.mask[1 + choice]:
            continue
        index = location_of(dialogue.meanings[1 + choice])
        location, first = state.locations[index], GENERAL_FEATURES + choice * CHOICE_FEATURES
        end = seam.place_of(world.travel, location)
        _put_offset(dialogue, first, seam.distance_km(world.travel, place, end), place, end)
        spare = location["capacity"] - location["occupancy"] - location["queue"]
        _put(features, first + 4, dialogue.bound[index] / (dialogue.bound[index] + usual))
        _put(features, first + 5, spare / max(location["capacity"], 1))
        _put(features, first + 6, 1.0 * (choice >= k))


@kernel
def _count_bound(buffer: ObservationBuffer, dialogue: Dialogue) -> None:
    """Few targets change between two questions, and finding those is quicker than counting all."""
    targets = buffer.integers[buffer.offsets[0]["V.target_charger"] :][: len(buffer.soc)]
    counted, flags = dialogue.targets, dialogue.flags
    for vehicle in range(len(targets)):
        flags[vehicle] = targets[vehicle] != counted[vehicle]
    for position in range(list_flagged(flags, buffer.changed)):
        vehicle = buffer.changed[position]
        dialogue.bound[counted[vehicle]] -= 1
        dialogue.bound[targets[vehicle]] += 1
        counted[vehicle] = targets[vehicle]
