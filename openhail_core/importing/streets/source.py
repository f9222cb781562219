"""A network as a file gives it, before it is cleaned. Every reader returns one."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from openhail_core.importing.report import Tally
from openhail_core.importing.zones import zone_key
from openhail_core.scenario.streets import MOST_NODES

OSM_CREDIT = "© OpenStreetMap contributors (ODbL)"
NO_NODE = NO_SHAPE = -1
MOST_POINTS = 20 * MOST_NODES  # Streets have up to ten points for each node that is kept.
NUDGE_DEG = 1e-7  # of latitude: a centimetre
# One direction of a street. `start` and `end` index the nodes, or are NO_NODE. What the file does
# not give is NaN.
EDGE = np.dtype(
    [
        ("start", np.int64),
        ("end", np.int64),
        ("km", np.float64),
        ("time_s", np.float64),
        ("speed_kmh", np.float64),
        ("road_class", np.int32),
        ("boards", np.bool_),  # whether riders may board along it
        ("shape", np.int64),  # indexes the network's shapes, or is NO_SHAPE
    ]
)


@dataclass(frozen=True, eq=False)
class Nodes:
    """The file's ids, and positions in WGS 84 degrees, which are NaN where there is none."""

    ids: np.ndarray
    longitude: np.ndarray
    latitude: np.ndarray
    crs: str | None = None  # in which the file gave them, if not in degrees

    def set_apart(self) -> "Nodes":
        """Move nodes that share a position a centimetre apart, so that a point can name each.

        They may be the two sides of a street or two levels, which a vehicle cannot jump between.
        """
        order = np.lexsort([self.latitude, self.longitude])
        is_new = (np.diff(self.longitude[order]) != 0) | (np.diff(self.latitude[order]) != 0)
        place = np.append(0, is_new.cumsum())
        latitude = self.latitude.copy()
        latitude[order] += NUDGE_DEG * (np.arange(len(place)) - np.searchsorted(place, place))
        return Nodes(self.ids, self.longitude, latitude, self.crs)

    @cached_property
    def _index_by_id(self) -> dict[str, int]:
        return {_id_key(str(id_)): index for index, id_ in enumerate(self.ids.tolist())}

    def index_of(self, ids: Iterable[str]) -> np.ndarray:
        """Return each id's index, the last if it is repeated, or `NO_NODE`."""
        return np.array([self._index_by_id.get(_id_key(id_), NO_NODE) for id_ in ids], np.int64)

    def lon_lat_of(self, ids: Iterable[str]) -> tuple[np.ndarray, np.ndarray]:
        index = self.index_of(ids)
        return np.append(self.longitude, np.nan)[index], np.append(self.latitude, np.nan)[index]


def _id_key(text: str) -> str:
    # Nearly every id is spelled plainly, and a network has millions to look up.
    return text if text.isdigit() and text[0] != "0" else zone_key(text)


@dataclass(frozen=True, eq=False)
class SourceNetwork:
    name: str  # of the file or files, for messages
    nodes: Nodes
    edges: np.ndarray  # of EDGE
    credit: str = ""
    notes: list[str] = field(default_factory=list)
    # An extract's ways, or a map's lines. They have a node at every bend, which is thinned.
    ways: Tally | None = None
    left_out: Counter[str] = field(default_factory=Counter)  # rows that gave no edge, by reason
    shapes: np.ndarray | None = None  # lines in degrees, in either direction; None where unknown
    may_lack_reverses: bool = False  # whether nothing says that each row leads only one way


def reversed_edges(edges: np.ndarray) -> np.ndarray:
    turned = edges.copy()
    turned["start"], turned["end"] = edges["end"], edges["start"]
    return turned
