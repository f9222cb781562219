"""Sessions on streets: their tables are built apart from the server, shared and counted."""

import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from openhail_client import RemoteOpenhailEnv
from openhail_core import load_scenario, routing
from openhail_server.fleet.memory import estimate_memory_bytes
from tests.agents.helpers import FLEET, Episode
from tests.servers import Server
from tests.service.helpers import SMALL, error_of, play_beside_local, wait_until

CITY = Path(__file__).parents[1] / "importing" / "city-version-2"
STREETS = {
    "city": "town",
    "travel": {"streets": True},
    "horizon": {"end_s": 40_000},
    "demand": {"requests_per_day": 60},
    "fleet": {"vehicles": 3},
    "infrastructure": {"locations": 1, "charging_sites": 1},
}


@pytest.fixture
def server(tmp_path):
    shutil.copytree(CITY, tmp_path / "town")
    with Server(cities=tmp_path, state_dir=tmp_path / "state") as server:
        server.scenario = load_scenario(STREETS | {"city": str(tmp_path / "town")})
        yield server


def children_of(server):
    tasks = Path(f"/proc/{server.process.pid}/task")
    return "".join(path.read_text() for path in tasks.glob("*/children")).split()


@pytest.mark.skipif(not Path("/proc/thread-self/children").exists(), reason="reads /proc")
def test_preparing_counts_holds_up_nobody_and_ends_with_the_last_who_waits(server):
    with RemoteOpenhailEnv(server.url, SMALL) as other, ThreadPoolExecutor(1) as pool:
        before_bytes = server.metric("openhail_session_memory_bytes")
        opening = pool.submit(server.http.post, "/v1/sessions", json={"scenario": STREETS})
        wait_until(lambda: children_of(server))
        [child] = children_of(server)
        os.kill(int(child), signal.SIGSTOP)  # It now takes as long as we like.
        play_beside_local(other, steps=5)
        added_bytes = server.metric("openhail_session_memory_bytes") - before_bytes
        assert added_bytes > estimate_memory_bytes(server.scenario)
        server.process.terminate()
        assert error_of(opening.result(), 503)["code"] == "server_stopping"
        wait_until(lambda: not Path(f"/proc/{child}").exists())


def test_sessions_share_one_preparation_and_one_count_and_outlast_a_kill(server):
    with ThreadPoolExecutor(3) as pool:
        opening = [
            pool.submit(RemoteOpenhailEnv, server.url, server.scenario, masks=True, retry_s=600)
            for _ in range(3)
        ]
    envs = [each.result() for each in opening]
    assert server.log().count("Preparing the engine for") == 1
    tables_bytes = routing.fastest_paths_bytes(server.scenario.layout.streets)
    counted_bytes = 3 * estimate_memory_bytes(server.scenario) + tables_bytes
    assert server.metric("openhail_session_memory_bytes") == pytest.approx(counted_bytes, abs=900)
    agent = Episode(server, FLEET, scenario=STREETS)

    def restart(step):
        if step == 5:
            before_bytes = server.metric("openhail_session_memory_bytes")
            server.restart()
            assert server.metric("openhail_session_memory_bytes") == before_bytes
            assert agent.data("advance")["done"] is False

    assert play_beside_local(envs[0], before_step=restart) > 5
    for env in (agent, *envs):
        env.close()

    reply = server.http.post("/v1/sessions", json={"scenario": STREETS, "streets_digest": "0"})
    assert "holds other streets" in error_of(reply, 422)["message"]


@pytest.mark.skipif(not Path("/proc/thread-self/children").exists(), reason="reads /proc")
def test_a_client_waits_past_its_time_outs_for_a_server_that_is_preparing(server):
    with ThreadPoolExecutor(1) as pool:
        limits = {"timeout_s": 1, "retry_s": 1}
        opening = pool.submit(RemoteOpenhailEnv, server.url, server.scenario, **limits)
        wait_until(lambda: children_of(server))
        [child] = children_of(server)
        os.kill(int(child), signal.SIGSTOP)
        try:
            wait_until(lambda: server.metric("openhail_repeated_calls_total") >= 3)
        finally:
            os.kill(int(child), signal.SIGCONT)
        opening.result().close()
