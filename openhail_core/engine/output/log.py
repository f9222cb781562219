"""Reads the log out of an episode."""

import numpy as np

from openhail_core.compiling import entry
from openhail_core.engine.model.pricing import fare, wait_cost
from openhail_core.engine.model.vehicles import direct_arrival_s
from openhail_core.engine.output.totals import settle
from openhail_core.engine.state.derived import State
from openhail_core.engine.support.rows import convert
from openhail_core.engine.world import World
from openhail_core.schema import codes
from openhail_core.schema.records import CANCELLED, DECISION, OUTCOME, REQUEST, SHARED, Log


def new_decisions(requests: int) -> np.ndarray:
    """What is known of requests that the log has not seen decided."""
    decisions = np.empty(requests, DECISION)
    decisions["outcome"] = codes.LOST
    decisions["decided_s"] = decisions["driving_cost"] = decisions["assigned_s"] = np.nan
    return decisions


def read_log(world: World, state: State) -> Log:
    issued = state.tally[0]["issued"]
    rides = state.rides[:issued].copy()
    unserved = rides["vehicle"] == codes.NONE
    rides["pickup_s"][unserved] = rides["drop_off_s"][unserved] = np.nan
    return Log(
        requests=convert(state.requests[:issued], REQUEST),
        rides=rides,
        stretches=_stretches(world, state),
        outcomes=read_outcomes(world, state),
        capacity_changes=state.capacity_changes[: state.control[0]["next_change"]].copy(),
    )


def read_outcomes(world: World, state: State, first: int = 0) -> np.ndarray:
    """Return an OUTCOME for each request issued, from the index `first` on."""
    tally, decisions = state.tally[0], state.logs.decisions
    rows = slice(first, tally["issued"])
    requests, served = state.requests[rows], state.rides["vehicle"][rows] != codes.NONE
    outcomes = convert(decisions[rows] if len(decisions) else new_decisions(len(requests)), OUTCOME)
    _fill_trips(world, requests, state.rides[rows], outcomes)
    outcomes["party"] = 1
    outcomes["outcome"][served] = codes.SERVED
    if len(riders := state.riders[rows]):
        outcomes["party"], outcomes["shared"] = riders["party"], riders["status"] == SHARED
        outcomes["fare"] *= 1.0 - world.parameters[0]["pooling_discount"] * outcomes["shared"]
        outcomes["outcome"][riders["status"] == CANCELLED] = codes.CANCELLED
    outcomes["fare"][~served] = 0.0
    outcomes["driving_cost"][~served & np.isnan(outcomes["assigned_s"])] = 0.0

    on_show = state.slots[: tally["waiting"]]
    on_show = on_show[on_show >= first] - first
    if tally["epoch_type"] != codes.AT_HORIZON:
        outcomes["outcome"][on_show], outcomes["decided_s"][on_show] = codes.WAITING, np.nan
    elif len(decisions):
        # No action answers the last observation.
        unjudged = on_show[outcomes["outcome"][on_show] == codes.LOST]
        outcomes["outcome"][unjudged] = codes.NEVER_SHOWN
        outcomes["decided_s"][on_show] = tally["now_s"]
    is_lost = outcomes["outcome"][~served] != codes.WAITING
    outcomes["penalty"][~served] = world.parameters[0]["per_lost_request"] * is_lost
    return outcomes


@entry
def _fill_trips(
    world: World, requests: np.ndarray, rides: np.ndarray, outcomes: np.ndarray
) -> None:
    for index in range(len(requests)):
        request, outcome = requests[index], outcomes[index]
        outcome["fare"] = fare(world.parameters[0], request)
        wait_s = max(rides[index]["pickup_s"] - request["time_s"], 0.0)
        outcome["penalty"] = wait_cost(world.parameters[0], wait_s)
        outcome["direct_s"] = direct_arrival_s(world.travel, request) - request["time_s"]


def _stretches(world: World, state: State) -> np.ndarray:
    """The stretches logged since the episode began or the log did, and those still open."""
    log, logged = state.logs.stretches, state.control[0]["logged"]
    if logged > len(log):
        raise RuntimeError("One step logged more stretches than there was room for.")
    return np.concatenate([log[:logged], settle(world, state, with_stretches=True)[1]])
