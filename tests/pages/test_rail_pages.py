"""The rail leaderboard, the train graph and the 3D replay, in a browser."""

import json
import re
from urllib.parse import quote, urlencode

import pytest
from playwright.sync_api import expect

from openhail_rail import grade_plan, load_course, load_pack, load_results, replay_plan
from openhail_rail.chat import chat_entrant
from openhail_rail.evaluation import run_and_store
from openhail_rail.results import write_results
from tests.pages.browsing import LAPTOP, PHONE, overflows
from tests.rail.stand_in import Raw, calling, saying, stand_in, submitting
from tests.servers import Server

MARKUP = "<img src=x onerror=alert(1)>&a=#b"
PACK = load_pack()
RESULTS = {results.entrant: results for results in load_results(split="eval")}
# A task whose best plan both holds a train and turns one early.
BEST = next(
    attempt
    for attempt in RESULTS["optimum"].attempts
    if all(any(key in entry for entry in attempt.plan) for key in ("hold", "to"))
)
TASK = PACK.task(BEST.task_id)
FIRST = PACK.task_ids("eval")[0]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rail")
    named = RESULTS["greedy"].model_copy(update={"entrant": MARKUP, "description": MARKUP})
    write_results(named, folder)
    (folder / "notes.json").write_text("[1, 2]")
    with stand_in() as endpoint:
        endpoint.script += [saying(MARKUP, finish_reason="length"), calling("check_plan", "{oops")]
        endpoint.script += [calling("submit_plan", '{"plan": []}'), submitting(FIRST), Raw(413)]
        run_and_store(chat_entrant(endpoint.url, "greedy"), PACK, "eval", folder, 1, rollouts=3)
    _, x, y = load_course().points[-1]
    ring = [[x - 0.003, y - 0.002], [x + 0.003, y - 0.002], [x + 0.003, y + 0.002], [x, y + 0.002]]
    shape = {"type": "Polygon", "coordinates": [ring]}
    lake = {"type": "Feature", "properties": {"natural": "water"}, "geometry": shape}
    surroundings = folder / "around.geojson"
    surroundings.write_text(json.dumps({"features": [lake], "copyright": "Lake's publisher"}))
    with Server(rail_results=folder, surroundings=surroundings, token="secret") as server:
        yield server


@pytest.fixture
def visit(page, server):
    page.context.request.post(f"{server.url}/v1/login", headers={"Authorization": "Bearer secret"})
    return lambda path, ending="", **query: page.goto(
        f"{server.url}{path}?{urlencode(query)}{ending}"
    )


def figure(page, title):
    return page.get_by_label("Grade").locator(f"dt:text-is('{title}') + dd")


def picture(page):
    return page.locator("canvas").evaluate("canvas => canvas.toDataURL()")


def scrub(page, time_min):
    page.get_by_label("Time", exact=True).fill(str(60 * time_min))
    hours, minutes = divmod(time_min, 60)
    expect(page.locator(".player output")).to_have_text(f"{hours % 24:02}:{minutes:02}:00")


@pytest.mark.parametrize("viewport", [LAPTOP, PHONE], ids=["laptop", "phone"])
@pytest.mark.parametrize("path", ["/explorer/", "/viewer/", "/twin/"])
def test_each_page_opens_by_itself_fits_and_credits_the_data(page, visit, path, viewport):
    page.set_viewport_size(viewport)
    visit(path)
    expect(page.locator(".card td").first).to_be_visible()
    expect(page.locator("footer")).to_contain_text("Rijden de Treinen")
    assert not overflows(page) and not page.get_by_role("alert").count()


def test_the_leaderboard_gives_intervals_and_leads_to_each_plan_with_names_as_text(page, visit):
    visit("/explorer/")
    row = page.get_by_label("Leaderboard").get_by_role("row").filter(has_text=MARKUP)
    standing, attempt = RESULTS["greedy"].standing, RESULTS["greedy"].attempts[1]
    expect(row).to_contain_text(f"{standing.reward_low:.3f}–{standing.reward_high:.3f}")
    plans = page.get_by_label("Plans")
    expect(plans.get_by_role("link", name="3D")).to_have_count((len(RESULTS) + 1) * standing.tasks)
    plans.locator("a[href^='/viewer/'][href*='onerror']").nth(1).click()
    expect(figure(page, "Graded cost")).to_have_text(f"{attempt.grade.cost:,}")
    page.get_by_role("link", name="Replay in 3D").click()
    expect(page.locator("option:checked").nth(1)).to_have_text(MARKUP)
    assert not page.locator("img").count()


def test_a_partial_run_is_set_apart_and_leads_to_each_rollouts_transcript_and_plan(page, visit):
    visit("/explorer/")
    expect(page.get_by_role("status")).to_contain_text("notes.json")
    expect(page.get_by_label("Leaderboard").locator("tbody tr")).to_have_count(len(RESULTS) + 1)
    apart = page.get_by_label("Set apart")
    for words in ("greedy (greedy.eval.json)", "only 1 of the 45", "1 of 4 replies truncated"):
        expect(apart).to_contain_text(words)
    expect(apart).to_contain_text("0, context overflow")
    apart.get_by_role("link", name="transcript").first.click()
    for words in ("RULES", MARKUP, "truncated", "check_plan({oops)", "not valid JSON"):
        expect(page.get_by_label("Transcript")).to_contain_text(words)
    assert not page.locator("img").count()
    page.go_back()
    apart.get_by_role("link", name="graph").nth(1).click()
    expect(figure(page, "Reward")).to_have_text("1.000")
    visit("/viewer/", task=FIRST, entrant="greedy")
    expect(figure(page, "Reward")).to_have_text(f"{RESULTS['greedy'].attempts[0].reward:.3f}")


def test_the_plans_table_keeps_its_header_and_tasks_in_view(page, visit):
    page.set_viewport_size(PHONE)
    visit("/explorer/")
    plans = page.get_by_label("Plans")
    plans.locator("td").last.scroll_into_view_if_needed()

    expect(plans.locator("th").last).to_be_in_viewport()
    expect(plans.locator("td:first-child").last).to_be_in_viewport(ratio=0.9)


def test_the_graph_marks_what_a_plan_does_and_each_broken_rule(page, visit):
    visit("/viewer/", task=TASK.task_id, entrant="optimum")
    graph = page.get_by_role("img", name="Train graph")
    expect(figure(page, "Plan")).to_have_text("Legal")
    for mark, count in {
        ".run": len(TASK.problem.runs),
        ".single": len(PACK.line.single_track),
        ".closure": len(TASK.problem.closures),
        ".hold": sum(len(entry.get("hold", ())) for entry in BEST.plan),
        ".turn": sum(key in entry for entry in BEST.plan for key in ("from", "to")),
        ".broken": 0,
    }.items():
        expect(graph.locator(mark)).to_have_count(count)
    page.locator("select").nth(1).select_option(label="No change")
    messages = [rule["message"] for rule in replay_plan(TASK, [])["broken_rules"]]
    assert messages
    expect(page.locator(".findings li")).to_have_text(messages)
    expect(graph.locator(".broken")).to_have_count(len(messages))
    page.go_back()
    expect(figure(page, "Plan")).to_have_text("Legal")


def test_a_hold_and_a_short_turn_at_one_place_both_show(page, visit):
    visit("/viewer/", task="20751-gk-zh-closed", entrant="optimum")
    hold = page.locator(".hold", has_text="37331 is held at BP")
    hold.scroll_into_view_if_needed()
    box = hold.bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    on_top = "([x, y]) => document.elementFromPoint(x, y).textContent"
    assert page.evaluate(on_top, [x, y]).startswith("37331 is held at BP")
    assert page.evaluate(on_top, [x, y - 0.8 * box["height"]]) == "37331 starts at BP"


def test_a_pasted_plan_is_graded_and_has_an_address_and_a_bad_one_is_kept(page, visit):
    page.expected_statuses.add(422)
    visit("/viewer/", task=TASK.task_id)
    page.get_by_text("Paste or edit a plan").click()
    text, wrong = page.get_by_label("Plan as JSON"), json.dumps([{"train": "<b>1</b>"}])
    text.fill(wrong)
    page.get_by_role("button", name="Show this plan").click()
    expect(page.get_by_role("alert")).to_contain_text("Plan entry 1: there is no train '<b>1</b>'")
    expect(text).to_have_value(wrong)
    text.fill(json.dumps(BEST.plan))
    page.get_by_role("button", name="Show this plan").click()
    expect(figure(page, "Reward")).to_have_text("1.000")
    page.reload()
    expect(figure(page, "Reward")).to_have_text("1.000")


def test_a_typed_plan_and_the_focus_outlast_another_task_and_solves_output_is_taken(page, visit):
    other = next(task for task in PACK.tasks("eval") if task != TASK)
    solved = json.dumps({"task_id": TASK.task_id, "plan": BEST.plan, "cost": TASK.optimum})
    visit("/viewer/", task=TASK.task_id)
    page.get_by_text("Paste or edit a plan").click()
    page.get_by_label("Plan as JSON").fill(solved)
    tasks = page.locator("select").first
    tasks.focus()
    tasks.select_option(other.task_id)
    expect(page.get_by_label("Grade")).to_contain_text(other.task_id)
    expect(tasks).to_be_focused()
    page.reload()
    expect(page.get_by_label("Plan as JSON")).to_have_value(solved)
    page.get_by_role("button", name="Show this plan").click()

    expect(figure(page, "Reward")).to_have_text("1.000")
    expect(tasks).to_have_value(TASK.task_id)


def test_a_rule_broken_after_the_last_train_is_on_the_graph_and_within_the_replay(page, visit):
    task = PACK.task("17063-lwc-hdg-closed")
    best = next(each for each in RESULTS["optimum"].attempts if each.task_id == task.task_id)
    plan = [*best.plan, {"train": "37347", "to": "BP"}]
    replay = replay_plan(task, plan)
    [broken] = [rule for rule in replay["broken_rules"] if rule["rule"] == "set_end"]
    visit(
        "/twin/", f"#plan={quote(json.dumps(plan))}&t={60 * broken['end_min']}", task=task.task_id
    )

    expect(page.get_by_label("Time", exact=True)).to_have_value(str(60 * broken["end_min"]))
    graph = page.get_by_role("img", name="Train graph")
    expect(graph.locator(".leader")).to_have_count(len(replay["broken_rules"]))
    plot, mark = graph.bounding_box(), graph.locator(".broken").last.bounding_box()
    assert plot["x"] < mark["x"] < mark["x"] + mark["width"] <= plot["x"] + plot["width"]


@pytest.mark.parametrize("path", ["/viewer/", "/twin/"])
def test_an_unknown_task_is_explained_and_another_can_be_chosen(page, visit, path):
    page.expected_statuses.add(404)
    visit(path, task=MARKUP)
    expect(page.get_by_role("alert")).to_contain_text(f"There is no task {MARKUP!r}")
    page.locator("select").first.select_option(TASK.task_id)
    expect(figure(page, "Optimum")).to_have_text(f"{TASK.optimum:,}")


@pytest.mark.parametrize("plan", [BEST.plan, BEST.plan[:-1]], ids=["best", "incomplete"])
def test_the_replay_plays_to_the_graded_cost(page, visit, plan):
    replay, cost = replay_plan(TASK, plan), page.get_by_test_id("cost-so-far")
    visit("/twin/", f"#plan={quote(json.dumps(plan))}", task=TASK.task_id)
    middle_min = replay["cost_items"][len(replay["cost_items"]) // 2]["at_min"]
    scrub(page, middle_min - 1)
    accrued = sum(item["cost"] for item in replay["cost_items"] if item["at_min"] < middle_min)
    expect(cost).to_have_text(f"{accrued:,}")
    scrub(page, replay["end_min"] - 1)
    page.get_by_role("button", name="Play").click()
    expect(page).to_have_url(re.compile(f"t={60 * replay['end_min']}"))
    expect(cost).to_have_text(f"{grade_plan(TASK, plan).cost:,}")


def test_the_scene_moves_with_time_and_camera_and_its_address_keeps_both(page, visit):
    visit("/twin/", task=TASK.task_id, entrant="optimum")
    scrub(page, TASK.problem.now_min + 1)
    pictures = [picture(page)]
    scrub(page, TASK.problem.now_min + 10)
    pictures.append(picture(page))
    page.get_by_label("View").select_option("line")
    page.evaluate("new Promise(requestAnimationFrame)")
    pictures.append(picture(page))
    assert len(set(pictures)) == 3
    time = page.locator(".player output").inner_text()
    page.reload()
    expect(page.locator(".player output")).to_have_text(time)
    expect(page.get_by_label("View")).to_have_value("line")

    page.get_by_label("Zoom in").click()
    page.evaluate("new Promise(requestAnimationFrame)")
    zoomed = picture(page)
    for entrant in ("greedy", "optimum"):
        page.locator("select").nth(1).select_option(label=entrant)
        expect(page.locator(".player output")).to_have_text(time)
    assert picture(page) == zoomed


def test_a_users_lake_is_drawn_where_it_lies_and_credited(page, visit):
    blue_pixels = """canvas => {
        const { data } = canvas.getContext("2d").getImageData(0, 300, canvas.width, 1);
        const blues = data.filter((blue, at) => at % 4 === 2 && blue > data[at - 2] + 40);
        return blues.length / canvas.width;
    }"""
    shares = {}
    for station in ("GN", "LW"):
        visit("/twin/", task=TASK.task_id, view=station)
        expect(page.get_by_test_id("cost-so-far")).not_to_be_empty()
        shares[station] = page.locator("canvas").evaluate(blue_pixels)
    assert shares["GN"] > 0.4 > shares["LW"]
    expect(page.locator("footer")).to_contain_text("Lake's publisher")


def test_every_stored_plans_replay_has_the_graded_times_and_delays(page, visit):
    visit("/explorer/")
    replays = [
        replay_plan(PACK.task(attempt.task_id), attempt.plan)
        for results in RESULTS.values()
        for attempt in results.attempts
    ]
    faults = page.evaluate(
        """async (text) => {
            const { Traffic } = await import("/twin/traffic.js");
            return JSON.parse(text).flatMap((replay) => {
                const traffic = new Traffic(replay);
                const shownLate = ({ train, at_min }) =>
                    traffic.at(at_min).find((unit) => unit.name === train).late_min;
                const delays = replay.cost_items.filter((item) => item.kind === "delay");
                const misread = delays.filter((item) => shownLate(item) !== item.cost);
                const misplaced = replay.trains.flatMap((run) => run.calls.flatMap((call) =>
                    [call.arrival_min, call.departure_min].filter((time_min) => {
                        if (time_min === null) return false;
                        const units = traffic.at(time_min);
                        return units.find((unit) => unit.name === run.train)?.km !== call.km
                            || units.some((unit) => !Number.isFinite(unit.offsetAt(unit.km)));
                    }).map((time_min) => [replay.task.task_id, run.train, call.point, time_min])));
                // Whatever is to come, no train is later than it was when it last left a point,
                // or than the time since it was due to.
                const foreseen = replay.trains.flatMap((run) => run.calls.filter((call, at) => {
                    const next = run.calls[at + 1];
                    if (call.departure_min === null || !next?.arrival_min) return false;
                    const at_min = call.departure_min + 0.01;
                    const overdue_min = at_min - call.scheduled_departure_min;
                    const sooner_min = (call.arrival_min + call.departure_min) / 2;
                    const standing_min = Math.max(
                        call.arrival_min - call.scheduled_arrival_min,
                        sooner_min - call.scheduled_departure_min);
                    const late = (at_min) => shownLate({ train: run.train, at_min });
                    return next.arrival_min > at_min
                        && (late(at_min) > overdue_min || late(sooner_min) > standing_min);
                }));
                return [...misread, ...misplaced, ...foreseen];
            });
        }""",
        json.dumps(replays),
    )
    assert faults == []
