"""The fleet map, the playground and the experiments, in a real browser on a real server."""

import gzip
import json
import os
import re
import subprocess

import httpx
import pytest
from playwright.sync_api import expect

from openhail_client import RemoteOpenhailEnv
from openhail_core import OpenhailEnv, RecordEpisode, make_controller, record, simulate
from openhail_core.experiments.results import read_results
from openhail_core.experiments.runner import run_experiment
from tests.model.by_hand import Episode, town
from tests.pages.browsing import PHONE, overflows
from tests.pages.reading import blue_dot, count, expect_counts, map_picture
from tests.programs import require_program
from tests.servers import Server, shared_server

TOKEN = "open-sesame"
MARKUP = "<img src=x onerror=alert(1)>"
LOOKS_S = (20_000, 43_210.5, 70_000)
CROWDED = {
    "extends": "manhattan-scarce",
    "demand": {"requests_per_day": 1500},
    "fleet": {"vehicles": 30},
    "decisions": {"keep_requests": True, "request_slots": 3},
}
ONE_RIDE = town([(0, 10), ((-5, -5), 10)], [(0, 0, 16), (900, (0, 19), 0)], [(16, 1)], area=None)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return tmp_path_factory.mktemp("results")


@pytest.fixture(scope="module")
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


@pytest.fixture(scope="module")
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
    with Server(results=results, token=TOKEN) as server:
        yield server


@pytest.fixture
def visit(page, server):
    assert page.request.post(f"{server.url}/v1/login", headers=dict(server.http.headers)).ok
    return lambda path: page.goto(server.url + path)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def scrub(page, time_s):
    page.get_by_label("Time", exact=True).fill(str(time_s))


@pytest.mark.parametrize(
    ("path", "ready"),
    [
        ("/", "text=Beside it >> nth=1"),
        ("/web/?recording=day&versus=day&vehicle=3", "text=earns"),
        ("/web/playground/", "text=Rijden de Treinen"),
        ("/explorer/?tab=experiments", "td >> text=random"),
    ],
)
def test_a_page_loads_and_fits_a_laptop_and_a_phone(page, visit, path, ready):
    visit(path)
    page.wait_for_selector(ready)
    assert not overflows(page)
    page.set_viewport_size(PHONE)
    assert not overflows(page)
    assert page.locator("img, [role=alert]").count() == 0


def test_the_pages_and_their_data_need_the_token(page, server):
    for path in ("/web/", "/assets/dom.js", "/api/fleet/sessions", "/api/fleet/recording?name=day"):
        assert httpx.get(server.url + path, trust_env=False).status_code == 401
    page.expected_statuses.add(401)
    page.goto(f"{server.url}/web/?recording=day#token={TOKEN}")

    expect(page.locator("h1")).to_have_text(f"{MARKUP}, seed 1: nearest")
    expect(page.locator("footer")).to_contain_text("NYC Taxi and Limousine Commission")


def test_scrubbing_shows_the_engines_counts_and_the_address_keeps_the_time(
    page, visit, engine_frames
):
    assert any(frame.queue.any() and frame.lost for frame in engine_frames.values())
    visit("/web/?recording=day&t=0")
    for time_s, frame in reversed(engine_frames.items()):
        scrub(page, time_s)
        expect_counts(page, frame)

    page.reload()
    expect(page.locator("output")).to_have_text("08:33:20")
    expect_counts(page, engine_frames[20_000])


def test_playing_moves_the_fleet_at_the_chosen_speed_until_the_end(page, visit, engine_frames):
    visit("/web/?recording=day&t=82000")
    expect(page.locator("output")).to_have_text("01:46:40")
    before = map_picture(page)
    page.get_by_label("Speed").select_option("3600")
    button(page, "Play").click()

    expect(page).to_have_url(re.compile("t=86400"))
    expect(button(page, "Play")).to_be_visible()
    expect_counts(page, engine_frames[86_400])
    assert map_picture(page) != before


def test_two_controllers_start_side_by_side_on_the_same_demand(page, visit):
    visit("/")
    page.get_by_label("Seed").fill("5")
    page.locator("form:has([name=scenario]) [name=versus]").select_option("random")
    button(page, "Start").click()
    button(page, "Pause").click()
    scrub(page, 86_400)

    for side, name in enumerate(["nearest", "random"]):
        summary, shown = simulate("manhattan-100", name, seed=5), page.locator(".side").nth(side)
        expect(shown.locator("h2")).to_contain_text(name)
        expect(count(shown, "reward")).to_have_text(f"{round(summary.reward):,}")
        expect(count(shown, "lost")).to_have_text(f"{summary.requests_lost:,}")
    assert page.locator(".error").count() == 0


def test_a_click_on_a_vehicle_of_a_chosen_file_shows_its_day(page, visit, tmp_path):
    record(ONE_RIDE).save(tmp_path / "ride")
    visit("/web/?t=800")
    page.get_by_label("From this device").set_input_files(tmp_path / "ride")
    expect(count(page, "carrying")).to_have_text("1")
    dot = blue_dot(page)
    page.get_by_label("Colour by").select_option("charge")
    expect(count(page, "80–100%")).to_be_visible()
    assert blue_dot(page) is None
    page.locator("canvas.fleet").click(position=dot)

    expect(page.locator(".caption")).to_have_text("Vehicle 0: carrying, 60% charged")
    # The fare of 10 + 2 × 16, less 16 km; 1,600 s are 27 minutes.
    expect(page.locator(".vehicle tbody tr").first).to_have_text("03:00 carrying earns 26.0027")


def test_recordings_of_different_demand_are_flagged(page, visit, results, tmp_path):
    record(ONE_RIDE).save(tmp_path / "ride")
    visit("/web/")
    page.get_by_label("From this device").set_input_files([tmp_path / "ride", results / "day"])

    expect(page.locator(".error")).to_contain_text("different requests")


def test_a_file_that_is_no_recording_gets_a_message(page, visit, results, tmp_path):
    whole = (results / "day").read_bytes()
    newer = gzip.compress(json.dumps({"format": "openhail-recording", "version": 2}).encode())
    for content, message in [(b"a,b", "not a recording"), (whole[:999], "cut short"), (newer, "2")]:
        (tmp_path / "file").write_bytes(content)
        visit("/web/")
        page.get_by_label("From this device").set_input_files(tmp_path / "file")
        expect(page.get_by_role("alert")).to_contain_text(message)


def test_an_address_of_nothing_gets_a_message(page, visit):
    page.expected_statuses |= {404, 422}
    for path, message in [
        ("/web/?session=a-00", "no such session"),
        ("/web/?recording=../day", "has no recording '../day'"),
        ("/web/?scenario=manhattan-100&controller=json:loads", "Choose from nearest"),
        ("/web/?scenario=manhattan-full", "max_page_requests"),
        ("/explorer/?tab=experiments&experiment=torn", "Run the experiment again"),
    ]:
        visit(path)
        expect(page.get_by_role("alert")).to_contain_text(message)


def test_a_live_session_moves_on_the_map_undisturbed_and_can_be_replayed(page, visit, server):
    page.expected_statuses.add(404)
    unwatched = Episode(OpenhailEnv(ONE_RIDE))
    with RemoteOpenhailEnv(server.url, ONE_RIDE, TOKEN) as env:
        visit("/web/")
        page.get_by_role("link", name=env.watch_id).click()
        expect(page.get_by_role("status")).to_contain_text("Waiting for the agent")
        watched, dots, frames = Episode(env), [], []
        for orders in [{}, {"serve": [0], "ask_s": 300.0}, {}, {"ask_s": 1200.0}]:
            watched.step(**orders)
            unwatched.step(**orders)
            frames.append(env.frame())
            seen = f"Seen at 03:{frames[-1].time_s // 60:02.0f}:00"
            expect(page.locator(".caption")).to_have_text(seen)
            expect_counts(page, frames[-1])
            dots.append(blue_dot(page))
        page.get_by_label("Vehicle").fill("0")
        page.keyboard.press("Enter")
        expect(page.locator(".vehicle tbody")).to_contain_text("carrying request 0")
        assert env.state_checksum() == unwatched.env.state_checksum()
        assert env.session_id not in server.http.get("/api/fleet/sessions").text

    assert dots[1]["x"] < dots[2]["x"] < dots[3]["x"]
    expect(page.get_by_text("The session has ended")).to_be_visible()
    scrub(page, 300)
    expect_counts(page, frames[1])


def test_the_map_follows_an_agent_into_its_next_episode(page, visit, server):
    with RemoteOpenhailEnv(server.url, ONE_RIDE, TOKEN) as env:
        Episode(env).step().step(serve=[0])
        visit(f"/web/?session={env.watch_id}")
        expect(count(page, "served")).to_have_text("1")
        Episode(env)
        expect(page.get_by_text("Episode 2, step 0")).to_be_visible()
        expect(count(page, "served")).to_have_text("0")
        page.goto("about:blank")


def call_tool(page, name, arguments):
    page.get_by_label("Tool").select_option(name)
    page.get_by_label("Arguments").fill(arguments)
    button(page, "Step").click()
    return page.locator(".replies > *").first


def test_the_playground_submits_a_plan_and_shows_its_grade(page, visit, server):
    task = server.http.post("/reset", json={"split": "eval", "index": 3}).json()["metadata"]

    def call(name, **arguments):
        action = {"tool_name": name, "arguments": arguments}
        reply = server.http.post("/step", json={"episode_id": task["episode_id"], "action": action})
        return reply.json()["observation"]["result"]["data"]

    waiting = [train for train in call("get_situation")["trains"] if not train["under_way"]]
    plan = [{"train": train["train"], "cancel": True} for train in waiting]
    grade = call("submit_plan", plan=plan)
    visit(f"/web/playground/?task={task['task_id']}")
    button(page, "Reset").click()

    expect(call_tool(page, "check_plan", "{plan")).to_contain_text("not JSON")
    wrong = json.dumps({"plan": [{"train": MARKUP, "cancel": True}]})
    expect(call_tool(page, "check_plan", wrong).get_by_role("alert")).to_contain_text("<img")
    graded = call_tool(page, "submit_plan", json.dumps({"plan": plan}))
    expect(graded.locator(".outcome")).to_have_text(f"reward {round(grade['reward'], 4):g}, done")
    assert grade["cost"] > 0
    expect(graded.locator("dt:text-is('cost') + dd")).to_have_text(f"{grade['cost']:g}")
    expect(graded.get_by_role("link", name="Train graph")).to_be_visible()
    expect(button(page, "Step")).to_be_disabled()


def test_the_request_that_the_playground_shows_works_in_a_shell(page, visit):
    require_program("curl")
    visit("/web/playground/?env=fleet&seed=2")
    button(page, "Reset").click()
    expect(call_tool(page, "advance", '{"epochs": 8}')).to_contain_text("05:00")
    variables = os.environ | {"OPENHAIL_TOKEN": TOKEN, "no_proxy": "*"}
    command = page.locator(".next").text_content()
    reply = subprocess.run(command, shell=True, env=variables, capture_output=True).stdout

    assert json.loads(reply)["observation"]["result"]["data"]["clock"] == "07:00"


def test_the_explorer_shows_an_experiments_means_and_paired_differences(page, visit, results):
    rows = read_results(results / "small").rows
    means = {
        name: sum(row["service_rate"] for row in rows if row["controller"] == name) / 3
        for name in ("nearest", "random")
    }
    visit("/explorer/?tab=experiments")
    page.get_by_label("Metric").select_option(label="Service rate")
    page.reload()

    cells = page.locator("tr:has-text('random') td")
    expect(cells.nth(1)).to_contain_text(f"{means['random']:.1%} ±")
    expect(cells.nth(3)).to_contain_text(f"{abs(means['random'] - means['nearest']):.1%} ±")
    expect(page.get_by_text(f"{MARKUP} 6 episodes.")).to_be_visible()


def test_a_server_without_a_results_folder_says_how_to_give_one(page):
    page.goto(f"{shared_server().url}/explorer/?tab=experiments")

    expect(page.get_by_role("status")).to_contain_text("openhail serve --results DIR")
