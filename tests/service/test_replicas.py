"""The shipped nginx configuration in front of two real servers; only addresses are changed."""

import re
import socket
import ssl
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from openhail_client import RemoteOpenhailEnv, UnauthorizedError
from tests.pages.browsing import BROWSERS, open_browser
from tests.programs import require_program
from tests.servers import Server
from tests.service.helpers import SMALL, error_of, open_session, play_beside_local, wait_until
from tests.service.relay import Relay

CONFIGURATION = Path(__file__).parents[2] / "docker" / "nginx.conf"
OPENED = 'openhail_sessions_opened_total{kind="fleet"} (.*)'


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def start_nginx(stack, folder, replicas, text):
    """Return its port and its log."""
    port = free_port()
    text = text.replace("listen 8080", f"listen 127.0.0.1:{port}")
    for name, replica in replicas.items():
        text = text.replace(f"replica-{name}:8000", f"127.0.0.1:{replica.port}")
    (folder / "nginx.conf").write_text(text)
    log = folder / "output.log"
    program = require_program("nginx", "/usr/sbin/nginx")
    command = [program, "-p", folder, "-e", "stderr", "-c", folder / "nginx.conf"]
    output = stack.enter_context(log.open("a"))
    process = stack.enter_context(subprocess.Popen(command, stdout=output, stderr=output))
    stack.callback(process.terminate)

    def listens():
        assert process.poll() is None, log.read_text()
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    wait_until(listens)
    return port, log


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    require_program("nginx", "/usr/sbin/nginx")
    state = tmp_path_factory.mktemp("state")
    with ExitStack() as stack:
        # Naming a host makes them choose a token, as listening off loopback does.
        replicas = {
            name: stack.enter_context(Server(replica=name, state_dir=state, allowed_hosts="lab"))
            for name in "ab"
        }
        [token] = {re.search("OPENHAIL_TOKEN=(.*)", each.log())[1] for each in replicas.values()}
        folder = tmp_path_factory.mktemp("nginx")
        port, log = start_nginx(stack, folder, replicas, CONFIGURATION.read_text())
        url, headers = f"http://127.0.0.1:{port}", {"Authorization": f"Bearer {token}"}
        http = httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False)
        stack.enter_context(http)
        yield SimpleNamespace(url=url, http=http, token=token, replicas=replicas, log=log)


def test_sessions_are_spread_and_each_reaches_its_owner_both_ways(cluster):
    with ExitStack() as stack:
        envs = [
            stack.enter_context(RemoteOpenhailEnv(cluster.url, SMALL, cluster.token))
            for _ in range(4)
        ]
        assert sorted(env.session_id[0] for env in envs) == list("aabb")
        for seed, env in enumerate(envs):
            play_beside_local(env, seed=seed, steps=20)
            summary = cluster.http.get(f"/v1/sessions/{env.session_id}/summary").json()
            assert summary == env.summary().to_dict()
        for name in "ab":
            assert "\nopenhail_sessions 2.0" in cluster.http.get(f"/metrics?replica={name}").text
    paths = [open_session(cluster) for _ in range(4)]
    assert {path.rpartition("/")[2][0] for path in paths} == set("ab")
    assert [cluster.http.post(f"{path}/reset").status_code for path in paths] == [200] * 4


def test_an_open_that_is_repeated_goes_to_the_same_replica(cluster):
    def opened():
        pages = (cluster.http.get(f"/metrics?replica={name}").text for name in "ab")
        return sum(float(n) for page in pages for n in re.findall(OPENED, page))

    before = opened()
    with Relay(httpx.URL(cluster.url).port) as relay:
        for _ in range(3):
            relay.fault, relay.after = ("reply", 0, "cut"), b"scenario"
            RemoteOpenhailEnv(relay.url, SMALL, cluster.token).close()
    assert (relay.faults, opened() - before) == (3, 3)


def test_the_token_origin_and_size_checks_hold_through_it(cluster):
    with pytest.raises(UnauthorizedError):
        RemoteOpenhailEnv(cluster.url, SMALL)
    assert cluster.http.get("/v1/limits", headers={"Origin": cluster.url}).status_code == 200
    assert cluster.http.get("/v1/limits", headers={"Origin": "http://x.example"}).status_code == 403
    assert cluster.http.get("/v1/limits", headers={"Host": "x.example"}).status_code == 403
    open_session(cluster, SMALL | {"description": "x" * 3_000_000})


def test_a_killed_replica_takes_its_sessions_up_again_and_the_other_carries_on(cluster):
    envs = [RemoteOpenhailEnv(cluster.url, SMALL, cluster.token, retry_s=300) for _ in range(6)]
    env = next(env for env in envs if env.session_id.startswith("b-"))

    def restart(step):
        if step == 10:
            cluster.replicas["b"].kill()
            reply = cluster.http.get(f"/v1/sessions/{env.session_id}")
            assert error_of(reply, 502)["code"] == "unreachable"
            assert all("/a-" in open_session(cluster) for _ in range(3))
            cluster.replicas["b"].start()

    play_beside_local(env, before_step=restart, steps=20)
    assert "GET /v1/sessions/b-... 502" in cluster.log.read_text()
    assert env.session_id not in cluster.log.read_text()
    for env in envs:
        env.close()


@pytest.fixture
def tls(cluster, tmp_path):
    """The address of an nginx with the lines for TLS, and its certificate."""
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [require_program("openssl"), *request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    text = re.sub(r"(?m)^ *listen .*$", "", CONFIGURATION.read_text())
    text = re.sub("# (listen|ssl_)", r"\1", text).replace("/tls/", f"{tmp_path}/")
    # As in Docker, the replicas see nginx at an address other than 127.0.0.1.
    text = text.replace("proxy_http_version", "proxy_bind 127.0.0.2; proxy_http_version")
    with ExitStack() as stack:
        port, _ = start_nginx(stack, tmp_path, cluster.replicas, text)
        yield f"https://127.0.0.1:{port}", certificate


def test_the_lines_for_tls_work(cluster, tls, monkeypatch):
    url, certificate = tls
    with pytest.raises(ConnectionError, match="certificate"):
        RemoteOpenhailEnv(url, SMALL, cluster.token)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with RemoteOpenhailEnv(url, SMALL, cluster.token) as env:
        play_beside_local(env, steps=5)


def test_a_redirect_keeps_to_https(cluster, tls):
    trust = ssl.create_default_context(cafile=tls[1])
    with httpx.Client(headers=cluster.http.headers, verify=trust, trust_env=False) as http:
        for path in (f"{tls[0]}/web", f"{tls[0]}/viewer"):
            assert http.get(path).headers["location"] == f"{path}/"


def test_the_pages_work_over_tls_and_show_the_sessions_of_both_replicas(cluster, tls):
    url, order = tls[0], {"scenario": SMALL}
    opened = [cluster.http.post(f"/v1/sessions?replica={name}", json=order).json() for name in "ab"]
    with open_browser(require_program(*BROWSERS)) as browser:
        page = browser.new_page(ignore_https_errors=True)
        page.set_default_timeout(120_000)
        for name, session in zip("ab", opened, strict=True):
            assert session["watch_id"][0] == name
            cluster.http.post(f"/v1/sessions/{session['id']}/reset")
            page.goto(f"{url}/#token={cluster.token}")
            page.get_by_role("link", name=session["watch_id"]).click()
            page.get_by_text("Episode 1, step 0").wait_for()
            cluster.http.delete(f"/v1/sessions/{session['id']}")
            page.get_by_text("The session has ended").wait_for()
        page.goto(f"{url}/web/playground/?env=fleet")
        page.get_by_role("button", name="Reset").click()
        page.get_by_role("button", name="Step").click()
        page.get_by_role("heading", name="get_situation").wait_for()
        assert [cookie["secure"] for cookie in page.context.cookies()] == [True]
