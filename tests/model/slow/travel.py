"""Distances and driving times, on the plane and on streets. Places are (x, y) on both."""

import heapq
import math
from itertools import compress, pairwise
from typing import NamedTuple

from tests.model.slow.by_time import INSTANT_S, ByTime


class Progress(NamedTuple):
    """Where and when a vehicle on its way can first turn, and the km that it has come by then."""

    place: tuple
    time_s: float
    km: float
    edge: tuple | None = None  # the last that it entered: from, to, when it leaves, its time


class Plane:
    def __init__(self, scenario):
        self.keys = scenario.travel
        self.speed_kmh = ByTime(self.keys.speed_kmh_by_time, scenario.fleet.speed_kmh)

    def snap(self, point):
        return tuple(point)

    kerb = snap

    def distance_km(self, start, end):
        east, north = end[0] - start[0], end[1] - start[1]
        if self.keys.grid_angle_deg is None:
            return self.keys.detour_factor * math.sqrt(east * east + north * north)
        angle = math.radians(self.keys.grid_angle_deg)
        along_street = east * math.cos(angle) - north * math.sin(angle)
        along_avenue = east * math.sin(angle) + north * math.cos(angle)
        return self.keys.detour_factor * (abs(along_street) + abs(along_avenue))

    def arrival_s(self, start_s, start, end, km=None, traffic=1.0):
        """`km` is a trip's own length."""
        km = self.distance_km(start, end) if km is None else km
        return self.speed_kmh.gained_by_s(start_s, km * traffic * 3600)

    def seconds_at(self, time_s, km):
        return km * 3600 / self.speed_kmh.at(time_s)

    def position(self, turn, edge, time_s):
        return turn

    def drive(self, start_s, start, end, until_s, whole_km=None, traffic=1.0):
        whole_km = self.distance_km(start, end) if whole_km is None else whole_km
        km = min(whole_km, self.speed_kmh.gained(start_s, until_s) / 3600 / traffic)
        share = km / whole_km if whole_km else 1
        return Progress(_between(start, end, share), until_s, km)


class Streets:
    def __init__(self, scenario):
        network = scenario.load_streets()
        self.nodes = [tuple(point) for point in network.node_km.tolist()]
        self.kerbs = list(compress(self.nodes, network.node_boards))
        self.index = {point: node for node, point in enumerate(self.nodes)}
        columns = (network.edge_from, network.edge_to, network.edge_s, network.edge_km)
        self.edges = {
            (start, end): (round(seconds * 2**14) / 2**14, round(km * 2**18) / 2**18)
            for start, end, seconds, km in zip(*(each.tolist() for each in columns), strict=True)
        }
        self.ways_to = [self._ways_to(goal) for goal in range(len(self.nodes))]
        paces = {f"{hour}:00": pace for hour, pace in enumerate(network.speed_factor_by_hour or ())}
        if factors := scenario.travel.time_factor_by_time:
            paces = {time: 1 / factor for time, factor in factors.items()}
        self.pace = ByTime(paces, 1.0)

    def _ways_to(self, goal):
        """Return each node's (seconds, km, next node), the least in that order, by Dijkstra."""
        ways, queue = {}, [(0.0, 0.0, goal, goal)]
        while queue:
            seconds, km, next_node, node = heapq.heappop(queue)
            if node not in ways:
                ways[node] = seconds, km, next_node
                for (start, end), (edge_s, edge_km) in self.edges.items():
                    if end == node:
                        heapq.heappush(queue, (seconds + edge_s, km + edge_km, node, start))
        return ways

    def _way(self, start, end):
        return self.ways_to[self.index[tuple(end)]][self.index[tuple(start)]]

    def snap(self, point):
        return _nearest(self.nodes, point)

    def kerb(self, point):
        return _nearest(self.kerbs, point)

    def distance_km(self, start, end):
        return self._way(start, end)[1]

    def arrival_s(self, start_s, start, end, km=None, traffic=1.0):
        return self.pace.gained_by_s(start_s, self.own_s(start, end) * traffic)

    def own_s(self, start, end):
        return self._way(start, end)[0]

    def seconds_at(self, time_s, own_s):
        return own_s / self.pace.at(time_s)

    def position(self, turn, edge, time_s):
        if not edge or edge[2] <= time_s:
            return turn
        start, end, end_s, edge_s = edge
        return _between(start, end, 1 - self.pace.gained(time_s, end_s) / edge_s)

    def path(self, start, end):
        places = [tuple(start)]
        while places[-1] != tuple(end):
            places.append(self.nodes[self._way(places[-1], end)[2]])
        return places

    def drive(self, start_s, start, end, until_s, whole_km=None, traffic=1.0):
        place, time_s, km, edge = start, start_s, 0.0, None
        for here, there in pairwise(self.path(start, end)):
            if time_s >= until_s - INSTANT_S:
                break
            edge_s, edge_km = self.edges[self.index[here], self.index[there]]
            edge_s *= traffic
            place, time_s, km = there, self.pace.gained_by_s(time_s, edge_s), km + edge_km
            edge = here, there, time_s, edge_s
        return Progress(place, max(time_s, until_s), km, edge)


def _nearest(places, point):
    return min(places, key=lambda at: (at[0] - point[0]) ** 2 + (at[1] - point[1]) ** 2)


def _between(start, end, share):
    return tuple(here + share * (there - here) for here, there in zip(start, end, strict=True))
