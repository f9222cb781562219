"""Past a limit, the refusal names it. Silent sessions are reaped."""

import json
import time
import tracemalloc

import msgpack
import pytest
from websockets.exceptions import ConnectionClosed

from openhail_client import CapacityError, LimitError, RemoteOpenhailEnv, SessionLostError
from openhail_core import OpenhailError, load_scenario
from openhail_core.sampling.requests import draw_requests
from openhail_core.scenario.loading import bundled_scenarios
from openhail_server.fleet.admission import admit_scenario, most_requests
from openhail_server.fleet.memory import estimate_env_bytes, estimate_memory_bytes
from openhail_server.http.decoding import decode_msgpack
from openhail_server.settings import Limits, Settings, load_settings
from tests.servers import Server, shared_server
from tests.service.helpers import (
    SMALL,
    error_of,
    nothing,
    open_session,
    play_beside_local,
    raw_socket,
    small,
    wait_until,
)

GRID = {"position_km": [[i % 100, i // 100] for i in range(6000)], "posts": [0] * 6000}
SURGE = {"start_s": 0, "end_s": 86_400, "zones": ["161", "162", "237"], "factor": 1000}


@pytest.fixture(scope="module")
def tight():
    limits = {"max_sessions": 3, "max_epochs": 700, "max_memory_bytes": 6_000_000}
    with Server(max_message_bytes=100_000, max_message_values=5000, **limits) as server:
        yield server


@pytest.mark.parametrize(
    ("keys", "limit"),
    [
        ({"fleet": {"vehicles": 5_000_000}}, "max_vehicles"),
        ({"infrastructure": GRID}, "max_locations"),
        ({"decisions": {"request_slots": 1_000_000}}, "max_slots"),
        (
            {"fleet": {"vehicles": 100_000}, "decisions": {"request_slots": 500}},
            "max_vehicle_slots",
        ),
        (
            {"fleet": {"vehicles": 200_000}, "infrastructure": {"locations": 300}},
            "max_vehicle_locations",
        ),
        ({"demand": {"requests_per_day": 90_000_000}}, "max_requests"),
        ({"demand": {"requests_per_day": 10_000}, "horizon": {"end_s": 3e7}}, "max_requests"),
        ({"demand": {"requests_per_day": 100_000, "surges": [SURGE]}}, "max_requests"),
        ({"decisions": {"clock_s": 1e-6}}, "max_epochs"),
        ({"decisions": {"max_gap_s": 1e-3}}, "max_epochs"),
    ],
)
def test_what_a_scenario_implies_is_checked_when_the_session_is_created(server, keys, limit):
    error = error_of(server.http.post("/v1/sessions", json={"scenario": keys}), 422)
    assert (error["code"], error["limit"]) == ("limit_exceeded", limit)
    assert f"OPENHAIL_{limit.upper()}" in error["message"]


@pytest.mark.parametrize(
    ("section", "key", "value"), [("fleet", "vehicles", 10**9), ("decisions", "clock_s", 1e-9)]
)
def test_what_no_server_could_run_is_a_bad_scenario(server, section, key, value):
    reply = server.http.post("/v1/sessions", json={"scenario": {section: {key: value}}})
    assert f"{section}.{key}" in error_of(reply, 422)["message"]


def test_the_bound_on_requests_holds_and_is_close():
    surge = SURGE | {"start_s": 50_000, "end_s": 100_000, "factor": 20}
    scenario = load_scenario({"demand": {"surges": [surge]}, "horizon": {"end_s": 172_800}})
    drawn = [len(draw_requests(scenario, seed)) for seed in range(10)]
    assert max(drawn) <= most_requests(scenario) < 1.3 * min(drawn)


def test_every_bundled_scenario_and_its_snapshot_fit_the_default_limits(server):
    for name in bundled_scenarios():
        with RemoteOpenhailEnv(server.url, name, fields=["time"]) as env:
            env.reset(seed=1)
            checksum = env.state_checksum()
            env.restore(env.snapshot())
            assert env.state_checksum() == checksum


def test_a_large_message_is_refused_by_name(tight):
    for content in (b" " * 100_001, iter([b" " * 60_000] * 2)):
        error = error_of(tight.http.post("/v1/sessions", content=content), 413)
        assert error["limit"] == "max_message_bytes"
    with raw_socket(tight) as socket, pytest.raises(ConnectionClosed, match=r"1009.*100000"):
        socket.send_raw(b"\0" * 100_001)
    with RemoteOpenhailEnv(tight.url, SMALL) as env:
        with pytest.raises(LimitError, match="max_message_bytes is 100,000"):
            env.restore(b"\0" * 100_001)
        play_beside_local(env, steps=2)


@pytest.mark.parametrize(("kind", "encode"), [("json", json.dumps), ("msgpack", msgpack.packb)])
def test_deep_and_crowded_messages_are_refused_by_name(tight, kind, encode):
    def limit_passed(scenario):
        headers = {"Content-Type": f"application/{kind}"}
        reply = tight.http.post(
            "/v1/sessions", content=encode({"scenario": scenario}), headers=headers
        )
        return error_of(reply, 422)["limit"]

    for depth in (20, 300):
        deep = {}
        for _ in range(depth):
            deep = {"extends": deep}
        assert limit_passed(deep) == limit_passed([deep]) == "max_message_depth"
    assert limit_passed({"x": [0] * 6000}) == "max_message_values"
    assert limit_passed({"x": [[[]] * 100] * 100}) == "max_message_values"


def test_lengths_that_a_message_only_claims_take_no_memory():
    claims = b"\xdd\x00\x01\x00\x00" * 500 + bytes(70_000)
    tracemalloc.start()
    with pytest.raises(OpenhailError, match="not valid msgpack"):
        decode_msgpack(claims, Limits())
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 10 * len(claims)


def test_a_full_server_says_so_until_a_session_ends(tight):
    paths = [open_session(tight) for _ in range(3)]
    with pytest.raises(CapacityError) as refusal:
        RemoteOpenhailEnv(tight.url, SMALL)
    assert refusal.value.limit == "max_sessions"
    tight.http.delete(paths.pop())
    RemoteOpenhailEnv(tight.url, SMALL).close()
    for path in paths:
        tight.http.delete(path)


def test_memory_is_limited_for_one_session_and_for_all(tight):
    def create(vehicles, **options):
        body = {"scenario": small(fleet={"vehicles": vehicles}), **options}
        return tight.http.post("/v1/sessions", json=body)

    assert error_of(create(10_000), 422)["limit"] == "max_memory_bytes"
    assert error_of(create(12, num_envs=500), 422)["limit"] == "max_memory_bytes"
    assert error_of(create(12, num_envs=5000), 422)["limit"] == "max_envs"
    first = create(2500).json()["id"]
    assert error_of(create(2500), 429)["limit"] == "max_memory_bytes"
    tight.http.delete(f"/v1/sessions/{first}")
    assert tight.metric("openhail_session_memory_bytes") == 0


def outages(count):
    spans = [{"location": 0, "start_s": 2 * n, "end_s": 2 * n + 1} for n in range(count)]
    return {"infrastructure": {"position_km": [[0, 0]], "posts": [1], "outages": spans}}


@pytest.mark.parametrize(
    "keys",
    [
        outages(10_000),
        {"description": "é" * 5_000_000},
        {"fleet": {"types": [{"share": 1, "name": f"{n}" * 2000} for n in range(1000)]}},
        {"demand": {"surges": [SURGE | {"factor": 1, "zones": [161] * 100}] * 1000}},
        {"fleet": {"start": {"position_km": [[0, 0]] * 20_000, "energy_kwh": [1] * 20_000}}},
    ],
    ids=["outages", "description", "names", "zones", "start"],
)
def test_the_estimate_covers_what_a_scenarios_own_keys_hold(keys):
    admit_scenario({"demand": {"surges": [SURGE | {"factor": 1}]}}, Settings())  # the city's tables
    text = json.dumps(keys)
    tracemalloc.start()
    scenario = admit_scenario(json.loads(text), Settings())
    journalled = scenario.to_mapping()
    held_bytes = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert journalled and held_bytes > 2_000_000
    assert held_bytes < estimate_memory_bytes(scenario) - estimate_env_bytes(scenario)


@pytest.mark.parametrize(("kind", "encode"), [("json", json.dumps), ("msgpack", msgpack.packb)])
def test_a_map_of_many_unknown_keys_is_refused_before_it_is_validated(server, kind, encode):
    crowd = dict.fromkeys(map(str, range(10_001)), 0)
    headers = {"Content-Type": f"application/{kind}"}
    for call in (crowd, {"scenario": {"demand": {"surges": [crowd]}}}):
        reply = server.http.post("/v1/sessions", content=encode(call), headers=headers)
        assert error_of(reply, 422)["limit"] == "max_map_keys"


def test_steps_of_zero_length_cannot_go_on_for_ever(tight):
    with RemoteOpenhailEnv(tight.url, SMALL) as env:
        env.reset(seed=1)
        again_now = (*nothing(env)[:2], 18_000.0)
        for _ in range(700):
            env.step(again_now)
        with pytest.raises(LimitError, match="max_epochs is 700"):
            env.step(again_now)
        play_beside_local(env, steps=2)


def test_abandoned_sessions_are_reaped_with_their_journals_but_silent_clients_wait(tmp_path):
    with Server(idle_timeout_s=1.5, connected_timeout_s=6, state_dir=tmp_path) as server:
        with raw_socket(server) as socket:
            abandoned = socket.call("open", scenario=SMALL)["result"]["id"]
            env = RemoteOpenhailEnv(server.url, SMALL)
            env.reset(seed=1)
        wait_until(lambda: not (tmp_path / "a" / f"{abandoned}.journal").exists())
        assert server.http.get(f"/v1/sessions/{abandoned}").status_code == 404
        silent_since_s = time.monotonic()
        env.step(nothing(env))

        wait_until(lambda: server.metric("openhail_websockets") == 0)
        assert time.monotonic() - silent_since_s > 5
        with pytest.raises(SessionLostError, match="reaped"):
            env.step(nothing(env))
        assert server.metric('openhail_sessions_ended_total{reason="reaped"}') == 2
        assert not list(tmp_path.glob("a/*.journal"))


def test_the_limits_in_force_are_published(tight):
    assert tight.http.get("/v1/limits").json()["max_sessions"] == 3
    assert shared_server().http.get("/v1/limits").json()["max_sessions"] == 1024


def test_a_bad_setting_is_named(monkeypatch):
    monkeypatch.setenv("OPENHAIL_MAX_SESSIONS", "lots")
    with pytest.raises(OpenhailError, match=r"OPENHAIL_MAX_SESSIONS.*'lots'"):
        load_settings()
