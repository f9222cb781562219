"""The main pages in Firefox. The other tests, in Chromium, go into detail."""

from openhail_rail import load_results
from tests.pages.firefox import open_tab
from tests.pages.samples import TOKEN
from tests.programs import require_program


def test_the_main_pages_work_in_firefox(server, engine_frames, tmp_path):
    best = next(each for each in load_results() if each.entrant == "optimum").attempts[0]
    with open_tab(require_program("firefox-esr", "firefox"), tmp_path) as tab:
        tab.visit(f"{server.url}/web/?recording=day&t=86000&vehicle=3#token={TOKEN}")
        tab.wait_for("Vehicle 3")
        tab.press("Play")
        tab.wait_for(f"Served\n{engine_frames[86_400].served:,}")
        assert tab.run("location.hash") == ""

        tab.visit(f"{server.url}/web/playground/?env=fleet")
        for label, answer in [("Reset", "Reset first"), ("Step", "The episode is of")]:
            tab.wait_for(answer)
            tab.press(label)
        tab.wait_for("get_situation on manhattan-100/0")
        tab.visit(f"{server.url}/explorer/")
        tab.wait_for("Leaderboard")
        for path, text in [("viewer", "Legal"), ("twin", "Lost stops 0")]:
            tab.visit(f"{server.url}/{path}/?task={best.task_id}&entrant=optimum")
            tab.wait_for(text)
        assert tab.errors == []
