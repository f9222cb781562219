"""From a station file's rows to its ports, where a row may be a station, a port or a repeat."""

import re
from collections import defaultdict
from functools import lru_cache
from math import isnan
from typing import Any, NamedTuple

import numpy as np

from openhail_core.errors import DataError
from openhail_core.importing.options import PortPower
from openhail_core.importing.site_files import OWN_COUNT_NAMES, SiteFile
from openhail_core.importing.tables import column_key
from openhail_core.importing.zones import zone_key

LEVELS = ("fast", "level2", "level1")
LEVEL_FIELDS = tuple(f"{level}_ports" for level in LEVELS)
_PORT_FIELDS = ("power_kw", "level", "plug")
MOST_LEVEL2_KW = 22.0
# The first that matches counts. Bare numbers are Open Charge Map's ids.
_LEVEL_WORDS = {
    "fast": r"dc|fast|rapid|level.?3|^3\b",
    "level1": r"level.?1|^1\b",
    "level2": r"level.?2|^2\b",
}
_PLUG_WORDS = {
    "fast": r"ccs|combo|chademo|supercharger|(?<![a-z])dc|^(2|27|32|33)\b",
    "level1": r"schuko|domestic|3.?pin|bs.?1363|cee.?7|nema.?5|^3\b",
    "level2": r"\w",
}
_WORD_SEPARATOR = re.compile(r"[;|,+&/](?![^(]*\))")  # but not inside brackets


class Ports(NamedTuple):
    """Some ports of one power. `posts` is NaN while it is unknown."""

    row: int
    posts: float
    power_kw: float
    is_power_assumed: bool


class PortReader:
    def __init__(self, file: SiteFile, power: PortPower) -> None:
        self._file = file
        self._assumed_kw = {level: getattr(power, f"{level}_kw") for level in LEVELS}
        self._by_level = np.nan_to_num(np.column_stack([file[field] for field in LEVEL_FIELDS]))
        self._totals = np.fmax(self._by_level.sum(axis=1), file["station_ports"])
        self._counts = np.where(np.isnan(file["ports"]), self._totals, file["ports"])
        self._has_own_counts = file.key("ports") in map(column_key, OWN_COUNT_NAMES)
        self._kinds = file.connector_kinds
        self._by_kind: list[tuple[Any, ...]] = [
            (
                kind,
                *(file[f"{part}:{kind}"].tolist() for part in ("connectors", "power_kw", "plug")),
            )
            for kind in self._kinds
        ]
        self._is_afdc_by_port = any(not kind.isdigit() for kind in self._kinds)
        counts = ("ports", "station_ports", *LEVEL_FIELDS)
        self._has_counts = any(field in file for field in counts)
        self._ids = [zone_key(text) for text in file["id"]]
        self._positions = list(zip(file["longitude"], file["latitude"], strict=True))

    def require_ports(self) -> None:
        """Without a count, a file is readable only if its rows are plainly ports."""
        file = self._file
        repeats = len(set(self._positions)) < len(file) and any(f in file for f in _PORT_FIELDS)
        if not (self._has_counts or self._kinds or "port_id" in file or repeats):
            file.table.require_header("ports=1")
            raise DataError(
                f"{file.table.path} has no column of ports. Name it with --column ports=NAME or, "
                "if each row is one port, pass --column ports= with no name. Its columns are "
                f"{file.table.describe_columns()}."
            )

    def has_no_ports(self) -> np.ndarray:
        file = self._file
        if not self._has_counts or self._kinds:
            return np.zeros(len(file), bool)
        # A blank count is one port, except that the AFDC leaves a level without ports blank.
        is_blank = np.isnan(file["station_ports"]) & (not any(f in file for f in LEVEL_FIELDS))
        has_some = (self._totals > 0) | (file["port_id"] != "") | is_blank
        return ~np.where(np.isnan(file["ports"]), has_some, file["ports"] > 0)

    def read(self, rows: np.ndarray) -> tuple[list[Ports], np.ndarray]:
        """Return the ports in some rows, and for each of the file's rows whether it is a repeat."""
        stations: defaultdict[object, list[int]] = defaultdict(list)
        for row in rows.tolist():
            unnamed = self._positions[row] if self._is_afdc_by_port else row
            stations[self._ids[row] or unnamed].append(row)
        ports, is_repeat = [], np.zeros(len(self._file), bool)
        for station_rows in stations.values():
            read = self._afdc_station if self._is_afdc_by_port else self._station
            used_rows, found = read(station_rows)
            is_repeat[list(set(station_rows) - set(used_rows))] = True
            ports += found
        return ports, is_repeat

    def _afdc_station(self, rows: list[int]) -> tuple[list[int], list[Ports]]:
        """Each row is a port, with one connector or more, and repeats the station's counts."""
        left = self._totals[rows[0]]
        if left and len(rows) % left == 0:
            rows = rows[: int(left)]  # A multiple of the ports comes of joining files.
        ports = []
        for number, row in enumerate(rows, 1):
            # A row stands for more ports only where the station has fewer rows than ports.
            ports += _fastest(self._afdc_connectors(row), max(1, left - (len(rows) - number)))
            left = self._totals[rows[0]] - sum(each.posts for each in ports)
        return rows, ports

    def _afdc_connectors(self, row: int) -> list[Ports]:
        by_level: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)
        for kind, count, power_kw in self._connectors(row):
            # The J3400 plug carries either current.
            is_slow = power_kw <= MOST_LEVEL2_KW if power_kw > 0 else not self._by_level[row, 0]
            is_level2 = kind == "j1772" or (kind == "j3400" and is_slow)
            by_level["level2" if is_level2 else "fast"].append((count, power_kw))
        ports = [
            self._ports(row, np.nan_to_num(count, nan=1), power_kw, level)
            for level, pairs in by_level.items()
            for count, power_kw in [np.fmax.reduce(pairs)]
        ]
        return ports or self._ports_by_level(row)[-1:]

    def _connectors(self, row: int) -> list[tuple[str, float, float]]:
        return [
            (kind, count, kw)
            for kind, counts, powers_kw, plugs in self._by_kind
            for count, kw in [(counts[row], powers_kw[row])]
            if count > 0 or (count != 0 and (kw > 0 or plugs[row]))
        ]

    def _station(self, rows: list[int]) -> tuple[list[int], list[Ports]]:
        file = self._file
        port_ids = {file["port_id"][row] for row in rows}
        distinct = self._distinct(rows)
        # Rows that each give the number of rows repeat the station's total.
        if (
            len(distinct) > 1
            and (self._counts[rows] == len(rows)).all()
            and not self._has_own_counts
        ):
            return rows, [self._row_ports(row, 1) for row in rows]
        if not (self._has_counts or self._kinds):
            rows = rows if "" in port_ids else distinct
            return rows, [self._row_ports(row, 1) for row in rows]
        if len(distinct) == 1 and "ports" not in file and self._by_level[rows[0]].any():
            return distinct, self._ports_by_level(rows[0])
        ports = []
        for row in distinct:
            own = [
                self._ports(row, count, kw, self._levels(row, f"plug:{kind}")[0])
                for kind, count, kw in self._connectors(row)
            ] or [
                self._ports(row, np.nan, file["power_kw"][row], level)
                for level in self._levels(row)
            ]
            count = file["ports"][row]
            ports += _fastest(_share(own, count), count) if count > 0 else own
        total = 0 if "ports" in file and not self._has_own_counts else self._totals[rows[0]]
        if not (total or self._kinds or len(distinct) > 1) and np.isnan(file["ports"][rows[0]]):
            total = self._totals[rows[0]] or 1
        return distinct, _fastest(_share(ports, self._totals[rows[0]]), total or np.inf)

    def _distinct(self, rows: list[int]) -> list[int]:
        """Keep one row for each port id, the fastest, or else for each level, plug and power."""
        if len(rows) == 1:
            return rows
        file = self._file
        first: dict[object, int] = {}
        power_kw = np.nan_to_num(file["power_kw"][rows])
        for place in np.argsort(-power_kw, kind="stable"):
            row = rows[place]
            kind = file["level"][row], file["plug"][row], power_kw[place]
            first.setdefault(file["port_id"][row] or kind, row)
        return sorted(first.values())

    def _ports_by_level(self, row: int) -> list[Ports]:
        """A station's one stated power is that of its fastest ports."""
        counts = [pair for pair in zip(LEVELS, self._by_level[row], strict=True) if pair[1]]
        return [
            self._ports(row, count, np.nan if place else self._file["power_kw"][row], level)
            for place, (level, count) in enumerate(counts)
        ]

    def _row_ports(self, row: int, count: float) -> Ports:
        return self._ports(row, count, self._file["power_kw"][row], self._levels(row)[0])

    def _levels(self, row: int, plug_field: str = "plug") -> list[str]:
        """Return a level for each kind of port that the row names, the fastest first."""
        return _levels_of(self._file["level"][row], self._file[plug_field][row])

    def _ports(self, row: int, count: float, power_kw: float, level: str) -> Ports:
        is_assumed = not power_kw > 0
        return Ports(row, count, self._assumed_kw[level] if is_assumed else power_kw, is_assumed)


@lru_cache(maxsize=4096)
def _levels_of(level: str, plug: str) -> list[str]:
    levels, plugs = _levels_in(level, _LEVEL_WORDS), _levels_in(plug, _PLUG_WORDS)
    # A plug tells more only where the level is not given, or is not the same for all ports.
    return (plugs if len(set(levels)) != 1 else []) or levels or ["level2"]


def _levels_in(text: str, words_by_level: dict[str, str]) -> list[str]:
    found = [
        next((level for level, words in words_by_level.items() if re.search(words, part)), None)
        for part in map(str.strip, _WORD_SEPARATOR.split(text))
    ]
    return sorted(filter(None, found), key=LEVELS.index)


def _share(ports: list[Ports], total: float) -> list[Ports]:
    """Share what is left of a station's total among the rows that have no count, one at least."""
    known = [each for each in ports if not isnan(each.posts)]
    unknown = [each for each in ports if isnan(each.posts)]
    left = total - sum(each.posts for each in known)
    return known + [
        each._replace(posts=max(1, left // len(unknown) + (place < left % len(unknown))))
        for place, each in enumerate(unknown)
    ]


def _fastest(ports: list[Ports], most: float) -> list[Ports]:
    """Keep `most` ports, since the connectors of one port serve one vehicle at a time."""
    kept = []
    for each in sorted(ports, key=lambda each: -each.power_kw):
        if most > 0:
            kept.append(each._replace(posts=min(each.posts, most)))
        most -= each.posts
    return kept
