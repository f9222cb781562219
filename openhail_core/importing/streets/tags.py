"""Who may drive where: the one rule for every kind of file, in the words of OpenStreetMap's tags.

A value may be a list, such as `['30', '50']`, where OSMnx has joined ways. A street is then open
only if each part of it is.
"""

import math
import re
from collections.abc import Mapping
from enum import IntEnum
from functools import lru_cache
from statistics import harmonic_mean
from typing import NamedTuple

from openhail_core.importing.streets.speed_limits import limit_kmh
from openhail_core.scenario.streets import OTHER_CLASS, ROAD_CLASSES

NOT_FOR_CARS, CLOSED_TO_TAXIS = "not a road for cars", "closed to taxis"
BLANKS = ("", "nan", "na", "n/a", "none", "null")

CLASS_OF_HIGHWAY = {
    **{name: index for index, name in enumerate(ROAD_CLASSES[:OTHER_CLASS])},
    **{f"{name}_link": index for index, name in enumerate(ROAD_CLASSES[:5])},
    "unclassified": ROAD_CLASSES.index("residential"),
    "living_street": OTHER_CLASS,
    "road": OTHER_CLASS,
}
# These are driven only where a tag admits taxis by name, as at a bus gate.
OPENED_BY_A_TAG = {"service", "busway", "pedestrian"}
_WITHOUT_CARS = OPENED_BY_A_TAG | set(
    "footway steps path cycleway bridleway track corridor elevator escalator platform raceway "  # noqa: SIM905
    "bus_guideway bus_stop escape emergency_bay via_ferrata ladder crossing rest_area services "
    "construction proposed planned abandoned disused razed no "
    # Planning models have these too.
    "sidewalk crosswalk walkway bikeway trail railway rail tram subway light_rail ferry aeroway "
    "connector centroid_connector".split()
)
_HIGHWAY_OF_WORD = {
    **dict.fromkeys(("freeway", "interstate", "expressway"), "motorway"),
    **dict.fromkeys(("ramp", "on_ramp", "off_ramp"), "motorway_link"),
    **dict.fromkeys(("arterial", "major_arterial", "principal_arterial"), "primary"),
    "minor_arterial": "secondary",
    "collector": "tertiary",
    "local": "residential",
}

# From the most specific to the least. The first that a way has a tag for decides.
MODES = ("taxi", "psv", "motorcar", "motor_vehicle", "vehicle", "access")
_ONEWAY_KEYS = (*(f"oneway:{mode}" for mode in MODES[:-1]), "oneway")
SIDES = ("forward", "backward")
_CLOSED = {"no", "private", "permit", "agricultural", "forestry", "emergency", "military"}
_CLOSED |= {"delivery", "bus", "false"}
# What GMNS's `allowed_uses` and MATSim's `modes` call a car.
_CAR_USE = re.compile(r"all|auto|car|taxi|drt|drive|passenger|motor_vehicle|sov|hov\d?\+?")
_LIMIT_KEYS = ("maxspeed", "maxspeed:type", "source:maxspeed", "zone:maxspeed", "zone:traffic")
_NO = {"no", "false", "f", "n", "0", "0.0"}
# A one-way street that changes direction during the day suits neither direction all day.
CHANGING = "reversible"
KEYS = (
    *("highway", "junction", "area", "tunnel", "motorroad", "allowed_uses"),
    *MODES,
    *_ONEWAY_KEYS,
    *_LIMIT_KEYS,
    *(f"{key}:{side}" for key in (*MODES, "maxspeed") for side in SIDES),
)
_KEY_SET = frozenset(KEYS)

Tags = Mapping[str, str]


class Direction(IntEnum):
    """The ways in which a street may be driven, relative to the order of its nodes."""

    UNSTATED = 0
    FORWARD = 1
    BACKWARD = 2
    BOTH = 3


# T and F are left out: they are true and false to R, but backward and forward in shapefiles.
DIRECTION_OF_WORD = {
    **dict.fromkeys(("yes", "true", "y", "1", "1.0", "ft"), Direction.FORWARD),
    **dict.fromkeys(("-1", "-1.0", "reverse", "tf"), Direction.BACKWARD),
    **dict.fromkeys(("no", "false", "n", "0", "0.0", "alternating", "b", "both"), Direction.BOTH),
}


class Road(NamedTuple):
    """What a street's tags mean for a taxi. Forward is the order of its nodes."""

    fault: str = ""  # why it is left out
    road_class: int = OTHER_CLASS
    boards: bool = False  # whether riders may board and alight
    forward: bool = False
    backward: bool = False
    forward_kmh: float = math.nan
    backward_kmh: float = math.nan


def road_of(tags: Tags, only_known_classes: bool = False) -> Road:
    """A class that is missing or unknown is driven, unless `only_known_classes` is set."""
    kept = tuple((key, value) for key, value in tags.items() if key in _KEY_SET and value)
    return _road_of(kept, only_known_classes)


@lru_cache(maxsize=2**14)
def _road_of(pairs: tuple[tuple[str, str], ...], only_known_classes: bool) -> Road:
    tags = {key: value for key, value in pairs if value.strip().lower() not in BLANKS}
    kinds = _kinds(tags.get("highway", ""))
    is_admitted = any(key.partition(":")[0] in MODES[:2] and _is_open(tags[key]) for key in tags)
    barred = kinds & _WITHOUT_CARS
    if only_known_classes:
        barred = kinds - CLASS_OF_HIGHWAY.keys()
    if barred - (OPENED_BY_A_TAG if is_admitted else set()):
        return Road(NOT_FOR_CARS)
    uses = re.findall(r"[\w+]+", tags.get("allowed_uses", "all").lower())
    forward, backward = (_may_drive(tags, kinds, side) for side in SIDES)
    if "yes" in values(tags.get("area", "")) or not any(map(_CAR_USE.fullmatch, uses)):
        return Road(NOT_FOR_CARS)
    if not (forward or backward):
        return Road(CLOSED_TO_TAXIS)
    boards = not (
        any(kind == "motorway" or kind.endswith("_link") for kind in kinds)
        or any(key in tags and set(values(tags[key])) - _NO for key in ("tunnel", "motorroad"))
    )
    # Of several classes, the largest road's.
    road_class = min(CLASS_OF_HIGHWAY.get(kind, OTHER_CLASS) for kind in kinds)
    return Road("", road_class, boards, forward, backward, *(_limit(tags, side) for side in SIDES))


def _parts(text: str) -> list[str]:
    """Split a list, as Python, JSON or QGIS writes it, into the values of the ways."""
    text = " ".join(text.lower().split()).strip("[]{}")
    return [part.strip(" '\"") for part in re.split(r", |,(?=\D)|' '|\|", text)]


def values(text: str) -> list[str]:
    return [value.strip() for part in _parts(text) for value in part.split(";")]


def _kinds(highway: str) -> set[str]:
    # SUMO writes `highway.primary` and `railway.tram`, and Geofabrik `track_grade1`.
    words = (re.sub(r"^(highway|railway)\.|_grade\d$", "", word) for word in values(highway))
    return {_HIGHWAY_OF_WORD.get(kind := re.sub("[ -]", "_", word), kind) for word in words}


def _is_open(access: str) -> bool:
    return all(set(values(part)) - _CLOSED for part in _parts(access))


def _may_drive(tags: Tags, kinds: set[str], side: str) -> bool:
    keys = (key for mode in MODES for key in (f"{mode}:{side}", mode))
    if not _is_open(next((tags[key] for key in keys if key in tags), "yes")):
        return False
    is_own_way = (Direction.BOTH, Direction[side.upper()]).__contains__
    for mode, oneway_key in zip(MODES, _ONEWAY_KEYS, strict=True):
        oneway = tags.get(oneway_key, "")
        if CHANGING in values(oneway):
            return False
        if direction(oneway):
            return is_own_way(direction(oneway))
        if f"{mode}:{side}" in tags:  # It is open, and so an exemption from a broader rule.
            return True
    is_ring = {"roundabout", "circular"} & set(values(tags.get("junction", "")))
    return side == "forward" or not (is_ring or "motorway" in kinds)


def _limit(tags: Tags, side: str) -> float:
    stated = (speed_limit_kmh(tags.get(key, "")) for key in (f"maxspeed:{side}", *_LIMIT_KEYS))
    return next((kmh for kmh in stated if kmh > 0), math.nan)


def speed_limit_kmh(maxspeed: str) -> float:
    """Return NaN if no value gives a speed. Of several, each holds for an equal part."""
    limits_kmh = [kmh for kmh in map(limit_kmh, values(maxspeed)) if kmh > 0]
    return harmonic_mean(limits_kmh) if limits_kmh else math.nan


@lru_cache(maxsize=1024)
def direction(oneway: str) -> Direction:
    """A street that is one-way in part is one-way."""
    stated = {DIRECTION_OF_WORD[word] for word in values(oneway) if word in DIRECTION_OF_WORD}
    return min(stated, default=Direction.UNSTATED)
