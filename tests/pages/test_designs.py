"""The explorer shows a design study's report, and an experiment's key figures."""

from playwright.sync_api import expect

from openhail_core.design.results import read_design
from openhail_core.design.runner import run_design
from openhail_core.experiments.results import read_results
from openhail_core.experiments.runner import run_experiment
from tests.pages.browsing import PHONE, overflows
from tests.pages.samples import MARKUP

SMALL = {"demand": {"requests_per_day": 200}, "fleet": {"vehicles": 10}}


def test_a_design_report_is_shown_whole_and_a_damaged_study_is_named(page, visit, results):
    page.expected_statuses.add(422)
    study = {
        "name": MARKUP,
        "scenario": SMALL,
        "controller": "nearest",
        "choose": {"fleet.vehicles": [10, 20]},
        "costs_per_day": {"vehicle": 40},
        "episodes": 10,
    }
    run_design(study, results / "town", workers=1)
    (results / "unsound").mkdir()
    (results / "unsound/design.json").write_text("{")
    page.set_viewport_size(PHONE)
    visit("/explorer/?tab=designs")

    report = page.frame_locator(".report")
    expect(report.locator("h1")).to_have_text(MARKUP)
    expect(report.locator("body")).to_contain_text(read_design(results / "town").verdict)
    assert report.locator("img").first.evaluate("image => image.decode().then(() => true)")
    page.wait_for_function(
        """() => {
            const { scrollHeight, clientHeight } = frames[0].document.documentElement;
            return scrollHeight <= clientHeight;
        }"""
    )
    assert not overflows(page)
    page.get_by_label("Design", exact=False).first.select_option("unsound")
    expect(page.get_by_role("alert")).to_contain_text("unsound")


def test_an_experiments_key_figures_are_among_its_metrics(page, visit, results):
    experiment = {"scenario": SMALL, "controllers": ["nearest"], "seeds": [1], "key_figures": True}
    run_experiment(experiment, results / "with-figures", workers=1)
    (row,) = read_results(results / "with-figures").rows
    visit("/explorer/?tab=experiments&experiment=with-figures&metric=empty_share")

    expect(page.locator("td").nth(1)).to_have_text(f"{row['empty_share']:.1%}")
