"""Signing in, and the API page."""

import httpx
import pytest
from playwright.sync_api import expect

from tests.pages.reading import button
from tests.pages.samples import MARKUP, TOKEN


def test_the_pages_and_their_data_need_the_token(page, server):
    for path in ("/web/", "/assets/dom.js", "/api/fleet/sessions", "/api/fleet/recording?name=day"):
        assert httpx.get(server.url + path, trust_env=False).status_code == 401
    page.expected_statuses.add(401)
    page.goto(f"{server.url}/web/?recording=day#token={TOKEN}")

    expect(page.locator("h1")).to_have_text(f"{MARKUP}, seed 1: nearest")
    expect(page.locator("footer")).to_contain_text("NYC Taxi and Limousine Commission")


def test_a_link_signs_in_a_tab_that_already_asks_and_a_failure_names_its_cause(page, server):
    page.expected_statuses.add(401)
    page.may_lose_replies = True
    page.goto(f"{server.url}/web/#token=wrong%")
    expect(page.get_by_role("alert")).to_contain_text("did not accept")
    page.context.set_offline(True)
    page.get_by_label("token").fill(TOKEN)
    button(page, "Sign in").click()
    expect(page.get_by_role("alert")).to_contain_text("did not answer")
    page.context.set_offline(False)
    page.goto(f"{server.url}/web/#token={TOKEN}")

    expect(page.locator("h1")).to_have_text("See what the fleet does")
    assert page.url == f"{server.url}/web/"


@pytest.mark.parametrize("path", ["/web/", "/docs"])
def test_a_signed_in_user_follows_a_link_from_elsewhere_and_it_loses_its_token(
    page, visit, server, path
):
    page.set_content(f'<a href="{server.url}{path}#token={TOKEN}">Look</a>')
    page.get_by_role("link").click()

    expect(page).to_have_url(server.url + path)
    page.get_by_text("/openhail/reset" if path == "/docs" else "Start a scenario").wait_for()


def test_a_links_token_may_be_followed_by_other_keys(page, server):
    page.expected_statuses.add(401)
    page.goto(f"{server.url}/explorer/#token={TOKEN}&tab=benchmark")

    expect(page.locator(".tabs [aria-current]")).to_have_text("Ride-hailing benchmark")
    assert page.url == f"{server.url}/explorer/#tab=benchmark"


def test_the_api_page_shows_a_whole_recording(page, visit):
    visit("/docs")
    operation = page.locator(".opblock:has([data-path='/api/fleet/run'])")
    operation.locator(".opblock-summary-control").click()
    button(operation, "Try it out").click()
    operation.get_by_placeholder("scenario").fill("manhattan-100")
    button(operation, "Execute").click()

    expect(operation.locator(".live-responses-table")).to_contain_text("openhail-recording")


def test_every_body_that_the_api_page_fills_in_works(server):
    with httpx.Client(base_url=server.url, headers=server.http.headers, trust_env=False) as http:
        session_id, statuses = "", {}
        for path, operations in http.get("/openapi.json").json()["paths"].items():
            if body := operations.get("post", {}).get("requestBody"):
                example = body["content"]["application/json"]["example"]
                if "snapshot" in example:
                    example = http.get(f"/v1/sessions/{session_id}/snapshot").json()
                reply = http.post(path.format(session_id=session_id), json=example, timeout=120)
                statuses[path] = reply.is_success or reply.text
                if path == "/v1/sessions":
                    session_id = reply.json()["id"]
        http.delete(f"/v1/sessions/{session_id}")

    assert {"/step", "/openhail/step", "/v1/sessions/{session_id}/step"} <= statuses.keys()
    assert statuses == dict.fromkeys(statuses, True)
