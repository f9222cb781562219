"""The pictures of a study's report."""

import math

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from openhail_core.design.figures import COST_PARTS
from openhail_core.design.results import Study
from openhail_core.design.wording import heading

_GOOD, _CHOSEN = "#1f6fb2", "#d9480f"
_MOST_LABELLED = 30


def frontier(costs: np.ndarray, services: np.ndarray) -> np.ndarray:
    """Return the cheapest design for each level of service, by rising service."""
    order = np.lexsort([costs, -services])
    cheapest_before = np.minimum.accumulate(np.concatenate([[np.inf], costs[order]]))[:-1]
    return order[costs[order] < cheapest_before][::-1]


def cost_against_service(study: Study) -> Figure:
    name = "cost_per_trip" if study.objective == "cost_per_trip" else "cost_per_day"
    points = [
        (each.figures.get(name), each.figures.get("service_rate"), each.meets)
        for each in study.tried
        if each.steady
    ]
    costs, services, meets = np.array([p for p in points if None not in p], float).reshape(-1, 3).T
    figure = Figure(figsize=(9, 5), layout="constrained")
    axes = figure.subplots()
    for label, colour, own in (
        ("Misses a requirement", "0.7", meets == 0),
        ("Meets them", _GOOD, meets == 1),
    ):
        axes.plot(services[own], costs[own], ".", color=colour, alpha=0.7, label=label)
    edge = frontier(costs, services)
    axes.plot(services[edge], costs[edge], color="0.15", linewidth=1.2, label="Frontier")
    service, cost = (
        getattr(study.figures.get(key), "mean", None) for key in ("service_rate", name)
    )
    if service is not None and cost is not None:
        label = f"{'Best' if study.met else 'Closest'}, on fresh seeds"
        axes.plot(service, cost, "*", color=_CHOSEN, markersize=16, label=label)
        # Hopeless designs would squeeze all others into a corner.
        near = (services > service - 0.25) & (costs <= 1.6 * cost)
        axes.set_xlim(
            services[near].min(initial=service) - 0.01, services[near].max(initial=service) + 0.01
        )
        low, high = costs[near].min(initial=cost), costs[near].max(initial=cost)
        margin = 0.05 * (high - low) or 1
        axes.set_ylim(low - margin, high + margin)
    for each in study.requirements:
        if each.figure == "service_rate":
            axes.axvline(each.limit, color=_CHOSEN, linestyle=":", label="Required")
    axes.set(xlabel="Requests served", ylabel=heading(name))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(color="0.92")
    figure.legend(loc="outside upper center", ncols=5, frameon=False)
    return figure


def cost_parts(study: Study) -> dict[str, float]:
    """Return what each part costs a day, the largest first."""
    means = {label: getattr(study.figures.get(key), "mean", 0) for key, label in COST_PARTS.items()}
    return dict(sorted(((k, v) for k, v in means.items() if v), key=lambda part: -part[1]))


def cost_bars(study: Study) -> Figure:
    parts = cost_parts(study)
    figure = Figure(figsize=(9, 1 + 0.4 * len(parts)), layout="constrained")
    axes = figure.subplots()
    total = sum(parts.values()) or math.nan
    labels = [f"{cost:,.0f} ({cost / total:.0%})" for cost in parts.values()]
    axes.bar_label(axes.barh([*parts], [*parts.values()], color=_GOOD), labels, padding=4)
    axes.invert_yaxis()
    axes.margins(x=0.15)
    axes.set_xlabel("Cost a day")
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def post_map(study: Study) -> Figure:
    figure = Figure(figsize=(7, 8), layout="constrained")
    axes = figure.subplots()
    axes.add_collection(
        PolyCollection(study.outlines_km, facecolor="0.95", edgecolor="0.8", linewidth=0.6)
    )
    axes.plot(*np.reshape(study.locations_km, (-1, 2)).T, ".", color="0.6", ms=4, label="Locations")
    most = max((site.posts for site in study.sites), default=1)
    sizes = [60 + 120 * site.posts / most for site in study.sites]
    points_km = np.reshape([site.position_km for site in study.sites], (-1, 2))
    axes.scatter(
        points_km[:, 0],
        points_km[:, 1],
        sizes,
        color=_CHOSEN,
        zorder=3,
        label="Charging sites, with their posts",
    )
    for site in study.sites if len(study.sites) <= _MOST_LABELLED else ():
        axes.text(
            *site.position_km,
            str(site.posts),
            color="white",
            ha="center",
            va="center_baseline",
            size=8,
        )
    axes.set_aspect("equal")
    axes.set_axis_off()
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure
