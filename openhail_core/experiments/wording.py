"""The main results as a table of text, for the report and the terminal."""

import math

from openhail_core.experiments.results import Results, Row
from openhail_core.experiments.statistics import interval_of

# The heading, metric, statistic and number format of each column.
HEADLINE = [
    ("Reward", "reward", "mean", ",.0f"),
    ("Over {baseline}", "reward", "relative", "+.1%"),
    ("Of the bound", "bound_share", "mean", ".1%"),
    ("Served", "service_rate", "mean", ".1%"),
]
DETAIL = [
    ("Wait (s)", "mean_wait_s", "mean", ",.0f"),
    ("Delay (s)", "mean_delay_s", "mean", ",.0f"),
    ("Shared", "shared_rate", "mean", ".1%"),
    ("Cancelled", "requests_cancelled", "mean", ",.0f"),
    ("Wait, 95th percentile (s)", "wait_p95_s", "mean", ",.0f"),
    ("Worst zone served", "worst_zone_service_rate", "mean", ".1%"),
    ("Driven empty", "empty_share", "mean", ".1%"),
    ("Utilisation", "utilisation", "mean", ".1%"),
    ("Peak (kW)", "peak_kw", "mean", ",.0f"),
    ("Queue per charge (s)", "mean_queue_wait_s", "mean", ",.0f"),
    ("Episode (s)", "wall_s", "mean", ".3f"),
    ("Agent (s)", "agent_s", "mean", ".3f"),
    ("Env (s)", "env_s", "mean", ".3f"),
]


def text_table(
    results: Results, summary: list[Row], columns: list[tuple[str, str, str, str]]
) -> list[list[str]]:
    """Return the headings, then a row for each variation and controller. No column is empty."""
    lines = {(line["variation"], line["controller"], line["metric"]): line for line in summary}
    cases = [line for line in summary if line["metric"] == "reward"]
    table = [
        [heading, *(str(case[key]) for case in cases)]
        for heading, key in (("Variation", "variation"), ("Controller", "controller"))
    ]
    table.append(["Seeds", *(str(case["episodes"]) for case in cases)])
    for heading, metric, statistic, form in columns:
        own = [lines.get((case["variation"], case["controller"], metric), {}) for case in cases]
        cells = [_spell(interval_of(line, statistic), form) for line in own]
        if any(cells):
            table.append([heading.format(baseline=results.baseline), *cells])
    return [list(row) for row in zip(*table, strict=True)]


def _spell(interval: tuple[float, float] | None, form: str) -> str:
    if interval is None:
        return ""
    centre, margin = interval
    return f"{centre:{form}}" + ("" if math.isnan(margin) else f" ± {margin:{form.lstrip('+')}}")
