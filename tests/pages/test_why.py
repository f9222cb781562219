"""The map says why a rider was lost and what a station did, live and recorded."""

import json

import numpy as np
import pytest
from playwright.sync_api import expect

from openhail_client import RemoteOpenhailEnv
from openhail_core import OpenhailEnv, RecordEpisode, make_controller, read_recording, record
from openhail_core.recording.playback import Playback
from openhail_server.pages.stops import plan_of
from tests.model.by_hand import Episode, charge, town
from tests.pages.reading import click_on_map, count, expect_counts, fact, scrub
from tests.pages.samples import ONE_RIDE, POOLED_HOUR, TOKEN
from tests.released.helper import FILES

# Vehicles 0 and 1 want the one post, which fails at 400 s. Vehicle 2 is nearly empty.
TROUBLE = town(
    [(0, 1), (0, 5), (10, 0.5), (-10, 10)],
    [(100, (0, 15), 0), (200, 11, 15), (300, -8, -6)],
    infrastructure={"outages": [{"location": 0, "start_s": 400, "end_s": 900}]},
)


def play_trouble(episode, after_step=lambda: None):
    """Serve nobody, and stop at 500 s."""
    for orders in [{"move": {0: charge(0), 1: charge(0)}}, {}, {}, {"ask_s": 500.0}]:
        episode.step(**orders)
        after_step()


@pytest.fixture(params=["recorded", "live"])
def trouble(request, page, visit, server, results):
    """The page at 500 s."""
    if request.param == "recorded":
        episode = Episode(RecordEpisode(OpenhailEnv(TROUBLE)))
        play_trouble(episode)
        episode.finish()
        episode.env.recording().save(results / "trouble")
        yield visit("/web/?recording=trouble&t=500")
        return
    with RemoteOpenhailEnv(server.url, TROUBLE, TOKEN) as env:
        episode = Episode(env)
        visit(f"/web/?session={env.watch_id}")
        expect(count(page, "lost")).to_have_text("0")

        def wait_until_seen():
            seen = "Seen at 03:{:02.0f}:{:02.0f}".format(*divmod(env.frame().time_s, 60))
            expect(page.locator(".caption")).to_have_text(seen)

        play_trouble(episode, wait_until_seen)
        yield
        page.goto("about:blank")


def test_a_lost_rider_and_a_station_tell_their_story(page, trouble):
    reasons = page.locator(".losses td:last-child")
    expect(reasons).to_have_text(["declined", "nobody with the charge", "nobody in reach"])
    click_on_map(page, 11)
    expect(page.locator(".chosen h2")).to_have_text("Rider 1")
    expect(fact(page, "Why")).to_contain_text("nobody with the charge")
    expect(fact(page, "Asked")).to_have_text("03:03:20")
    expect(fact(page, "To")).to_have_text("(15.0, 0.0) km")
    expect(fact(page, "Would wait")).to_have_text("up to 6 min 40 s")
    page.get_by_label("Reason").select_option("nobody_in_reach")
    page.locator(".losses td button").click()
    expect(page.locator(".chosen h2")).to_have_text("Rider 0")
    assert "rider=0" in page.url

    click_on_map(page, 0)
    expect(page.locator(".chosen h2")).to_have_text("Station 0")
    expect(fact(page, "Posts")).to_have_text("outage")
    expect(fact(page, "Queued")).to_have_text("0 (50%)1 (50%)")
    expect(page.locator(".chosen")).to_contain_text("1 of 1 posts out")
    scrub(page, 200)
    expect(fact(page, "Charging")).to_have_text("0 (30%)")
    expect(fact(page, "Queued")).to_have_text("1 (50%)")
    page.get_by_label("Reason").select_option("")
    expect(reasons.last).to_have_text("nobody in reach")
    expect(page.locator(".losses tbody")).not_to_contain_text("declined")


def test_a_vehicles_list_follows_the_time_and_a_pair_shows_what_differs(page, visit, results):
    record(ONE_RIDE).save(results / "cheap")
    record(ONE_RIDE | {"prices": {"base_fare": 11}}).save(results / "dear")
    visit("/web/?recording=cheap&versus=dear&vehicle=0&t=800")

    expect(page.locator(".side h2")).to_have_text(["A: cheap (nearest)", "B: dear (nearest)"])
    expect(page.locator(".differences td")).to_have_text(["prices.base_fare", "10", "11"])
    expect(page.locator(".chosen h2")).to_have_text(["Vehicle 0 of A", "Vehicle 0 of B"])
    expect(page.locator(".chosen h2").last).to_be_in_viewport()
    current = page.locator(".vehicle").first.locator("[aria-current]")
    expect(current).to_contain_text("carrying")
    expect(page.get_by_label("Stops to come").first).to_have_text("drop off rider 0")
    scrub(page, 1900)
    expect(current).to_contain_text("charging")


def test_a_recording_of_the_first_release_opens_and_guesses_no_reason(page, visit):
    path = FILES / "recordings" / "day.json.gz"
    recording = read_recording(path)
    visit(f"/web/?t={recording.end_s}")
    page.get_by_label("From this device").set_input_files(path)

    expect_counts(page, Playback(recording).frame_at(recording.end_s))
    assert set(page.locator(".losses td:last-child").all_inner_texts()) == {"reason not recorded"}


def test_the_page_has_vehicles_on_the_streets_where_python_has_them(page, visit, results):
    recording = record(POOLED_HOUR, "insertion", seed=1)
    recording.save(results / "streets")
    frame = Playback(recording).frame_at(19_000.5)
    visit("/web/?recording=streets&t=19000.5")
    expect_counts(page, frame)
    expect(page.locator("footer")).to_contain_text("OpenStreetMap")
    position_km = page.evaluate(
        """async () => {
            const { RecordedDay } = await import("/web/recorded.js");
            const data = await (await fetch("/api/fleet/recording?name=streets")).json();
            return [...new RecordedDay(data, "streets").frameAt(19000.5).position_km];
        }"""
    )

    assert frame.load.max() > 1
    assert position_km == pytest.approx(frame.position_km.ravel().tolist())


@pytest.mark.parametrize("is_live", [False, True], ids=["recorded", "live"])
def test_a_shared_vehicle_shows_its_load_and_its_stops(page, visit, server, results, is_live):
    with RecordEpisode(RemoteOpenhailEnv(server.url, POOLED_HOUR, TOKEN)) as env:
        decide = make_controller("insertion", env.unwrapped.scenario)
        seen, _ = env.reset(seed=1)
        while not (is_busy := (seen["V"]["stop_count"] > 2) & (seen["V"]["load"] > 1)).any():
            seen = env.step(decide(seen))[0]
        vehicle, frame = is_busy.argmax(), env.unwrapped.frame()
        env.recording().save(results / "pooled")
        source = f"session={env.unwrapped.watch_id}" if is_live else "recording=pooled&t=1e9"
        visit(f"/web/?{source}&vehicle={vehicle}")

        stops = zip(
            seen["stops"]["change"][vehicle], seen["stops"]["request"][vehicle], strict=True
        )
        texts = [f"{'pick up' if by > 0 else 'drop off'} rider {who}" for by, who in stops if by]
        expect(page.get_by_label("Stops to come").locator("li")).to_have_text(texts)
        expect(page.locator(".caption")).to_contain_text(f"{frame.load[vehicle]} of 4 seats taken")
        for load, label in enumerate(["empty", "¼ full", "½ full", "¾ full", "full"]):
            expect(count(page, label)).to_have_text(str((frame.load == load).sum()))
        expect(count(page, "empty")).to_be_visible()
        page.goto("about:blank")


def test_the_reasons_for_losses_outlast_a_restart(page, visit, server):
    with RemoteOpenhailEnv(server.url, TROUBLE, TOKEN, retry_s=300) as env:
        episode = Episode(env)
        server.http.get(f"/api/fleet/sessions/{env.watch_id}/frame")
        play_trouble(episode)
        server.restart()
        episode.step()
        visit(f"/web/?session={env.watch_id}")

        reasons = page.locator(".losses td:last-child")
        expect(reasons).to_have_text(["declined", "nobody with the charge", "nobody in reach"])
        page.goto("about:blank")


def test_a_recording_has_the_stops_route_and_reward_that_the_engine_had_then(page, visit, results):
    env, moments = RecordEpisode(OpenhailEnv(POOLED_HOUR)), []
    engine = env.unwrapped
    decide = make_controller("insertion", engine.scenario)
    seen, done = env.reset(seed=1)[0], False
    while not done:
        # A look of our own, at which nothing is decided, follows each decision.
        serve, reposition, _ = decide(seen)
        look_s = float(seen["time"]) // 1 + 7
        seen, _, done, _, _ = env.step((serve, reposition, look_s))
        if seen["time"] == look_s and not done:
            moments.append((look_s, engine.frame().reward, [plan_of(engine, v) for v in range(12)]))
            seen, _, done, _, _ = env.step(([12] * len(serve), [0] * 12, -1.0))
    recording = env.recording()
    recording.save(results / "then")
    visit("/web/")
    shown = page.evaluate(
        """async (times_s) => {
            const { RecordedDay } = await import("/web/recorded.js");
            const data = await (await fetch("/api/fleet/recording?name=then")).json();
            const day = new RecordedDay(data, "then");
            return JSON.stringify(times_s.map((time_s) => [
                day.frameAt(time_s).reward,
                Array.from({ length: 12 }, (_, vehicle) => day.planOf(vehicle, { time_s })),
            ]));
        }""",
        [time_s for time_s, _, _ in moments],
    )

    def essence(plan):
        stops = [(stop["request"], stop["is_pickup"]) for stop in plan["stops"]]
        return stops, np.hypot(*np.diff(np.reshape(plan["route_km"], (-1, 2)), axis=0).T).sum()

    planned = set()
    for (_, reward, plans), (shown_reward, shown_plans) in zip(
        moments, json.loads(shown), strict=True
    ):
        assert shown_reward == pytest.approx(reward, abs=0.01)
        for (stops, km), theirs in zip(map(essence, plans), map(essence, shown_plans), strict=True):
            assert theirs == (stops, pytest.approx(km, abs=0.005))
            planned |= {request for request, _ in stops}
    assert "cancelled" in {recording.requests.outcome[request] for request in planned}
