"""Long work stops when its session ends, its time is up or the server shuts down."""

import json
import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from websockets.sync.client import connect

from openhail_client import RemoteOpenhailVectorEnv, SessionLostError
from openhail_server.runtime import serve
from openhail_server.settings import Settings
from tests.servers import Server
from tests.service.helpers import error_of, nothing, open_session, wait_until

# With a dispatcher, its one step takes many minutes.
ENDLESS_STEP = {
    "demand": {"requests_per_day": 200_000, "max_wait_s": 86_400},
    "fleet": {"vehicles": 2048},
    "decisions": {"request_slots": 2048, "keep_requests": True, "clock_s": None},
}
YEAR_S = 366 * 86_400
ENDLESS_RESET = {
    "horizon": {"end_s": YEAR_S},
    "demand": {
        "requests_per_day": 60,
        "surges": [{"start_s": 0, "end_s": YEAR_S, "zones": [161, 237], "factor": 1.3}] * 1000,
    },
}
# Far more than stopping needs on an idle machine, and far less than the work would take.
PATIENCE_S = 20

pytestmark = pytest.mark.skipif(not Path("/proc/self/stat").exists(), reason="reads /proc")


@pytest.fixture(scope="module")
def server():
    with Server() as server:
        yield server


@pytest.fixture
def pool():
    with ThreadPoolExecutor(2) as pool:
        yield pool


def cpu_s(server):
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def wait_until_busy(server, for_s=0.4):
    before_s = cpu_s(server)
    wait_until(lambda: cpu_s(server) > before_s + for_s)


def assert_idle(server):
    before_s = cpu_s(server)
    time.sleep(0.5)
    assert cpu_s(server) - before_s < 0.05


def long_step(server, pool, num_envs=1):
    path = open_session(server, ENDLESS_STEP, dispatcher="nearest", num_envs=num_envs)
    for member in range(num_envs):
        server.http.post(f"{path}/reset", json={"member": member, "seed": 1, "fields": ["time"]})
    calls = [{"op": "step", "member": member, "action": {}} for member in range(num_envs)]
    return path, pool.submit(server.http.post, f"{path}/batch", json={"calls": calls})


def long_reset(server, pool):
    path = open_session(server, ENDLESS_RESET)
    return path, pool.submit(server.http.post, f"{path}/reset")


@pytest.mark.parametrize(
    "begin",
    [long_step, lambda *given: long_step(*given, num_envs=3), long_reset],
    ids=["step", "batch", "reset"],
)
def test_closing_a_session_stops_its_call(server, pool, begin):
    path, call = begin(server, pool)
    wait_until_busy(server)
    assert server.http.delete(path, timeout=PATIENCE_S).status_code == 204
    assert error_of(call.result(), 404)["code"] == "unknown_session"
    assert server.metric("openhail_sessions") == server.metric("openhail_session_memory_bytes") == 0
    assert_idle(server)
    assert "Traceback" not in server.log()


def test_closing_a_session_stops_a_step_of_all_its_members(server, pool):
    envs = RemoteOpenhailVectorEnv(server.url, ENDLESS_STEP, num_envs=3, dispatcher="nearest")
    envs.reset(seed=1)
    path = f"/v1/sessions/{envs._session.caller.session['id']}"
    call = pool.submit(envs.step, [[part] * 3 for part in nothing(envs)])
    wait_until_busy(server)
    assert server.http.delete(path, timeout=PATIENCE_S).status_code == 204
    with pytest.raises(SessionLostError):
        call.result()
    assert_idle(server)
    assert "Traceback" not in server.log()


def test_an_agent_that_leaves_in_a_long_call_takes_the_work_with_it(server):
    scenario = ENDLESS_STEP | {"decisions": ENDLESS_STEP["decisions"] | {"clock_s": 86_400}}
    with connect(f"ws://127.0.0.1:{server.port}/openhail/ws", proxy=None) as agent:
        agent.send(json.dumps({"type": "reset", "data": {"scenario": scenario}}))
        assert json.loads(agent.recv())["type"] == "observation"
        agent.send(json.dumps({"type": "step", "data": {"tool_name": "advance"}}))
        wait_until_busy(server)
        agent.send(json.dumps({"type": "close"}))
    wait_until(lambda: server.metric("openhail_sessions") == 0, PATIENCE_S)
    assert_idle(server)


def test_a_call_past_its_time_ends_its_session_and_sigterm_says_to_repeat(tmp_path, pool):
    with Server(max_call_s=8, state_dir=tmp_path) as server:
        path, call = long_step(server, pool)
        assert error_of(call.result(), 422)["limit"] == "max_call_s"
        assert server.http.get(path).status_code == 404

        path, call = long_step(server, pool)
        wait_until_busy(server, for_s=0.05)
        with socket.create_connection(("127.0.0.1", server.port)) as slow:
            head = f"POST {path}/step HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n"
            slow.sendall(head.encode())
            server.http.get("/health")
            server.process.terminate()
            error = error_of(call.result(), 503)
            unfinished = slow.makefile("rb").read()
        assert error["code"] == "server_stopping"
        assert "was not applied. Repeat the call" in error["message"]
        assert unfinished.startswith(b"HTTP/1.1 503") and b'"server_stopping"' in unfinished
        assert server.process.wait(PATIENCE_S) == 0

        server.restart()
        assert server.http.get(path).json()["number"] == 1
        assert "Traceback" not in server.log()


@pytest.mark.parametrize("name", ["TCP_KEEPIDLE", "TCP_KEEPALIVE"], ids=["Linux", "macOS"])
def test_keep_alive_gives_up_in_five_minutes_under_either_name(monkeypatch, name):
    idle = socket.TCP_KEEPIDLE
    monkeypatch.delattr(socket, "TCP_KEEPIDLE")
    monkeypatch.setattr(socket, name, idle, raising=False)
    with serve._listen(Settings(port=0)) as listener:
        idle_s, interval_s, probes = (
            listener.getsockopt(socket.IPPROTO_TCP, option)
            for option in (idle, socket.TCP_KEEPINTVL, socket.TCP_KEEPCNT)
        )
    assert idle_s + interval_s * probes == 300


def test_no_thread_waits_on_descriptor_0_and_the_server_still_ends_with_its_input():
    """On Windows, such a thread would hang the loading of SciPy."""
    with Server() as server:
        assert Path(f"/proc/{server.process.pid}/fd/0").readlink() == Path(os.devnull)
        server.process.stdin.close()
        assert server.process.wait(60) == 0
