"""Pooling on a real server, against a local twin."""

import asyncio
import json
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from openhail_client import AsyncRemoteOpenhailEnv, RemoteOpenhailEnv, RemoteOpenhailVectorEnv
from openhail_core import OpenhailEnv, RecordEpisode, make_controller
from openhail_core.env.vector import OpenhailVectorEnv
from openhail_core.env.wrappers import FlatObservation
from openhail_core.errors import MalformedActionError, OpenhailError
from openhail_core.schema.observation_layout import PATHS
from tests.agents.helpers import FLEET, Episode, rows
from tests.core.test_light_client import python, run  # noqa: F401 - a fixture
from tests.model.cities import city_with_streets
from tests.pooling.helper import NOTHING, POOLED, plan
from tests.servers import Server
from tests.service.helpers import assert_same, dense, error_of, open_session, plain

STRICT = POOLED | {"decisions": {"strict": True, "kerbside": True}}
UNPOOLED = {key: POOLED[key] for key in ("horizon", "infrastructure")} | {"fleet": {"vehicles": 3}}
UNPOOLED["demand"] = {"requests": POOLED["demand"]["requests"]}
# A square of streets with a diagonal, which can be driven one way only.
_RING = {(a, b): (100, 1.5) for a in range(4) for b in ((a + 1) % 4, (a - 1) % 4)}
TOWN = Path(
    city_with_streets([[0, 0], [1.5, 0], [1.5, 1.5], [0, 1.5]], _RING | {(0, 2): (150, 2.2)})
)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    state = tmp_path_factory.mktemp("state")
    with Server(state_dir=state, snapshot_every=8, cities=TOWN.parent) as server:
        yield server


def as_compiled(value):
    """Uncompiled kernels return NumPy's scalars, where compiled ones and a server give Python's."""
    if isinstance(value, dict):
        return {key: as_compiled(part) for key, part in value.items()}
    if isinstance(value, tuple):
        return tuple(map(as_compiled, value))
    return value.item() if isinstance(value, np.generic) else value


def local_episode(decide=plan, dispatcher=None, scenario=POOLED):
    """Yield the env, with None and its reset's result, and then each action and its result."""
    env = OpenhailEnv(scenario, dispatcher=dispatcher)
    yield env, None, (result := as_compiled(env.reset(seed=1)))
    while len(result) == 2 or not result[2]:
        action = decide(result[0])
        yield env, action, (result := as_compiled(env.step(action)))


def test_routes_give_the_local_episode_through_a_restart(server):
    routed = 0
    with RemoteOpenhailEnv(server.url, POOLED, masks=True) as remote:
        for step, (local, action, expected) in enumerate(local_episode()):
            if step == 13:  # The journal has a snapshot with stops, and steps with routes.
                assert routed and local.packed_observation["V.stop_count"].any()
                server.restart()
            assert_same(remote.step(action) if action else remote.reset(seed=1), expected)
            assert_same(remote.assignment_mask(), local.assignment_mask())
            assert_same(remote.reposition_mask(), local.reposition_mask())
            assert_same(remote.insertion_costs(), local.insertion_costs())
            routed += bool(action and action[3] and not expected[4]["rejected"])
        summary = remote.summary()
        assert (summary, remote.state_checksum()) == (local.summary(), local.state_checksum())
    assert routed >= 3 and summary.shared_rate and summary.requests_cancelled and summary.rejected


def test_a_snapshot_with_stops_goes_to_a_server_and_back(server):
    local, _, result = next(s for s in local_episode() if s[2][0]["V"]["stop_count"].max() > 2)
    with RemoteOpenhailEnv(server.url, POOLED) as remote:
        assert_same(remote.restore(local.snapshot()), result[0])
        expected = as_compiled(local.step(plan(result[0])))
        assert_same(remote.step(plan(result[0])), expected)
        assert_same(OpenhailEnv(POOLED).restore(remote.snapshot()), expected[0])


def test_the_async_env_takes_routes_and_may_observe_only_the_stops(server):
    async def drive():
        async with AsyncRemoteOpenhailEnv(server.url, POOLED, fields=["stops"]) as remote:
            for local, action, expected in local_episode():
                found = await (remote.step(action) if action else remote.reset(seed=1))
                np.testing.assert_equal(found[0], {"stops": expected[0]["stops"]})
                assert_same(await remote.insertion_costs(), local.insertion_costs())

    asyncio.run(drive())


@pytest.mark.parametrize("on_streets", [False, True])
def test_the_light_client_pools_on_the_plane_and_on_the_servers_streets(server, python, on_streets):  # noqa: F811
    keys = POOLED | {"city": TOWN.name, "travel": {"streets": True}} if on_streets else POOLED
    here = keys | {"city": str(TOWN)} if on_streets else keys
    actions, expected = [], []
    for local, action, result in local_episode(scenario=here):
        actions.append(action)
        expected.append([plain(result[0]), plain(local.insertion_costs())])
    code = f"""
import json
from openhail_client import RemoteOpenhailEnv
with RemoteOpenhailEnv("{server.url}", {keys}) as env:
    for action in {actions}:
        observation = (env.step(action) if action else env.reset(seed=1))[0]
        print(json.dumps([observation, env.insertion_costs()], default=lambda a: a.tolist()))
"""
    printed, error = run(python, code)
    assert list(map(json.loads, printed.splitlines())) == expected, error
    assert local.summary().shared_rate and ("node" in result[0]["stops"]) == on_streets


def test_each_member_of_a_batch_has_its_own_routes(server):
    local, remote = (
        OpenhailVectorEnv(2, POOLED),
        RemoteOpenhailVectorEnv(server.url, POOLED, num_envs=2),
    )
    assert_same(remote.reset(seed=1), local.reset(seed=1))
    for _, action, _ in list(local_episode())[1:12]:
        both = [[one, other] for one, other in zip(action, (*NOTHING, None), strict=True)]
        assert_same(remote.step(both), local.step(both))
        assert_same(remote.insertion_costs(), local.insertion_costs())
    assert [bool(each.requests_served) for each in remote.summary()] == [True, False]
    remote.close()


@pytest.mark.parametrize("is_sparse", [False, True])
def test_json_takes_routes_and_shows_stops_and_costs(server, is_sparse):
    path = open_session(server, POOLED)
    for local, action, expected in local_episode():
        if action:
            assignments = [{"vehicle": vehicle} for vehicle in action[0] if vehicle < 3]
            orders = {"assignments": assignments} if is_sparse else dense(action[:3])
            orders["routes"] = action[3] or {}
            reply = server.http.post(f"{path}/step", json={"action": orders})
        else:
            reply = server.http.post(f"{path}/reset", json={"seed": 1})
        assert reply.json()["observation"] == plain(expected[0])
        costs_s = local.insertion_costs()
        assert server.http.get(f"{path}/insertion_costs").json() == {
            "costs_s": np.where(np.isinf(costs_s), None, costs_s).tolist()
        }
    assert server.http.get(f"{path}/summary").json() == local.summary().to_dict()


@pytest.mark.parametrize(
    "routes", [[0, 0], {"x": [0, 0]}, {"3": []}, {"0": 0}, {"0": [-1]}, {"0": [0] * 99 + [2**70]}]
)
def test_malformed_routes_in_json_are_refused_by_name_and_change_nothing(server, routes):
    path = open_session(server, POOLED)
    server.http.post(f"{path}/reset", json={"seed": 1})
    error = error_of(server.http.post(f"{path}/step", json={"action": {"routes": routes}}), 422)
    assert error["code"] == "malformed_action" and "routes" in error["message"]
    assert server.http.get(path).json()["number"] == 1


@pytest.mark.parametrize(
    ("scenario", "routes"),
    [
        (POOLED, [0, 0]),
        (POOLED, {3: []}),
        (POOLED, {0: [0.5]}),
        (STRICT, {0: [5, 5]}),
        (STRICT, {0: [0] * 99}),
        (UNPOOLED, {}),
    ],
)
def test_bad_routes_raise_what_they_raise_in_process(server, scenario, routes):
    errors = []
    with RemoteOpenhailEnv(server.url, scenario) as remote:
        for env in (OpenhailEnv(scenario), remote):
            env.reset(seed=1)
            with pytest.raises(OpenhailError) as raised:
                env.step((*NOTHING, routes))
            errors.append(repr(raised.value))
    assert errors[0] == errors[1]
    assert (raised.type is MalformedActionError) == (scenario is not STRICT)


def test_without_seats_the_server_refuses_routes_costs_and_the_dispatcher(server):
    path = open_session(server, UNPOOLED)
    server.http.post(f"{path}/reset")
    for reply in (
        server.http.post(f"{path}/step", json={"action": {"routes": {"0": []}}}),
        server.http.get(f"{path}/insertion_costs"),
        server.http.post("/v1/sessions", json={"scenario": UNPOOLED, "dispatcher": "insertion"}),
    ):
        assert "fleet.seats" in error_of(reply, 422)["message"]


def test_openapi_describes_routes_and_every_field_of_the_observation(server):
    schemas = server.http.get("/openapi.json").json()["components"]["schemas"]
    for group, _, name in (path.rpartition(".") for path in PATHS):
        fields = schemas["Observation"]["properties"]
        if group:
            fields = schemas[fields[group]["$ref"].rpartition("/")[2]]["properties"]
        assert name in fields
    assert "routes" in schemas["Action"]["properties"]


def test_the_insertion_dispatcher_gives_the_local_episode(server):
    with RemoteOpenhailEnv(server.url, POOLED, dispatcher="insertion") as remote:
        for _, action, expected in local_episode(lambda _: NOTHING, "insertion"):
            assert_same(remote.step(action) if action else remote.reset(seed=1), expected)
        assert remote.summary().shared_rate > 0


def test_the_insertion_controller_decides_alike_from_a_remote_observation(server):
    with RemoteOpenhailEnv(server.url, POOLED) as remote:
        decide, observation = make_controller("insertion", remote.scenario), remote.reset(seed=1)[0]
        for _, action, expected in list(local_episode(make_controller("insertion", POOLED)))[1:]:
            assert_same(decide(observation), action)
            observation = remote.step(action)[0]
            assert_same(observation, expected[0])


def test_a_remote_episode_with_routes_is_recorded_and_flattened(server):
    with RemoteOpenhailEnv(server.url, POOLED) as remote:
        flat = FlatObservation(recorder := RecordEpisode(remote))
        for local, action, _ in local_episode():  # noqa: B007 - the summary is read afterwards
            assert (flat.step(action) if action else flat.reset(seed=1))[
                0
            ] in flat.observation_space
        assert recorder.recording().summary == local.summary().to_dict()


def test_an_agent_is_told_of_pooling_and_sees_who_is_on_board(server):
    episode = Episode(server, FLEET, scenario=POOLED, dispatcher="insertion", seed=1)
    for words in ("least driving", "4 seats", "patience", "where it is", "20% less", "costs 5"):
        assert words in episode.metadata["instructions"]
    carried = 0
    for local, _, expected in islice(local_episode(lambda _: NOTHING, "insertion"), 1, None):
        assert episode.step("advance")["reward"] == expected[1]
        shown = sorted(rows(episode.data("list_vehicles")), key=lambda row: row["vehicle"])
        assert [row["riders"] for row in shown] == expected[0]["V"]["load"].tolist()
        assert episode.data("get_situation")["requests_served"] == local.summary().requests_served
        carried += sum(row["riders"] for row in shown)
    assert carried
    episode.close()
