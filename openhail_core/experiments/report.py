"""Writes an experiment's report: one page that holds its own pictures."""

import base64
import io
from collections import Counter
from html import escape
from pathlib import Path

import matplotlib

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
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
img { max-width: 100% }
.table { overflow-x: auto }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .6rem; border-bottom: 1px solid #ddd; text-align: left }
.figures td { white-space: nowrap }
.figures :is(td, th):nth-child(n + 3) { text-align: right }
"""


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
    parts = [f"<h1>{escape(results.name)}</h1>", *(f"<p>{escape(note)}</p>" for note in notes)]
    if errors := Counter(
        (str(row["controller"]), str(row["error"])) for row in results.rows if row["error"]
    ):
        lines = [[*fault, str(count)] for fault, count in errors.most_common(50)]
        parts += ["<h2>Failures</h2>", _table([["Controller", "Error", "Episodes"], *lines], "")]
    parts += [
        "<h2>Results</h2>",
        _table(text_table(results, summary, HEADLINE + DETAIL), "figures"),
    ]
    for name, title in _TITLES.items():
        if name in pictures:
            source = f"data:image/png;base64,{base64.b64encode(pictures[name]).decode()}"
            parts += [f"<h2>{title}</h2>", f'<img alt="{title}" src="{source}">']
    head = (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(results.name)}</title><style>{_STYLE}</style>"
    )
    with replacing(folder / "report.html") as draft:
        draft.write_text("\n".join([head, *parts, "</html>"]), encoding="utf-8")


def _draw(results: Results, summary: list[Row], folder: Path) -> dict[str, bytes]:
    folder.mkdir(exist_ok=True)
    pictures = {}
    # Labels are the user's text, in which a dollar sign is not mathematics.
    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False}):
        for name, figure in Plotter(results, summary).figures():
            figure.savefig(picture := io.BytesIO(), format="png", dpi=110)
            pictures[name] = picture.getvalue()
    for name in _TITLES:
        if name in pictures:
            (folder / f"{name}.png").write_bytes(pictures[name])
        else:
            (folder / f"{name}.png").unlink(missing_ok=True)
    return pictures


def _table(rows: list[list[str]], kind: str) -> str:
    def line(cells: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    lines = "\n".join([line(rows[0], "th"), *(line(row, "td") for row in rows[1:])])
    return f'<div class="table"><table class="{kind}">{lines}</table></div>'
