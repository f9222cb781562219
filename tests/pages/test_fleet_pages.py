"""Recordings on the fleet map, and experiments, in a real browser on a real server."""

import gzip
import json
import os
import re

import pytest
from playwright.sync_api import expect

from openhail_core import record, simulate
from openhail_core.benchmark.results import baselines_path, read_result
from openhail_core.experiments.results import read_results
from tests.model.by_hand import town
from tests.pages.browsing import PHONE, overflows
from tests.pages.reading import blue_dot, button, count, expect_counts, map_picture, scrub
from tests.pages.samples import MARKUP, ONE_RIDE, POOLED_HOUR
from tests.servers import shared_server


@pytest.mark.parametrize(
    ("path", "ready"),
    [
        ("/", "text=Beside it >> nth=1"),
        ("/web/?recording=day&versus=day&vehicle=3", "text=earns"),
        ("/web/playground/", "text=Rijden de Treinen"),
        ("/explorer/?tab=experiments", "td >> text=random"),
        ("/explorer/?tab=benchmark", "td >> text=mpc"),
    ],
)
def test_a_page_loads_and_fits_a_laptop_and_a_phone(page, visit, path, ready):
    visit(path)
    page.wait_for_selector(ready)
    assert not overflows(page)
    page.set_viewport_size(PHONE)
    assert not overflows(page)
    assert page.locator("img, [role=alert]").count() == 0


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
    expect(page.get_by_text("Too large to start here")).to_contain_text("manhattan-full")
    assert page.locator("option[value=manhattan-full]").count() == 0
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


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"demand": POOLED_HOUR["demand"] | {"party_shares": [0.2, 0.8]}}, "other party sizes"),
        ({"horizon": {"start_s": 21_000, "end_s": 22_000}}, "different hours"),
    ],
)
def test_files_chosen_one_after_the_other_are_flagged_for_other_riders(
    page, visit, tmp_path, change, words
):
    for name, scenario in {"a": POOLED_HOUR, "b": POOLED_HOUR | change}.items():
        record(scenario, "insertion").save(tmp_path / name)
    visit("/web/?t=0")
    page.get_by_label("From this device").set_input_files(tmp_path / "a")
    page.locator("label:has-text('Beside it') input").set_input_files(tmp_path / "b")

    expect(page.locator(".error")).to_contain_text(words)


@pytest.mark.parametrize("query", ["vehicle=30", "vehicle=x", "station=999", "colour=x", "t=noon"])
def test_a_key_of_the_address_that_cannot_be_followed_gets_a_notice(page, visit, query):
    visit(f"/web/?recording=day&{query}")
    expect(page.locator(".address-notice")).to_contain_text(f"“{query.partition('=')[2]}”")


def test_a_crowd_of_lost_riders_does_not_hide_a_vehicle(page, visit, results):
    # The vehicle carries a rider at 36 km/h, and after 500 s is in the middle of the crowd.
    crowd = [(10 + at, (4.9 + at % 20 / 100, at // 20 / 100 - 0.1), 15) for at in range(400)]
    record(town([(0, 10)], [(0, 0, 16), *crowd], [(16, 1)], area=None)).save(results / "crowd")
    visit("/web/?recording=crowd&t=500")

    expect(count(page, "lost")).to_have_text("400")
    assert blue_dot(page)


def test_a_file_that_is_no_recording_gets_a_message(page, visit, results, tmp_path):
    whole = (results / "day").read_bytes()
    newer = gzip.compress(json.dumps({"format": "openhail-recording", "version": 4}).encode())
    for content, message in [(b"a,b", "not a recording"), (whole[:999], "cut short"), (newer, "4")]:
        (tmp_path / "file").write_bytes(content)
        visit("/web/")
        page.get_by_label("From this device").set_input_files(tmp_path / "file")
        expect(page.get_by_role("alert")).to_contain_text(message)


def test_a_damaged_recording_on_the_server_is_named(page, visit, results):
    page.may_lose_replies = True
    whole = (results / "day").read_bytes()
    no_zones = json.loads(gzip.decompress(whole))
    del no_zones["stage"]["posts"]
    for content in (whole[:-999], gzip.compress(json.dumps(no_zones).encode())):
        (results / "torn.gz").write_bytes(content)
        visit("/web/?recording=day&versus=torn.gz")
        expect(page.get_by_role("alert")).to_contain_text(re.compile("torn.gz is .*damaged"))


def test_a_recording_made_again_under_its_name_shows_after_a_reload(page, visit, results, server):
    for title in ("first", "second"):
        record(ONE_RIDE, title=title).save(results / "again")
        # Browsers keep a file for a share of its age, unless they are told not to.
        os.utime(results / "again", (0, 1e9))
        visit("/web/?recording=again&t=0")
        expect(page.locator("h1")).to_contain_text(title)
    paths = [path for path in server.http.get("/openapi.json").json()["paths"] if "/api/" in path]
    assert {server.http.get(path).headers["Cache-Control"] for path in paths} == {"no-store"}


def test_a_shorter_recording_says_where_it_stops_and_days_change_at_midnight(page, visit, results):
    for name, end_s in [("long", 2 * 86_400), ("short", 34_740)]:
        record(ONE_RIDE | {"horizon": {"end_s": end_s}}).save(results / name)
    visit("/web/?recording=long&versus=short&t=76000")

    expect(page.locator("output")).to_have_text("day 2 00:06:40")
    expect(page.locator(".span:visible")).to_contain_text("This recording stops at 12:39")
    scrub(page, 34_740)
    expect(page.locator(".span:visible")).to_have_count(0)
    assert page.locator(".error").count() == 0


def test_an_address_of_nothing_gets_a_message(page, visit):
    page.expected_statuses |= {404, 422}
    for path, message in [
        ("/web/?session=a-00", "no such session"),
        ("/web/?recording=../day", "has no recording '../day'"),
        ("/web/?scenario=manhattan-100&controller=json:loads", "Choose from nearest"),
        ("/web/?scenario=manhattan-100&seed=-1", "seed is '-1', but it should be a whole number"),
        ("/web/?scenario=manhattan-full", "max_page_requests"),
        ("/explorer/?tab=experiments&experiment=torn", "Run the experiment again"),
    ]:
        visit(path)
        expect(page.get_by_role("alert")).to_contain_text(message)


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
    expect(cells.nth(4)).to_contain_text(f"{abs(means['random'] - means['nearest']):.1%} ±")
    expect(page.get_by_text(f"{MARKUP} 6 episodes.")).to_be_visible()


def test_a_difference_says_how_many_pairs_it_rests_on(page, visit, results):
    whole = json.loads((results / "small/results.json").read_text())
    whole["rows"].remove(next(row for row in whole["rows"] if row["controller"] == "nearest"))
    (results / "uneven").mkdir()
    (results / "uneven/results.json").write_text(json.dumps(whole))
    visit("/explorer/?tab=experiments&experiment=uneven")

    cells = page.locator("tr:has-text('random') td")
    expect(page.locator("th").last).to_have_text("Pairs")
    assert (cells.nth(3).inner_text(), cells.last.inner_text()) == ("3", "2")


def test_a_long_list_of_failures_says_that_it_is_cut(page, visit, results):
    whole = json.loads((results / "small/results.json").read_text())
    failed = whole["rows"][0] | {"status": "failed", "error": "Oops"}
    whole["rows"] += [failed | {"seed": seed} for seed in range(9, 33)]
    (results / "unlucky").mkdir()
    (results / "unlucky/results.json").write_text(json.dumps(whole))
    visit("/explorer/?tab=experiments&experiment=unlucky")

    expect(page.get_by_text("The first 20 of 24.")).to_be_visible()
    button(page, "Show all").click()
    expect(page.locator("td:text-is('Oops')")).to_have_count(24)


def test_the_explorer_sets_a_benchmark_result_beside_the_baselines(page, visit, results):
    mine = read_result(baselines_path())
    best = mine.best("bench-rebalance-v1")
    for score in best.scores:
        score.reward += 1234
    mine.entries = [best.model_copy(update={"label": MARKUP})]
    mine.save(results / "mine.json")
    (results / "cut.json").write_text((results / "mine.json").read_text()[:200])
    (results / "sorted").write_text(json.dumps(mine.model_dump(mode="json"), sort_keys=True))
    visit("/explorer/?tab=benchmark")

    expect(page.locator("td:text-is('sorted')")).to_be_visible()
    cells = page.locator("tr:has-text('mine.json') td")
    expect(cells.first).to_have_text(MARKUP)
    expect(cells.nth(4)).to_have_text("+1,234 ± 0")
    expect(page.get_by_text("cut.json is left out")).to_be_visible()


def test_a_server_without_a_results_folder_says_how_to_give_one(page):
    page.goto(f"{shared_server().url}/explorer/?tab=experiments")

    expect(page.get_by_role("status")).to_contain_text("openhail serve --results DIR")
