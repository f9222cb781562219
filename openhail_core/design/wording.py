"""A study's figures in words, for the report and the terminal."""

import json
from typing import Any

from openhail_core.design.figures import COST_PARTS
from openhail_core.design.results import Finding, Interval, Study
from openhail_core.schema.key_figures import KEY_FIGURES, is_share

Rows = list[list[str]]

_HEADLINE = {
    "cost_per_trip": "Cost a trip",
    "cost_per_day": "Cost a day",
    "profit_per_day": "Profit a day",
    "requests_served": "Trips a day",
    "service_rate": "Service rate",
    "mean_wait_s": "Mean wait (s)",
}
HEADLINE = (*_HEADLINE, "wait_p95_s", "worst_zone_service_rate", "empty_share", "utilisation")
HEADLINE += ("post_use", "peak_kw", "energy_from_start_share")
_HEADINGS = _HEADLINE | KEY_FIGURES | COST_PARTS
_CHOICES = {
    "fleet.vehicles": "Vehicles",
    "fleet.battery_kwh": "Battery (kWh)",
    "fleet.charge_kw": "Charging power (kW)",
    "posts": "Posts",
    "sites": "Charging sites",
}


def heading(figure: str) -> str:
    return _HEADINGS.get(figure, figure)


def spell(figure: str, value: Interval | float | None, sign: str = "") -> str:
    mean = value.mean if isinstance(value, Interval) else value
    if mean is None:
        return "none"
    digits = (
        3 if figure == "cost_per_trip" else 0 if abs(mean) >= 100 else 1 if abs(mean) >= 10 else 2
    )
    form = ".2%" if is_share(figure) else f",.{digits}f"
    if isinstance(value, Interval) and value.high is not None:
        return f"{mean:{sign}{form}} ± {value.high - mean:{form}}"
    return f"{mean:{sign}{form}}"


def spell_choice(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)


def spell_limit(finding: Finding) -> str:
    limit = f"{100 * finding.limit:g}%" if is_share(finding.figure) else f"{finding.limit:,g}"
    return f"{finding.side.replace('_', ' ')} {limit}"


def choices_table(study: Study) -> Rows:
    rows = [[_CHOICES.get(key, key), spell_choice(value)] for key, value in study.choices.items()]
    return [["Choice", "Best" if study.met else "Closest"], *rows]


def figures_table(study: Study) -> Rows:
    names = dict.fromkeys(
        [study.objective, *(each.figure for each in study.requirements), *HEADLINE]
    )
    rows = [["Figure", "Mean ± 95% interval", "Requirement"]]
    for name in names:
        own = [each for each in study.requirements if each.figure == name]
        said = "; ".join(f"{spell_limit(e)}: {'met' if e.met else 'NOT met'}" for e in own)
        rows.append([heading(name), spell(name, study.figures.get(name)), said])
    return rows


def changes_table(study: Study) -> Rows:
    names = list(study.changes[0].differences) if study.changes else []
    rows = [
        [change.label, *(spell(name, change.differences.get(name), "+") for name in names)]
        for change in study.changes
    ]
    return [["Change", *map(heading, names)], *rows]
