"""The units of GMNS, the General Modeling Network Specification, which `config.csv` names."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyproj

from openhail_core.errors import DataError
from openhail_core.importing.streets.fields import EDGE_NAMES, UNITS
from openhail_core.importing.streets.source import Nodes
from openhail_core.importing.tables import column_key

CONFIG_FILE = "config.csv"
CONFIG_NAMES = {name: (name,) for name in ("long_length", "speed", "crs")}
LINK_NAMES = {
    **EDGE_NAMES,
    "length_m": ("length_m",),
    "link_length": ("length",),
    "free_speed": ("free_speed",),
}
# A typical link is this long, over the straight line between its ends. No two units both fit.
LENGTH_OVER_LINE = (0.9, 1.4)
_LENGTH_FIELDS = {
    "length_m": "m meter meters metre metres",
    "length_km": "km kilometer kilometers kilometre kilometres",
    "length_miles": "mi mile miles",
    "length_ft": "ft foot feet",
}
_SPEED_FIELDS = {"speed_kmh": "kph kmh kmph kmhr", "speed_mph": "mph", "speed_mps": "ms mps"}


def in_units(
    path: Path, cells: dict[str, np.ndarray], nodes: Nodes, config: Mapping[str, str]
) -> list[str]:
    """Rename the cells `link_length` and `free_speed` to fields with units, and return notes."""
    notes = []
    length = _field(path, config, "long_length", _LENGTH_FIELDS)
    if "link_length" in cells:
        if not length:
            length = _unit_by_positions(cells, nodes)
        cells.setdefault(length, cells.pop("link_length"))
    speed = _field(path, config, "speed", _SPEED_FIELDS)
    if "free_speed" in cells:
        if not speed:
            speed = "speed_mph" if length in ("length_miles", "length_ft") else "speed_kmh"
            notes.append(
                f"No {CONFIG_FILE} beside {path.name} names its units, so its speeds are taken as "
                f"{speed}, which goes with its lengths. For another, pass --column "
                f"{'speed_kmh' if speed == 'speed_mph' else 'speed_mph'}=free_speed."
            )
        cells.setdefault(speed, cells.pop("free_speed"))
    return notes


def _field(path: Path, config: Mapping[str, str], name: str, fields: Mapping[str, str]) -> str:
    if not (unit := config.get(name, "")):
        return ""
    for field, words in fields.items():
        if column_key(unit) in words.split():
            return field
    known = ", ".join(words.split()[0] for words in fields.values())
    raise DataError(
        f"{path.with_name(CONFIG_FILE)} gives {name} as {unit[:40]!r}. Write one of {known}."
    )


def _unit_by_positions(cells: Mapping[str, np.ndarray], nodes: Nodes) -> str:
    ends = (*nodes.lon_lat_of(cells["from"]), *nodes.lon_lat_of(cells["to"]))
    line_km = pyproj.Geod(ellps="WGS84").inv(*ends)[2] / 1000
    is_compared = (line_km > 0) & (cells["link_length"] > 0)
    if is_compared.any():
        per_line_km = np.median(cells["link_length"][is_compared] / line_km[is_compared])
        for field, unit_km in UNITS["km"].items():
            if LENGTH_OVER_LINE[0] <= per_line_km * unit_km <= LENGTH_OVER_LINE[1]:
                return field
    return "length_m"
