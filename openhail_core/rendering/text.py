"""A frame as text: its counts, and a coarse map of where the vehicles are."""

import numpy as np

from openhail_core.rendering.basemap import Stage
from openhail_core.rendering.frame import ACTIVITY_LABELS, Frame
from openhail_core.scenario.clock import clock_text

_COLUMNS, _ROWS = 60, 24
_LETTERS = np.array(list("ipcmq+"))
_MOST_STATIONS = 20


def headline(frame: Frame) -> str:
    return (
        f"reward {round(frame.reward):,}   served {frame.served:,}   lost {frame.lost:,}   "
        f"mean charge {frame.soc.mean():.0%}"
    )


def station_text(stage: Stage, frame: Frame, site: int) -> str:
    """Its number, the posts in use and in service, and any queue or outage."""
    queue = f" +{frame.queue[site]}" if frame.queue[site] else ""
    outage = " outage" if frame.capacity[site] < stage.posts[site] else ""
    return f"{site}: {frame.occupancy[site]}/{frame.capacity[site]}{queue}{outage}"


def draw_text(stage: Stage, frame: Frame) -> str:
    fleet = zip(_LETTERS, ACTIVITY_LABELS, frame.activity_counts, strict=True)
    sites = np.flatnonzero(stage.posts)
    busiest = sites[np.argsort(-(frame.queue + frame.occupancy)[sites], kind="stable")]
    stations = [station_text(stage, frame, site) for site in np.sort(busiest[:_MOST_STATIONS])]
    lines = [
        f"{clock_text(frame.time_s)}   {headline(frame)}",
        *_map_lines(stage, frame),
        "   ".join(f"{label} ({letter}) {count:,}" for letter, label, count in fleet),
        f"stations (in use/posts +queue)   {'   '.join(stations) or 'none'}"
        + (f"   and {len(sites) - len(stations):,} more" if len(sites) > len(stations) else ""),
    ]
    return "\n".join(lines) + "\n"


def _map_lines(stage: Stage, frame: Frame) -> list[str]:
    """Each cell shows what most of its vehicles do. A character is twice as tall as it is wide."""
    low_km, high_km = np.array(stage.bounds_km)
    width_km, height_km = high_km - low_km
    cell_km = np.array([1, 2]) * max(width_km / (_COLUMNS - 1), height_km / (2 * _ROWS - 2), 1e-3)

    def cells(points_km: np.ndarray) -> np.ndarray:
        return np.rint((np.clip(points_km, low_km, high_km) - low_km) / cell_km).astype(int).T

    columns, rows = cells(high_km) + 1
    counts = np.zeros((columns, rows, len(_LETTERS)), int)
    np.add.at(counts, (*cells(frame.position_km), frame.activity), 1)
    grid = np.full((columns, rows), " ")
    for zone in stage.zones:
        for ring_km in zone.rings_km:
            grid[tuple(cells(np.array(ring_km)))] = "."
    grid = np.where(counts.any(axis=2), _LETTERS[counts.argmax(axis=2)], grid)
    return ["".join(row).rstrip() for row in grid.T[::-1]]
