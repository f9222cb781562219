"""The least time and distance between two places, however a vehicle is steered.

Times are the engine's efforts, given as the kilometres that they would cover at its usual speed.
So the bound has one clock, on which a drive takes as long whenever it starts.
"""

import functools
from typing import NamedTuple

import numpy as np
from scipy.sparse import csgraph, csr_array

from openhail_core.compiling import entry, inlined
from openhail_core.engine.travel import seam
from openhail_core.engine.travel.seam import Travel
from openhail_core.engine.world import world_of
from openhail_core.routing import rounded_edges
from openhail_core.routing.tables import MOST_TABLE_NODES
from openhail_core.scenario.layout import Layout
from openhail_core.scenario.settings import Scenario
from openhail_core.scenario.streets import StreetNetwork

_NO_TABLE = np.empty((0, 0), np.float32)
_ROWS_AT_ONCE = 256


class Ways(NamedTuple):
    travel: Travel
    is_plane: bool  # where the engine's own way is also the shortest
    shortest_km: np.ndarray  # (n, n) from node to node; empty on the plane and on large networks
    clock_per_effort: float
    # The least for each kilometre of the straight line.
    km_per_line_km: float
    clock_per_line_km: float


def ways_of(scenario: Scenario) -> Ways:
    travel, streets = world_of(scenario).travel, scenario.layout.streets
    constants = travel.constants[0]
    has_table = streets is not None and len(streets.node_km) <= MOST_TABLE_NODES
    return Ways(
        travel=travel,
        is_plane=streets is None,
        shortest_km=_shortest_km(streets) if has_table else _NO_TABLE,
        clock_per_effort=constants["usual_km_per_effort"],
        km_per_line_km=constants["km_per_line_km"],
        clock_per_line_km=constants["usual_km_per_effort"] / constants["line_km_per_effort"],
    )


@functools.lru_cache(maxsize=1)
def _shortest_km(streets: StreetNetwork) -> np.ndarray:
    """A fastest path is not the shortest: orders by way of locations can make a vehicle's less."""
    count = len(streets.node_km)
    edges = rounded_edges(streets)[1], (streets.edge_from, streets.edge_to)
    graph, table = csr_array(edges, shape=(count, count)), np.empty((count, count), np.float32)
    for rows in np.array_split(np.arange(count), count // _ROWS_AT_ONCE + 1):
        km = csgraph.dijkstra(graph, indices=rows)
        table[rows] = np.where(km.astype(np.float32) > km, km * (1 - 2.0**-23), km)
    return table


@inlined
def least_drive(ways: Ways, tail: np.void, head: np.void) -> tuple[float, float]:
    """Return the least km, and the least time on the clock. No one path need have both."""
    start, end = seam.place_of(ways.travel, tail), seam.place_of(ways.travel, head)
    if ways.is_plane:
        km = seam.distance_km(ways.travel, start, end)
    elif len(ways.shortest_km):
        km = ways.shortest_km[start.node, end.node]
    else:
        km = ways.km_per_line_km * seam.straight_km(end.x_km - start.x_km, end.y_km - start.y_km)
    return km, ways.clock_per_effort * seam.effort_to(ways.travel, start, end)


@entry
def fill_ways_to_posts(ways: Ways, ends: np.ndarray, sites: np.ndarray, outward: bool) -> None:
    """Give each end the least km and time to any site, or from any. Infinite if there is none."""
    for index in range(len(ends)):
        end = ends[index]
        end["post_km"] = end["post_clock_km"] = np.inf
        for site in range(len(sites)):
            tail, head = (end, sites[site]) if outward else (sites[site], end)
            km, clock_km = least_drive(ways, tail, head)
            end["post_km"] = min(end["post_km"], km)
            end["post_clock_km"] = min(end["post_clock_km"], clock_km)


def read_clock(ways: Ways, time_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the clock's kilometres at each time, and how many pass in a second then."""
    clock_km, km_per_s = np.empty((2, np.size(time_s)))
    _fill_clock(ways, np.array(time_s, float).ravel(), clock_km, km_per_s)
    return clock_km.reshape(np.shape(time_s)), km_per_s.reshape(np.shape(time_s))


def most_km(ways: Ways, layout: Layout, from_s: float, to_s: float) -> float:
    """Return the most that a vehicle pays for between two times. It pays an edge on entering it."""
    clock_km = float(np.ptp(read_clock(ways, np.array([from_s, to_s]))[0]))
    if layout.streets is None:
        return clock_km
    edge_s, edge_km = rounded_edges(layout.streets)
    return clock_km / ways.clock_per_effort * (edge_km / edge_s).max() + edge_km.max()


@entry
def _fill_clock(ways: Ways, time_s: np.ndarray, clock_km: np.ndarray, km_per_s: np.ndarray) -> None:
    for index in range(len(time_s)):
        effort = seam.effort_between(ways.travel, 0.0, time_s[index])
        clock_km[index] = ways.clock_per_effort * effort
        km_per_s[index] = seam.usual_km_per_s(ways.travel, time_s[index])


@entry
def fill_trips(ways: Ways, requests: np.ndarray, clock_km: np.ndarray, line_km: np.ndarray) -> None:
    """Write how long each of the engine's requests rides, and the line that its fare is paid on."""
    for index in range(len(requests)):
        request = requests[index]
        start, end = seam.origin_of(ways.travel, request), seam.destination_of(ways.travel, request)
        clock_km[index] = ways.clock_per_effort * seam.trip_of(ways.travel, request).effort
        line_km[index] = seam.straight_km(end.x_km - start.x_km, end.y_km - start.y_km)
