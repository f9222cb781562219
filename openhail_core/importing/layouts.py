"""Which columns of a table hold what: the known names, and the user's own mapping."""

from collections.abc import Mapping
from dataclasses import dataclass

from openhail_core.errors import DataError
from openhail_core.importing.durations import S_PER_UNIT
from openhail_core.importing.tables import Table

MOMENTS = ("request", "pickup", "dropoff")
ENDS = ("origin", "destination")
KM_PER_UNIT = {"distance_km": 1.0, "distance_miles": 1.609344, "distance_m": 0.001}


def _end_names(end: str, short: str, *words: str) -> dict[str, tuple[str, ...]]:
    def spelled(*suffixes: str) -> tuple[str, ...]:
        return tuple(f"{word}_{suffix}" for word in (end, *words) for suffix in suffixes)

    return {
        f"{end}_zone": (
            f"{short}LocationID",
            *spelled("location_id", "zone_id", "zone", "community_area"),
        ),
        f"{end}_lon": spelled("longitude", "lon", "lng", "long", "centroid_longitude"),
        f"{end}_lat": spelled("latitude", "lat", "centroid_latitude"),
        f"{end}_node": (
            *spelled("node_id", "node"),
            end,
            *(w for w in words if w in ("start", "end")),
        ),
    }


# Each field's names, best first. Names in one string stand in for each other row by row, as in a
# table that joins yellow and green trips.
KNOWN_NAMES: dict[str, tuple[str, ...]] = {
    "request_time": ("request_datetime", "request_time", "requested_at", "rq_time"),
    "pickup_time": (
        "tpep_pickup_datetime lpep_pickup_datetime trip_pickup_datetime pickup_datetime",
        *("pickup_time", "pickup_timestamp", "pickup_at", "trip_start_timestamp"),
        *("start_time", "started_at", "pickup"),
    ),
    "dropoff_time": (
        "tpep_dropoff_datetime lpep_dropoff_datetime trip_dropoff_datetime dropoff_datetime",
        *("dropoff_time", "dropoff_timestamp", "dropoff_at", "trip_end_timestamp"),
        *("end_time", "ended_at", "dropoff"),
    ),
    "request_date": ("request_date",),
    "pickup_date": ("pickup_date", "start_date", "trip_date", "date"),
    "dropoff_date": ("dropoff_date", "end_date"),
    "duration_s": (
        *("duration_s", "trip_time", "trip_time_in_secs", "trip_seconds", "duration_sec"),
        *("duration_secs", "duration_seconds", "trip_duration_s", "trip_duration_seconds"),
    ),
    "duration_min": (
        *("duration_min", "duration_mins", "duration_minutes", "trip_minutes"),
        *("trip_duration_min", "trip_duration_minutes"),
    ),
    "duration": ("duration", "trip_duration", "ride_duration", "travel_time"),
    **_end_names("origin", "PU", "pickup", "start", "o"),
    **_end_names("destination", "DO", "dropoff", "end", "d"),
    "distance_miles": (
        "trip_distance trip_miles",
        *("distance_miles", "trip_distance_miles", "distance_mi", "trip_distance_mi"),
    ),
    "distance_km": ("distance_km", "trip_distance_km", "trip_km"),
    "distance_m": ("distance_m", "trip_distance_m", "distance_meters", "distance_metres"),
    "party": (
        *("party", "party_size", "passenger_count", "passengers", "num_passengers"),
        *("number_of_passengers", "number_passenger", "riders", "pax"),
    ),
}
# The for-hire files of 2015 and 2016 name a pickup's zone and nothing else.
KNOWN_NAMES["origin_zone"] += ("locationID",)
# These could mean other things, and name the pickup's time only in a table with no other time.
VAGUE_TIME_NAMES = ("departure_time", "datetime", "timestamp", "time")
HEADER_NAMES = [
    name for names in (*KNOWN_NAMES.values(), VAGUE_TIME_NAMES) for name in " ".join(names).split()
]

# A column that only one publisher's layout has, tried in order.
LAYOUT_SIGNS = {
    "hvfhs_license_num": "TLC high-volume for-hire",
    "dispatching_base_num": "TLC for-hire",
    "tpep_pickup_datetime": "TLC yellow",
    "lpep_pickup_datetime": "TLC green",
    "trip_pickup_datetime": "TLC yellow",
    "store_and_fwd_flag": "TLC yellow",
    "pickup_community_area": "Chicago",
}


@dataclass(frozen=True)
class Layout:
    name: str
    columns: dict[str, list[int]]  # only the fields that the table has

    @property
    def used(self) -> list[int]:
        return sorted({column for columns in self.columns.values() for column in columns})

    def has_points(self, end: str) -> bool:
        """Whether the end has coordinates, or names a node that has them."""
        has_degrees = f"{end}_lon" in self.columns and f"{end}_lat" in self.columns
        return has_degrees or f"{end}_node" in self.columns

    def has_moment(self, moment: str) -> bool:
        return f"{moment}_time" in self.columns

    @property
    def distance_field(self) -> str | None:
        return next((field for field in KM_PER_UNIT if field in self.columns), None)

    @property
    def duration_field(self) -> str | None:
        return next((field for field in S_PER_UNIT if field in self.columns), None)


def recognise_layout(table: Table, mapping: Mapping[str, str], has_nodes: bool = False) -> Layout:
    """Find each field's columns. `mapping` overrides the known names; '' leaves a field out."""
    columns = {}
    for field, choices in KNOWN_NAMES.items():
        if field in mapping:
            found = table.find_mapped(field, mapping[field])
        elif any(mapping.get(rival) for rival in _rivals(field)):
            found = []
        else:
            found = next(filter(None, (table.find(*names.split()) for names in choices)), [])
        if found:
            columns[field] = found
    for end in ENDS:
        # `start` may be a time, so it names a node only if nothing else says where the trip is.
        node = columns.pop(f"{end}_node", None)
        is_unplaced = not {f"{end}_lon", f"{end}_zone"} & set(columns)
        if node and has_nodes and (is_unplaced or mapping.get(f"{end}_node")):
            columns[f"{end}_node"] = node
    if not {"pickup_time", "request_time"} & set(columns):
        if vague := next(filter(None, map(table.find, VAGUE_TIME_NAMES)), []):
            columns["pickup_time"] = vague
        elif "pickup_date" in columns:
            # The for-hire files of 2015 and 2016 keep the whole time there.
            columns["pickup_time"] = columns.pop("pickup_date")
            if "dropoff_date" in columns and "dropoff_time" not in columns:
                columns["dropoff_time"] = columns.pop("dropoff_date")
    name = next((name for sign, name in LAYOUT_SIGNS.items() if table.find(sign)), "table")
    layout = Layout(name, columns)
    _require_essentials(table, layout)
    return layout


def _rivals(field: str) -> tuple[str, ...]:
    """Return the fields that, when the user maps one, should not lose to this one."""
    for units in (KM_PER_UNIT, S_PER_UNIT):
        if field in units:
            return tuple(units)
    end, _, kind = field.partition("_")
    return (f"{end}_zone",) if kind in ("lon", "lat") else ()


def _require_essentials(table: Table, layout: Layout) -> None:
    missing = {}
    if not (layout.has_moment("request") or layout.has_moment("pickup")):
        missing["pickup time"] = "--column pickup_time=NAME"
    for end, label in zip(
        ENDS, ("pickup location", "destination (drop-off location)"), strict=True
    ):
        if f"{end}_zone" not in layout.columns and not layout.has_points(end):
            missing[label] = f"--column {end}_zone=NAME (or {end}_lon and {end}_lat)"
    if missing:
        table.require_header(f"{next(iter(missing.values())).split()[1].removesuffix('NAME')}2")
        raise DataError(
            f"{table.path} has no column for the {' or the '.join(missing)}, and a trip needs a "
            f"time and both ends. Its columns are {table.describe_columns()}. If they hold these "
            f"under other names, pass {', '.join(missing.values())}."
            + " Trips that name a network's nodes need --nodes FILE, and perhaps --column "
            "origin_node=NAME and destination_node=NAME." * (set(missing) != {"pickup time"})
        )
