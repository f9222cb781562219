"""What the columns of trip files are called. Case, spaces and punctuation do not matter."""

import re
from itertools import product

_END_WORDS = {
    "origin": (
        "origin",
        "pickup",
        "start",
        "o",
        "orig",
        "pu",
        "from",
        "source",
        "src",
        "departure",
    ),
    "destination": (
        *("destination", "dropoff", "end", "d", "dest", "do", "to", "drop", "dst", "stop"),
        *("arrival", "target"),
    ),
}
_AXIS_WORDS = {"lon": ("longitude", "lon", "lng", "long", "x"), "lat": ("latitude", "lat", "y")}
_PLACE_WORDS = ("", "centroid", "station", "location", "loc", "point", "stop", "gps", "coord")


def _joined(*parts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple("_".join(filter(None, words)) for words in product(*parts))


def _end_names(end: str, short: str, number: str) -> dict[str, tuple[str, ...]]:
    words = _END_WORDS[end]
    names = {
        f"{end}_{axis}": (
            *_joined(words, _PLACE_WORDS, spellings),
            *_joined(spellings, (*words, number)),
            *_joined(("trip", "ride"), words[:3], spellings),
        )
        for axis, spellings in _AXIS_WORDS.items()
    }
    zones = _joined(words, ("location_id", "zone_id", "zone", "community_area"))
    nodes = (*_joined(words, ("node_id", "node")), end, words[2])
    return {f"{end}_zone": (f"{short}LocationID", *zones), **names, f"{end}_node": nodes}


def _time_names(*words: str) -> tuple[str, ...]:
    return _joined(("", "trip", "ride"), words, ("datetime", "time", "timestamp", "at", "on", "ts"))


_RIDERS = ("passengers", "passenger", "riders", "rider", "persons", "people", "pax")
# Each field's names, best first. Names in one string stand in for each other row by row, as in a
# table that joins yellow and green trips.
KNOWN_NAMES: dict[str, tuple[str, ...]] = {
    "request_time": (*_time_names("request", "requested", "booking", "booked"), "rq_time"),
    "wanted_time": (
        *_time_names("earliest_pickup", "earliest_departure", "wanted", "scheduled"),
        *_time_names(*_joined(("desired", "requested", "scheduled", "preferred"), ("pickup",))),
        *("earliest_pickup", "earliest_departure", "wanted_s"),
    ),
    "pickup_time": (
        "tpep_pickup_datetime lpep_pickup_datetime trip_pickup_datetime pickup_datetime",
        *_time_names("pickup", "picked_up", "start", "started", "begin"),
        "pickup",
    ),
    "dropoff_time": (
        "tpep_dropoff_datetime lpep_dropoff_datetime trip_dropoff_datetime dropoff_datetime",
        *_time_names("dropoff", "dropped_off", "drop", "end", "ended", "stop", "finish"),
        *_time_names("finished", "completed"),
        "dropoff",
    ),
    "request_date": ("request_date",),
    "pickup_date": ("pickup_date", "start_date", "trip_date", "date"),
    "dropoff_date": ("dropoff_date", "end_date"),
    "duration_s": (
        *("duration_s", "trip_time", "trip_time_in_secs", "trip_seconds"),
        *_joined(("", "trip", "ride"), ("duration",), ("s", "sec", "secs", "seconds")),
    ),
    "duration_min": (
        *_joined(("", "trip", "ride"), ("duration",), ("min", "mins", "minutes")),
        "trip_minutes",
    ),
    "duration": ("duration", "trip_duration", "ride_duration", "travel_time"),
    **_end_names("origin", "PU", "1"),
    **_end_names("destination", "DO", "2"),
    **{
        f"distance_{units[0]}": (
            *_joined(("", "trip", "ride"), ("distance", "dist", "length"), ("", "in"), units),
            *_joined(("trip", "ride", ""), units[:1] if units[0] != "m" else ()),
        )
        for units in (
            ("miles", "mi"),
            ("km", "kms", "kilometres", "kilometers"),
            ("m", "meters", "metres"),
        )
    },
    "distance": ("distance", "ride_distance", "distance_travelled", "distance_traveled"),
    "party": (
        *("party", "party_size", "group_size", *_joined(_RIDERS, ("count",))),
        *_joined(("total", "num", "number", "number_of", "no_of", "n", "nb"), _RIDERS),
        *(word for word in _RIDERS if word.endswith(("s", "x"))),
    ),
}
KNOWN_NAMES["distance_miles"] = ("trip_distance trip_miles", *KNOWN_NAMES["distance_miles"])
# The for-hire files of 2015 and 2016 name a pickup's zone and nothing else.
KNOWN_NAMES["origin_zone"] += ("locationID",)
# These could mean other things, and name the pickup's time only in a table with no other time.
VAGUE_TIME_NAMES = ("departure_time", "datetime", "timestamp", "time")
HEADER_NAMES = " ".join(sum(KNOWN_NAMES.values(), VAGUE_TIME_NAMES)).split()

# Words that make a column look meant for a field, and the fields whose presence makes it needless.
_CLOCK = r".*(time|date|\bat\b|\bon\b)"
_HINTS = {
    "party": (r"passenger|\briders\b|\bpax\b|\bparty|persons|people|occupan|\bseats", "party"),
    "distance_km": (r"\bdist|mile(s|age)|\bkms?\b|kilomet|\blength", "distance"),
    "wanted_time": (rf"(earliest|schedul|desired|wanted|preferred|reserv){_CLOCK}", "wanted"),
    "request_time": (rf"\b(request|book|order|call|hail){_CLOCK}", "request_time"),
    "duration_s": (r"duration|elapsed|\bseconds|\bminutes", "duration|dropoff_time"),
    "dropoff_time": (rf"\b(end|stop|drop|arriv|finish|complet){_CLOCK}", "duration|dropoff_time"),
    "origin_lat": (r"latitude|\blat\b", "origin_(lat|node)"),
}
_NOT_A_MEASURE = r"\b(id|ids|fare|fee|flag|rating|type|name|amount|price|cost|tip|per|rate|wait)\b"


def likely_field(name: str, fields: list[str]) -> str | None:
    """Return the field that a column looks meant for, unless `fields` already cover it."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower()
    for field, (hint, covering) in () if re.search(_NOT_A_MEASURE, words) else _HINTS.items():
        if re.search(hint, words):
            return None if any(re.match(covering, each) for each in fields) else field
    return None
