"""The comparison as a table of plain text, Markdown or LaTeX."""

import re
from collections.abc import Callable, Sequence

from openhail_core.benchmark.comparison import Line

HEADINGS = (
    "Task",
    "Controller",
    "Reward",
    "To the best baseline",
    "Served",
    "Wait (s)",
    "Decision (ms)",
)
_TEXT_COLUMNS = 2
_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "−": "$-$",
}

Rows = list[list[str]]


def spell(mean: float | None, margin: float | None, sign: str = "") -> str:
    if mean is None:
        return ""
    text = f"{mean:{sign},.0f}".replace("-", "−")
    return text if margin is None else f"{text} ± {margin:,.0f}"


def as_text(lines: Sequence[Line]) -> str:
    rows, notes = _cells(lines, str)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    printed = []
    for number, row in enumerate(rows):
        cells = [
            cell.ljust(width) if column < _TEXT_COLUMNS else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        ]
        printed += [""] * bool(number and row[0]) + ["  ".join(cells).rstrip()]
    return "\n".join([*printed, "", *notes]).rstrip()


def as_markdown(lines: Sequence[Line]) -> str:
    rows, notes = _cells(lines, lambda text: re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", text))
    table = markdown_rows(rows, _TEXT_COLUMNS)
    return "\n".join([table, "", *(f"- {note}" for note in notes)]).rstrip()


def markdown_rows(rows: Rows, text_columns: int) -> str:
    rule = "|---" * text_columns + "|--:" * (len(rows[0]) - text_columns) + "|"
    first, *others = (f"| {' | '.join(row)} |" for row in rows)
    return "\n".join([first, rule, *others])


def as_latex(lines: Sequence[Line]) -> str:
    """The table needs the package booktabs."""
    rows, notes = _cells(lines, lambda text: text.translate(str.maketrans(_LATEX)))
    columns = "l" * _TEXT_COLUMNS + "r" * (len(HEADINGS) - _TEXT_COLUMNS)
    printed = [f"\\begin{{tabular}}{{{columns}}}"]
    for number, row in enumerate(rows):
        printed += [r"\midrule" if number else r"\toprule"] * bool(row[0])
        printed.append(" & ".join(row) + r" \\")
    return "\n".join([*printed, r"\bottomrule", r"\end{tabular}", *(f"% {n}" for n in notes)])


def _cells(lines: Sequence[Line], escape: Callable[[str], str]) -> tuple[Rows, list[str]]:
    """Return the headings and rows, and a note for each blank row."""
    rows, notes, task = [list(HEADINGS)], [], None
    has_results = any(line.kind == "result" for line in lines)
    for line in lines:
        is_shipped = line.kind == "baseline"
        label = f"{line.label} (baseline)" if is_shipped and has_results else line.label
        is_best = is_shipped and line.label == line.best_baseline
        rows.append(
            [
                "" if line.task == task else line.task,
                label,
                spell(line.reward, line.reward_margin),
                "best" if is_best else spell(line.difference, line.difference_margin, "+"),
                _number(line.service_rate, ".1%"),
                _number(line.mean_wait_s, ".0f"),
                _number(line.decision_ms, ",.3f"),
            ]
        )
        task = line.task
        if line.reason:
            notes.append(f"{label} has no score on {line.task}: {line.reason}")

    def clean(text: str) -> str:
        return escape("".join(each if each.isprintable() else " " for each in text))

    return [[clean(cell) for cell in row] for row in rows], [clean(note) for note in notes]


def _number(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)
