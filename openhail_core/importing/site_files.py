"""Tables of charging stations or lots: the known names of their columns, and their cells."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path

import numpy as np

from openhail_core.errors import DataError
from openhail_core.importing.database import Database
from openhail_core.importing.options import ImportOptions
from openhail_core.importing.tables import (
    Table,
    check_fields,
    column_key,
    is_column_name,
    number_sql,
    open_table,
    reading,
)
from openhail_core.importing.thousands import Thousands, column_mark_sql

MOST_SITE_ROWS = 1_000_000
LEAST_KW, MOST_KW = 0.1, 5000.0

Names = Mapping[str, tuple[str, ...]]

# Each field's names, best first: plain ones, then those of the Alternative Fuels Data Center's
# (AFDC) download and API, of Open Charge Map, of HIVE and of the German register.
POSITION_NAMES = {
    "longitude": (
        *("longitude", "lon", "lng", "long", "x", "AddressInfo.Longitude", "station_longitude"),
        *("Längengrad", "Laengengrad", "Längengrad [DG]"),
    ),
    "latitude": (
        *("latitude", "lat", "y", "AddressInfo.Latitude", "station_latitude"),
        *("Breitengrad", "Breitengrad [DG]"),
    ),
}
LOT_NAMES = POSITION_NAMES | {"id": ("lot_id", "base_id", "id")}


def _of_connections(*names: str) -> tuple[str, ...]:
    return tuple(f"{part}{name}" for name in names for part in ("", "Connections.", "Connection."))


# These count the row's own ports, and never repeat the station's total.
OWN_COUNT_NAMES = ("charger_count", *_of_connections("Quantity"))
STATION_NAMES = POSITION_NAMES | {
    "id": ("station_id", "id", "uuid", "site_id", "Ladeeinrichtungs-ID"),
    "port_id": ("evse_id", "port_id", "connector_id", "connection_id", "Connections.ID"),
    "ports": (
        *("ports", "posts", "plugs", "chargers", "connectors", "num_ports", "port_count"),
        *("number_of_ports", *OWN_COUNT_NAMES),
    ),
    "station_ports": ("NumberOfPoints", "Anzahl Ladepunkte"),
    "fast_ports": ("EV DC Fast Count", "ev_dc_fast_num"),
    "level2_ports": ("EV Level2 EVSE Num",),
    "level1_ports": ("EV Level1 EVSE Num",),
    "power_kw": (*_of_connections("PowerKW"), "kw", "power", "max_power_kw", "charge_kw"),
    "level": (
        *("charger_id", "charger_type", "level", "charging_level"),
        *_of_connections("Level.Title", "LevelID", "Level.ID"),
    ),
    "plug": (
        *("plug", "plug_type", "plug_types", "connector_type", "connector_types", "connector"),
        *("socket", "socket_type", "EV Connector Types", "Steckertyp", "Steckertypen"),
        *_of_connections("ConnectionType", "ConnectionType.Title", "ConnectionTypeID"),
        *_of_connections("ConnectionType.ID", "CurrentType", "CurrentType.Title"),
    ),
    "fuel": ("Fuel Type Code",),
    "status": (
        *("Status Code", "status", "station_status", "operational_status", "StatusType"),
        *("StatusType.Title", "StatusTypeID", "StatusType.ID", "StatusType.IsOperational"),
        *("is_operational", "operational"),
    ),
    "access": (
        *("Access Code", "Groups With Access Code", "access", "access_type", "accessibility"),
        *("UsageType", "UsageType.Title", "UsageTypeID", "UsageType.ID", "usage", "Zugang"),
        *("public", "is_public", "public_access", "private", "is_private"),
    ),
}
SHORT_FIELDS = {"lon": "longitude", "lat": "latitude", "posts": "ports", "power": "power_kw"}
WORDS = ("id", "port_id", "level", "plug", "fuel", "status", "access")
# Columns that are repeated for each kind of connector, as the AFDC's are, or for each port.
_PORT = r"(?:connections?|connector|port|plug|socket|evse|p)"
_BY_CONNECTOR = {
    "connectors": rf"ev(\w+)connectorcount|{_PORT}(\d+)(?:quantity|count)",
    "power_kw": rf"ev(\w+)poweroutputkw|{_PORT}(\d+)(?:power|kw|powerkw)"
    r"|(?:nennleistungstecker|power|powerkw|kw)(\d+)(?:kw)?",
    "plug": rf"{_PORT}(\d+)(?:connection|plug)?type(?:title|id)?"
    r"|(?:steckertypen|plugtype|connectortype)(\d+)",
}
_LIST_SEPARATOR = r"\s*(?:[;|/]|,\s)\s*"
_MOST_LISTED = 16


@lru_cache(maxsize=256)
def _is_words(field: str) -> bool:
    return field.partition(":")[0] in WORDS


def site_mapping(mapping: Mapping[str, str], names: Names) -> dict[str, str]:
    """Check the fields of `--column` for a station or lot file, and spell them in full."""
    full = {SHORT_FIELDS.get(field, field): name for field, name in mapping.items()}
    check_fields(full, names)
    return full


def split_mapping(options: ImportOptions) -> tuple[dict[str, str], dict[str, str], dict[str, str]]:
    """Return the parts of `--column` that are for the trips, the lots and the stations.

    A field of both site files is for one alone if it is written like `lots.latitude`.
    """
    files = {"lots": (options.lots, LOT_NAMES), "stations": (options.stations, STATION_NAMES)}
    trips: dict[str, str] = {}
    sites: dict[str, dict[str, str]] = {kind: {} for kind in files}
    for written, name in sorted(options.columns.items(), key=lambda pair: "." in pair[0]):
        prefix, _, field = written.rpartition(".")
        field = SHORT_FIELDS.get(field, field)
        kinds = [k for k, (_, names) in files.items() if prefix in ("", k) and field in names]
        given = [kind for kind in kinds if files[kind][0]]
        if not kinds:
            trips[written] = name
        elif not given:
            raise DataError(
                f"--column {written} is for a file of {' or '.join(kinds)}, and none is given. A "
                "trip's fields are named like origin_lat and destination_lat."
            )
        for kind in given:
            sites[kind][field] = name
    return trips, sites["lots"], sites["stations"]


@dataclass(frozen=True)
class SiteFile:
    """A small table's fields. A number is NaN if its cell is blank and -inf if it is unreadable.

    A connector's own columns are the fields `connectors:KIND`, `power_kw:KIND` and `plug:KIND`.
    """

    table: Table
    columns: dict[str, list[int]]
    arrays: dict[str, np.ndarray]

    def __len__(self) -> int:
        return len(self.arrays["longitude"])

    def __contains__(self, field: str) -> bool:
        return field in self.arrays

    def __getitem__(self, field: str) -> np.ndarray:
        """Return a field's cells, all blank if the file lacks it."""
        if field in self.arrays:
            return self.arrays[field]
        return self._blanks[_is_words(field)]

    @cached_property
    def _blanks(self) -> list[np.ndarray]:
        return [np.full(len(self), np.nan), np.full(len(self), "", object)]

    def key(self, field: str) -> str:
        return column_key(self.table.names[self.columns[field][0]]) if field in self else ""

    @property
    def connector_kinds(self) -> list[str]:
        return sorted({field.partition(":")[2] for field in self.arrays} - {""})

    def matches(self, field: str, pattern: str) -> np.ndarray:
        return np.array([re.search(pattern, word) is not None for word in self[field]], bool)


def read_site_file(
    database: Database,
    path: Path,
    names: Names,
    mapping: Mapping[str, str],
    encoding: str,
    decimal_mark: str | None,
) -> SiteFile:
    table = open_table(database, path, is_column_name(chain(*names.values()), mapping), encoding)
    columns = _find_columns(table, names, mapping)
    thousands = Thousands(database, table, decimal_mark)

    def numbers_sql(field: str, text: str) -> str:
        bare = rf"regexp_replace({text}, '[\s\p{{Zs}}]*kw$', '')"
        number, found = number_sql(bare), columns[field]
        if field not in POSITION_NAMES:
            usual = (LEAST_KW, MOST_KW) if field.startswith("power_kw") else (0, 1500)
            mark = column_mark_sql(table, found, bare)
            number = thousands.settle_sql(table.all_rows_sql(), number, mark, found[0], usual)
        return f"CASE WHEN {text} IS NOT NULL THEN coalesce({number}, '-inf') END"

    select = {}
    with reading(path):
        for field, found in columns.items():
            text = f"lower({table.text_sql(found)})"
            if _is_words(field):
                select[field] = f"coalesce({text}, '')"
                continue
            parts = _listed_sql(database, table, text) if field.startswith("power_kw") else [text]
            numbers = [numbers_sql(field, part) for part in parts]
            # A station lists its ports' powers, and a port those of its plugs.
            if field == "power_kw" and len(parts) > 1:
                select |= {f"{field}:{place:02}": sql for place, sql in enumerate(numbers)}
            select[field] = f"greatest({', '.join(numbers)})"
        is_record = table.is_record_sql([found[0] for found in columns.values()])
        items = [f"{sql} AS field{number}" for number, sql in enumerate(select.values())]
        arrays = database.execute(
            f"SELECT {', '.join(items)} FROM {table.all_rows_sql()} AS file "
            f"WHERE {is_record} LIMIT {MOST_SITE_ROWS + 1}"
        ).fetchnumpy()
    cells = (np.ma.filled(values, np.nan) for values in arrays.values())
    file = SiteFile(table, columns, dict(zip(select, cells, strict=True)))
    if len(file) > MOST_SITE_ROWS:
        raise DataError(f"{path} has over {MOST_SITE_ROWS:,} rows. Keep one region's in it.")
    return file


def _listed_sql(database: Database, table: Table, text: str) -> list[str]:
    """Return SQL for each of the values in cells such as `150; 22`."""
    parts = f"regexp_split_to_array({text}, '{_LIST_SEPARATOR}')"
    ((most,),) = database.sql(
        f"SELECT max(len({parts})) FILTER (regexp_matches({text}, '^\\d')) "
        f"FROM {table.all_rows_sql()}"
    ).fetchall()
    return [f"nullif({parts}[{place + 1}], '')" for place in range(min(most or 1, _MOST_LISTED))]


def _find_columns(table: Table, names: Names, mapping: Mapping[str, str]) -> dict[str, list[int]]:
    columns = {
        field: table.find_mapped(field, mapping[field])
        if field in mapping
        else next(filter(None, map(table.find, choices)), [])
        for field, choices in names.items()
    }
    if missing := [field for field in POSITION_NAMES if not columns[field]]:
        table.require_header(f"{missing[0]}=1")
        raise DataError(
            f"{table.path} has no {' or '.join(missing)} column. Its columns are "
            f"{table.describe_columns()}. If they hold these under other names, pass "
            f"{' '.join(f'--column {field}=NAME' for field in missing)}."
        )
    used = set(chain(*columns.values()))
    for index, name in enumerate(table.names if "ports" in names else ()):
        for field, pattern in _BY_CONNECTOR.items():
            is_overruled = field in mapping or (field == "connectors" and "ports" in mapping)
            match = re.fullmatch(pattern, column_key(name))
            if match and not (is_overruled or index in used or "power_kw" in mapping):
                columns.setdefault(f"{field}:{match[match.lastindex or 0]}", [index])
    return {field: found for field, found in columns.items() if found}
