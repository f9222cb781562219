"""Writes an experiment's report: one page that holds its own pictures."""

from collections import Counter
from pathlib import Path

import matplotlib

from openhail_core.experiments.page import image, page, paragraphs, png, table
from openhail_core.experiments.plots import MOST_PLOTTED, Plotter
from openhail_core.experiments.results import Results, Row
from openhail_core.experiments.wording import DETAIL, HEADLINE, text_table
from openhail_core.writing import replacing

_TITLES = {
    "reward": "Reward",
    "differences": "Paired differences",
    "bound": "Share of the upper bound",
    "service": "Service rate and waits",
    "activity": "Vehicle time by activity",
    "queues": "Queues at chargers",
    "time": "Computing time",
    "runtime": "Computing time against fleet size",
}


def write_report(results: Results, summary: list[Row], folder: Path) -> None:
    """Write report.html, and its pictures again in plots/."""
    pictures = _draw(results, summary, folder / "plots")
    finished = len(results.rows) - len(results.failures)
    notes = [
        results.description,
        f"{finished:,} of {results.episodes_planned:,} episodes finished. For a seed, all "
        "controllers meet the same requests. Figures are means over seeds, with 95% intervals.",
    ]
    if "env_s" not in {line["metric"] for line in summary}:
        notes.append("To time the agent and the env apart, run with stepped: true.")
    if len(results.variations) > MOST_PLOTTED:
        notes.append(f"The plots show the first {MOST_PLOTTED} variations.")
    parts = paragraphs(*notes)
    if errors := Counter(
        (str(row["controller"]), str(row["error"])) for row in results.rows if row["error"]
    ):
        lines = [[*fault, str(count)] for fault, count in errors.most_common(50)]
        parts += ["<h2>Failures</h2>", table([["Controller", "Error", "Episodes"], *lines], "")]
    parts += [
        "<h2>Results</h2>",
        table(text_table(results, summary, HEADLINE + DETAIL), "figures"),
    ]
    for name, title in _TITLES.items():
        if name in pictures:
            parts += [f"<h2>{title}</h2>", image(pictures[name], title)]
    with replacing(folder / "report.html") as draft:
        draft.write_text(page(results.name, parts), encoding="utf-8")


def _draw(results: Results, summary: list[Row], folder: Path) -> dict[str, bytes]:
    folder.mkdir(exist_ok=True)
    pictures = {}
    # Labels are the user's text, in which a dollar sign is not mathematics.
    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False}):
        for name, figure in Plotter(results, summary).figures():
            pictures[name] = png(figure)
    for name in _TITLES:
        if name in pictures:
            (folder / f"{name}.png").write_bytes(pictures[name])
        else:
            (folder / f"{name}.png").unlink(missing_ok=True)
    return pictures
