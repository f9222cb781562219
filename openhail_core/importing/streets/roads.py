"""From a file's rows or ways to roads, and from roads to edges: one for each open direction."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from openhail_core.errors import DataError
from openhail_core.importing.streets import tags
from openhail_core.importing.streets.fields import UNITS, Cells
from openhail_core.importing.streets.source import EDGE, NO_SHAPE, reversed_edges

MOST_UNREAD_SHARE = 0.01
# The fields of `tags.Road`, less the fault, and what a row may add. What is not given is NaN.
ROAD = np.dtype(
    [
        ("road_class", np.int32),
        *((name, np.bool_) for name in ("boards", "forward", "backward")),
        *((name, np.float64) for name in ("forward_kmh", "backward_kmh", "km", "time_s")),
    ]
)
_GEOFABRIK_ONEWAY = {"F": "yes", "T": "-1"}


@dataclass(frozen=True)
class Rows:
    roads: np.ndarray  # a ROAD for each row; one that is left out leads neither way
    left_out: Counter[str]
    states_directions: bool
    notes: list[str]


def road_array(roads: Iterable[tags.Road]) -> np.ndarray:
    return np.array([(*road[1:], np.nan, np.nan) for road in roads], ROAD)


def read_rows(path: Path, cells: Cells, count: int, only_known_classes: bool = False) -> Rows:
    """Apply the rule of `tags` to each of the rows of a table, a graph or a layer."""
    texts = {key: cells[key] for key in tags.KEYS if key in cells} or {
        "highway": np.full(count, "")
    }
    # GMNS's `directed` says of a row what `oneway` says of a street.
    if (oneway := cells.get("directed", cells.get("oneway"))) is not None:
        words = set(oneway)
        if "B" in words and words <= {"B", "F", "T", ""}:
            oneway = np.array([_GEOFABRIK_ONEWAY.get(word, word) for word in oneway], object)
        texts["oneway"] = oneway
    kinds: dict[tuple[str, ...], int] = {}
    kind = [kinds.setdefault(row, len(kinds)) for row in zip(*texts.values(), strict=True)]
    meanings = [tags.road_of(dict(zip(texts, r, strict=True)), only_known_classes) for r in kinds]
    roads = road_array(meanings)[kind]
    if "reversed" in cells:
        _turn_sides(roads, cells["reversed"], oneway)
    for number, units in UNITS.items():
        for field in reversed([field for field in units if field in cells]):
            given = np.isfinite(cells[field]) & (cells[field] > 0)
            for name in ("forward_kmh", "backward_kmh") if number == "speed_kmh" else (number,):
                roads[name][given] = cells[field][given] * units[field]
    left_out = Counter(fault for index in kind if (fault := meanings[index].fault))
    if oneway is None:
        return Rows(roads, left_out, False, [])
    return Rows(roads, left_out, any(map(tags.direction, set(oneway))), _check_oneway(path, oneway))


def _turn_sides(roads: np.ndarray, reversed_: np.ndarray, oneway: np.ndarray | None) -> None:
    """OSMnx lists a two-way street against its way too, with the way's tags for each side."""
    is_turned = np.isin(reversed_, ("True", "true", "TRUE", "1"))
    if oneway is not None:
        is_turned &= np.array([tags.direction(text) == tags.Direction.BOTH for text in oneway])
    for one, other in (("forward", "backward"), ("forward_kmh", "backward_kmh")):
        turned = roads[is_turned]
        roads[one][is_turned], roads[other][is_turned] = turned[other], turned[one]


def _check_oneway(path: Path, texts: np.ndarray) -> list[str]:
    known = (*tags.BLANKS, tags.CHANGING)
    unread = [text for text in texts if not tags.direction(text) and text.lower() not in known]
    if not unread:
        return []
    fault = f"{len(unread):,} edges of {path} have a oneway such as {unread[0][:40]!r}"
    if len(unread) > MOST_UNREAD_SHARE * len(texts):
        raise DataError(
            f"{fault}, which does not say where they lead. Write yes, no or -1, or pass "
            "--column oneway= to leave the column out."
        )
    return [f"{fault}, which is taken as blank."]


def edges_between(
    roads: np.ndarray, start: np.ndarray, end: np.ndarray, shape: np.ndarray | int = NO_SHAPE
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `EDGE`s of the roads that are open forward, and of those that are backward."""
    forward = np.empty(len(roads), EDGE)
    forward["start"], forward["end"], forward["shape"] = start, end, shape
    for name in ("km", "time_s", "road_class", "boards"):
        forward[name] = roads[name]
    backward = reversed_edges(forward)
    forward["speed_kmh"], backward["speed_kmh"] = roads["forward_kmh"], roads["backward_kmh"]
    return forward[roads["forward"]], backward[roads["backward"]]


def no_road(path: Path, left_out: Counter[str], otherwise: str) -> DataError:
    counts = ", ".join(f"{reason}: {count:,}" for reason, count in left_out.most_common())
    return DataError(f"{path} has no drivable street ({counts or otherwise}).")
