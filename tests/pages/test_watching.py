"""The fleet map on a session that an agent drives."""

import gymnasium
import pytest
from playwright.sync_api import expect

from openhail_client import RemoteOpenhailEnv
from openhail_core import OpenhailEnv
from openhail_server.pages.views import View
from tests.model.by_hand import Episode
from tests.pages.reading import (
    blue_dot,
    button,
    chart_colour,
    choose_vehicle,
    count,
    expect_counts,
    picture_of,
    scrub,
)
from tests.pages.samples import CROWDED, ONE_RIDE, TOKEN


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
        choose_vehicle(page, 0)
        expect(page.locator(".vehicle tbody")).to_contain_text("carrying request 0")
        assert env.state_checksum() == unwatched.env.state_checksum()
        assert env.session_id not in server.http.get("/api/fleet/sessions").text

    assert dots[1]["x"] < dots[2]["x"] < dots[3]["x"]
    expect(page.get_by_text("The session has ended")).to_be_visible()
    scrub(page, 300)
    expect_counts(page, frames[1])


def test_live_play_reaches_a_moment_that_is_a_rounding_error_away(page, visit, server):
    caption = page.locator(".caption")
    with RemoteOpenhailEnv(server.url, ONE_RIDE, TOKEN) as env:
        episode = Episode(env).step().step(serve=[0], ask_s=300.0)
        visit(f"/web/?session={env.watch_id}")
        expect(caption).to_have_text("Seen at 03:05:00")
        episode.step().step(ask_s=1200.0)
        expect(caption).to_have_text("Seen at 03:20:00")
        page.get_by_label("Time", exact=True).evaluate(
            """(slider) => {
                Object.defineProperty(slider, "valueAsNumber", { value: 1200 - 2 ** -42 });
                slider.dispatchEvent(new Event("input"));
            }"""
        )
        expect(caption).not_to_have_text("Seen at 03:20:00")
        for _ in range(2):  # The first look sets the speed before the second is asked for.
            page.wait_for_event("response", lambda response: "/frame" in response.url)
        button(page, "Play").click()
        expect(caption).to_have_text("Seen at 03:20:00")
        page.goto("about:blank")


def test_the_map_follows_an_agent_into_its_next_episode(page, visit, server):
    with RemoteOpenhailEnv(server.url, ONE_RIDE, TOKEN) as env:
        Episode(env).step().step(serve=[0])
        visit(f"/web/?session={env.watch_id}")
        expect(count(page, "served")).to_have_text("1")
        Episode(env)
        expect(page.get_by_text("Episode 2, step 0")).to_be_visible()
        expect(count(page, "served")).to_have_text("0")
        page.goto("about:blank")


def test_a_script_that_exits_between_two_looks_leaves_its_final_totals(page, visit, server):
    page.expected_statuses.add(404)
    page.may_lose_replies = True
    with RemoteOpenhailEnv(server.url, ONE_RIDE, TOKEN) as env:
        episode = Episode(env)
        visit(f"/web/?session={env.watch_id}&vehicle=0")
        expect(page.locator(".vehicle")).to_contain_text("Nothing yet")
        page.context.set_offline(True)
        episode.step().step(serve=[0]).finish()
        last = env.frame()
    page.context.set_offline(False)

    expect(page.get_by_text("The session has ended")).to_be_visible()
    expect_counts(page, last)
    expect(page.get_by_text("did not see the shaded times")).to_be_visible()
    # At the plot's middle, which is in the gap, the chart of activity has no layer.
    assert chart_colour(page, "Fleet activity", 0.5)[3] < 100
    expect(page.locator(".vehicle tbody")).to_contain_text("carrying request 0")
    chart = page.get_by_role("img", name="Charge and activity")
    first_chart = picture_of(chart)
    choose_vehicle(page, 1)
    expect(page.locator(".vehicle")).to_contain_text("Nothing yet")
    assert picture_of(chart) != first_chart


def test_the_map_outlasts_silence_a_lost_cookie_and_a_restart(page, visit, server):
    page.expected_statuses.add(401)
    page.may_lose_replies = True
    status = page.locator("span[role=status]")
    with RemoteOpenhailEnv(server.url, ONE_RIDE, TOKEN, retry_s=300) as env:
        episode = Episode(env).step().step(serve=[0], ask_s=300.0)
        early = env.frame()
        visit(f"/web/?session={env.watch_id}")
        expect(status).to_contain_text("Silent for")
        expect(page.get_by_label("Speed")).not_to_contain_text("Live")

        page.context.clear_cookies()
        expect(status).to_contain_text("Sign in")
        page.get_by_label("token").fill(TOKEN)
        button(page, "Sign in").click()
        expect(status).to_contain_text("Episode 1")

        server.kill()
        expect(status).to_contain_text("did not answer")
        server.start()
        episode.step()
        expect(page.locator(".caption")).to_have_text("Seen at 03:15:00")
        scrub(page, 300)
        expect_counts(page, early)


def test_a_batch_of_choice_envs_can_be_watched(page, visit, server):
    envs = gymnasium.make_vec(
        "RemoteOpenhailChoice-v0", 2, url=server.url, scenario=CROWDED, token=TOKEN
    )
    try:
        envs.reset(seed=0)
        for _ in range(20):
            envs.step([0, 1])
        declining, serving = envs.summary()
        assert declining.requests_lost > serving.requests_lost and serving.requests_served > 0
        visit(f"/web/?session={envs.watch_id}")
        page.get_by_label("Env of the batch").select_option("1")
        expect(count(page, "served")).to_have_text(str(serving.requests_served))
        page.get_by_label("Env of the batch").select_option("0")
        expect(count(page, "lost")).to_have_text(str(declining.requests_lost))
    finally:
        envs.close()


def test_a_batch_has_a_picker(page, visit, server):
    opened = server.http.post("/v1/sessions", json={"scenario": ONE_RIDE, "num_envs": 2}).json()
    path = f"/v1/sessions/{opened['id']}"
    for member in (0, 1, 1):
        server.http.post(f"{path}/reset", json={"member": member})
    visit(f"/web/?session={opened['watch_id']}")
    expect(page.locator("span[role=status]")).to_contain_text("Episode 1")
    page.get_by_label("Env of the batch").select_option("1")
    expect(page.locator("span[role=status]")).to_contain_text("Episode 2")
    server.http.delete(path)


def test_looks_become_rarer_when_they_stay_slow_but_not_after_a_single_slow_one():
    view, pauses_s = View(), []
    for cost_s in [3.0, 0.0001, 3.0, 0.0001, 0.01, 0.01, 0.0001]:
        view.note_cost(cost_s)
        pauses_s.append(view.pause_s)
    assert pauses_s == pytest.approx([0.25, 0.25, 0.25, 0.25, 0.25, 2.0, 0.25])


def test_a_training_loop_leaves_each_days_totals_and_its_last_day_on_show(page, visit, server):
    page.expected_statuses.add(404)
    with RemoteOpenhailEnv(server.url, ONE_RIDE, TOKEN) as env:
        episode, days = Episode(env), []
        visit(f"/web/?session={env.watch_id}&vehicle=0")
        expect(page.locator(".vehicle")).to_contain_text("Nothing yet")
        for serve in ([2], [0]):
            episode.step().step(serve=serve).finish()
            days.append(env.frame())
            episode = Episode(env)

    expect(page.get_by_text("The session has ended")).to_be_visible()
    rewards = [f"{round(day.reward):,}".replace("-", "−") for day in reversed(days)]
    expect(page.locator(".finished td:nth-child(2)")).to_have_text(rewards)
    assert days[1].served > days[0].served
    expect_counts(page, days[1])
    expect(page.locator(".vehicle tbody")).to_contain_text("carrying request 0")


def test_a_paused_page_hears_that_the_agent_has_reset_and_left(page, visit, server):
    page.expected_statuses.add(404)
    with RemoteOpenhailEnv(server.url, ONE_RIDE, TOKEN) as env:
        Episode(env).step().step(serve=[0])
        visit(f"/web/?session={env.watch_id}")
        button(page, "Pause").click()
        Episode(env)

    expect(page.get_by_text("The session has ended")).to_be_visible()
    choose_vehicle(page, 0)
    expect(page.locator(".vehicle tbody")).to_contain_text("carrying request 0")


def test_the_list_of_sessions_moves_on_while_a_link_has_the_focus(page, visit, server):
    with RemoteOpenhailEnv(server.url, ONE_RIDE, TOKEN) as env:
        visit("/web/")
        link = page.get_by_role("link", name=env.watch_id)
        link.focus()
        Episode(env)

        expect(page.locator("tr", has=link).locator("td").nth(2)).to_have_text("1")
        expect(link).to_be_focused()
