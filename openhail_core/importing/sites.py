"""Places on the map: candidate lots and charging stations."""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import chain
from pathlib import Path

import numpy as np
import shapely

from openhail_core.errors import DataError
from openhail_core.importing.database import Database
from openhail_core.importing.options import ImportOptions, PortPower
from openhail_core.importing.ports import LEVEL_FIELDS, PortReader, Ports
from openhail_core.importing.report import NO_LOCATION, OUTSIDE_THE_AREA, Tally
from openhail_core.importing.site_files import (
    LEAST_KW,
    LOT_NAMES,
    MOST_KW,
    STATION_NAMES,
    SiteFile,
    read_site_file,
)
from openhail_core.importing.zone_files import MAP_SUFFIXES, read_features
from openhail_core.importing.zones import (
    NO_ZONE,
    Zones,
    is_lon_lat,
    is_swapped,
    triangulate,
    zone_key,
)
from openhail_core.scenario.city import Stations

LOTS_FROM_DEMAND = 300
MOST_PORTS = 10_000
REPEATED_ID = "repeated id"

OTHER_FUELS = r"^(bd|cng|e85|hy|lng|lpg|rd)"
# P and T are the AFDC's codes for planned and temporarily unavailable.
NOT_OPEN = (
    r"^(p|t|n|no|false|0)([.,]0+)?$|plan|clos|unavailable|temporar|remov|decommission|inactive"
    r"|inoperative|construction|coming|propos|future|pending|offline|broken|fault|disabled|retired"
    r"|delet|duplicate|maintenance|^(not|non)[\W_]|out[\W_]?of|außer|wartung|geplant"
)
OPEN = (
    r"^(e|y|yes|true|1)([.,]0+)?$|^$|open|operati|available|active|exist|public|online|occupied"
    r"|charging|reserved|in[\W_]?(use|service|betrieb)|unknown"
)
# Open Charge Map's StatusTypeID.
NOT_OPEN_ID, OPEN_ID = r"^(30|100|150|200|210)\b", r"^$|^(0|10|20|50|75)\b"
PRIVATE = (
    r"^(privat|restricted|customers|residents|staff|employees|fleet|permit)"
    r"|^(not|non|nicht)[\W_]*(public|öffentlich)"
)
YES, NO = r"^(y|yes|true|ja|1([.,]0+)?)$", r"^(n|no|false|nein|0([.,]0+)?)$"
# By words in the column's name. The first is Open Charge Map's UsageTypeID.
PRIVATE_BY_COLUMN = {"typeid": r"^[236]\b", "private": YES, "public": NO}


def _place(
    longitude: np.ndarray, latitude: np.ndarray, zones: Zones
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    if is_swapped(longitude, latitude, zones):
        longitude, latitude = latitude, longitude
    points_km = zones.project(longitude, latitude)
    return points_km, {
        NO_LOCATION: ~is_lon_lat(longitude, latitude),
        OUTSIDE_THE_AREA: zones.containing(points_km) == NO_ZONE,
    }


def read_lots(
    database: Database, path: Path, zones: Zones, mapping: Mapping[str, str], options: ImportOptions
) -> tuple[np.ndarray, Tally]:
    """Return the lots inside the zones, in km and in the file's order."""
    if path.suffix.lower() in MAP_SUFFIXES:
        shapes = read_features(path, None, "Save it with its CRS, or as CSV.").shapes
        points = shapely.point_on_surface(shapes)
        longitude, latitude = shapely.bounds(points)[:, :2].T
        ids = [""] * len(points)
    else:
        file = read_site_file(
            database, path, LOT_NAMES, mapping, options.encoding, options.decimal_mark
        )
        longitude, latitude, ids = file["longitude"], file["latitude"], list(file["id"])
    first_row: dict[object, int] = {}
    is_repeat = [
        bool(id_) and first_row.setdefault((zone_key(id_), *position), row) != row
        for row, (id_, *position) in enumerate(zip(ids, longitude, latitude, strict=True))
    ]
    tally = Tally()
    lots_km, faults = _place(longitude, latitude, zones)
    kept = tally.sift(faults | {REPEATED_ID: np.array(is_repeat, bool)})
    if not kept.any():
        raise DataError(f"No lot in {path} can be used: {tally.explain_loss()}.")
    return lots_km[kept], tally


def lots_from_demand(zones: Zones, pickups_by_zone: np.ndarray) -> np.ndarray:
    """Share lots among zones as pickups are shared, each at a fixed random point of its zone."""
    shares = (np.arange(LOTS_FROM_DEMAND) + 0.5) / LOTS_FROM_DEMAND
    lot_zone = np.searchsorted(pickups_by_zone.cumsum(), shares * pickups_by_zone.sum())
    random = np.random.RandomState(0)  # The one generator whose stream NumPy never changes.
    lots_km = []
    for zone, lots in Counter(lot_zone.tolist()).items():
        triangles_km = triangulate(zones.shapes[zone])
        areas = shapely.area(shapely.polygons(triangles_km))
        corners_km = triangles_km[random.choice(len(areas), lots, p=areas / areas.sum())]
        lots_km.append((random.dirichlet(np.ones(3), lots)[..., None] * corners_km).sum(axis=1))
    return np.concatenate(lots_km)


def read_stations(
    database: Database, path: Path, zones: Zones, mapping: Mapping[str, str], options: ImportOptions
) -> tuple[Stations, Tally, list[str]]:
    """Return a site for each position and power, the fastest first, with notes for the user."""
    file = read_site_file(
        database, path, STATION_NAMES, mapping, options.encoding, options.decimal_mark
    )
    reader = PortReader(file, options.power)
    if mapping.get("ports") != "":
        reader.require_ports()
    points_km, misplaced = _place(file["longitude"], file["latitude"], zones)
    not_open, is_open = (
        (NOT_OPEN_ID, OPEN_ID) if "typeid" in file.key("status") else (NOT_OPEN, OPEN)
    )
    private = [words for key, words in PRIVATE_BY_COLUMN.items() if key in file.key("access")]
    faults = {
        "not electric": file.matches("fuel", OTHER_FUELS),
        **misplaced,
        "not open": file.matches("status", not_open),
        "private": file.matches("access", "|".join([PRIVATE, *(private or ["^no$"])])),
        "impossible number of ports": _has_impossible_count(file),
        "no ports": reader.has_no_ports(),
        "impossible power": _has_impossible_power(file),
    }
    ports, is_repeat = reader.read(np.flatnonzero(~np.any(list(faults.values()), axis=0)))
    is_empty = ~np.isin(np.arange(len(file)), [each.row for each in ports])
    tally = Tally()
    kept = tally.sift(faults | {REPEATED_ID: is_repeat, "no further ports": is_empty})
    if not kept.any():
        raise DataError(f"No station in {path} can be used: {tally.explain_loss()}.")
    sites: Counter[tuple[float, float, float]] = Counter()
    for each in ports:
        sites[points_km[each.row, 0], points_km[each.row, 1], each.power_kw] += int(each.posts)
    order = sorted(sites, key=lambda site: (site[0], site[1], -site[2]))
    table = np.array(order)
    stations = Stations(table[:, :2], np.array([sites[site] for site in order]), table[:, 2])
    notes = _note_assumed_power(ports, options.power)
    used = set(chain(*file.columns.values()))
    for column, name in enumerate(file.table.names if notes and "power_kw" not in mapping else ()):
        if column not in used and re.search(r"kw\b|power|leistung", name.lower()):
            notes.append(
                f"The column {name.strip()[:40]!r} is not used. If it holds a port's power, pass "
                f'--column "power_kw={name.strip()[:40]}".'
            )
    if unknown := sorted(set(file["status"][kept & ~file.matches("status", is_open)])):
        notes.append(
            f"Stations with the status {', '.join(repr(word[:40]) for word in unknown[:10])} are "
            "taken to be open. If they are not, remove their rows."
        )
    return stations, tally, notes


def _has_impossible_count(file: SiteFile) -> np.ndarray:
    paired = [f"connectors:{kind}" for kind in file.connector_kinds]
    counts = np.array([file[f] for f in ("ports", "station_ports", *LEVEL_FIELDS, *paired)])
    is_count = (counts >= 0) & (counts <= MOST_PORTS) & (counts == counts.round())
    return ~np.all(is_count | np.isnan(counts), axis=0)


def _has_impossible_power(file: SiteFile) -> np.ndarray:
    # A connector that the port lacks may have a power of 0.
    paired = [file[f"power_kw:{kind}"] for kind in file.connector_kinds]
    power_kw = np.array([file["power_kw"], *(np.where(kw == 0, np.nan, kw) for kw in paired)])
    return np.any((power_kw < LEAST_KW) | (power_kw > MOST_KW), axis=0)


def _note_assumed_power(ports: list[Ports], power: PortPower) -> list[str]:
    assumed = sum(each.posts for each in ports if each.is_power_assumed)
    note = (
        f"The station file gives no power for {assumed:,.0f} ports, so fast ports are given "
        f"{power.fast_kw:g} kW (--fast-kw), level 1 ports {power.level1_kw:g} kW, and the others "
        f"{power.level2_kw:g} kW (--level2-kw)."
    )
    return [note] if assumed else []
