"""Travel on a street network: from node to node along fastest paths.

seam.py says what each function answers. Effort is the seconds that the network gives its edges.
A course keeps the node that its vehicle reaches next, which `drive_on` moves along the path.
"""

import math
from typing import NamedTuple

import numpy as np

from openhail_core.compiling import inlined, kernel
from openhail_core.engine.support.prefetch import prefetch_row
from openhail_core.engine.support.rows import CourseRow, RequestRow, Row
from openhail_core.engine.support.scalars import as_int
from openhail_core.engine.travel.plane import straight_km
from openhail_core.engine.travel.terms import (
    CONSTANTS,
    Drive,
    Place,
    Progress,
    edge_slowdown_of,
    put_edge_slowdown,
    slowdown_of,
)
from openhail_core.engine.travel.time_of_day import fastest_pace, odometer, set_paces, time_after
from openhail_core.routing import queries
from openhail_core.routing.building import fastest_paths_of
from openhail_core.routing.queries import TICK_S, UNIT_KM, FastestPaths
from openhail_core.scenario.city_format import read_only
from openhail_core.scenario.clock import INSTANT_S
from openhail_core.scenario.settings import Scenario
from openhail_core.schema.records import record

# What rows gain on streets. `edge` is the last that the vehicle entered, and it leaves that at
# `edge_end_s`. It can next turn at `next_node`, at `next_s`, having come `next_km` by then.
PLACE_FIELDS = record(i4="node")
REQUEST_FIELDS = record(i4="origin_node destination_node")
COURSE_FIELDS = record(i4="node to_node next_node edge", f8="next_s next_km next_effort edge_end_s")

_TICKS_A_CACHE_LINE = 16
_PREFETCHED_NEAR_NODES, _NEAR_NODES_A_CACHE_LINE = 60, 5
_VEHICLES_A_PART, _TICKS_A_PART = 64, 160  # 2,000 vehicles fetch a whole row of Manhattan


class Streets(NamedTuple):
    constants: np.ndarray  # (1,) CONSTANTS
    paths: FastestPaths
    node_boards: np.ndarray  # (n,) uint8


def build_streets(scenario: Scenario) -> Streets:
    layout, table = scenario.layout, np.zeros(1, CONSTANTS)
    assert layout.streets is not None
    paths, constants = fastest_paths_of(layout.streets), table[0]
    set_paces(constants, layout.street_pace, 1.0)
    edges, node_km = paths.edges, layout.streets.node_km
    line_km = np.hypot(*(node_km[edges["to_node"]] - node_km[edges["from_node"]]).T)
    constants["km_per_line_km"] = (edges["km"] / line_km).min()
    constants["usual_km_per_effort"] = edges["km"].sum() / edges["time_s"].sum()
    constants["line_km_per_effort"] = paths.constants[0]["top_km_per_s"]
    constants["longest_km"] = paths.constants[0]["most_km"]
    boards = layout.streets.node_boards
    if scenario.rules_version < 3:
        boards = read_only(np.ones_like(boards))
    return Streets(table, paths, boards)


@inlined
def _place(streets: Streets, node: int) -> Place:
    return Place(streets.paths.nodes[node]["x_km"], streets.paths.nodes[node]["y_km"], node)


@inlined
def snap(streets: Streets, x_km: float, y_km: float) -> Place:
    return _place(streets, queries.nearest_node(streets.paths, x_km, y_km))


@inlined
def _kerb(streets: Streets, x_km: float, y_km: float) -> Place:
    node = queries.nearest_marked_node(streets.paths, streets.node_boards, x_km, y_km)
    return _place(streets, node)


@inlined
def place_at(streets: Streets, points_km: np.ndarray, nodes: np.ndarray, index: int) -> Place:
    return observed_place(streets, points_km[index, 0], points_km[index, 1], nodes[index])


@inlined
def observed_place(streets: Streets, x_km: float, y_km: float, node: int) -> Place:
    # Anybody may have made the observation.
    return Place(x_km, y_km, min(max(as_int(node), 0), len(streets.paths.nodes) - 1))


@inlined
def place_of(streets: Streets, row: Row) -> Place:
    return Place(row["x_km"], row["y_km"], as_int(row["node"]))


@inlined
def put_place(streets: Streets, row: Row, place: Place) -> None:
    row["x_km"], row["y_km"], row["node"] = place.x_km, place.y_km, place.node


@inlined
def end_of(streets: Streets, course: CourseRow) -> Place:
    return Place(course["to_x_km"], course["to_y_km"], as_int(course["to_node"]))


@inlined
def put_end(streets: Streets, course: CourseRow, place: Place) -> None:
    course["to_x_km"], course["to_y_km"], course["to_node"] = place.x_km, place.y_km, place.node


@inlined
def origin_of(streets: Streets, request: RequestRow) -> Place:
    return Place(request["origin_x_km"], request["origin_y_km"], as_int(request["origin_node"]))


@inlined
def destination_of(streets: Streets, request: RequestRow) -> Place:
    node = as_int(request["destination_node"])
    return Place(request["destination_x_km"], request["destination_y_km"], node)


@inlined
def snap_request(streets: Streets, request: RequestRow) -> None:
    origin = _kerb(streets, request["origin_x_km"], request["origin_y_km"])
    end = _kerb(streets, request["destination_x_km"], request["destination_y_km"])
    request["origin_x_km"], request["origin_y_km"], request["origin_node"] = origin
    request["destination_x_km"], request["destination_y_km"], request["destination_node"] = end
    request["distance_km"] = distance_km(streets, origin, end)


@inlined
def distance_km(streets: Streets, start: Place, end: Place) -> float:
    return queries.path_km(streets.paths, start.node, end.node)


@inlined
def effort_to(streets: Streets, start: Place, end: Place) -> float:
    return queries.path_s(streets.paths, start.node, end.node)


@inlined
def effort_from(streets: Streets, start: Place, end: Place) -> float:
    return queries.path_from_s(streets.paths, start.node, end.node)


@inlined
def prefetch_trip(streets: Streets, request: RequestRow) -> None:
    if queries.has_table(streets.paths):
        prefetch_row(streets.paths.to_ticks[request["destination_node"]], request["origin_node"])


@inlined
def prefetch_ways_from(streets: Streets, request: RequestRow, part: int) -> None:
    from_ticks, first = streets.paths.from_ticks, 2 * _TICKS_A_CACHE_LINE * part
    if first < len(from_ticks):
        for node in (first, first + _TICKS_A_CACHE_LINE):
            prefetch_row(from_ticks[request["origin_node"]], node)
            prefetch_row(from_ticks[request["destination_node"]], node)


@inlined
def prefetch_course(streets: Streets, course: CourseRow) -> None:
    paths, node = streets.paths, as_int(course["next_node"])
    prefetch_row(paths.nodes, node)
    if queries.has_table(paths):
        prefetch_row(paths.to_exits[course["to_node"]], node)


@inlined
def drive(streets: Streets, start: Place, end: Place) -> Drive:
    return Drive(distance_km(streets, start, end), effort_to(streets, start, end))


@inlined
def trip_of(streets: Streets, request: RequestRow) -> Drive:
    ends = as_int(request["origin_node"]), as_int(request["destination_node"])
    return Drive(request["distance_km"], queries.path_s(streets.paths, *ends))


@inlined
def fill_distances_km(streets: Streets, start: Place, ends: np.ndarray, out_km: np.ndarray) -> None:
    for end in range(len(out_km)):
        out_km[end] = queries.path_km(streets.paths, start.node, as_int(ends[2, end]))


@inlined
def most_km_via(streets: Streets, first_km: float, second_km: float) -> float:
    # A fastest path may be longer than a slower one by way of a third place.
    return streets.constants[0]["longest_km"] + second_km


@inlined
def set_out(streets: Streets, course: CourseRow, end: Place, km: float) -> None:
    course["to_x_km"], course["to_y_km"], course["to_node"] = end.x_km, end.y_km, end.node
    course["leg_km"], course["next_km"], course["next_effort"] = km, 0.0, 0.0
    course["next_node"], course["next_s"] = course["node"], course["start_s"]


@inlined
def driven_km(streets: Streets, course: CourseRow, time_s: float) -> float:
    return course["next_km"]


@inlined
def driven_effort(streets: Streets, course: CourseRow, time_s: float) -> float:
    return course["next_effort"]


@inlined
def progress(streets: Streets, course: CourseRow, time_s: float) -> Progress:
    place = _place(streets, as_int(course["next_node"]))
    return Progress(place, course["next_km"], max(course["next_s"], time_s))


@inlined
def drive_on(streets: Streets, course: CourseRow, time_s: float) -> float:
    paths, end = streets.paths, as_int(course["to_node"])
    while course["next_node"] != end:
        if course["next_s"] + INSTANT_S > time_s:
            return course["next_s"] + INSTANT_S
        course["edge"] = queries.next_edge(paths, as_int(course["next_node"]), end)
        edge = paths.edges[course["edge"]]
        course["next_node"] = edge["to_node"]
        course["next_km"] += edge["km"]
        course["next_effort"] += edge["time_s"]
        effort = course["next_effort"] * (1.0 + slowdown_of(course))
        course["next_s"] = time_after(streets.constants[0], course["start_s"], effort)
        course["edge_end_s"] = course["next_s"]
        put_edge_slowdown(course, slowdown_of(course))
    return math.inf


@inlined
def has_driven_by_s(streets: Streets, course: CourseRow, km: float) -> float:
    return -math.inf if course["next_km"] >= km - 1e-9 else math.inf


@inlined
def edge_end_s(streets: Streets, course: CourseRow) -> float:
    return course["edge_end_s"]


@inlined
def position_on_edge(
    streets: Streets, course: CourseRow, time_s: float, turn: Place
) -> tuple[float, float]:
    if course["edge_end_s"] <= time_s:
        return turn.x_km, turn.y_km
    constants, edge = streets.constants[0], streets.paths.edges[course["edge"]]
    left = odometer(constants, course["edge_end_s"]) - odometer(constants, time_s)
    left /= 1.0 + edge_slowdown_of(course)
    return _along(streets.paths.nodes, edge, max(1.0 - left / edge["time_s"], 0.0))


@inlined
def position_on_way(
    streets: Streets, start: Place, end: Place, way: Drive, effort: float
) -> tuple[float, float, float]:
    node, km = start.node, 0.0
    while node != end.node:
        edge = streets.paths.edges[queries.next_edge(streets.paths, node, end.node)]
        if effort < edge["time_s"]:
            x_km, y_km = _along(streets.paths.nodes, edge, effort / edge["time_s"])
            return x_km, y_km, km + edge["km"] * effort / edge["time_s"]
        node, km, effort = as_int(edge["to_node"]), km + edge["km"], effort - edge["time_s"]
    return end.x_km, end.y_km, km


@inlined
def _along(nodes: np.ndarray, edge: Row, share: float) -> tuple[float, float]:
    start, end = nodes[edge["from_node"]], nodes[edge["to_node"]]
    x_km = start["x_km"] + share * (end["x_km"] - start["x_km"])
    return x_km, start["y_km"] + share * (end["y_km"] - start["y_km"])


@inlined
def near_count(streets: Streets) -> int:
    return streets.paths.near_nodes.shape[1]


@inlined
def near_node(streets: Streets, end: Place, rank: int) -> tuple[int, Drive]:
    near = streets.paths.near_nodes[np.uint64(end.node), np.uint64(rank)]
    return as_int(near["node"]), Drive(near["units"] * UNIT_KM, near["ticks"] * TICK_S)


@inlined
def prefetch_near(streets: Streets, end: Place) -> None:
    for rank in range(0, _PREFETCHED_NEAR_NODES, _NEAR_NODES_A_CACHE_LINE):
        prefetch_row(streets.paths.near_nodes[end.node], rank)


@inlined
def least_s_per_effort(streets: Streets, from_s: float, to_s: float) -> float:
    return 1.0 / fastest_pace(streets.constants[0], from_s, to_s)


@inlined
def prefetch_drive(streets: Streets, node: int, end: Place) -> None:
    if queries.has_table(streets.paths):
        prefetch_row(streets.paths.to_ticks[end.node], node)
        prefetch_row(streets.paths.to_units[end.node], node)


@inlined
def widest_gap(streets: Streets, from_s: float, to_s: float) -> float:
    return odometer(streets.constants[0], to_s + 1e-5) - odometer(streets.constants[0], from_s)


@inlined
def widest_gap_in_km(streets: Streets, km: float) -> float:
    return math.inf  # A short way may be slow.


@inlined
def gap_to(streets: Streets, start: Place, end: Place) -> float:
    # A gap is the effort here, or without a table the least that the straight line allows.
    if queries.has_table(streets.paths):
        return effort_to(streets, start, end)
    return _line_gap(streets, start.x_km, start.y_km, end)


@inlined
def _line_gap(streets: Streets, x_km: float, y_km: float, end: Place) -> float:
    per_km = (1.0 - 1e-9) / streets.constants[0]["line_km_per_effort"]
    return per_km * straight_km(x_km - end.x_km, y_km - end.y_km)


@inlined
def flag_within(
    streets: Streets,
    points_km: np.ndarray,
    nodes: np.ndarray,
    end: Place,
    next_end: Place,
    widest: float,
    flags: np.ndarray,
) -> None:
    if queries.has_table(streets.paths):
        table = streets.paths.to_ticks
        most_ticks = np.int32(np.floor(min(max(-1.0, widest / TICK_S), 2.0**31 - 1)))
        _flag_by_table(table[end.node], table[next_end.node], nodes, most_ticks, flags)
        return
    for index in range(len(points_km)):
        flags[index] = _line_gap(streets, points_km[index, 0], points_km[index, 1], end) <= widest


@kernel
def _flag_by_table(
    ticks: np.ndarray, next_ticks: np.ndarray, nodes: np.ndarray, most: np.int32, flags: np.ndarray
) -> None:
    """Waiting for a row takes longer than the pass, so the next is fetched meanwhile, in parts."""
    last = np.uint32(len(ticks) - 1)
    for start in range(0, len(nodes), _VEHICLES_A_PART):
        ahead = start // _VEHICLES_A_PART * _TICKS_A_PART
        for node in range(ahead, min(ahead + _TICKS_A_PART, len(ticks)), _TICKS_A_CACHE_LINE):
            prefetch_row(next_ticks, node)
        part, part_flags = nodes[start : start + _VEHICLES_A_PART], flags[start:]
        for index in range(len(part)):
            part_flags[index] = ticks[min(np.uint32(part[index]), last)] <= most
