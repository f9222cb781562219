import os
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from openhail_core import OpenhailEnv, RecordEpisode, make_controller
from openhail_core.experiments.runner import run_experiment
from tests.pages.browsing import BROWSERS, LAPTOP, open_browser
from tests.pages.samples import CROWDED, LOOKS_S, MARKUP, TOKEN
from tests.programs import require_program
from tests.servers import Server

# The first episode on a machine waits for the engine to compile. Lower it to fail fast.
PATIENCE_MS = int(os.environ.get("OPENHAIL_TEST_PATIENCE_MS", 180_000))
expect.set_options(timeout=PATIENCE_MS)


# Not for the whole session: Playwright's event loop would stay in the way of asyncio tests.
@pytest.fixture(scope="module")
def browser():
    with open_browser(require_program(*BROWSERS)) as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A page that fails its test on a console error, or a request to a second host.

    Chromium logs every refused request as an error: add its status to `page.expected_statuses`.
    It logs an unanswered one too: set `page.may_lose_replies`.
    """
    context = browser.new_context(viewport=LAPTOP)
    context.set_default_timeout(PATIENCE_MS)
    page = context.new_page()
    page.expected_statuses, page.may_lose_replies = set(), False
    errors, urls = [], []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(f"{error}\n{error.stack}"))
    page.on("websocket", lambda socket: urls.append(socket.url))
    context.on("request", lambda request: urls.append(request.url))
    yield page
    context.close()
    expected = [f"responded with a status of {status}" for status in page.expected_statuses]
    expected += ["net::ERR_"] * page.may_lose_replies
    assert [error for error in errors if not any(text in error for text in expected)] == []
    hosts = {urlsplit(url).netloc for url in urls if not url.startswith(("data:", "blob:"))}
    assert len(hosts) <= 1, hosts


@pytest.fixture(scope="session")
def results(tmp_path_factory):
    return tmp_path_factory.mktemp("results")


@pytest.fixture(scope="session")
def engine_frames(results):
    """Record a day, stopping the engine at LOOKS_S to note what it shows, and acting on nothing."""
    env, frames = RecordEpisode(OpenhailEnv(CROWDED)), {}
    controller = make_controller("nearest", env.unwrapped.scenario)
    observation, done = env.reset(seed=1)[0], False
    while not done:
        now_s = float(observation["time"])
        serve, reposition, _ = controller(observation)
        if now_s in LOOKS_S:
            frames[now_s] = env.unwrapped.frame()
            serve, reposition = [30] * 3, [0] * 30
        next_s = next((look_s for look_s in LOOKS_S if look_s > now_s), -1.0)
        observation, _, done, _, _ = env.step((serve, reposition, next_s))
    env.recording(MARKUP, "nearest").save(results / "day")
    return frames | {86_400: env.unwrapped.frame()}


@pytest.fixture(scope="session")
def server(results, engine_frames):
    experiment = {
        "description": MARKUP,
        "scenario": {"demand": {"requests_per_day": 200}, "fleet": {"vehicles": 10}},
        "controllers": ["nearest", "random"],
        "seeds": [1, 2, 3],
    }
    run_experiment(experiment, results / "small", workers=1)
    (results / "torn").mkdir()
    (results / "torn/results.json").write_text("{")
    with Server(results=results, token=TOKEN, state_dir=results / ".state") as server:
        yield server


@pytest.fixture
def visit(page, server):
    assert page.request.post(f"{server.url}/v1/login", headers=dict(server.http.headers)).ok
    return lambda path: page.goto(server.url + path)
