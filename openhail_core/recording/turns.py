"""A drive on streets as text: one character for each edge, which says how it left its node.

"0" is the node's first edge, "1" its second, and so on. Most nodes have two, so gzip packs an edge
into under two bits. The pages read these in `streets.js`.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from openhail_core.rendering.basemap import Streets

_FIRST_TURN = ord("0")


class StreetGraph:
    def __init__(self, streets: Streets) -> None:
        self._node_km = np.column_stack([streets.x_km, streets.y_km])
        self._from, self._to = np.array(streets.edge_from), np.array(streets.edge_to)
        self._edge_s = np.array(streets.edge_s)
        self._edge_km = np.array(streets.edge_km or streets.edge_s)  # Only shares of it count.
        self._first_edge = np.searchsorted(self._from, np.arange(len(self._node_km) + 1))

    def turns_of(self, nodes: np.ndarray, offsets: np.ndarray) -> list[str]:
        """Spell each of the paths that `routing.trace_paths` returned."""
        count = len(self._node_km)
        starts = np.delete(nodes, offsets[1:] - 1).astype(np.int64)
        ends = np.delete(nodes, offsets[:-1])
        edges = np.searchsorted(self._from * count + self._to, starts * count + ends)
        codes = edges - self._first_edge[starts] + _FIRST_TURN
        text = codes.astype("<u4").tobytes().decode("utf-32-le")
        return [text[a:b] for a, b in pairwise((offsets - np.arange(len(offsets))).tolist())]

    def edges_of(self, nodes: np.ndarray, turns: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return the drives' edges, one drive after another, and the offset of each drive.

        Raises ValueError if a drive leaves the streets.
        """
        lengths = np.fromiter(map(len, turns), np.int64, len(turns))
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        edges = np.frombuffer("".join(turns).encode("utf-32-le"), "<i4") - np.int64(_FIRST_TURN)
        going = np.flatnonzero(lengths)
        node, at, end = nodes[going], offsets[going], offsets[going + 1]
        if ((node < 0) | (node >= len(self._node_km))).any() or (edges < 0).any():
            raise ValueError("a drive leaves the streets")
        while len(at):
            edges[at] += self._first_edge[node]
            if (edges[at] >= self._first_edge[node + 1]).any():
                raise ValueError("a drive leaves the streets")
            goes_on = at + 1 < end
            node, at, end = self._to[edges[at[goes_on]]], at[goes_on] + 1, end[goes_on]
        return edges, offsets

    def progress(
        self, nodes: np.ndarray, turns: Sequence[str], share: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return where each drive, of one edge or more, has come to after `share` of its time, and
        the share of its length that the edges entered by then make up.
        """
        edges, offsets = self.edges_of(nodes, turns)
        passed_s = np.concatenate([[0.0], np.cumsum(self._edge_s[edges])])
        now_s = passed_s[offsets[:-1]] + share * np.diff(passed_s[offsets])
        at = np.minimum(np.searchsorted(passed_s, now_s, "right"), offsets[1:]) - 1
        start_km, end_km = self._node_km[self._from[edges[at]]], self._node_km[self._to[edges[at]]]
        part = (now_s - passed_s[at]) / self._edge_s[edges[at]]
        passed_km = np.concatenate([[0.0], np.cumsum(self._edge_km[edges])])
        entered_km = passed_km[at + (part > 0)] - passed_km[offsets[:-1]]
        return start_km + part[:, None] * (end_km - start_km), entered_km / np.diff(
            passed_km[offsets]
        )
