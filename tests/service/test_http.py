"""The HTTP routes, as a client in another language meets them."""

import re
from concurrent.futures import ThreadPoolExecutor

import msgpack
import numpy as np
import pytest

from openhail_core import OpenhailEnv, make_controller
from openhail_core.wire.arrays import pack, unpack_array
from tests.service.helpers import SMALL, dense, error_of, nothing, open_session, plain, small

STEP_KEYS = ("observation", "reward", "terminated", "truncated", "info")


@pytest.fixture
def session(server):
    path = open_session(server)
    server.http.post(f"{path}/reset", json={"seed": 1})
    yield path
    server.http.delete(path)


@pytest.fixture
def local():
    env = OpenhailEnv(SMALL)
    env.reset(seed=1)
    return env


def sparse(action, vehicles):
    serve, reposition, _ = plain(dense(action)).values()
    return {
        "assignments": [{"row": r, "vehicle": v} for r, v in enumerate(serve) if v < vehicles],
        "moves": [
            {"vehicle": vehicle, "location": (code - 1) // 2, "charge": code % 2 == 0}
            for vehicle, code in enumerate(reposition)
            if code
        ],
    }


@pytest.mark.parametrize("form", ["dense", "sparse"])
def test_a_json_episode_equals_the_local_one(server, form):
    scenario = small(decisions={"request_slots": 3, "keep_requests": True})
    path, local = open_session(server, scenario), OpenhailEnv(scenario)
    decide = make_controller("random", local.scenario, seed=0)
    observation, info = local.reset(seed=7)
    reply = server.http.post(f"{path}/reset", json={"seed": 7}).json()
    assert (reply["observation"], reply["info"]) == (plain(observation), plain(info))
    while not reply.get("terminated"):
        action = decide(observation)
        body = dense(action) if form == "dense" else sparse(action, 12)
        reply = server.http.post(f"{path}/step", json={"action": body}).json()
        observation, *rest = local.step(action)
        assert [reply[key] for key in STEP_KEYS] == [plain(observation), *map(plain, rest)]
    assert server.http.get(f"{path}/summary").json() == local.summary().to_dict()
    assert server.http.delete(path).status_code == 204
    assert error_of(server.http.get(f"{path}/summary"), 404)["code"] == "unknown_session"


def test_msgpack_on_request_carries_arrays_as_raw_bytes(server, session, local):
    headers = {"Content-Type": "application/msgpack", "Accept": "application/msgpack"}
    orders = np.arange(12) % 6 * 2 + 1
    body = pack({"action": {"reposition": orders}})
    reply = msgpack.unpackb(
        server.http.post(f"{session}/step", content=body, headers=headers).content
    )
    expected = local.step(([12], orders, -1))[0]["V"]["loc"]
    assert reply["observation"]["V"]["loc"] == {
        "dtype": "float64",
        "shape": [12, 2],
        "data": expected.tobytes(),
    }
    masks = msgpack.unpackb(server.http.get(f"{session}/masks", headers=headers).content)
    assert np.array_equal(unpack_array(masks["reposition"]), local.reposition_mask())


def test_fields_and_masks_come_with_a_step(server, session, local):
    body = {"action": {}, "fields": ["time", "V.Q", "request"], "masks": True}
    reply = server.http.post(f"{session}/step", json=body).json()
    whole = plain(local.step(nothing(local))[0])
    assert reply["observation"] == {
        "time": whole["time"],
        "V": {"Q": whole["V"]["Q"]},
        "request": whole["request"],
    }
    assert reply["masks"] == server.http.get(f"{session}/masks").json()
    assert reply["masks"]["assignment"] == local.assignment_mask().tolist()
    after = server.http.get(f"{session}/masks", params={"serve": [3]}).json()
    assert after["reposition"] == local.reposition_mask([3]).tolist()
    assert server.http.get(f"{session}/observation").json()["observation"] == whole


def test_a_repeated_step_returns_the_same_reply_and_is_applied_once(server, session):
    body = {"number": 2, "action": {"moves": [{"vehicle": 7, "location": 3}]}}
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: server.http.post(f"{session}/step", json=body), range(8)))
    assert {(reply.status_code, reply.content) for reply in replies} == {(200, replies[0].content)}
    assert server.http.get(f"{session}/summary").json()["epochs"] == 1


@pytest.mark.parametrize("number", [1, 2, 4])
def test_a_number_out_of_turn_is_refused(server, session, number):
    server.http.post(f"{session}/step", json={"number": 2, "action": {}})
    reply = server.http.post(f"{session}/step", json={"number": number, "action": {"epoch": 2e4}})
    assert error_of(reply, 409)["code"] == "wrong_number"
    assert server.http.get(session).json()["number"] == 2


def test_two_callers_on_one_session_take_turns(server):
    path, local = open_session(server, dispatcher="nearest"), OpenhailEnv(SMALL, "nearest")
    server.http.post(f"{path}/reset", json={"seed": 1})
    local.reset(seed=1)

    def step(_):
        return server.http.post(f"{path}/step", json={"action": {}}).json()

    with ThreadPoolExecutor(6) as pool:
        replies = sorted(pool.map(step, range(30)), key=lambda reply: reply["number"])
    for reply in replies:
        observation, reward, *_ = local.step(nothing(local))
        assert (reply["observation"], reply["reward"]) == (plain(observation), reward)


@pytest.mark.parametrize(
    ("action", "named"),
    [
        ({"serve": [13]}, "serve[0] is 13"),
        ({"serve": [-1]}, "serve[0] is -1"),
        ({"serve": [2**70]}, "serve"),
        ({"serve": [1, 2]}, "shape (2,)"),
        ({"serve": [0.5]}, "whole number"),
        ({"serve": ["0"]}, "action.serve.0"),
        ({"serve": [True]}, "action.serve.0"),
        ({"serve": [[0]]}, "action.serve.0"),
        ({"serve": None}, "action.serve"),
        ({"reposition": [13] * 12}, "from 0 to 12"),
        ({"reposition": []}, "shape (0,)"),
        ({"epoch": "soon"}, "action.epoch"),
        ({"move": []}, "action.move"),
        ({"moves": [{"vehicle": 12, "location": 0}]}, "moves[0].vehicle is 12"),
        ({"moves": [{"vehicle": 0, "location": 6}]}, "moves[0].location is 6"),
        ({"moves": [{"vehicle": -1, "location": 0}]}, "action.moves.0.vehicle"),
        ({"moves": [{"vehicle": 0, "location": 0}] * 2}, "a second time"),
        ({"moves": [], "reposition": [0] * 12}, "both"),
        ({"assignments": [{"vehicle": 0, "row": 1}]}, "assignments[0].row is 1"),
        ({"assignments": [{"vehicle": 0}, {"vehicle": 1}]}, "a second time"),
        ([[12], [0] * 12, -1], "action"),
    ],
)
def test_a_malformed_action_is_named_and_changes_nothing(server, session, action, named):
    before = server.http.get(f"{session}/check").json()
    error = error_of(server.http.post(f"{session}/step", json={"action": action}), 422)
    assert error["code"] == "malformed_action"
    assert named in error["message"]
    assert server.http.get(f"{session}/check").json() == before
    assert server.http.get(session).json()["number"] == 1


def test_a_misspelt_field_fails_before_the_step(server, session):
    reply = server.http.post(f"{session}/step", json={"action": {}, "fields": ["V.lok"]})
    assert "Did you mean V.loc?" in error_of(reply, 422)["message"]
    assert server.http.get(session).json()["number"] == 1


@pytest.mark.parametrize("read", ["masks", "summary", "observation", "snapshot", "check"])
def test_reads_before_a_reset_say_so(server, read):
    path = open_session(server)
    assert error_of(server.http.get(f"{path}/{read}"), 409)["code"] == "reset_needed"
    server.http.delete(path)


def test_unseeded_resets_follow_the_last_seed_as_in_process(server, session, local):
    for _ in range(2):
        reply = server.http.post(f"{session}/reset").json()
        assert reply["observation"] == plain(local.reset()[0])


def test_every_failure_has_the_one_shape(server, session):
    http = server.http
    found = [
        error_of(http.get("/v1/nowhere"), 404),
        error_of(http.put("/v1/sessions"), 405),
        error_of(http.post(f"{session}/step", content=b"{"), 400),
        error_of(http.post(f"{session}/step", content=b'{"action": {"epoch": NaN}}'), 422),
        error_of(http.get(f"{session}/summary?member=x"), 422),
        error_of(http.get(f"{session}/summary?member=1"), 422),
        error_of(http.post(f"{session}/restore", json={"snapshot": "AAAA"}), 422),
        error_of(http.post("/v1/sessions", json={"scenario": {"flete": {}}}), 422),
    ]
    assert [error["code"] for error in found] == [
        "not_found",
        "method_not_allowed",
        "unreadable_message",
        "malformed_action",
        "invalid_request",
        "invalid_request",
        "bad_snapshot",
        "bad_scenario",
    ]


def test_a_batch_is_applied_whole_or_not_at_all(server):
    path = open_session(server, small(decisions={"strict": True}), num_envs=3)

    def batch(*calls):
        return server.http.post(f"{path}/batch", json={"calls": calls})

    def checksums():
        return [server.http.get(f"{path}/check?member={member}").json() for member in range(3)]

    batch(*({"op": "reset", "member": member, "seed": member} for member in range(2)))
    before, fine = checksums(), {"op": "step", "action": {}}
    for last, code in [
        ({"member": 1, "action": {"serve": [0]}}, "infeasible_action"),
        ({"member": 1, "action": {"serve": [99]}}, "malformed_action"),
        ({"member": 2}, "reset_needed"),
        ({"member": 0}, "invalid_request"),
    ]:
        assert batch(fine, fine | last).json()["error"]["code"] == code
        assert checksums() == before
    assert batch({"op": "reset", "member": 2}, fine | {"action": {"serve": [0]}}).status_code == 422
    assert checksums() == before


def test_the_catalogue_lists_scenarios_and_cities(server):
    catalogue = server.http.get("/v1/scenarios").json()
    assert {"manhattan-100": 100, "manhattan-2000": 2000}.items() <= {
        scenario["name"]: scenario["vehicles"] for scenario in catalogue["scenarios"]
    }.items()
    assert [city["name"] for city in catalogue["cities"]] == ["manhattan-2018"]


def test_the_api_page_needs_no_other_host(server):
    links = re.findall(r'(?:src|href)="([^"]+)"', server.http.get("/docs").text)
    assert len(links) >= 2
    for link in links:
        assert re.match("/[^/]", link)
        assert server.http.get(link).status_code == 200


def test_metrics_count_steps_and_errors(server, session):
    names = ('openhail_call_seconds_count{op="step"}', 'openhail_errors_total{code="wrong_number"}')
    before = [server.metric(name) for name in names]
    server.http.post(f"{session}/step", json={"action": {}})
    assert server.metric(names[0]) == before[0] + 1
    server.http.post(f"{session}/step", json={"action": {}, "number": 9})
    assert server.metric(names[1]) == before[1] + 1
    assert server.metric("openhail_sessions") >= 1


def test_a_bare_number_for_serve_is_told_to_be_a_list(server, session):
    reply = server.http.post(f"{session}/step", json={"action": {"serve": 1}})

    assert "action.serve: Input should be a valid list" in reply.json()["error"]["message"]


def test_what_the_city_cannot_give_is_refused_before_a_session_opens(server):
    scenario = {"extends": "manhattan-100", "demand": {"weekday": 6}}

    reply = server.http.post("/v1/sessions", json={"scenario": scenario})

    assert reply.is_client_error
    assert "demand.weekday is 6" in reply.json()["error"]["message"]
