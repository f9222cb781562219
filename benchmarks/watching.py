"""What watching costs a session, and the map's frame rate: `python -m benchmarks.watching`."""

import multiprocessing
import shutil
import statistics
import time
from multiprocessing.sharedctypes import Synchronized
from multiprocessing.synchronize import Event

import httpx

from benchmarks.remote import read_metric
from openhail_client import RemoteOpenhailEnv
from openhail_core import make_controller
from openhail_server.launch import local_server
from tests.pages.browsing import BROWSERS, LAPTOP, open_browser

SCENARIO = "manhattan-2000"
EVENING_S = 54_000
ROUNDS, STEPS = 9, 5_000
RIDES_EVERY_S = 3.0
PLAY_S = 5


def watch(url: str, watch_id: str, is_on: Event, looks: Synchronized) -> None:
    """Ask what the page asks with a vehicle chosen. A browser would compete for the cores."""
    with httpx.Client(base_url=f"{url}/api/fleet/sessions/{watch_id}", trust_env=False) as http:
        rides_s = 0.0
        while is_on.wait():
            pause_s = http.get("/frame").json()["pause_s"]
            if time.monotonic() - rides_s > RIDES_EVERY_S:
                rides_s = time.monotonic()
                http.get("/rides", params={"vehicle": 7}).raise_for_status()
                http.get("/lost", params={"since_s": EVENING_S}).raise_for_status()
            looks.value += 1
            time.sleep(pause_s)


def measure_slowdown(url: str) -> None:
    """Drive the same stretch of the evening at full speed, watched and unwatched by turns."""
    # Two sessions, since one that was ever watched goes on noting why riders are lost.
    with RemoteOpenhailEnv(url, SCENARIO) as env, RemoteOpenhailEnv(url, SCENARIO) as unwatched:
        controller = make_controller("nearest", env.scenario)
        observation, _ = env.reset(seed=1)
        while observation["time"] < EVENING_S:
            observation = env.step(controller(observation))[0]
        evening = env.snapshot()
        processes = multiprocessing.get_context("spawn")
        is_on, looks = processes.Event(), processes.Value("i", 0)
        watcher = processes.Process(target=watch, args=(url, env.watch_id, is_on, looks))

        def drive_s(watched: bool) -> float:
            driven = env if watched else unwatched
            observation = driven.restore(evening)
            (is_on.set if watched else is_on.clear)()
            started_s = time.perf_counter()
            for _ in range(STEPS):
                observation = driven.step(controller(observation))[0]
            return time.perf_counter() - started_s

        watcher.start()
        try:
            is_on.set()
            while looks.value < 2 and watcher.is_alive():
                time.sleep(0.1)
            first_look, pairs = looks.value, []
            for turn in range(ROUNDS):
                order = (False, True) if turn % 2 else (True, False)
                pairs.append({watched: drive_s(watched) for watched in order})
            is_on.set()
            seen = looks.value - first_look
            cpu_s = read_metric(url, "process_cpu_seconds_total")
            time.sleep(PLAY_S)
            cpu_s = read_metric(url, "process_cpu_seconds_total") - cpu_s
        finally:
            watcher.terminate()
    ratios = sorted(pair[True] / pair[False] - 1 for pair in pairs)
    rate = STEPS / statistics.median(pair[False] for pair in pairs)
    print(f"{SCENARIO}, driven at {rate:,.0f} steps a second, seen {seen} times while driven")
    print(
        f"  slower when watched: {statistics.median(ratios):+.1%} "
        f"(median of {ROUNDS} pairs, from {ratios[0]:+.1%} to {ratios[-1]:+.1%})"
    )
    print(f"  the server's CPU with only the watcher: {cpu_s / PLAY_S:.1%} of a core")


def measure_frame_rate(url: str) -> None:
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    if program is None:
        raise SystemExit("The frame rate needs Chromium on PATH.")
    with open_browser(program) as browser:
        page = browser.new_page(viewport=LAPTOP)
        page.set_default_timeout(300_000)
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})

        def busy_s() -> float:
            metrics = tools.send("Performance.getMetrics")["metrics"]
            return next(each["value"] for each in metrics if each["name"] == "TaskDuration")

        for title, versus in [("one map", ""), ("two maps", "random")]:
            page.goto(f"{url}/web/?scenario={SCENARIO}&versus={versus}&t={EVENING_S}&vehicle=7")
            page.get_by_role("button", name="Play").click()
            started_s = busy_s()
            frames = page.evaluate(
                """async (play_s) => {
                    let frames = 0;
                    for (const end = performance.now() + 1000 * play_s; performance.now() < end; ) {
                        await new Promise(requestAnimationFrame);
                        frames++;
                    }
                    return frames;
                }""",
                PLAY_S,
            )
            frame_ms = 1000 * (busy_s() - started_s) / frames
            print(
                f"{title}, without a GPU: {frames / PLAY_S:.0f} frames a second (60 at most), "
                f"{frame_ms:.1f} ms of the page's CPU each"
            )


def main() -> None:
    with local_server() as url:
        measure_slowdown(url)
        measure_frame_rate(url)


if __name__ == "__main__":
    main()
