"""A frame as an image. The zones and streets are drawn once, and only what moves is drawn again."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from openhail_core.rendering.basemap import Stage, Streets
from openhail_core.rendering.frame import ACTIVITY_LABELS, LOST, SERVED, Frame
from openhail_core.rendering.text import station_text
from openhail_core.scenario.clock import clock_text
from openhail_core.schema.codes import IS_CARRYING

# Multiples of 16, as video codecs prefer.
WIDTH_PX, HEIGHT_PX = 720, 640
# The same as on the pages: Okabe and Ito's hues, for colour-blind readers.
ACTIVITY_COLOURS = ("#8b949e", "#56b4e9", "#0072b2", "#cc79a7", "#e69f00", "#009e73")
LOST_COLOUR = "#d55e00"
STREET_COLOUR = "#c3cbd4"
INK, MUTED = "#1b2530", "#566270"
LOW_SOC = 0.2
_DPI = 100
_MAP_BOX = (0.0, 0.06, 0.68, 0.94)
_PANEL_X, _LINE = 0.71, 0.037
_MOST_LABELS = 12


def _street_lines(streets: Streets) -> LineCollection:
    node_km = np.column_stack([streets.x_km, streets.y_km])
    lines_km = node_km[np.column_stack([streets.edge_from, streets.edge_to])]
    widths = np.where(streets.is_main, 0.55, 0.3)
    return LineCollection(list(lines_km), colors=STREET_COLOUR, linewidths=widths, zorder=0.5)


class Painter:
    def __init__(self, stage: Stage) -> None:
        self._figure = Figure((WIDTH_PX / _DPI, HEIGHT_PX / _DPI), _DPI, facecolor="white")
        self._canvas = FigureCanvasAgg(self._figure)
        self._stage = stage
        self._sites = np.flatnonzero(stage.posts)
        self._site_km = np.array(stage.location_km)[self._sites]
        self._lay_out_map(stage)
        self._lay_out_panel(stage)
        self._canvas.draw()
        self._background = self._canvas.copy_from_bbox(self._figure.bbox)

    def _lay_out_map(self, stage: Stage) -> None:
        axes = self._figure.add_axes(_MAP_BOX, facecolor="#e4edf4", xticks=[], yticks=[])
        axes.spines[:].set_visible(False)
        low_km, high_km = np.array(stage.bounds_km)
        box_px = np.array(_MAP_BOX[2:]) * (WIDTH_PX, HEIGHT_PX)
        half_km = box_px * max(((high_km - low_km) / box_px).max(), 1e-3) * 0.53
        middle_km = (low_km + high_km) / 2
        xlim, ylim = np.column_stack([middle_km - half_km, middle_km + half_km])
        axes.set(xlim=xlim, ylim=ylim)
        border = "white" if stage.streets else "#c3cbd4"  # It would pass for a street.
        for zone in stage.zones:
            outline = Path.make_compound_path(*(Path(ring, closed=True) for ring in zone.rings_km))
            axes.add_artist(PathPatch(outline, fc="white", ec=border, lw=0.5, zorder=0))
        if stage.streets:
            axes.add_collection(_street_lines(stage.streets), autolim=False)
        axes.scatter(
            self._site_km[:, 0], self._site_km[:, 1], s=60, marker="s", fc="none", ec=INK, lw=0.9
        )

        def marks(**style: Any) -> Any:
            return axes.scatter([], [], animated=True, **style)

        area = float(np.clip(400 / np.sqrt(stage.vehicles), 3, 28))
        self._area, self._seats = area, np.array(stage.seats) if stage.seats else None
        self._served = marks(s=area / 2, marker="+", c=MUTED, lw=0.5)
        self._vehicles = marks(s=area, lw=0.6)
        self._lost = marks(s=area * 1.2, marker="x", c=LOST_COLOUR, lw=1.2)
        box = {"boxstyle": "round,pad=0.15", "fc": "white", "ec": "none", "alpha": 0.85}
        style: Any = {"textcoords": "offset points", "size": 7, "bbox": box, "animated": True}
        self._labels = [
            axes.annotate("", (0, 0), (7, -2), **style) for _ in self._sites[:_MOST_LABELS]
        ]

    def _lay_out_panel(self, stage: Stage) -> None:
        figure = self._figure

        def write(x: float, line: float, text: str = "", **style: Any) -> Any:
            style = {"size": 10, "color": INK, "animated": not text, **style}
            return figure.text(x, 0.93 - line * _LINE, text, **style)

        self._clock = write(_PANEL_X, 0, size=22, weight="bold")
        totals = ("reward", "served", "lost", "mean charge")
        lines = [*range(2, 6), *range(7, 13)]
        self._values = [write(0.98, line, ha="right") for line in lines]
        for line, title in zip(lines, totals, strict=False):
            write(_PANEL_X, line, title)
        keys = [
            *zip(lines[4:], "●" * 6, ACTIVITY_COLOURS, ACTIVITY_LABELS, strict=True),
            (14, "○", INK, f"charge under {LOW_SOC:.0%}"),
            (15, "+", MUTED, "request served"),
            (16, "✕", LOST_COLOUR, "request lost"),
            (17, "□", INK, "station: in use/posts"),
            (18, " ", INK, "+queue"),
        ]
        if stage.seats:
            keys.append((19, "●", ACTIVITY_COLOURS[IS_CARRYING], "larger when fuller"))
        for line, symbol, colour, label in keys:
            write(_PANEL_X, line, symbol, color=colour)
            write(_PANEL_X + 0.03, line, label)
        credit = textwrap.fill(stage.credit, 150, max_lines=3)
        figure.text(0.01, 0.03, credit, size=6, color=MUTED, va="center", parse_math=False)

    def paint(self, frame: Frame) -> np.ndarray:
        """Return (height, width, 3) bytes that the caller owns."""
        colours = to_rgba_array(ACTIVITY_COLOURS)[frame.activity]
        rims = np.where((frame.soc < LOW_SOC)[:, None], to_rgba_array(INK), colours)
        self._vehicles.set(offsets=frame.position_km, facecolor=colours, edgecolor=rims)
        if self._seats is not None:
            self._vehicles.set_sizes(self._area * (0.4 + 1.6 * frame.load / self._seats))
        self._served.set_offsets(frame.request_km[frame.outcome == SERVED])
        self._lost.set_offsets(frame.request_km[frame.outcome == LOST])
        busiest = np.argsort(-(frame.queue + frame.occupancy)[self._sites], kind="stable")
        for label, index in zip(self._labels, busiest, strict=False):
            site, label.xy = self._sites[index], self._site_km[index]
            label.set_text(station_text(self._stage, frame, site))
        self._clock.set_text(clock_text(frame.time_s))
        totals = [f"{count:,}" for count in (round(frame.reward), frame.served, frame.lost)]
        texts = [*totals, f"{frame.soc.mean():.0%}", *(f"{n:,}" for n in frame.activity_counts)]
        for value, text in zip(self._values, texts, strict=True):
            value.set_text(text)

        self._canvas.restore_region(self._background)
        marks = (self._served, self._vehicles, self._lost)
        for artist in (*marks, *self._labels, self._clock, *self._values):
            self._figure.draw_artist(artist)
        return np.asarray(self._canvas.buffer_rgba())[:, :, :3].copy()
