"""Agents share the server's token, limits, reaping and state folder."""

import shutil
import time

import httpx
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from tests.agents.helpers import FLEET, MORNING, Episode, local_reward, socket_to, tool
from tests.servers import Server


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    state_dir = tmp_path_factory.mktemp("state")
    limits = {"max_sessions": 2, "max_message_bytes": 100_000, "max_memory_bytes": 3_000_000}
    with Server(state_dir=state_dir, **limits) as server:
        yield server


@pytest.mark.parametrize("base", ["", FLEET])
def test_every_route_needs_the_token(guarded_server, base):
    for route in ("reset", "step", "mcp", "rail_ops/tasks"):
        reply = httpx.post(f"{guarded_server.url}{base}/{route}", json={}, trust_env=False)
        assert reply.status_code == 401
    with pytest.raises(InvalidStatus, match="401"), socket_to(guarded_server, f"{base}/ws"):
        pass


def test_a_full_server_refuses_agents_but_gives_up_ended_episodes(small):
    rail, fleet = Episode(small), Episode(small, FLEET)
    assert small.http.post("/reset").status_code == 429
    assert small.http.post("/v1/sessions", json={"scenario": MORNING}).status_code == 429
    with socket_to(small) as send:
        assert send("reset")["data"]["code"] == "CAPACITY_REACHED"
    rail.step("submit_plan", plan=[])
    Episode(small).close()
    assert rail.post("get_situation").status_code == 404
    fleet.close()


def test_the_limits_on_memory_size_and_depth_hold(small):
    deep = {"action": tool("check_plan", plan=[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]])}
    refused = [
        small.http.post(f"{FLEET}/reset", json={"scenario": "manhattan-2000"}),
        small.http.post("/mcp", content=b" " * 100_001),
        small.http.post("/step", json=deep),
    ]
    limits = [reply.json()["error"]["limit"] for reply in refused]
    assert limits == ["max_memory_bytes", "max_message_bytes", "max_message_depth"]
    assert small.metric("openhail_sessions") == 0


def test_episodes_go_on_after_a_crash(small, task_id):
    rail = Episode(small, task_id=task_id, episode_id="named", result_format="data")
    fleet = Episode(small, FLEET, scenario=MORNING, seed=2)
    rail.data("check_plan", plan=[])
    fleet.data("give_orders", orders=[{"vehicles": [4], "to": 20}])
    small.restart()
    watched = small.http.get("/api/fleet/sessions").json()
    assert [each["watch_id"] for each in watched] == [fleet.metadata["watch_id"]]
    assert "Found 2 sessions" in small.log()
    assert small.http.get("/state?episode_id=named").json()["step_count"] == 1
    assert rail.data("get_situation")["checks_left"] == 9
    assert rail.step("get_situation")["observation"]["result"].keys() == {"data"}
    reward = fleet.step("advance", epochs=8)["reward"]
    assert reward == pytest.approx(local_reward(MORNING, 2, {4: 41}))
    rail.close()
    fleet.close()
    assert not list(small.settings["state_dir"].rglob("*.journal"))


def test_a_call_that_cannot_be_stored_is_not_applied(small):
    episode, folder = Episode(small), small.settings["state_dir"] / "a" / "rail_ops"
    shutil.move(folder, folder.with_name("away"))
    assert episode.post("submit_plan", plan=[]).status_code == 507
    assert small.http.get("/state", params={"episode_id": episode.id}).json()["step_count"] == 0
    shutil.move(folder.with_name("away"), folder)
    assert episode.step("submit_plan", plan=[])["reward"] > 0
    episode.close()


def test_resets_that_nobody_plays_do_not_fill_the_server(guarded_server):
    played = Episode(guarded_server)
    played.data("get_situation")
    for _ in range(300):
        Episode(guarded_server)
    assert guarded_server.metric("openhail_sessions") == 257
    assert played.data("get_situation")


def test_a_silent_socket_is_reaped():
    with Server(connected_timeout_s=0.5) as server, socket_to(server) as send:
        while not server.metric('openhail_sessions_ended_total{reason="reaped"}'):
            time.sleep(0.2)
        with pytest.raises(ConnectionClosed):
            send("state")
