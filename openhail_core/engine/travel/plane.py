"""Travel on the plane: a straight course, lengthened by a detour or a grid of blocks.

seam.py says what each function answers. Effort is kilometres here.
"""

import math
from typing import NamedTuple

import numpy as np

from openhail_core.compiling import inlined
from openhail_core.engine.support.rows import CourseRow, RequestRow, Row
from openhail_core.engine.travel.terms import CONSTANTS, Drive, Place, Progress, slowdown_of
from openhail_core.engine.travel.time_of_day import odometer, set_paces, time_after
from openhail_core.scenario.clock import HOUR_S
from openhail_core.scenario.settings import Scenario
from openhail_core.schema.codes import NONE


class Plane(NamedTuple):
    constants: np.ndarray  # (1,) CONSTANTS


def build_plane(scenario: Scenario) -> Plane:
    layout, table = scenario.layout, np.zeros(1, CONSTANTS)
    constants = table[0]
    set_paces(constants, layout.speed_kmh, HOUR_S)
    constants["detour_factor"] = constants["km_per_line_km"] = layout.detour_factor
    constants["usual_km_per_effort"] = 1.0
    constants["line_km_per_effort"] = 1.0 / layout.detour_factor
    # A grid lengthens a straight line by at most the square root of two.
    across_km = np.ptp(layout.bounds_km, axis=0).sum()
    constants["longest_km"] = across_km * 1.5 * layout.detour_factor + 1
    if (angle_deg := scenario.travel.grid_angle_deg) is not None:
        constants["street_grid"] = True
        constants["grid_cos"] = math.cos(math.radians(angle_deg))
        constants["grid_sin"] = math.sin(math.radians(angle_deg))
    return Plane(table)


@inlined
def straight_km(east_km: float, north_km: float) -> float:
    return math.sqrt(east_km * east_km + north_km * north_km)


@inlined
def snap(plane: Plane, x_km: float, y_km: float) -> Place:
    return Place(x_km, y_km, NONE)


@inlined
def place_at(plane: Plane, points_km: np.ndarray, nodes: np.ndarray, index: int) -> Place:
    return Place(points_km[index, 0], points_km[index, 1], NONE)


@inlined
def observed_place(plane: Plane, x_km: float, y_km: float, node: int) -> Place:
    return Place(x_km, y_km, NONE)


@inlined
def place_of(plane: Plane, row: Row) -> Place:
    return Place(row["x_km"], row["y_km"], NONE)


@inlined
def put_place(plane: Plane, row: Row, place: Place) -> None:
    row["x_km"], row["y_km"] = place.x_km, place.y_km


@inlined
def end_of(plane: Plane, course: CourseRow) -> Place:
    return Place(course["to_x_km"], course["to_y_km"], NONE)


@inlined
def put_end(plane: Plane, course: CourseRow, place: Place) -> None:
    course["to_x_km"], course["to_y_km"] = place.x_km, place.y_km


@inlined
def origin_of(plane: Plane, request: RequestRow) -> Place:
    return Place(request["origin_x_km"], request["origin_y_km"], NONE)


@inlined
def destination_of(plane: Plane, request: RequestRow) -> Place:
    return Place(request["destination_x_km"], request["destination_y_km"], NONE)


@inlined
def snap_request(plane: Plane, request: RequestRow) -> None:
    if math.isnan(request["distance_km"]):
        ends = origin_of(plane, request), destination_of(plane, request)
        request["distance_km"] = distance_km(plane, *ends)


@inlined
def distance_km(plane: Plane, start: Place, end: Place) -> float:
    constants = plane.constants[0]
    cos, sin, factor = constants["grid_cos"], constants["grid_sin"], constants["detour_factor"]
    east_km, north_km = end.x_km - start.x_km, end.y_km - start.y_km
    return _metric_km(constants["street_grid"], cos, sin, factor, east_km, north_km)


@inlined
def prefetch_trip(plane: Plane, request: RequestRow) -> None:
    pass


@inlined
def prefetch_ways_from(plane: Plane, request: RequestRow, part: int) -> None:
    pass


@inlined
def prefetch_course(plane: Plane, course: CourseRow) -> None:
    pass


@inlined
def drive(plane: Plane, start: Place, end: Place) -> Drive:
    km = distance_km(plane, start, end)
    return Drive(km, km)


@inlined
def trip_of(plane: Plane, request: RequestRow) -> Drive:
    return Drive(request["distance_km"], request["distance_km"])


@inlined
def fill_distances_km(plane: Plane, start: Place, ends: np.ndarray, out_km: np.ndarray) -> None:
    # With the constants read before the loop, it is vectorised.
    constants, x_km, y_km = plane.constants[0], ends[0], ends[1]
    cos, sin, factor = constants["grid_cos"], constants["grid_sin"], constants["detour_factor"]
    on_grid = constants["street_grid"]
    for end in range(len(out_km)):
        east_km, north_km = x_km[end] - start.x_km, y_km[end] - start.y_km
        out_km[end] = _metric_km(on_grid, cos, sin, factor, east_km, north_km)


@inlined
def _metric_km(
    on_grid: bool, cos: float, sin: float, factor: float, east_km: float, north_km: float
) -> float:
    if on_grid:
        return (abs(east_km * cos - north_km * sin) + abs(east_km * sin + north_km * cos)) * factor
    return straight_km(east_km, north_km) * factor


@inlined
def most_km_via(plane: Plane, first_km: float, second_km: float) -> float:
    return first_km + second_km + 1e-6


@inlined
def set_out(plane: Plane, course: CourseRow, end: Place, km: float) -> None:
    course["to_x_km"], course["to_y_km"], course["leg_km"] = end.x_km, end.y_km, km


@inlined
def driven_km(plane: Plane, course: CourseRow, time_s: float) -> float:
    constants = plane.constants[0]
    km = odometer(constants, time_s) - odometer(constants, course["start_s"])
    if slowdown_of(course):
        km /= 1.0 + slowdown_of(course)
    return min(max(km, 0.0), course["leg_km"])


@inlined
def progress(plane: Plane, course: CourseRow, time_s: float) -> Progress:
    km = driven_km(plane, course, time_s)
    share = km / course["leg_km"] if km > 0.0 else 0.0
    x_km = course["x_km"] + share * (course["to_x_km"] - course["x_km"])
    y_km = course["y_km"] + share * (course["to_y_km"] - course["y_km"])
    return Progress(Place(x_km, y_km, NONE), km, max(time_s, course["start_s"]))


@inlined
def drive_on(plane: Plane, course: CourseRow, time_s: float) -> float:
    return math.inf


@inlined
def has_driven_by_s(plane: Plane, course: CourseRow, km: float) -> float:
    return time_after(plane.constants[0], course["start_s"], km)


@inlined
def edge_end_s(plane: Plane, course: CourseRow) -> float:
    return -math.inf


@inlined
def position_on_edge(
    plane: Plane, course: CourseRow, time_s: float, turn: Place
) -> tuple[float, float]:
    return turn.x_km, turn.y_km


@inlined
def position_on_way(
    plane: Plane, start: Place, end: Place, way: Drive, effort: float
) -> tuple[float, float, float]:
    share = min(effort / max(way.effort, 1e-12), 1.0)
    x_km = start.x_km + share * (end.x_km - start.x_km)
    return x_km, start.y_km + share * (end.y_km - start.y_km), share * way.km


@inlined
def widest_gap(plane: Plane, from_s: float, to_s: float) -> float:
    constants = plane.constants[0]
    km = odometer(constants, to_s + 1e-5) - odometer(constants, from_s)
    return (km * constants["line_km_per_effort"] + 1e-6) ** 2


@inlined
def gap_to(plane: Plane, start: Place, end: Place) -> float:
    # A gap is a squared straight line here.
    return (start.x_km - end.x_km) ** 2 + (start.y_km - end.y_km) ** 2


@inlined
def flag_within(
    plane: Plane,
    points_km: np.ndarray,
    nodes: np.ndarray,
    end: Place,
    next_end: Place,
    widest: float,
    flags: np.ndarray,
) -> None:
    for index in range(len(points_km)):
        flags[index] = gap_to(plane, place_at(plane, points_km, nodes, index), end) <= widest


@inlined
def widest_gap_in_km(plane: Plane, km: float) -> float:
    return km * km
