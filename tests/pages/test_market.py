"""The map shows prices, bookings, changes of vehicle, lateness and key figures."""

import numpy as np
import pytest
from playwright.sync_api import expect

from openhail_client import RemoteOpenhailEnv
from openhail_core import OpenhailEnv, RecordEpisode, make_controller
from tests.pages.reading import count, expect_counts, fact
from tests.pages.samples import MARKET_HOUR, TOKEN


def play(env, factor):
    """Half an hour with a dear first zone, handing waiting riders to the next nearest vehicle."""
    decide, seen = make_controller("insertion", env.unwrapped.scenario), env.reset(seed=1)[0]
    factors = np.append(factor, np.full(len(seen["fare_factors"]) - 1, 0.8))
    while seen["time"] < 19_800:
        serve, reposition, _ = decide(seen)
        action, stops = (
            {"serve": serve, "reposition": reposition, "fare_factors": factors},
            seen["stops"],
        )
        for vehicle, stop in np.argwhere(stops["change"] > 0)[:1]:
            gaps_km = np.hypot(*(seen["V"]["position"] - stops["loc"][vehicle, stop]).T)
            gaps_km[vehicle] = np.inf
            action["reassign"] = {int(stops["request"][vehicle, stop]): int(gaps_km.argmin())}
        seen = env.step(action)[0]
    return seen


@pytest.mark.parametrize("is_live", [False, True], ids=["recorded", "live"])
def test_the_map_shows_what_the_market_did(page, visit, server, results, is_live):
    twin = OpenhailEnv(MARKET_HOUR)
    twin.start_log()
    play(twin, 2.5)
    log = twin.log()
    with RecordEpisode(RemoteOpenhailEnv(server.url, MARKET_HOUR, TOKEN)) as env:
        server.http.get(f"/api/fleet/sessions/{env.unwrapped.watch_id}/frame")
        seen = play(env, 2.5)
        env.recording().save(results / "market")
        source = f"session={env.unwrapped.watch_id}" if is_live else "recording=market&t=1e9"
        moved, late = log.outcomes["moves"].argmax(), log.outcomes["late_s"].argmax()
        booked = np.flatnonzero(~np.isnan(log.outcomes["booked_s"]))[0]

        visit(f"/web/?{source}&rider={moved}")
        expect_counts(page, twin.frame())
        assert seen["bookings"].sum() > 0
        expect(count(page, "bookings")).to_have_text(str(seen["bookings"].sum()))
        expect(count(page, "fare factors")).to_have_text("×0.8 to ×2.5")
        tints = page.locator("canvas.fares").evaluate(
            """canvas => {
                const { width, height } = canvas;
                const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
                const over = (channel, least) =>
                    data.filter((value, at) => at % 4 === channel && value > least).length;
                return { gold: over(0, 200), any: over(3, 0) };
            }"""
        )
        assert 0 < tints["gold"] < tints["any"] / 10
        changes = fact(page, "Re-assigned").locator("div:has(button)")
        expect(changes).to_have_count(1 if is_live else int(log.outcomes["moves"][moved]))
        ends = log.outcomes["moved_from"][moved], log.rides["vehicle"][moved]
        expect(fact(page, "Re-assigned")).to_contain_text(
            "from vehicle {} to vehicle {}".format(*ends)
        )
        if is_live:
            page.get_by_text("Key figures").click()
        rate = log.key_figures()["worst_zone_service_rate"]
        worst = page.locator(".key-figures dt:text-is('Worst zone') + dd")
        expect(worst).to_contain_text(f"{rate:.1%} served")

        visit(f"/web/?{source}&rider={late}")
        expect(fact(page, "Late")).to_contain_text(
            f"{np.ceil(log.outcomes['late_s'][late]) % 60:.0f} s"
        )
        visit(f"/web/?{source}&rider={booked}")
        expect(fact(page, "Booked")).to_contain_text(", for 0")
        page.goto("about:blank")


def test_other_prices_for_the_same_people_are_no_other_demand(page, visit, results):
    for factor in (0.5, 3):
        env = RecordEpisode(OpenhailEnv(MARKET_HOUR))
        env.reset(seed=1)
        while not env.step({"fare_factors": factor})[2]:
            pass
        env.recording().save(results / f"priced-{factor}")
    visit("/web/?recording=priced-0.5&versus=priced-3&t=20000")

    expect(count(page, "fare factors")).to_have_text(["×0.5", "×3"])
    assert page.locator(".error").count() == 0
