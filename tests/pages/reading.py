"""Reads the fleet map as a user does."""

from playwright.sync_api import expect

from openhail_core.rendering.frame import ACTIVITY_LABELS


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def scrub(page, time_s):
    page.get_by_label("Time", exact=True).fill(str(time_s))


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


def choose_vehicle(page, vehicle):
    page.get_by_role("spinbutton", name="Vehicle").fill(str(vehicle))
    page.keyboard.press("Enter")


def picture_of(canvas):
    return canvas.evaluate("canvas => canvas.toDataURL()")


def click_on_map(page, x_km, y_km=0):
    """For a town that spans 40 km about the origin."""
    canvas = page.locator("canvas.fleet")
    box = canvas.bounding_box()
    px_per_km = 0.95 * min(box["width"], box["height"]) / 40
    x, y = box["width"] / 2 + px_per_km * x_km, box["height"] / 2 - px_per_km * y_km
    canvas.click(position={"x": x, "y": y})


def fact(page, title):
    return page.locator(f".chosen dt:text-is('{title}') + dd")


def map_picture(page):
    return picture_of(page.locator("canvas.fleet").first)


def chart_colour(page, title, share):
    """Red, green, blue and opacity, this far across a chart and two thirds down."""
    return page.get_by_role("img", name=title).evaluate(
        """(canvas, share) => [...canvas.getContext("2d")
            .getImageData(share * canvas.width, 0.66 * canvas.height, 1, 1).data]""",
        share,
    )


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
