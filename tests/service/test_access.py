"""Only those invited: the token, Host and Origin, and what a scenario may name."""

import base64
import functools
import json
import re
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import httpx
import pytest
from websockets.exceptions import InvalidStatus

from openhail_client import RemoteOpenhailEnv, UnauthorizedError
from openhail_core import ScenarioError, load_scenario, make_controller, simulate
from openhail_core.scenario.city import bundled_cities
from openhail_server.http.access import choose_token
from openhail_server.settings import Settings
from tests.pages.browsing import BROWSERS, open_browser
from tests.programs import require_program
from tests.servers import Server, shared_server
from tests.service.helpers import SMALL, error_of, open_session, play_beside_local, raw_socket

TOKEN = "s3cret/+="
FRIEND = "https://friend.example"


@pytest.fixture(scope="module")
def cities(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cities")
    shutil.copytree(bundled_cities()["manhattan-2018"], folder / "gotham")
    return folder


@pytest.fixture(scope="module")
def server(cities):
    options = {"allowed_hosts": "lab.example", "allowed_origins": FRIEND, "log_level": "debug"}
    with Server(token=TOKEN, cities=cities, **options) as server:
        yield server


@pytest.fixture
def stranger(server):
    with httpx.Client(base_url=server.url, trust_env=False, timeout=120) as client:
        yield client


def test_every_route_but_health_needs_the_token(server, stranger):
    routes = server.http.get("/openapi.json").json()["paths"]
    calls = [(method, re.sub("{.*?}", "x", path)) for path in routes for method in routes[path]]
    calls += [("get", path) for path in ("/", "/docs", "/openapi.json", "/health/", "/web/")]
    calls.remove(("get", "/health"))
    for method, path in calls:
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Basic ?"}):
            reply = stranger.request(method, path, headers=headers)
            assert error_of(reply, 401)["code"] == "unauthorized"
    assert stranger.get("/health").json() == {"status": "healthy"}
    assert stranger.get("/v1/limits", params={"token": TOKEN}).status_code == 401


def test_the_python_client_presents_the_token(server, monkeypatch):
    for wrong in (None, "wrong"):
        with pytest.raises(UnauthorizedError, match="OPENHAIL_TOKEN"):
            RemoteOpenhailEnv(server.url, SMALL, token=wrong)
    with RemoteOpenhailEnv(server.url, SMALL, token=TOKEN) as env:
        play_beside_local(env, steps=2)
    monkeypatch.setenv("OPENHAIL_TOKEN", TOKEN)
    with RemoteOpenhailEnv(server.url, SMALL) as env:
        play_beside_local(env, steps=2)


def test_clients_that_cannot_set_a_header_get_in_and_no_secret_is_logged(server, stranger):
    encoded = base64.urlsafe_b64encode(TOKEN.encode()).decode().rstrip("=")
    with raw_socket(server, subprotocols=["openhail.v1", f"openhail.token.{encoded}"]) as socket:
        assert socket.connection.subprotocol == "openhail.v1"
        opened = socket.call("open", scenario=SMALL)["result"]
    assert stranger.get(f"/v1/sessions/{opened['id']}", auth=("x", TOKEN)).status_code == 200

    page = stranger.get("/docs", headers={"Accept": "text/html"})
    assert (page.status_code, "/v1/login" in page.text) == (401, True)
    login = stranger.post("/v1/login", headers={"Authorization": f"Bearer {TOKEN}"})
    cookie = login.headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and TOKEN not in cookie
    assert stranger.get("/docs").status_code == 200

    assert opened["watch_id"] in server.log()
    assert not any(secret in server.log() for secret in (TOKEN, encoded, opened["id"]))


def test_a_browser_signs_in_and_reads_the_api_page_from_this_host_alone(server):
    with open_browser(require_program(*BROWSERS)) as browser:
        for by_link in (True, False):
            page, urls = browser.new_page(), []
            page.set_default_timeout(120_000)
            page.on("request", lambda request, urls=urls: urls.append(request.url))
            page.goto(f"{server.url}/docs{f'#token={quote(TOKEN)}' if by_link else ''}")
            if not by_link:
                page.get_by_label("token").fill(TOKEN)
                page.get_by_role("button").click()
            page.get_by_text("/v1/scenarios").wait_for()
            assert "token" not in page.url
            assert all(url.startswith((server.url, "data:")) for url in urls)


def test_a_url_can_carry_the_token(server):
    url = server.url.replace("//", f"//x:{quote(TOKEN, safe='')}@")
    with RemoteOpenhailEnv(url, SMALL) as env:
        play_beside_local(env, steps=2)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "elsewhere.example"},
        {"Host": "127.0.0.1.elsewhere.example"},
        {"Host": "["},
        {"Origin": "https://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"},
    ],
)
def test_a_page_elsewhere_cannot_drive_a_local_server(headers):
    server = shared_server()
    reply = server.http.post("/v1/sessions", json={"scenario": SMALL}, headers=headers)
    assert error_of(reply, 403)["code"] == "forbidden"
    if "Origin" in headers:
        with (
            pytest.raises(InvalidStatus, match="403"),
            raw_socket(server, origin=headers["Origin"]),
        ):
            pass


def test_in_a_browser_a_page_elsewhere_can_link_to_pages_and_to_nothing_else(tmp_path):
    local, refusals = shared_server(), 'openhail_errors_total{code="forbidden"}'
    run = f"{local.url}/api/fleet/run?scenario=manhattan-100"
    html = f'<img src="{run}"><a href="{run}">run</a><a href="{local.url}/">page</a>'
    (tmp_path / "index.html").write_text(html)
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), handler) as elsewhere,
        open_browser(require_program(*BROWSERS)) as browser,
    ):
        threading.Thread(target=elsewhere.serve_forever, daemon=True).start()
        page, before = browser.new_page(), local.metric(refusals)
        for link, status in (("run", 403), ("page", 200)):
            page.goto(f"http://127.0.0.1:{elsewhere.server_port}/")
            assert local.metric(refusals) > before
            with page.expect_navigation() as navigation:
                page.get_by_text(link).click()
            assert navigation.value.status == status
        elsewhere.shutdown()


def test_its_own_and_allowed_names_are_served(server):
    for headers in ({"Host": "LAB.example:9"}, {"Host": "localhost"}, {"Origin": server.url}):
        assert server.http.get("/v1/limits", headers=headers).status_code == 200
    headers = {"Origin": FRIEND, "Sec-Fetch-Site": "cross-site"}
    reply = server.http.get("/v1/limits", headers=headers)
    assert (reply.status_code, reply.headers["Access-Control-Allow-Origin"]) == (200, FRIEND)


def test_off_loopback_a_token_is_made_printed_and_kept(tmp_path, capsys):
    assert choose_token(Settings()) is None
    assert choose_token(Settings(host="::1")) is None
    token = choose_token(Settings(host="0.0.0.0"))
    assert len(token) >= 43 and token in capsys.readouterr().err
    assert choose_token(Settings(host="0.0.0.0")) != token
    assert choose_token(Settings(allowed_hosts="behind.a.proxy")) is not None
    kept = {choose_token(Settings(host="::", state_dir=tmp_path)) for _ in range(2)}
    assert kept == {(tmp_path / "token").read_text()}
    assert (tmp_path / "token").stat().st_mode & 0o077 == 0


def test_ids_have_128_random_bits_and_a_watch_id_drives_nothing(server):
    described = server.http.get(open_session(server)).json()
    assert re.fullmatch("a-[0-9a-f]{32}", described["id"])
    assert described["watch_id"][2:] not in described["id"]
    assert server.http.get(f"/v1/sessions/{described['watch_id']}").status_code == 404


def test_a_scenario_cannot_name_a_file_on_the_server(server, cities, tmp_path):
    file = tmp_path / "day.json"
    file.write_text(json.dumps(SMALL))
    city = str(cities / "gotham")
    for scenario in (str(file), {"extends": str(file)}, {"city": city}, {"city": "../gotham"}):
        reply = server.http.post("/v1/sessions", json={"scenario": scenario})
        assert error_of(reply, 422)["code"] == "bad_scenario"
    with RemoteOpenhailEnv(server.url, file, TOKEN) as env:
        assert env.scenario.fleet.vehicles == 12


class TestCities:
    def test_they_are_listed(self, server):
        listed = server.http.get("/v1/scenarios").json()["cities"]
        assert [city["name"] for city in listed] == ["gotham", "manhattan-2018"]

    def test_a_local_folder_is_matched_by_name(self, server, cities, tmp_path):
        ours = shutil.copytree(cities / "gotham", tmp_path / "gotham")
        with RemoteOpenhailEnv(server.url, SMALL | {"city": str(ours)}, TOKEN) as env:
            play_beside_local(env, steps=20)
        with pytest.raises(ScenarioError, match=r"'gotham', which is not offered.*--cities"):
            RemoteOpenhailEnv(shared_server().url, SMALL | {"city": str(ours)})

    def test_other_data_under_the_same_name_is_refused(self, server, cities, tmp_path):
        ours = shutil.copytree(cities / "gotham", tmp_path / "gotham")
        [manifest] = ours.glob("*.json")
        manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"detour_factor": 1.7}))
        with pytest.raises(ScenarioError, match="holds other data"):
            RemoteOpenhailEnv(server.url, SMALL | {"city": str(ours)}, TOKEN)

    def test_a_client_without_the_city_can_still_control_it(self, server, cities, tmp_path):
        (tmp_path / "base.json").write_text(json.dumps(SMALL | {"city": "gotham"}))
        (tmp_path / "day.yaml").write_text("extends: base.json\nfleet: {vehicles: 9}\n")
        with RemoteOpenhailEnv(server.url, tmp_path / "day.yaml", TOKEN) as env:
            decide = make_controller("nearest", env.scenario, seed=0)
            observation, terminated = env.reset(seed=1)[0], False
            while not terminated:
                observation, _, terminated, _, _ = env.step(decide(observation))
            summary = env.summary()
            with RemoteOpenhailEnv(server.url, env.scenario, TOKEN) as again:
                assert again.observation_space == env.observation_space
        same = load_scenario({"extends": SMALL, "fleet": {"vehicles": 9}})
        assert summary == simulate(same, "nearest", seed=1)
