"""A city's demand and zones as tables from which compiled code draws in constant time."""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from openhail_core.compiling import entry, inlined
from openhail_core.scenario.city import City, RecordedEnds
from openhail_core.scenario.clock import DAY_START_S, QUARTER_S, QUARTERS_PER_DAY
from openhail_core.scenario.zones import Zones
from openhail_core.schema.records import REQUEST

# Uniform numbers that one request takes: its zone pair, and three for each end point.
UNIFORMS_PER_REQUEST = 7
# Drawn in pieces whose uniform numbers stay in the processor's cache.
_PIECE = 4096


class Choices(NamedTuple):
    """Weighted items in groups. Group g holds the items from `first[g]` up to `first[g + 1]`."""

    first: np.ndarray
    cumulative: np.ndarray  # the share of the group's weight up to and including each item
    guide: np.ndarray  # for the k-th of a group's n items, where to start looking for k / n


class ZoneShapes(NamedTuple):
    by_zone: Choices  # triangles by area
    triangles_km: np.ndarray


class DayPattern(NamedTuple):
    """One weekday. Quarter-hours count from simulated time zero."""

    quarter_ends: np.ndarray  # the share of the day's trips up to each quarter-hour's end
    by_quarter: Choices
    origin: np.ndarray
    destination: np.ndarray


def _choices(group: np.ndarray, weight: np.ndarray, groups: int) -> Choices:
    first = np.searchsorted(group, np.arange(groups + 1))
    cumulative, guide = np.ones(len(group)), np.zeros(len(group), np.int32)
    for start, stop in itertools.pairwise(first):
        if stop > start:
            running = np.cumsum(weight[start:stop], dtype=float)
            if running[-1] > 0:
                cumulative[start:stop] = running / running[-1]
            levels = np.arange(stop - start) / (stop - start)
            guide[start:stop] = start + np.searchsorted(cumulative[start:stop], levels)
    return Choices(first, cumulative, guide)


@functools.lru_cache(maxsize=8)
def zone_shapes(city: City | Zones, merged: bool = False) -> ZoneShapes:
    """Return the zones' triangles; `merged`, as one zone that covers them all."""
    sides = city.triangles_km[:, 1:] - city.triangles_km[:, :1]
    area = np.abs(sides[:, 0, 0] * sides[:, 1, 1] - sides[:, 0, 1] * sides[:, 1, 0])
    zone = np.zeros_like(city.triangle_zone) if merged else city.triangle_zone
    return ZoneShapes(_choices(zone, area, zone.max() + 1), np.array(city.triangles_km))


def weekday_rows(city: City, weekday: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a weekday's rows of the city's demand in simulated order, and their quarter-hours."""
    rows = np.flatnonzero((city.demand_weekday == weekday) & (city.demand_count > 0))
    shift = int(DAY_START_S // QUARTER_S)
    quarter = (city.demand_quarter[rows].astype(np.int64) - shift) % QUARTERS_PER_DAY
    order = np.argsort(quarter, kind="stable")
    return rows[order], quarter[order]


@functools.lru_cache(maxsize=28)
def day_pattern(city: City, weekday: int) -> DayPattern:
    rows, quarter = weekday_rows(city, weekday)
    return pattern_of(city, rows, quarter, city.demand_count[rows])


def pattern_of(city: City, rows: np.ndarray, quarter: np.ndarray, weight: np.ndarray) -> DayPattern:
    running = np.cumsum(np.bincount(quarter, weight, QUARTERS_PER_DAY))
    return DayPattern(
        quarter_ends=running / running[-1],
        by_quarter=_choices(quarter, weight, QUARTERS_PER_DAY),
        origin=city.demand_origin[rows].astype(np.int32),
        destination=city.demand_destination[rows].astype(np.int32),
    )


@inlined
def _guess(choices: Choices, group: int, uniform: float) -> int:
    """Return the item that `uniform` chooses, or one shortly before it."""
    first = choices.first[group]
    return choices.guide[first + int(uniform * (choices.first[group + 1] - first))]


@inlined
def _choose_from(choices: Choices, item: int, uniform: float) -> int:
    while choices.cumulative[item] <= uniform:
        item += 1
    return item


@inlined
def _point_in(shapes: ZoneShapes, zone: int, uniforms: np.ndarray, at: int) -> tuple[float, float]:
    guess = _guess(shapes.by_zone, zone, uniforms[at])
    triangle = _choose_from(shapes.by_zone, guess, uniforms[at])
    # The gaps between two sorted uniform numbers weight the three corners uniformly.
    low, high = min(uniforms[at + 1], uniforms[at + 2]), max(uniforms[at + 1], uniforms[at + 2])
    corner = shapes.triangles_km[triangle]
    return (
        low * corner[0, 0] + (high - low) * corner[1, 0] + (1.0 - high) * corner[2, 0],
        low * corner[0, 1] + (high - low) * corner[1, 1] + (1.0 - high) * corner[2, 1],
    )


@entry
def fill_requests(
    day: DayPattern,
    shapes: ZoneShapes,
    ranks: np.ndarray,
    uniforms: np.ndarray,
    found: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write times of day and end points. `ranks` are sorted uniform numbers, one a request.

    A day's tables outgrow the cache. Each has a short loop of its own, in which the processor
    fetches for many requests at once. `found` is (3, requests) scratch space.
    """
    pairs, origins, destinations = found[0], found[1], found[2]
    cumulative = day.by_quarter.cumulative
    quarter, quarter_start = 0, 0.0
    for index in range(len(out)):
        while day.quarter_ends[quarter] <= ranks[index]:
            quarter_start = day.quarter_ends[quarter]
            quarter += 1
        within = (ranks[index] - quarter_start) / (day.quarter_ends[quarter] - quarter_start)
        out[index]["time_s"] = (quarter + within) * QUARTER_S
        pairs[index] = _guess(day.by_quarter, quarter, uniforms[index * UNIFORMS_PER_REQUEST])
    for index in range(len(out)):
        # The search's first step, without a branch.
        pairs[index] += cumulative[pairs[index]] <= uniforms[index * UNIFORMS_PER_REQUEST]
    for index in range(len(out)):
        uniform = uniforms[index * UNIFORMS_PER_REQUEST]
        pairs[index] = _choose_from(day.by_quarter, pairs[index], uniform)
    for index in range(len(out)):
        origins[index], destinations[index] = (
            day.origin[pairs[index]],
            day.destination[pairs[index]],
        )
    for index in range(len(out)):
        request, at = out[index], index * UNIFORMS_PER_REQUEST
        x_km, y_km = _point_in(shapes, origins[index], uniforms, at + 1)
        request["origin_x_km"], request["origin_y_km"] = x_km, y_km
        x_km, y_km = _point_in(shapes, destinations[index], uniforms, at + 4)
        request["destination_x_km"], request["destination_y_km"] = x_km, y_km
        request["distance_km"] = np.nan


@entry
def _fill_points(
    shapes: ZoneShapes, zones: np.ndarray, uniforms: np.ndarray, out: np.ndarray
) -> None:
    for index in range(len(zones)):
        out[index, 0], out[index, 1] = _point_in(shapes, zones[index], uniforms, 3 * index)


def draw_points(shapes: ZoneShapes, zones: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return a uniform point in each of `zones`, (len(zones), 2)."""
    points_km = np.empty((len(zones), 2))
    _fill_points(shapes, zones.astype(np.int32), random.random(3 * len(zones)), points_km)
    return points_km


def draw_ranked(
    city: City, day: DayPattern, ranks: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Return a request for each of `ranks`, which are sorted uniform numbers."""
    requests, shapes = np.empty(len(ranks), REQUEST), zone_shapes(city)
    found = np.empty((3, min(len(ranks), _PIECE)), np.int32)
    for start in range(0, len(ranks), _PIECE):
        piece = requests[start : start + _PIECE]
        uniforms = random.random(len(piece) * UNIFORMS_PER_REQUEST)
        fill_requests(day, shapes, ranks[start : start + _PIECE], uniforms, found, piece)
        if ends := city.recorded_ends:
            origin, destination = found[1:, : len(piece)].astype(np.int64)
            pair = origin * len(city.zone_ids) + destination
            _move_to_recorded_ends(ends, pair, uniforms.reshape(len(piece), -1)[:, 1:], piece)
    return requests


def _move_to_recorded_ends(
    ends: RecordedEnds, pair: np.ndarray, uniforms: np.ndarray, requests: np.ndarray
) -> None:
    """Put each request near the ends of a recorded trip between its zones, if there is one.

    Riders in neighbouring zones are closer to each other than points spread evenly over them are.
    """
    first, stop = (ends.pair.searchsorted(pair, side) for side in ("left", "right"))
    rows = np.flatnonzero(stop > first)
    uniforms = uniforms[rows]
    trip = first[rows] + (uniforms[:, 0] * (stop - first)[rows]).astype(np.int64)
    angle, radius_km = 2 * np.pi * uniforms[:, 1:3], ends.scatter_km[trip] * uniforms[:, 3:5] ** 0.5
    for axis, (name, turn) in enumerate((("x", np.cos), ("y", np.sin))):
        placed_km = ends.ends_km[trip, :, axis] + radius_km * turn(angle)
        requests[f"origin_{name}_km"][rows], requests[f"destination_{name}_km"][rows] = placed_km.T


def join(parts: list[np.ndarray]) -> np.ndarray:
    """Concatenate requests as bytes, since NumPy would compare the fields of every part."""
    return np.concatenate([part.view(np.uint8) for part in parts]).view(REQUEST)
