"""Which columns of a table hold what, by their known names or by the user's own mapping."""

from collections.abc import Mapping
from dataclasses import dataclass

from openhail_core.errors import DataError
from openhail_core.importing.column_names import KNOWN_NAMES, VAGUE_TIME_NAMES, likely_field
from openhail_core.importing.durations import S_PER_UNIT
from openhail_core.importing.tables import Table

MOMENTS = ("request", "pickup", "dropoff", "wanted")
ENDS = ("origin", "destination")
KM_PER_UNIT = {"distance_km": 1.0, "distance_miles": 1.609344, "distance_m": 0.001}
DISTANCE_FIELDS = (*KM_PER_UNIT, "distance")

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
    mapped: tuple[str, ...]  # the fields that the user named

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
        return next((field for field in DISTANCE_FIELDS if field in self.columns), None)

    @property
    def duration_field(self) -> str | None:
        return next((field for field in S_PER_UNIT if field in self.columns), None)


def recognise_layout(table: Table, mapping: Mapping[str, str], has_nodes: bool = False) -> Layout:
    """Find each field's columns. `mapping` overrides the known names; '' leaves a field out."""
    columns = {}
    for field, choices in KNOWN_NAMES.items():
        if field in mapping:
            found = table.find_mapped(field, mapping[field])
        elif any(mapping.get(rival) for rival in _rivals(field)) or (
            field == "distance" and set(mapping) & set(KM_PER_UNIT)
        ):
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
            if arrival := "dropoff_time" not in {*columns, *mapping} and table.find("arrival_time"):
                columns["dropoff_time"] = arrival
        elif "wanted_time" in columns:
            columns["pickup_time"] = columns.pop("wanted_time")
        elif "pickup_date" in columns:
            # The for-hire files of 2015 and 2016 keep the whole time there.
            columns["pickup_time"] = columns.pop("pickup_date")
            if "dropoff_date" in columns and "dropoff_time" not in columns:
                columns["dropoff_time"] = columns.pop("dropoff_date")
    name = next((name for sign, name in LAYOUT_SIGNS.items() if table.find(sign)), "table")
    layout = Layout(name, columns, tuple(mapping))
    _require_essentials(table, layout)
    return layout


def note_unused(table: Table, layout: Layout) -> list[str]:
    """Point out the columns that look meant for a field which the layout lacks."""
    fields = [*layout.columns, *layout.mapped]
    return [
        f"{table.path.name}: the column {name.strip()[:40]!r} is not used. If it holds the trips' "
        f'{field}, pass --column "{field}={name.strip()[:40]}".'
        for column, name in enumerate(table.names)
        if column not in layout.used and (field := likely_field(name, fields))
    ]


def _rivals(field: str) -> tuple[str, ...]:
    """Return the fields that, when the user maps one, should not lose to this one."""
    for units in (DISTANCE_FIELDS, S_PER_UNIT):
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
