"""Finds each end's most valuable link among all pairs, by branch and bound in a k-d tree.

A link's value is the sum of both ends' `worth`, less the cost of its distance. One that goes by
way of a post is longer and also gets both ends' `credit`. The search is the same from either side.
"""

import math
from typing import NamedTuple

import numpy as np

from openhail_core.compiling import entry, inlined
from openhail_core.engine.travel.seam import straight_km
from openhail_core.experiments.bound.travel import Ways, least_drive

VALUE = np.dtype([("worth", "f8"), ("credit", "f8")])
FOUND = np.dtype([("value", "f8"), ("partner", "i8"), ("km", "f8"), ("charges", "?")], align=True)
# The best case of the ends in a node. Node n has the children 2n and 2n + 1; the root is 1.
_BOX = np.dtype(
    [
        *[(name, "f8") for name in ("x_low", "x_high", "y_low", "y_high")],
        *[(name, "f8") for name in ("clock_km", "post_km", "post_clock_km")],
        *[("worth", "f8"), ("worth_with_credit", "f8"), ("period", "i8")],
    ]
)
_LEAF_SIZE = 12
# Waiting is free, so a km of time separates ends much less than a km of street.
_TIME_WEIGHT = 0.1


class Terms(NamedTuple):
    """What a link costs, and which links exist."""

    per_km: np.ndarray  # (P, P): the least cost of a km driven between two periods, either way
    ways: Ways
    in_order: bool


class EndTree:
    """Heads or tails, arranged for search."""

    def __init__(self, ends: np.ndarray, are_heads: bool) -> None:
        self._are_heads = are_heads
        if not len(ends):
            # In place of none stands one that nothing can reach.
            ends = np.zeros(1, ends.dtype)
            ends["clock_km"] = -np.inf
        points = np.column_stack([ends["x_km"], ends["y_km"], ends["clock_km"] * _TIME_WEIGHT])
        parts = [np.arange(len(ends))]
        while len(parts) * _LEAF_SIZE < len(ends):
            parts = [half for part in parts for half in _halve(points, part)]
        self._order = np.concatenate(parts)
        self._ends = ends[self._order]
        self._first = np.cumsum([0, *map(len, parts)])
        self._boxes = np.zeros(2 * len(parts), _BOX)
        for axis in "xy":
            self._fill(f"{axis}_low", np.minimum, self._ends[f"{axis}_km"])
            self._fill(f"{axis}_high", np.maximum, self._ends[f"{axis}_km"])
        self._fill("clock_km", np.maximum, self._ends["clock_km"])
        for name in ("post_km", "post_clock_km"):
            self._fill(name, np.minimum, self._ends[name])
        # The period of the end that leaves the most time: the latest head or the earliest tail.
        by_clock = np.argsort(ends["clock_km"])
        rank = np.searchsorted(ends["clock_km"][by_clock], self._boxes["clock_km"][1:])
        self._boxes["period"][1:] = ends["period"][by_clock[rank]]

    def best_links(
        self,
        values: np.ndarray,
        others: np.ndarray,
        other_values: np.ndarray,
        floor: np.ndarray | float,
        terms: Terms,
    ) -> np.ndarray:
        """Return FOUND rows for `others`: the best link to our ends, whose VALUE rows are `values`.

        Where none is worth more than `floor`, the value is the floor and the partner −1.
        """
        values = values[self._order] if len(values) else np.zeros(1, VALUE)
        self._fill("worth", np.maximum, values["worth"])
        self._fill("worth_with_credit", np.maximum, values["worth"] + values["credit"])
        found = np.zeros(len(others), FOUND)
        found["value"], found["partner"] = floor, -1
        tree = (self._boxes, self._first, self._order, self._ends, values, self._are_heads)
        _search(tree, others, other_values, terms, found, np.zeros(128, np.int64), np.zeros(128))
        return found

    def _fill(self, name: str, combine: np.ufunc, values: np.ndarray) -> None:
        level = combine.reduceat(values, self._first[:-1])
        while len(level):
            self._boxes[name][len(level) : 2 * len(level)] = level
            level = combine(level[:-1:2], level[1::2])


def _halve(points: np.ndarray, part: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    own, middle = points[part], len(part) // 2
    part = part[np.argpartition(own[:, np.ptp(own, axis=0).argmax()], middle)]
    return part[:middle], part[middle:]


@inlined
def _best_case(box: np.void, end: np.void, value: np.void, terms: Terms) -> float:
    """Return a value that no link from `end` into `box` exceeds."""
    east_km = max(box["x_low"] - end["x_km"], end["x_km"] - box["x_high"], 0.0)
    north_km = max(box["y_low"] - end["y_km"], end["y_km"] - box["y_high"], 0.0)
    line_km, time_km = straight_km(east_km, north_km), end["clock_km"] + box["clock_km"]
    km = line_km * terms.ways.km_per_line_km
    if line_km * terms.ways.clock_per_line_km > time_km:
        return -math.inf
    per_km = terms.per_km[end["period"], box["period"]]
    best = box["worth"] - per_km * km
    by_post_km = max(km, end["post_km"] + box["post_km"])
    if end["post_clock_km"] + box["post_clock_km"] <= time_km:
        best = max(best, box["worth_with_credit"] + value["credit"] - per_km * by_post_km)
    return best + value["worth"]


@entry
def _search(
    tree: tuple,
    others: np.ndarray,
    other_values: np.ndarray,
    terms: Terms,
    found: np.ndarray,
    stack: np.ndarray,
    promise: np.ndarray,
) -> None:
    boxes, first, order, ends, values, are_heads = tree
    leaves = len(first) - 1
    for index in range(len(others)):
        end, value, best = others[index], other_values[index], found[index]
        stack[0], promise[0], height = 1, math.inf, 1
        while height:
            height -= 1
            node = stack[height]
            if promise[height] <= best["value"]:
                continue
            if node < leaves:
                left = _best_case(boxes[2 * node], end, value, terms)
                right = _best_case(boxes[2 * node + 1], end, value, terms)
                better = 2 * node + (right > left)
                stack[height], promise[height] = better ^ 1, min(left, right)
                stack[height + 1], promise[height + 1] = better, max(left, right)
                height += 2
                continue
            for row in range(first[node - leaves], first[node - leaves + 1]):
                partner = ends[row]
                time_km = end["clock_km"] + partner["clock_km"]
                ahead = end["rank"] + partner["rank"]
                if time_km < 0 or ahead == 0 or (ahead < 0 and terms.in_order):
                    continue
                tail, head = (end, partner) if are_heads else (partner, end)
                km, drive_km = least_drive(terms.ways, tail, head)
                if drive_km > time_km:
                    continue
                per_km = terms.per_km[end["period"], partner["period"]]
                gain, charges = -per_km * km, False
                by_post_km = max(km, end["post_km"] + partner["post_km"])
                if end["post_clock_km"] + partner["post_clock_km"] <= time_km:
                    by_post = value["credit"] + values[row]["credit"] - per_km * by_post_km
                    if by_post > gain:
                        gain, km, charges = by_post, by_post_km, True
                gain += value["worth"] + values[row]["worth"]
                if gain > best["value"]:
                    best["value"], best["partner"] = gain, order[row]
                    best["km"], best["charges"] = km, charges
