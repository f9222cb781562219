"""Giving every edge a length and a time, from whatever the file says of it."""

import numpy as np
import shapely

from openhail_core.errors import DataError
from openhail_core.importing.streets.source import NO_SHAPE, SourceNetwork
from openhail_core.scenario.streets import EDGE_S_RANGE, ROAD_CLASSES

# For a class of which no edge has a speed, in the order of ROAD_CLASSES.
USUAL_KMH = (90.0, 70.0, 50.0, 50.0, 40.0, 30.0, 20.0)
UNCLASSED_KMH = 30.0
CREDIBLE_KMH = (1.0, 160.0)
# A typical edge outside these ranges means another unit, and not an unusual street.
LENGTH_OVER_LINE = (0.01, 100.0)
USUAL_LENGTH_OVER_LINE = (0.8, 2.5)
MOST_ODD_EDGES = 20  # Only in a network as small as this may most streets be winding.
TYPICAL_KMH = (0.5, 200.0)
SHORTEST_LINE_KM = 0.001
S_DECIMALS = 3


def storable_s(time_s: np.ndarray) -> np.ndarray:
    return time_s.round(S_DECIMALS).clip(*EDGE_S_RANGE)


def complete_edges(
    source: SourceNetwork, edges: np.ndarray, node_km: np.ndarray, shapes_km: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """Return a copy of the edges with no length or time missing, and notes on what was assumed."""
    edges = edges.copy()
    line_km = np.hypot(*(node_km[edges["start"]] - node_km[edges["end"]]).T)
    has_shape = edges["shape"] != NO_SHAPE
    line_km[has_shape] = shapely.length(shapes_km)[edges["shape"][has_shape]]
    notes = _check_lengths(source.name, edges["km"], line_km)
    unmeasured, untimed = np.isnan(edges["km"]), np.isnan(edges["time_s"])
    edges["km"][unmeasured] = line_km[unmeasured]
    if (straight := unmeasured & ~has_shape).any() and source.ways is None:
        notes.append(f"{_share(straight)} have no length, and take the straight line.")
    _check_times(source.name, edges[~untimed])

    speed_kmh = np.where(untimed, edges["speed_kmh"], 3600 * edges["km"] / edges["time_s"])
    is_credible = (speed_kmh >= CREDIBLE_KMH[0]) & (speed_kmh <= CREDIBLE_KMH[1])
    has_classes = (edges["road_class"] != ROAD_CLASSES.index("other")).any()
    for road_class, usual_kmh in enumerate(USUAL_KMH):
        in_class = edges["road_class"] == road_class
        known_kmh = speed_kmh[in_class & is_credible]
        assumed_kmh = usual_kmh if has_classes else UNCLASSED_KMH
        speed_kmh[in_class & ~is_credible] = np.median(known_kmh) if len(known_kmh) else assumed_kmh
    edges["time_s"][untimed] = (3600 * edges["km"] / speed_kmh)[untimed]
    if (assumed := untimed & ~is_credible).any():
        notes.append(
            f"{_share(assumed)} have no time and no credible speed, and take the usual speed of "
            "their road class."
        )
    return edges, notes


def _share(is_counted: np.ndarray) -> str:
    return f"{is_counted.sum():,} of the {len(is_counted):,} edges in the area"


def _check_lengths(name: str, km: np.ndarray, line_km: np.ndarray) -> list[str]:
    compared = np.isfinite(km) & (line_km > SHORTEST_LINE_KM)
    ratio = np.median(km[compared] / line_km[compared]) if compared.any() else 1.0
    if USUAL_LENGTH_OVER_LINE[0] <= ratio <= USUAL_LENGTH_OVER_LINE[1]:
        return []
    fault = (
        f"A typical edge of {name} is {ratio:.3g} times as long as the line between its ends. "
        "Check the unit: --column length_m=NAME, length_km=NAME, length_miles=NAME or "
        "length_ft=NAME."
    )
    if compared.sum() > MOST_ODD_EDGES or not LENGTH_OVER_LINE[0] <= ratio <= LENGTH_OVER_LINE[1]:
        raise DataError(fault)
    return [fault]


def _check_times(name: str, timed: np.ndarray) -> None:
    if not len(timed):
        return
    typical_kmh = np.median(3600 * timed["km"] / timed["time_s"])
    if not TYPICAL_KMH[0] <= typical_kmh <= TYPICAL_KMH[1]:
        raise DataError(
            f"By its time, a typical edge of {name} is driven at {typical_kmh:,.1f} km/h. Check "
            "the unit: --column travel_time_s=NAME or travel_time_min=NAME."
        )
