"""The engine's own travel times and distances, for arrays of points."""

import numpy as np

from openhail_core.compiling import direct, entry
from openhail_core.engine.observation_reader import ObservationReader
from openhail_core.engine.travel import seam
from openhail_core.engine.travel.nearby import closest_post
from openhail_core.engine.travel.seam import Travel
from openhail_core.engine.world import world_of
from openhail_core.scenario import travel_estimates
from openhail_core.scenario.settings import Scenario


def measure_drives(
    scenario: Scenario, from_km: np.ndarray, to_km: np.ndarray, at_s: np.ndarray
) -> np.ndarray:
    """Return the three rows of `Drives`. Each point is snapped once, however often it is used."""
    travel = world_of(scenario).travel
    points_km = np.concatenate([from_km.reshape(-1, 2), to_km.reshape(-1, 2)])
    points_km = np.ascontiguousarray(points_km)
    numbers, starts = np.arange(len(points_km), dtype=np.int32), from_km.size // 2
    ends = np.empty((2, *at_s.shape), np.int32)
    ends[0] = numbers[:starts].reshape(from_km.shape[:-1])
    ends[1] = numbers[starts:].reshape(to_km.shape[:-1])
    nodes, out = np.empty_like(numbers), np.empty((3, at_s.size))
    arguments = travel, points_km, nodes, ends.reshape(2, at_s.size), at_s.flatten(), out
    direct(_measure, *arguments, kind=type(travel))(*arguments)
    return out


def nearest_locations(scenario: Scenario, points_km: np.ndarray) -> np.ndarray:
    """Return the location with the shortest drive from each of (n, 2) points."""
    world, found = world_of(scenario), np.empty(len(points_km), np.int64)
    locations = ObservationReader(scenario).scratch.locations
    locations["capacity"] = 1  # so that the search for a post takes any location
    _find_nearest(
        world.travel, world.near_locations, locations, points_km.astype(float, "C"), found
    )
    return found


def mean_km_per_line_km(
    scenario: Scenario, from_km: np.ndarray, to_km: np.ndarray, weights: np.ndarray
) -> float:
    """Return drives' lengths over their straight lines: on streets, that of the given trips."""
    if not seam.keeps_straight_course(world_of(scenario).travel):
        km = measure_drives(scenario, from_km, to_km, np.zeros(len(weights)))[0]
        return max(float(weights @ km / (weights @ np.hypot(*(to_km - from_km).T))), 1.0)
    return travel_estimates.mean_km_per_line_km(scenario.layout, scenario.travel.grid_angle_deg)


@entry
def _find_nearest(
    travel: Travel, near: np.ndarray, locations: np.ndarray, points_km: np.ndarray, out: np.ndarray
) -> None:
    for index in range(len(points_km)):
        place = seam.snap(travel, points_km[index, 0], points_km[index, 1])
        out[index] = closest_post(travel, near, locations, place)[0]


@entry
def _measure(
    travel: Travel,
    points_km: np.ndarray,
    nodes: np.ndarray,
    ends: np.ndarray,
    at_s: np.ndarray,
    out: np.ndarray,
) -> None:
    for index in range(len(points_km)):
        place = seam.snap(travel, points_km[index, 0], points_km[index, 1])
        points_km[index, 0], points_km[index, 1], nodes[index] = place.x_km, place.y_km, place.node
    km_per_effort = seam.usual_km_per_s(travel, 0.0) / seam.effort_per_s(travel, 0.0)
    for index in range(len(at_s)):
        start = seam.place_at(travel, points_km, nodes, ends[0, index])
        way = seam.drive(travel, start, seam.place_at(travel, points_km, nodes, ends[1, index]))
        out[0, index], out[2, index] = way.km, way.effort * km_per_effort
        out[1, index] = seam.arrival_s(travel, at_s[index], way.effort)
