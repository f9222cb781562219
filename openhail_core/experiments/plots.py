"""The report's figures."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, PercentFormatter, StrMethodFormatter

from openhail_core.experiments.results import Results, Row
from openhail_core.experiments.statistics import METRICS, interval_of
from openhail_core.schema.codes import ACTIVITIES

MOST_PLOTTED = 64
_MARKERS = "osD^vP<>X"
_SHARES = ("service_rate", "bound_share")
_PANELS = {
    "reward": ["reward"],
    "bound": ["bound_share"],
    "service": ["service_rate", "mean_wait_s", "max_wait_s"],
    "queues": ["mean_queue", "mean_queue_wait_s"],
    "time": ["wall_s", "agent_s", "env_s"],
}


class Plotter:
    """Draws the first MOST_PLOTTED variations, one under another."""

    def __init__(self, results: Results, summary: list[Row]) -> None:
        self._results, self._variations = results, results.variations[:MOST_PLOTTED]
        self._lines = {(row["variation"], row["controller"], row["metric"]): row for row in summary}
        self._measured = {row["metric"] for row in summary}

    def figures(self) -> Iterator[tuple[str, Figure]]:
        """Yield, by name, each figure for which there is something to show."""
        for name, metrics in _PANELS.items():
            if panels := [(metric, "mean") for metric in metrics if metric in self._measured]:
                yield name, self._dots(panels)
        if any(line["pairs"] for line in self._lines.values()):
            yield "differences", self._dots([("reward", "difference"), ("reward", "relative")])
        if self._measured:
            yield "activity", self._activity()
        if "env_s" in self._measured and len({each.vehicles for each in self._variations}) > 1:
            yield "runtime", self._runtime()

    def _series(self, controller: str, metric: str, name: str = "mean") -> np.ndarray:
        """Return the centres and margins by variation, NaN where there are none."""
        lines = [self._lines.get((each.label, controller, metric), {}) for each in self._variations]
        return np.array([interval_of(line, name) or (math.nan, math.nan) for line in lines]).T

    def _by_variation(self, panels: int, rows_each: int) -> tuple[Figure, Sequence[Axes]]:
        count = len(self._variations)
        height = min(1.5 + count * (0.14 + 0.07 * rows_each), 60)
        figure = Figure(figsize=(11, height), layout="constrained")
        axes = figure.subplots(1, panels, sharey=True, squeeze=False)[0]
        axes[0].set_yticks(range(count), [_short(each.label) for each in self._variations])
        axes[0].set_ylim(count - 0.5, -0.5)
        return figure, axes

    def _dots(self, panels: list[tuple[str, str]]) -> Figure:
        controllers = self._results.controllers
        figure, all_axes = self._by_variation(len(panels), len(controllers))
        for axes, (metric, name) in zip(all_axes, panels, strict=True):
            for number, controller in enumerate(controllers):
                centres, margins = self._series(controller, metric, name)
                places = np.arange(len(centres)) + 0.7 * ((number + 0.5) / len(controllers) - 0.5)
                marker = _MARKERS[number % len(_MARKERS)]
                axes.errorbar(centres, places, xerr=margins, fmt=marker, color=f"C{number}", ms=4)
            for row in range(1, len(self._variations), 2):
                axes.axhspan(row - 0.5, row + 0.5, color="0.95", zorder=0)
            axes.grid(axis="x", color="0.85")
            axes.locator_params(axis="x", nbins=12 // (len(panels) + 1))
            axes.set_xlabel(METRICS[metric])
            if name != "mean":
                axes.axvline(0, color="0.3", linewidth=1)
                axes.set_xlabel(f"Reward over {_short(self._results.baseline)}, seed by seed")
            if name == "relative" or metric in _SHARES:
                axes.xaxis.set_major_formatter(PercentFormatter(1))
        handles = dict(zip(controllers, all_axes[0].containers, strict=True))
        if panels[0][1] != "mean":
            del handles[self._results.baseline]
        _legend(figure, [*handles.values()], [*handles])
        return figure

    def _activity(self) -> Figure:
        controllers = self._results.controllers
        figure, all_axes = self._by_variation(len(controllers), 2)
        colours = ["0.85", *colormaps["Dark2"](range(len(ACTIVITIES) - 1))]
        for axes, controller in zip(all_axes, controllers, strict=True):
            times_s = np.array(
                [self._series(controller, f"vehicle_time_s.{name}")[0] for name in ACTIVITIES]
            )
            shares = np.nan_to_num(times_s / times_s.sum(axis=0))
            for share, end, colour in zip(shares, shares.cumsum(axis=0), colours, strict=True):
                axes.barh(range(len(share)), share, left=end - share, color=colour)
            axes.set(title=_short(controller), xlim=(0, 1), xticks=(0, 0.5, 1))
            axes.xaxis.set_major_formatter(PercentFormatter(1))
        figure.supxlabel("Share of vehicle time", fontsize="medium")
        _legend(figure, all_axes[0].containers, [name.replace("_", " ") for name in ACTIVITIES])
        return figure

    def _runtime(self) -> Figure:
        """Time against fleet size: a column for each controller, a line for each layout."""
        controllers = self._results.controllers
        metrics = ["agent_s", "env_s", "agent_us_per_epoch", "env_us_per_epoch"]
        figure = Figure(figsize=(11, 11), layout="constrained")
        grid = figure.subplots(4, len(controllers), sharex=True, sharey="row", squeeze=False)
        vehicles = np.array([each.vehicles for each in self._variations])
        locations = np.array([each.locations for each in self._variations])
        for (row, column), axes in np.ndenumerate(grid):
            centres, margins = self._series(controllers[column], metrics[row])
            for count in np.unique(locations):
                own = np.flatnonzero(locations == count)
                own = own[np.argsort(vehicles[own])]
                # Where another axis varies too, a line would join points that differ in more.
                style = "o-" if len(set(vehicles[own])) == len(own) else "o"
                axes.errorbar(vehicles[own], centres[own], yerr=margins[own], fmt=style, ms=4)
            axes.set(xscale="log", xticks=np.unique(vehicles))
            axes.xaxis.set(major_formatter=StrMethodFormatter("{x:,.0f}"))
            axes.xaxis.set(minor_formatter=NullFormatter())
            axes.grid(color="0.9")
        for axes, metric in zip(grid[:, 0], metrics, strict=True):
            axes.set(ylabel=METRICS[metric], ylim=(0, None))
        for top, bottom, controller in zip(grid[0], grid[-1], controllers, strict=True):
            top.set_title(_short(controller))
            bottom.set_xlabel("Vehicles")
        _legend(figure, grid[0, 0].containers, [f"{n} locations" for n in np.unique(locations)])
        return figure


def _legend(figure: Figure, handles: Sequence, labels: list[str]) -> None:
    figure.legend(
        handles, [*map(_short, labels)], loc="outside upper center", ncols=6, frameon=False
    )


def _short(label: str) -> str:
    return label if len(label) <= 60 else f"{label[:28]}…{label[-30:]}"
