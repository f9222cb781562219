import os
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.pages.browsing import BROWSERS, LAPTOP, open_browser
from tests.programs import require_program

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
    """
    context = browser.new_context(viewport=LAPTOP)
    context.set_default_timeout(PATIENCE_MS)
    page = context.new_page()
    page.expected_statuses = set()
    errors, urls = [], []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(f"{error}\n{error.stack}"))
    page.on("websocket", lambda socket: urls.append(socket.url))
    context.on("request", lambda request: urls.append(request.url))
    yield page
    context.close()
    expected = [f"responded with a status of {status}" for status in page.expected_statuses]
    assert [error for error in errors if not any(text in error for text in expected)] == []
    hosts = {urlsplit(url).netloc for url in urls if not url.startswith(("data:", "blob:"))}
    assert len(hosts) <= 1, hosts
