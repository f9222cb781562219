"""Speed limits as OpenStreetMap writes them: a number, or the name of a country's general limit."""

import math
import re

from openhail_core.importing.layouts import KM_PER_UNIT

KM_PER_MILE = KM_PER_UNIT["distance_miles"]
WALKING_KMH = 7.0
_STATED = re.compile(r"(?:([a-z-]+):(?:zone:?)?)?([1-9]\d{0,2}(?:\.\d*)?) *(mph|km/?h|kph)?")
_IMPLICIT = re.compile(r"([a-z]{2})(-[a-z]+)?:([a-z_]+)(?::\w+)?")
_COUNTRIES_IN_MPH = ("gb", "uk", "us")
# For each kind of road: the commonest limit, and the countries and regions that have another.
# The figures follow the OpenStreetMap wiki's page Key:maxspeed.
_IMPLICIT_KMH: dict[str, tuple[float, dict[float, str]]] = {
    "urban": (50, {30: "be-bru ph", 40: "ar", 30 * KM_PER_MILE: "gb uk", 60: "by ru", 70: "uz"}),
    "rural": (
        90,
        {
            70: "be-bru be-vlg se",
            80: "ca ch dk fi fr nl no ph rs",
            60 * KM_PER_MILE: "gb uk",
            100: "at de uz",
            110: "ar",
        },
    ),
    "trunk": (110, {90: "es sk", 100: "at ch fi nl pt ro rs", 120: "be bg"}),
    "motorway": (
        130,
        {
            100: "ca jp",
            110: "by no ru se uz",
            70 * KM_PER_MILE: "gb uk",
            120: "be ch es fi pt",
            140: "bg pl",
        },
    ),
    "living_street": (20, {WALKING_KMH: "at de", 10: "rs", 15: "nl"}),
    "pedestrian_zone": (20, {}),
    "bicycle_road": (30, {}),
    "cyclestreet": (30, {}),
    "urban_motorway": (80, {}),
    "urban_trunk": (80, {}),
    "motorway_urban": (90, {}),
    "motorroad": (100, {}),
    "express": (100, {}),
    "nsl": (60, {80: "ca"}),
    "nsl_restricted": (30 * KM_PER_MILE, {}),
    "nsl_single": (60 * KM_PER_MILE, {}),
    "nsl_dual": (70 * KM_PER_MILE, {}),
}


def limit_kmh(value: str) -> float:
    """Read one value in lower case. One that gives no speed, such as `none`, is NaN."""
    if value == "walk":
        return WALKING_KMH
    if found := _STATED.fullmatch(value.replace(",", ".")):
        country, number, unit = found.groups()
        in_mph = unit == "mph" if unit else country in _COUNTRIES_IN_MPH
        return float(number) * (KM_PER_MILE if in_mph else 1)
    if (found := _IMPLICIT.fullmatch(value)) and found[3] in _IMPLICIT_KMH:
        usual_kmh, others = _IMPLICIT_KMH[found[3]]
        places = {found[1], found[1] + (found[2] or "")}
        return next((kmh for kmh, names in others.items() if places & {*names.split()}), usual_kmh)
    return math.nan
