"""Reads the log out of an episode."""

import numpy as np

from openhail_core.compiling import entry
from openhail_core.engine.model.vehicles import direct_arrival_s, wanted_s
from openhail_core.engine.output.totals import settle
from openhail_core.engine.state.derived import State
from openhail_core.engine.state.logbook import new_decisions
from openhail_core.engine.support.rows import convert
from openhail_core.engine.world import World
from openhail_core.scenario.settings import Scenario
from openhail_core.schema import codes, ledger
from openhail_core.schema.records import CANCELLED, ENTRY, OUTCOME, REQUEST, SHARED, Log, record

_RIDE = record(i4="vehicle previous", f8="pickup_s drop_off_s")


def read_log(scenario: Scenario, world: World, state: State, fare_factors: np.ndarray) -> Log:
    issued, logged, logs = state.tally[0]["issued"], state.control[0]["logged"], state.logs
    if logged["stretches"] > len(logs.stretches):
        raise RuntimeError("A step that could not pause logged more than there was room for.")
    rides = convert(state.rides[:issued], _RIDE)
    under_way = settle(world, state, with_stretches=True)[1]
    unserved = rides["vehicle"] == codes.NONE
    rides["pickup_s"][unserved] = rides["drop_off_s"][unserved] = np.nan
    return Log(
        requests=convert(state.requests[:issued], REQUEST),
        rides=rides,
        stretches=np.concatenate([logs.stretches[: logged["stretches"]], under_way]),
        outcomes=read_outcomes(world, state),
        capacity_changes=state.capacity_changes[: state.control[0]["next_change"]].copy(),
        ledger=np.concatenate([logs.ledger[: logged["ledger"]], _entries_of(under_way, state)]),
        plans=logs.plans[: logged["plans"]].copy(),
        fare_factors=fare_factors,
        scenario=scenario,
    )


def read_outcomes(world: World, state: State, first: int = 0) -> np.ndarray:
    """Return an OUTCOME for each request issued, from the index `first` on."""
    tally, decisions = state.tally[0], state.logs.decisions
    rows = slice(first, tally["issued"])
    requests, served = state.requests[rows], state.rides["vehicle"][rows] != codes.NONE
    outcomes = convert(decisions[rows] if len(decisions) else new_decisions(len(requests)), OUTCOME)
    _fill_times(world, requests, outcomes)
    outcomes["fare"] = np.where(served, state.rides["fare"][rows], 0.0)
    outcomes["party"], outcomes["penalty"] = 1, state.rides["penalty"][rows]
    outcomes["outcome"][served] = codes.SERVED
    outcomes["booked_s"], outcomes["fare_factor"] = np.nan, 1.0
    if len(riders := state.riders[rows]):
        outcomes["late_s"] = riders["late_s"]
        if len(state.market.zones):
            outcomes["fare_factor"] = riders["fare_factor"]
            outcomes["booked_s"] = np.where(riders["booked"], riders["booked_s"], np.nan)
        outcomes["party"], outcomes["shared"] = riders["party"], riders["status"] == SHARED
        outcomes["outcome"][riders["status"] == CANCELLED] = codes.CANCELLED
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
    fits_none = outcomes["party"] > world.parameters[0]["most_seats"]
    outcomes["outcome"][fits_none & (outcomes["outcome"] != codes.WAITING)] = codes.TOO_FEW_SEATS
    return outcomes


@entry
def _fill_times(world: World, requests: np.ndarray, outcomes: np.ndarray) -> None:
    for index in range(len(requests)):
        request, outcome = requests[index], outcomes[index]
        outcome["wanted_s"] = wanted_s(request)
        outcome["direct_s"] = direct_arrival_s(world.travel, request) - wanted_s(request)


def _entries_of(under_way: np.ndarray, state: State) -> np.ndarray:
    """What the moves and charges under way have cost so far."""
    is_job = np.isin(under_way["activity"], (codes.IS_MOVING, codes.IS_CHARGING))
    jobs = under_way[is_job & (under_way["cost"] != 0)]
    entries = convert(jobs, ENTRY)
    entries["time_s"], entries["amount"] = state.tally[0]["now_s"], -jobs["cost"]
    entries["kind"] = np.where(jobs["activity"] == codes.IS_MOVING, ledger.MOVE, ledger.ELECTRICITY)
    return entries
