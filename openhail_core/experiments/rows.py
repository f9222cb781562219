"""Turns an episode's outcome and settings into one flat row."""

import hashlib
import json
import math
from collections.abc import Iterator, Mapping
from typing import Any

from openhail_core.experiments.config import Entrant
from openhail_core.experiments.results import Row, Variation
from openhail_core.experiments.tasks import Outcome

# A longer setting, such as a list of requests, stands in rows as its hash.
_LONGEST_SETTING = 4000


def settings_columns(variation: Variation) -> Row:
    columns: Row = {
        "vehicles": variation.vehicles,
        "locations": variation.locations,
        "posts": variation.posts,
        **{f"vary.{axis}": label for axis, label in variation.axes.items()},
    }
    for key, value in _flatten(variation.scenario):
        if isinstance(value, list | dict):
            value = json.dumps(value)
            if len(value) > _LONGEST_SETTING:
                value = f"sha256:{hashlib.sha256(value.encode()).hexdigest()}"
        columns[f"scenario.{key}"] = value
    return columns


def figures_in(outcome: Outcome) -> dict[str, Any]:
    """Return an episode's summary, and then its other key figures, as one flat mapping."""
    summary = dict(_flatten(outcome.get("summary", {})))
    return summary | dict(_flatten(outcome.get("key_figures", {}))) | summary


def episode_row(
    variation: str, entrant: Entrant, seed: int, outcome: Outcome, bound: Outcome, settings: Row
) -> Row:
    summary = figures_in(outcome)
    upper_bound = bound.get("upper_bound")
    row: Row = {
        "variation": variation,
        "controller": entrant.shown,
        "seed": seed,
        "status": "failed" if "error" in outcome else "ok",
        "error": outcome.get("error") or ("error" in bound and f"Bound: {bound['error']}") or None,
        **summary,
        "mean_queue": _ratio(summary.get("vehicle_time_s.queued"), summary.get("elapsed_s")),
        "upper_bound": upper_bound,
        "bound_share": _ratio(summary.get("reward"), upper_bound),
        **{key: outcome.get(key) for key in ("wall_s", "agent_s", "env_s")},
    }
    for side in ("agent", "env"):
        epoch_s = _ratio(outcome.get(f"{side}_s"), summary.get("epochs"))
        row[f"{side}_us_per_epoch"] = epoch_s and 1e6 * epoch_s
    row |= {"controller_name": entrant.name, "controller_options": json.dumps(entrant.options)}
    return row | settings | dict(_flatten({"version": outcome.get("version", {})}))


def align(rows: list[Row]) -> list[Row]:
    """Give all rows the same columns, in the order of the fullest."""
    columns: Row = {}
    for row in sorted(rows, key=len, reverse=True):
        columns |= dict.fromkeys(row)
    return [columns | row for row in rows]


def _flatten(sections: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in sections.items():
        if isinstance(value, dict):
            yield from ((f"{name}.{key}", inner) for key, inner in value.items())
        else:
            yield name, None if isinstance(value, float) and not math.isfinite(value) else value


def _ratio(part: float | None, whole: float | None) -> float | None:
    return part / whole if part is not None and whole is not None and whole > 1e-6 else None
