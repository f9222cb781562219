"""The rail pages keep their place, and say what they cannot show."""

import json
import re
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from openhail_rail import RailEpisode, load_pack, load_results
from openhail_rail.chat import chat_entrant
from openhail_rail.evaluation import run_and_store
from openhail_rail.results import add_results
from tests.pages.reading import button
from tests.rail.stand_in import Raw, saying, stand_in, submitting
from tests.servers import Server

PACK = load_pack()
RESULTS = {results.entrant: results for results in load_results(split="eval")}
FIRST, SECOND, THIRD = PACK.task_ids("eval")[:3]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("rail") / "not yet there"


@pytest.fixture(scope="module")
def server(folder):
    with Server(rail_results=folder, results=folder) as server:
        assert server.http.get("/api/fleet/recordings").json() == []
        thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Let me see."}]}
        in_parts = saying(
            [thought, {"type": "text", "text": "No "}, {"type": "text", "text": "idea."}]
        )
        garbled = Raw(500, {"error": {"message": "error parsing tool call: raw='{oops'"}})
        with stand_in() as endpoint:
            endpoint.script += [submitting(FIRST), saying(None, refusal="I will not."), in_parts]
            endpoint.script += [garbled, submitting(THIRD)]
            run_and_store(chat_entrant(endpoint.url, "shy", max_turns=3), PACK, "eval", folder, 3)
        yield server


@pytest.fixture
def visit(page, server):
    return lambda path: page.goto(server.url + path)


def reward(page):
    return page.get_by_label("Grade").locator("dt:text-is('Reward') + dd")


def test_a_link_keeps_its_plan_when_a_later_run_takes_the_name(page, visit, folder):
    add_results(RESULTS["greedy"].model_copy(update={"entrant": "twice"}), folder)
    first_reward = f"{RESULTS['greedy'].attempts[0].reward:.3f}"
    visit(f"/viewer/?task={FIRST}&entrant=twice")
    expect(reward(page)).to_have_text(first_reward)
    shared = page.url
    add_results(RESULTS["optimum"].model_copy(update={"entrant": "twice"}), folder)

    page.goto(shared)
    expect(reward(page)).to_have_text(first_reward)
    visit(f"/viewer/?task={FIRST}&entrant=twice")
    expect(reward(page)).to_have_text("1.000")
    expect(page.locator(".address-notice")).to_contain_text("2 runs are named")


def test_a_model_stays_chosen_over_a_task_for_which_it_has_no_plan(page, visit):
    visit(f"/viewer/?task={FIRST}&entrant=shy")
    tasks = page.locator("select").first
    tasks.select_option(SECOND)
    expect(page.get_by_role("status")).to_contain_text(re.compile("No plan here.*reward of 0"))
    tasks.select_option(THIRD)

    expect(page.locator("option:checked").nth(1)).to_have_text("shy")
    expect(reward(page)).to_have_text("1.000")


def test_a_transcript_has_the_words_of_a_refusal_and_of_content_in_parts(page, visit):
    visit(f"/explorer/?task={SECOND}&entrant=shy")
    for words in ("I will not.", "No idea.", "Let me see."):
        expect(page.locator(f"pre:text-is('{words}')")).to_have_count(1)
    expect(page.get_by_text("could not read its tool call")).to_be_visible()


def test_a_train_that_is_held_at_its_origin_is_held_and_late(page, visit):
    visit("/twin/?task=29478-zh-gn-closed&entrant=optimum&view=37313&t=27540")
    cells = page.get_by_label("Now").locator("tr:has(td:first-child:has-text('37313')) td")

    expect(cells.nth(1)).to_have_text("held at GN")
    expect(cells.last).to_have_text("+60")


@pytest.mark.parametrize(
    ("path", "name"),
    [
        (f"/twin/?task={FIRST}&view=nowhere", "view"),
        (f"/viewer/?task={FIRST}&entrant=nowhere", "entrant"),
        ("/explorer/?tab=nowhere", "tab"),
        ("/explorer/?split=nowhere", "split"),
        ("/explorer/?tab=experiments&experiment=nowhere", "experiment"),
        ("/web/playground/?task=nowhere", "task"),
        ("/web/playground/?env=fleet&scenario=nowhere", "scenario"),
    ],
)
def test_what_an_address_names_and_the_server_lacks_is_said(page, visit, path, name):
    visit(path)
    expect(page.get_by_text(f"no {name} “nowhere”")).to_be_visible()


def test_the_time_goes_between_the_replay_and_the_graph(page, visit):
    time_s = 60 * (PACK.task(FIRST).problem.now_min + 17)
    visit(f"/twin/?task={FIRST}&entrant=greedy&view=line")
    page.get_by_label("Time", exact=True).fill(str(time_s))
    page.locator("a.button").click()
    expect(page.locator("h1")).to_have_text("Train graph")
    expect(page.locator(".cursor")).to_have_attribute("visibility", "visible")
    page.locator(".masthead").get_by_role("link", name="3D replay").click()

    expect(page.get_by_label("Time", exact=True)).to_have_value(str(time_s))
    expect(page.get_by_label("View")).to_have_value("line")


def test_back_returns_to_the_place_in_the_plans_table(page, visit):
    visit("/explorer/")
    last = page.get_by_label("Plans").get_by_role("link", name="graph").last
    last.click()
    expect(reward(page)).to_be_visible()
    page.go_back()

    expect(last).to_be_in_viewport()


@pytest.mark.parametrize("route", ["tasks", "replay?*", "course"])
def test_the_replay_can_be_tried_again_after_a_failed_request(page, visit, route):
    page.may_lose_replies = True
    page.route(f"**/api/rail/{route}", lambda request: request.abort(), times=1)
    visit("/twin/")
    button(page, "Try again").click()

    expect(page.get_by_test_id("cost-so-far")).not_to_be_empty()


def test_no_runs_name_is_cut_at_the_graphs_edge(page, visit):
    for task in PACK.tasks("eval")[:3]:
        plan = [{"train": run.train, "cancel": True} for run in task.problem.runs if not run.passed]
        visit(f"/viewer/?task={task.task_id}#plan={quote(json.dumps(plan))}")
        expect(page.locator(".run-name")).to_have_count(len(task.problem.runs))
        cut = page.get_by_role("img", name="Train graph").evaluate(
            """plot => [...plot.querySelectorAll(".run-name")].filter((name) => {
                const [a, b] = [name.getBoundingClientRect(), plot.getBoundingClientRect()];
                return a.left < b.left || a.right > b.right || a.top < b.top || a.bottom > b.bottom;
            }).map((name) => name.textContent)"""
        )
        assert cut == []


def test_the_example_holds_a_train_and_a_hold_without_effect_is_named(page, visit):
    visit(f"/viewer/?task={FIRST}")
    page.get_by_text("Paste or edit a plan").click()
    button(page, "Start from an example").click()
    button(page, "Show this plan").click()
    expect(page.get_by_role("img", name="Train graph").locator(".hold")).to_have_count(1)
    expect(page.get_by_text("have no effect")).to_have_count(0)

    (entry,) = json.loads(page.get_by_label("Plan as JSON").input_value())
    (station,) = entry["hold"]
    idle = [entry | {"hold": {station: PACK.view(FIRST)["now"]}}]
    page.get_by_label("Plan as JSON").fill(json.dumps(idle))
    button(page, "Show this plan").click()
    expect(page.get_by_text("have no effect")).to_contain_text(f"{entry['train']} at {station}")
    episode = RailEpisode()
    episode.reset(FIRST)
    told = episode.call_tool("check_plan", {"plan": idle}).text
    assert f"Holds without effect: {entry['train']} at {station}" in told
