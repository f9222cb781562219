"""Generated calls give no 5xx and no crash, and a refused one leaves the episode as it was."""

import msgpack
import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from openhail_core import OpenhailError, load_scenario
from openhail_server.fleet.calls import SCHEMAS
from openhail_server.http.decoding import decode_json, decode_msgpack, validate
from openhail_server.settings import Limits
from tests.service.helpers import SMALL, open_session, raw_socket


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-2, 14),
    st.integers(-(2**63), 2**64 - 1),
    st.floats(),
    st.text(max_size=4),
    st.binary(max_size=12),
    st.builds(msgpack.ExtType, st.integers(0, 3), st.binary(max_size=4)),
    st.just(msgpack.Timestamp(1)),
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=5,
)
PACKED = {"dtype": "int64", "shape": [12], "data": bytes(96)}
KEYS = load_scenario(SMALL).to_mapping()
VALID = [
    {"op": "step", "id": 1, "action": {"serve": [3], "reposition": [1] * 12, "epoch": 2e4}},
    {"op": "step", "action": {"reposition": PACKED}, "delta": True, "fields": ["V"]},
    {"op": "step", "action": {"moves": [{"vehicle": 1, "location": 2, "charge": True}]}},
    {"op": "step", "action": {"assignments": [{"vehicle": 1, "row": 0}]}, "masks": True},
    {"op": "reset", "seed": 1, "number": None, "member": 0},
    {"op": "restore", "snapshot": b"OpenHail", "redraw_seed": "12"},
    {"op": "batch", "calls": [{"op": "step", "member": 0, "action": {}}]},
    {"op": "masks", "serve": [1], "only": "reposition"},
    {"op": "observation", "fields": ["time"], "delta": True},
]


@st.composite
def with_one_value_replaced(draw, value):
    if not (isinstance(value, dict | list) and value) or draw(st.integers(0, 9)) == 9:
        return draw(SCALARS | VALUES)
    changed = value.copy()
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    changed[key] = draw(with_one_value_replaced(value[key]))
    return changed


@st.composite
def with_bytes_spliced(draw, message):
    data = msgpack.packb(message)
    start = draw(st.integers(0, len(data)))
    return data[:start] + draw(st.binary(max_size=4)) + data[start + draw(st.integers(0, 4)) :]


FRAMES = st.one_of(
    st.binary(max_size=30),
    st.sampled_from(VALID).flatmap(with_bytes_spliced),
    st.sampled_from(VALID).flatmap(with_one_value_replaced).map(msgpack.packb),
)


@seeded(300)
@given(FRAMES, st.sampled_from(sorted(SCHEMAS)), st.sampled_from([4, 1000]))
def test_the_decoders_raise_only_errors_with_a_code(frame, op, most_values):
    limits = Limits(max_message_values=most_values)
    for decode in (decode_msgpack, decode_json):
        try:
            assert isinstance(validate(SCHEMAS[op], decode(frame, limits), limits), dict)
        except OpenhailError as error:
            assert error.code != "internal_error"


def test_no_frame_harms_the_server_or_the_episode(server):
    outcomes = set()
    with raw_socket(server) as socket:
        socket.call("open", scenario=SMALL)
        socket.call("reset", seed=1)

        states = [socket.call("snapshot")["result"]]

        @seeded(700)
        @given(FRAMES)
        def send(frame):
            reply = socket.send_raw(frame)
            code = reply.get("error", {}).get("code")
            outcomes.add(code)
            assert code != "internal_error", server.log()[-2000:]
            before, states[0] = states[0], socket.call("snapshot")["result"]
            assert code is None or states[0] == before

        send()
        assert "result" in socket.call("check")
        socket.call("close")
    assert {None, "unreadable_message", "malformed_action", "bad_snapshot"} <= outcomes


def test_no_scenario_harms_the_server(server):
    @seeded(300)
    @given(with_one_value_replaced(KEYS))
    def send(keys):
        with raw_socket(server) as socket:
            replies = [socket.call("open", scenario=keys, dispatcher="nearest")]
            replies += [socket.call("reset", seed=1), socket.call("step", action={})]
            socket.call("close")
        codes = [reply.get("error", {}).get("code") for reply in replies]
        assert "internal_error" not in codes, server.log()[-2000:]

    send()


@pytest.fixture(scope="module")
def api(server):
    description = server.http.get("/openapi.json").json()
    return schemathesis.openapi.from_dict(description).include(path_regex="^/(v1/|health|metrics)")


def test_the_description_is_valid_and_every_call_and_reply_is_typed(api):
    api.validate()
    for operation in (result.ok() for result in api.get_all_operations()):
        definition = operation.definition.raw
        if operation.method == "post" and operation.path != "/v1/login":
            assert definition["requestBody"]["content"]["application/json"]["schema"]
        for status, reply in definition["responses"].items():
            assert status == "204" or all(kind["schema"] for kind in reply["content"].values())


@pytest.mark.parametrize("mode", list(schemathesis.GenerationMode))
def test_schemathesis_finds_no_fault(server, api, mode):
    checks = [
        not_a_server_error,
        status_code_conformance,
        content_type_conformance,
        response_schema_conformance,
    ]
    succeeded = set()
    for operation in (result.ok() for result in api.get_all_operations()):
        if mode is schemathesis.GenerationMode.NEGATIVE and not (operation.body or operation.query):
            continue
        path = open_session(server)
        server.http.post(f"{path}/reset", json={"seed": 1})

        @seeded(20)
        @given(operation.as_strategy(generation_mode=mode))
        def send(case):
            if "session_id" in case.path:
                case.path_parameters = {"session_id": path.rpartition("/")[2]}  # noqa: B023
            reply = case.call(base_url=server.url, timeout=120)
            case.validate_response(reply, checks=checks)
            if reply.status_code < 300:
                succeeded.add(case.path.rpartition("/")[2])
            if reply.status_code == 201:
                server.http.delete(f"/v1/sessions/{reply.json()['id']}")

        send()
        server.http.delete(path)
    if mode is schemathesis.GenerationMode.POSITIVE:
        assert {"reset", "step", "masks", "summary", "observation", "snapshot"} <= succeeded
