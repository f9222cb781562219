"""Reads the fleet map as a user does."""

from playwright.sync_api import expect

from openhail_core.rendering.frame import ACTIVITY_LABELS


def count(side, name):
    return side.locator(f'[data-count="{name}"]')


def expect_counts(page, frame):
    """Wait until the page shows the counts of the engine's `frame`."""
    expected = {"served": frame.served, "lost": frame.lost}
    expected |= dict(zip(ACTIVITY_LABELS, frame.activity_counts, strict=True))
    texts = {name: f"{value:,}" for name, value in expected.items()}
    for site in frame.capacity.nonzero()[0]:
        texts[f"posts {site}"] = f"{frame.occupancy[site]} of {frame.capacity[site]}"
        texts[f"queue {site}"] = str(frame.queue[site])
    page.wait_for_function(
        """texts => Object.entries(texts).every(([name, text]) =>
            document.querySelector(`[data-count="${name}"]`)?.textContent === text)""",
        arg=texts,
    )
    expect(count(page, "reward")).to_have_text(f"{round(frame.reward):,}".replace("-", "−"))


def map_picture(page):
    return page.locator("canvas.fleet").first.evaluate("canvas => canvas.toDataURL()")


def blue_dot(page):
    """Where on the map the only carrying vehicle is, in pixels; None if there is none."""
    # A new map is drawn a frame after its counts, once its size is known.
    for _ in range(2):
        page.evaluate("new Promise(requestAnimationFrame)")
    return page.locator("canvas.fleet").evaluate(
        """canvas => {
            const { width, height } = canvas;
            const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
            const hits = [];
            for (let at = 0; at < data.length; at += 4) {
                if (!data[at] && data[at + 1] === 0x72 && data[at + 2] === 0xb2) hits.push(at / 4);
            }
            const middle = hits[hits.length >> 1];
            return hits.length ? { x: middle % width, y: Math.floor(middle / width) } : null;
        }"""
    )
