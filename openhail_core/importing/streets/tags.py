"""What OpenStreetMap's tags mean for a taxi. Graphs and tables made from it keep the same words.

OSMnx joins ways, and then gives a list of their values, such as `['30', '50']`.
"""

import math
import re
from collections.abc import Mapping
from enum import IntEnum
from functools import lru_cache
from statistics import harmonic_mean

from openhail_core.importing.layouts import KM_PER_UNIT
from openhail_core.scenario.streets import OTHER_CLASS, ROAD_CLASSES

KM_PER_MILE = KM_PER_UNIT["distance_miles"]
WALKING_KMH = 7.0
SPEED_LIMIT = re.compile(r"(?:\w+:zone:?)?([1-9]\d{0,2}(?:\.\d*)?) *(mph|km/?h|kph)?")
CLASS_OF_HIGHWAY = {
    **{name: index for index, name in enumerate(ROAD_CLASSES[:OTHER_CLASS])},
    **{f"{name}_link": index for index, name in enumerate(ROAD_CLASSES[:5])},
    "unclassified": ROAD_CLASSES.index("residential"),
    "living_street": OTHER_CLASS,
    "road": OTHER_CLASS,
}
# The first that a way has decides whether a taxi may use it.
ACCESS_KEYS = ("taxi", "motorcar", "motor_vehicle", "vehicle", "access")
CLOSED = {"no", "private", "agricultural", "forestry", "emergency", "military", "delivery", "bus"}
# A one-way street that changes direction during the day suits neither direction all day.
CHANGING = "reversible"


class Direction(IntEnum):
    """The ways in which a street may be driven, relative to the order of its nodes."""

    UNSTATED = 0
    FORWARD = 1
    BACKWARD = 2
    BOTH = 3


# T and F are left out: they are true and false to R, but backward and forward in shapefiles.
DIRECTION_OF_WORD = {
    **dict.fromkeys(("yes", "true", "y", "1", "1.0"), Direction.FORWARD),
    **dict.fromkeys(("-1", "-1.0", "reverse"), Direction.BACKWARD),
    **dict.fromkeys(("no", "false", "n", "0", "0.0", "alternating"), Direction.BOTH),
}


def _values(text: str) -> list[str]:
    text = " ".join(text.lower().split()).strip("[]")
    return [value.strip(" '\"") for value in re.split(", |[;|]", text)]


@lru_cache(maxsize=1024)
def road_class(highway: str) -> int:
    """Return an index into `ROAD_CLASSES`; of several classes, the largest road's."""
    return min(CLASS_OF_HIGHWAY.get(value, OTHER_CLASS) for value in _values(highway))


@lru_cache(maxsize=1024)
def speed_limit_kmh(maxspeed: str) -> float:
    """Return NaN for a limit that gives no number, such as `none` or `DE:urban`."""
    limits_kmh = []
    for value in _values(maxspeed):
        if value == "walk":
            limits_kmh.append(WALKING_KMH)
        elif found := SPEED_LIMIT.fullmatch(value.replace(",", ".")):
            limits_kmh.append(float(found[1]) * (KM_PER_MILE if found[2] == "mph" else 1))
    return harmonic_mean(limits_kmh) if limits_kmh else math.nan


@lru_cache(maxsize=1024)
def direction(oneway: str) -> Direction:
    """A street that is one-way in part is one-way."""
    stated = {DIRECTION_OF_WORD[word] for word in _values(oneway) if word in DIRECTION_OF_WORD}
    return min(stated, default=Direction.UNSTATED)


def way_direction(tags: Mapping[str, str]) -> Direction:
    """Motorways and roundabouts are one-way unless they say otherwise."""
    implied = tags["highway"] == "motorway" or tags.get("junction") in ("roundabout", "circular")
    return direction(tags.get("oneway", "")) or (Direction.FORWARD if implied else Direction.BOTH)


def lets_riders_board(tags: Mapping[str, str]) -> bool:
    """Nobody boards where any part of a street is a motorway, a ramp or a tunnel."""
    return not (
        any(kind == "motorway" or kind.endswith("_link") for kind in _values(tags["highway"]))
        or set(_values(tags.get("tunnel", ""))) - {"", "no"}
    )


def is_open_to_taxis(tags: Mapping[str, str]) -> bool:
    if tags.get("area") == "yes" or tags.get("oneway") == CHANGING:
        return False
    access = next((tags[key] for key in ACCESS_KEYS if key in tags), "yes")
    return not set(_values(access)) <= CLOSED
