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
    # A hyphen, unlike a minus sign, is in every encoding that a terminal or a pipe may have.
    rows, notes = _cells(lines, lambda text: text.replace("−", "-"))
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
    rows, notes = _cells(
        lines, lambda text: re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", text.replace("−", "-"))
    )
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
    """Return the headings and rows, and notes on blank rows, those set apart, and further pairs."""
    rows, notes, task = [list(HEADINGS)], [], None
    if any(line.is_best and line.kind == "result" for line in lines):
        rows[0][3] = "To the best"
    has_results = any(line.kind == "result" for line in lines)
    is_mixed = len({line.seeds for line in lines}) > 1
    for line in lines:
        marks = {
            "baseline": line.kind == "baseline" and has_results,
            line.seeds: line.seeds == "sealed" or (is_mixed and line.seeds != "test"),
            "set apart": line.apart,
        }
        said = ", ".join(mark for mark, applies in marks.items() if applies)
        rows.append(
            [
                "" if line.task == task else line.task,
                f"{line.label} ({said})" if said else line.label,
                spell(line.reward, line.reward_margin),
                "best" if line.is_best else spell(line.difference, line.difference_margin, "+"),
                _number(line.service_rate, ".1%"),
                _number(line.mean_wait_s, ".0f"),
                _number(line.decision_ms, ",.3f"),
            ]
        )
        task = line.task
        if line.reason:
            notes.append(f"{rows[-1][1]} has no score on {task}: {line.reason}")
        if line.apart:
            notes.append(f"{line.label} is set apart on {task}. {line.apart}")
        notes += [
            f"{line.label} less {pair.label} on {task}, seed by seed: "
            + spell(pair.difference, pair.difference_margin, "+")
            for pair in line.pairs
            if pair.source is not None and pair.label != line.best_baseline and not line.is_best
        ]

    def clean(text: str) -> str:
        return escape("".join(each if each.isprintable() else " " for each in text))

    return [[clean(cell) for cell in row] for row in rows], [clean(note) for note in notes]


def _number(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)
