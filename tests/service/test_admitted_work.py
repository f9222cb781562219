"""Scenarios at the edge of each limit: one more is refused, and what is admitted stays bounded."""

import asyncio
import math
import tracemalloc

import msgpack
import numpy as np
import pytest

from openhail_core import OpenhailError, load_scenario, simulate
from openhail_core.wire.arrays import pack
from openhail_core.wire.errors import LimitError
from openhail_server.fleet.admission import (
    admit_scenario,
    most_disruptions,
    most_epochs,
    most_insertions,
    most_requests,
)
from openhail_server.fleet.handlers import CallHandler
from openhail_server.fleet.memory import estimate_log_bytes, estimate_memory_bytes
from openhail_server.fleet.preparation import require_prepared
from openhail_server.fleet.session import FleetSession
from openhail_server.runtime.serve import warm_up
from openhail_server.sessions.store import NotReadyError
from openhail_server.settings import Settings

ZONES = load_scenario("manhattan-100").load_city().zone_ids
# For each limit, the sizes that its scenarios stretch. The others stay small.
STRETCHED = {
    "max_vehicles": {"vehicles": 20_000},
    "max_locations": {"locations": 1_000},
    "max_slots": {"slots": 2_048},
    "max_vehicle_slots": {"vehicles": 2_000, "slots": 500},
    "max_vehicle_locations": {"vehicles": 2_000, "locations": 400},
    "max_requests": {"requests": 20_000, "surges": 20, "days": 4},
    "max_epochs": {"ticks": 300, "requests": 300, "outages": 1_000},
    "max_insertions": {"vehicles": 1_000, "slots": 30, "seats": 30, "requests": 5_000},
    "max_disruptions": {"disruptions": 30, "requests": 2_000, "days": 3},
}
# What a call may need for a moment, however small its session: docs/guides/service.md states it.
SCRATCH_BYTES = 16_000_000
SMALL = {"vehicles": 20, "locations": 120, "slots": 3, "requests": 60, "days": 1, "ticks": 30}


def generate(limit, seed):
    random = np.random.default_rng([seed, len(limit)])
    size = {name: int(random.integers(1, most + 1)) for name, most in SMALL.items()}
    size |= {name: int(random.integers(n // 2, n + 1)) for name, n in STRETCHED[limit].items()}
    end_s = size["days"] * 86_400 * random.uniform(0.5, 1)

    def span():
        start_s, stop_s = np.sort(random.uniform(0, end_s, 2)).tolist()
        return {"start_s": start_s, "end_s": stop_s}

    low_km, high_km = load_scenario("manhattan-100").layout.area_km
    surges = [
        span() | {"zones": random.choice(ZONES, 3).tolist(), "factor": random.uniform(1, 9)}
        for _ in range(size.get("surges", seed % 2))
    ]
    flags = ("on_request", "on_drop_off", "keep_requests")
    decisions = {name: bool(random.integers(2)) for name in flags}
    if limit == "max_requests":
        decisions |= {"on_request": False, "on_drop_off": False}
    keys = {
        "horizon": {"end_s": end_s},
        "demand": {"requests_per_day": size["requests"], "surges": surges},
        "fleet": {"vehicles": size["vehicles"]},
        "infrastructure": {
            "position_km": random.uniform(low_km, high_km, (size["locations"], 2)).tolist(),
            "posts": [1] * size["locations"],
            "outages": [span() | {"location": 0} for _ in range(size.get("outages", 0))],
        },
        "decisions": decisions | {"request_slots": size["slots"], "clock_s": end_s / size["ticks"]},
    }
    if "seats" in size:
        keys["fleet"]["seats"] = size["seats"]
        keys["demand"] |= {"max_delay_s": 600, "patience_s": {"low": 60, "high": 600}}
    if limit == "max_requests" and seed == 1:
        keys["demand"] |= {"willingness": {}, "bookings": {"share": 0.5}}
    if per_day := size.get("disruptions"):
        keys["demand"] |= {"volume_noise": 0.5, "random_surges": {"per_day": per_day, "factor": 9}}
        keys["infrastructure"]["random_outages"] = {"per_day": per_day - 0.5}
    return keys


def counted(scenario):
    slots, vehicles, locations = scenario.sizes
    return {
        "max_vehicles": vehicles,
        "max_locations": locations,
        "max_slots": slots,
        "max_vehicle_slots": vehicles * slots,
        "max_vehicle_locations": vehicles * locations,
        "max_insertions": max(most_insertions(scenario), 1),
        "max_disruptions": max(most_disruptions(scenario), 1),
        "max_requests": most_requests(scenario),
        "max_epochs": math.ceil(most_epochs(scenario)),
    }


@pytest.fixture(scope="module", autouse=True)
def shared_by_all_sessions():
    """The engine and the city's tables, which the process holds whatever its sessions."""
    warm_up()
    pooled = load_scenario({"fleet": {"seats": 2}, "demand": {"max_delay_s": 600}})
    try:
        require_prepared(pooled)
    except NotReadyError as error:
        asyncio.run(error.get_ready())
    surge = {"start_s": 0, "end_s": 604_800, "zones": ZONES[:1], "factor": 2}
    play(
        admit_scenario(
            {
                "horizon": {"end_s": 604_800},
                "demand": {"surges": [surge], "random_surges": {"per_day": 1}},
            },
            Settings(),
        ),
        0,
    )


def play(scenario, most_steps):
    """Play as a demanding client does, with masks, deltas and a snapshot."""
    session = FleetSession({}, 0, Settings())
    session.start(scenario, None)
    handler = CallHandler(session)
    reply = handler.answer("reset", {"seed": 1, "masks": True}, delta=True)
    pack(reply)
    while not reply.get("terminated") and session.number <= most_steps:
        reply = handler.answer("step", {"action": {}}, delta=True)
    handler.answer("restore", handler.answer("snapshot", {}), delta=True)
    return handler


@pytest.mark.filterwarnings("ignore:.*lost without ever being shown")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("limit", STRETCHED)
def test_work_admitted_at_a_limit_is_within_every_bound(limit, seed):
    keys = generate(limit, seed)
    edge = counted(load_scenario(keys))
    with pytest.raises(LimitError) as refusal:
        admit_scenario(keys, Settings(**edge | {limit: edge[limit] - 1}))
    assert refusal.value.limit == limit

    tracemalloc.start()
    try:
        scenario = admit_scenario(keys, Settings(**edge))
        handler = play(scenario, most_steps=3)
        held_bytes, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert handler.session.number > 1
    assert held_bytes <= estimate_memory_bytes(scenario)
    assert peak_bytes <= estimate_memory_bytes(scenario) + SCRATCH_BYTES

    summary = simulate(scenario, "insertion" if scenario.pools else "nearest", seed)
    assert summary.requests_total <= edge["max_requests"]
    assert summary.epochs <= edge["max_epochs"]


def counted_session(scenario, order, most_bytes=math.inf):
    def check_memory(session):
        if session.memory_bytes > most_bytes:
            raise OpenhailError("It does not fit.")

    counted_bytes = estimate_memory_bytes(scenario, order.get("num_envs", 1))
    session = FleetSession(order, counted_bytes, Settings())
    session.check_memory = check_memory
    session.start(scenario, None)
    return session, CallHandler(session)


@pytest.mark.parametrize("seed", range(3))
def test_a_log_is_counted_as_it_grows_and_a_step_that_would_not_fit_is_refused(seed):
    random = np.random.default_rng(seed)
    vehicles = int(random.integers(300, 600))
    scenario = load_scenario(
        {"fleet": {"vehicles": vehicles, "battery_kwh": 2000}, "decisions": {"clock_s": None}}
    )
    most_bytes = estimate_memory_bytes(scenario) + 3 * estimate_log_bytes(scenario)
    tracemalloc.start()
    try:
        session, handler = counted_session(scenario, {}, most_bytes)
        handler.answer("start_log", {})
        handler.answer("reset", {"seed": seed})
        with pytest.raises(OpenhailError, match="does not fit"):
            while True:
                number, moves = session.number, 1 + 2 * random.integers(40, size=vehicles)
                handler.answer("step", {"action": {"reposition": moves.tolist()}})
                assert tracemalloc.get_traced_memory()[0] <= session.memory_bytes
    finally:
        tracemalloc.stop()

    assert session.number == number
    assert 0.9 * most_bytes < session.memory_bytes <= most_bytes
    assert "observation" in handler.answer("reset", {"seed": seed})


@pytest.mark.parametrize("seed", range(3))
def test_a_batch_of_choice_envs_holds_no_more_than_is_counted(seed):
    random = np.random.default_rng(seed)
    count, vehicles = int(random.integers(30, 60)), int(random.integers(1, 10 ** (seed + 1)))
    scenario = load_scenario({"fleet": {"vehicles": vehicles}, "demand": {"requests_per_day": 50}})
    choice = {"k": 100, "asks": ["request", "after_ride", "idle"], "low_soc": 0.2}
    resets = [{"op": "reset", "member": member, "seed": member} for member in range(count)]

    def play_batch():
        session, handler = counted_session(scenario, {"num_envs": count, "choice": choice})
        for call in ({"resets": resets}, {}):
            answers = msgpack.unpackb(pack(np.ones(count, np.int32)))
            pack(handler.answer("choose", call | {"answers": answers}))
        return session

    try:
        require_prepared(scenario, ["choices"])
    except NotReadyError as error:
        asyncio.run(error.get_ready())
    play_batch()
    tracemalloc.start()
    try:
        session = play_batch()
        held_bytes, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert session.number == 2
    assert held_bytes <= session.memory_bytes
    assert peak_bytes <= session.memory_bytes + SCRATCH_BYTES
