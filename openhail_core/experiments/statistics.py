"""Means, 95% intervals and paired differences over seeds."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from openhail_core.experiments.results import Results, Row
from openhail_core.schema.codes import ACTIVITIES
from openhail_core.schema.key_figures import KEY_FIGURES
from openhail_core.schema.summary import Summary

METRICS = {
    "reward": "Reward",
    "bound_share": "Share of the upper bound",
    "service_rate": "Service rate",
    "mean_wait_s": "Mean wait of riders (s)",
    "max_wait_s": "Longest wait of a rider (s)",
    "requests_cancelled": "Requests cancelled",
    "mean_delay_s": "Mean delay of riders (s)",
    "shared_rate": "Share of rides shared",
    "mean_occupancy": "Riders on board, on average",
    "km_saved": "Distance saved by sharing (km)",
    "mean_queue_wait_s": "Time queued per charge (s)",
    "mean_queue": "Vehicles queued, on average",
    **KEY_FIGURES,
    **{f"vehicle_time_s.{name}": f"Vehicle time, {name} (s)" for name in ACTIVITIES},
    "epochs": "Epochs",
    "wall_s": "Time an episode (s)",
    "agent_s": "Agent time an episode (s)",
    "env_s": "Env time an episode (s)",
    "agent_us_per_epoch": "Agent time an epoch (µs)",
    "env_us_per_epoch": "Env time an epoch (µs)",
}

# These say nothing new unless some episode has a value above zero in the column that they name.
_ONLY_WITH = {
    "requests_cancelled": "requests_cancelled",
    **{name: name for name in KEY_FIGURES if name.startswith("lost_")},
    **dict.fromkeys(("mean_delay_s", "shared_rate", "mean_occupancy", "km_saved"), "shared_rate"),
}

_Interval = tuple[float | None, float | None, float | None]
_UNKNOWN: _Interval = (None, None, None)


def mean_interval(values: Sequence[float]) -> _Interval:
    """Return the mean and the ends of its 95% interval, by Student's t. One value has no ends."""
    if len(values) < 2:
        return (float(values[0]), None, None) if values else _UNKNOWN
    mean, error = float(np.mean(values)), np.std(values, ddof=1) / math.sqrt(len(values))
    margin = float(stdtrit(len(values) - 1, 0.975) * error)
    return mean, mean - margin, mean + margin


def summarise(results: Results) -> list[Row]:
    """Return a row for each variation, controller and metric that has values.

    `difference` is to the baseline, over the seeds on which both finished. `relative` is that over
    the size of the baseline's mean on those seeds.
    """
    by_seed: defaultdict[tuple[object, object, str], dict[object, float]] = defaultdict(dict)
    metrics = [
        metric
        for metric in METRICS
        if metric not in _ONLY_WITH or any(row.get(_ONLY_WITH[metric]) for row in results.rows)
    ]
    for row in results.rows:
        for metric in metrics:
            if isinstance(value := row.get(metric), int | float):
                by_seed[row.get("variation"), row.get("controller"), metric][row.get("seed")] = (
                    value
                )
    table = []
    for (variation, controller, metric), own in by_seed.items():
        base = by_seed.get((variation, results.baseline, metric), {})
        seeds = [seed for seed in own if seed in base and controller != results.baseline]
        difference = mean_interval([own[seed] - base[seed] for seed in seeds])
        size = abs(sum(base[seed] for seed in seeds)) / max(len(seeds), 1)
        relative = [None if end is None or not size else end / size for end in difference]
        line: Row = {"variation": str(variation), "controller": str(controller), "metric": metric}
        line["episodes"] = len(own)
        line.update(zip(("mean", "low", "high"), mean_interval(list(own.values())), strict=True))
        line["pairs"] = len(seeds)
        for name, interval in (("difference", difference), ("relative", relative)):
            line.update(zip((name, f"{name}_low", f"{name}_high"), interval, strict=True))
        table.append(line)
    return table


def axes_without_effect(results: Results) -> list[str]:
    """Return the axes along which every episode came out the same."""
    axes_of = {each.label: each.axes for each in results.variations}
    totals = ["vehicle_time_s.idle", *(field.name for field in dataclasses.fields(Summary))]
    idle = []
    for axis in results.variations[0].axes:
        groups: defaultdict[tuple[object, ...], list[tuple[object, ...]]] = defaultdict(list)
        for row in results.rows:
            if row["status"] == "ok":
                others = [v for name, v in axes_of[str(row["variation"])].items() if name != axis]
                figures = tuple(map(row.get, totals))
                groups[row["controller"], row["seed"], *others].append(figures)
        compared = [group for group in groups.values() if len(group) > 1]
        if compared and all(len(set(group)) == 1 for group in compared):
            idle.append(axis)
    return idle


def interval_of(line: Row, name: str = "mean") -> tuple[float, float] | None:
    """Return a summary row's mean, difference or relative, and its margin (NaN if unknown)."""
    centre, high = line.get(name), line.get("high" if name == "mean" else f"{name}_high")
    if not isinstance(centre, float):
        return None
    return centre, high - centre if isinstance(high, float) else math.nan
