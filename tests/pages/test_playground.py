"""The playground, in a real browser on a real server."""

import json
import os
import re
import shlex
import subprocess

import httpx
import pytest
from playwright.sync_api import expect

from openhail_rail import load_pack, load_results
from tests.pages.reading import button
from tests.pages.samples import MARKUP, TOKEN
from tests.programs import require_program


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

    def run(shown):
        variables = os.environ | {"OPENHAIL_TOKEN": TOKEN, "no_proxy": "*"}
        done = subprocess.run(shown.text_content(), shell=True, env=variables, capture_output=True)
        return json.loads(done.stdout)

    # The reset's request starts another episode, and leaves the page's own alone.
    assert run(page.locator("pre:has-text('/reset')"))["metadata"]["seed"] == 2
    assert run(page.locator(".next"))["observation"]["result"]["data"]["clock"] == "07:00"
    page.reload()
    expect(page.locator(".replies > *").first).to_contain_text(re.compile("elsewhere.*07:00"))


def test_the_playground_keeps_its_episode_from_reloads_and_strangers_and_a_lost_grade(
    page, visit, server
):
    page.may_lose_replies = True
    best = next(each for each in load_results() if each.entrant == "optimum").attempts[0]
    visit(f"/web/playground/?task={best.task_id}")
    button(page, "Reset").click()
    expect(page.locator(".playing")).to_contain_text(best.task_id)
    stray = {"action": {"tool_name": "submit_plan", "arguments": {"plan": []}}}
    httpx.post(f"{server.url}/step", json=stray, headers=server.http.headers, trust_env=False)
    page.request.post(f"{server.url}/step", data=stray)
    expect(call_tool(page, "check_plan", json.dumps(best.plan))).to_contain_text("checks left9")
    visit("/web/")
    visit("/web/playground/")
    expect(page.locator(".replies > *").first).to_contain_text("checks left9")

    def lose_reply(route):
        route.fetch()
        route.abort()

    page.get_by_label("Task").select_option(load_pack().task_ids("train")[0])
    expect(page.locator(".playing")).to_contain_text(f"The episode is of {best.task_id}. Press")
    page.get_by_label("Tool").select_option("submit_plan")
    page.route("**/step", lose_reply, times=1)
    button(page, "Step").click()

    graded = page.locator(".replies > *").first
    expect(graded.locator("h2")).to_have_text(f"The submitted plan's grade on {best.task_id}")
    expect(graded.locator("dt:text-is('reward') + dd")).to_have_text("1")


def test_many_calls_from_the_keyboard_keep_the_focus_and_the_instructions(page, visit):
    visit("/web/playground/?env=fleet")
    button(page, "Reset").click()
    expect(call_tool(page, "list_vehicles", "[1]")).to_contain_text("by name, in braces")
    expect(call_tool(page, "list_vehicles", '{"limit": 2}').locator("tbody tr")).to_have_count(2)
    for _ in range(31):
        with page.expect_response("**/step"):
            page.keyboard.press("Enter")
        expect(button(page, "Step")).to_be_enabled()

    expect(button(page, "Step")).to_be_focused()
    expect(page.get_by_text("The agent's instructions")).to_be_visible()
    expect(page.get_by_text("no longer keeps: 2.")).to_be_visible()


@pytest.mark.parametrize(
    ("env", "tool", "arguments", "ending"),
    [
        ("rail", "submit_plan", '{"plan": []}', "reward {reward:.4g}, done"),
        ("fleet", "advance", '{"epochs": 96}', "done: the day’s total reward is {total_reward}"),
    ],
)
def test_step_after_a_shell_has_ended_the_episode_shows_how_it_ended(
    page, visit, server, env, tool, arguments, ending
):
    visit(f"/web/playground/?env={env}")
    button(page, "Reset").click()
    expect(button(page, "Step")).to_be_enabled()
    page.get_by_label("Tool").select_option(tool)
    page.get_by_label("Arguments").fill(arguments)
    words = shlex.split(page.locator(".next").text_content())
    data = server.http.post(words[1], json=json.loads(words[-1])).json()["observation"]["result"]
    button(page, "Step").click()

    numbers = {key: round(data["data"].get(key, 0), 4) for key in ("reward", "total_reward")}
    expect(page.locator(".outcome").first).to_have_text(ending.format(**numbers))


def test_a_reset_in_a_duplicated_tab_leaves_the_first_tabs_episode(page, visit):
    visit("/web/playground/")
    button(page, "Reset").click()
    expect(button(page, "Step")).to_be_enabled()
    with page.expect_popup() as opened:  # It gets a copy of the storage, as a duplicate does.
        page.evaluate("window.open(location.href)")
    expect(button(opened.value, "Step")).to_be_enabled()
    with opened.value.expect_response("**/reset?*"):
        button(opened.value, "Reset").click()
    expect(button(opened.value, "Reset")).to_be_enabled()

    expect(call_tool(page, "check_plan", "[]")).to_contain_text("checks left9")


def test_a_first_plan_is_written_beside_the_whole_timetable_from_an_example(page, visit):
    page.set_viewport_size({"width": 1280, "height": 720})
    visit("/web/playground/")
    button(page, "Reset").click()
    trains = call_tool(page, "get_situation", "{}").locator(".part:has(h3:text-is('trains'))")
    expect(trains).to_contain_text("timetable")
    assert trains.locator(".scroll").evaluate("box => box.scrollWidth <= box.clientWidth")
    page.get_by_label("Tool").select_option("check_plan")
    trains.locator("td").last.scroll_into_view_if_needed()

    expect(page.get_by_label("Arguments")).to_be_in_viewport()
    expect(page.get_by_label("Arguments")).to_have_value(re.compile('"train":"\\d+","hold"'))
    button(page, "Step").click()
    expect(page.locator(".replies > *").first).to_contain_text("checks left9")


def test_the_top_bar_leads_back_to_a_ride_hailing_episode(page, visit):
    visit("/web/playground/?env=fleet&seed=3")
    button(page, "Reset").click()
    expect(button(page, "Step")).to_be_enabled()
    for name in ("Fleet map", "Playground"):
        page.locator(".masthead").get_by_role("link", name=name).click()

    expect(page.locator(".playing")).to_have_text("The episode is of manhattan-100/3.")
