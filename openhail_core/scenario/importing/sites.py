"""Places on the map: candidate lots and charging stations."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from openhail_core.errors import DataError
from openhail_core.scenario.city import Stations
from openhail_core.scenario.importing.database import Database
from openhail_core.scenario.importing.options import PortPower
from openhail_core.scenario.importing.report import NO_LOCATION, OUTSIDE_THE_AREA, Tally
from openhail_core.scenario.importing.tables import column_key, number_sql, open_table, reading
from openhail_core.scenario.importing.zone_files import MAP_SUFFIXES, read_features
from openhail_core.scenario.importing.zones import NO_ZONE, Zones, is_lon_lat, triangulate

LOTS_FROM_DEMAND = 300
MOST_PORTS = 10_000
LEAST_KW, MOST_KW = 0.1, 5000.0
MOST_SITE_ROWS = 1_000_000

POSITION_NAMES = {
    "longitude": ("longitude", "lon", "lng", "long", "x"),
    "latitude": ("latitude", "lat", "y"),
}
# The Alternative Fuels Data Center's (AFDC) names are those of its download and of its API.
STATION_NAMES = POSITION_NAMES | {
    "fast": ("EV DC Fast Count", "ev_dc_fast_num"),
    "level2": ("EV Level2 EVSE Num",),
    "level1": ("EV Level1 EVSE Num",),
    "ports": ("ports", "posts", "plugs", "chargers", "connectors", "num_ports", "port_count"),
    "power": ("power_kw", "kw", "power", "max_power_kw", "charge_kw"),
    "fuel": ("Fuel Type Code",),
    "status": ("Status Code",),
    "access": ("Access Code", "Groups With Access Code"),
}
OTHER_FUELS = ("bd", "cng", "e85", "hy", "lng", "lpg", "rd")
WORDS = ("fuel", "status", "access")


@dataclass(frozen=True)
class _Cells:
    """A small table's fields. A number is NaN if its cell is blank and -inf if it is unreadable."""

    arrays: dict[str, np.ndarray]
    columns: str

    @classmethod
    def read(
        cls, database: Database, path: Path, names: Mapping[str, tuple[str, ...]], encoding: str
    ) -> "_Cells":
        known = {column_key(name) for choices in names.values() for name in choices}
        table = open_table(database, path, lambda name: column_key(name) in known, encoding)
        best = {f: next(filter(None, map(table.find, choices)), []) for f, choices in names.items()}
        found = {field: columns for field, columns in best.items() if columns}
        if missing := [field for field in POSITION_NAMES if field not in found]:
            raise DataError(
                f"{path} has no {' or '.join(missing)} column. Its columns are "
                f"{table.describe_columns()}."
            )
        select = []
        for field, columns in found.items():
            text = f"lower({table.text_sql(columns)})"
            number = number_sql(f"regexp_replace({text}, ' *kw$', '')")
            number = f"CASE WHEN {text} IS NULL THEN 'nan' ELSE coalesce({number}, '-inf') END"
            select.append(f"coalesce({text}, '')" if field in WORDS else number)
        is_record = table.is_record_sql([columns[0] for columns in found.values()])
        with reading(path):
            arrays = database.execute(
                f"SELECT {', '.join(select)} FROM {table.all_rows_sql()} AS file "
                f"WHERE {is_record} LIMIT {MOST_SITE_ROWS + 1}"
            ).fetchnumpy()
        cells = dict(zip(found, map(np.asarray, arrays.values()), strict=True))
        if len(cells["longitude"]) > MOST_SITE_ROWS:
            raise DataError(f"{path} has over {MOST_SITE_ROWS:,} rows. Keep one region's in it.")
        return cls(cells, table.describe_columns())

    def starts_with(self, field: str, *prefixes: str) -> np.ndarray:
        words = self.arrays.get(field, [""] * len(self.arrays["longitude"]))
        return np.array([word.startswith(prefixes) for word in words], bool)


def _place(
    longitude: np.ndarray, latitude: np.ndarray, zones: Zones
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    points_km = zones.project(longitude, latitude)
    return points_km, {
        NO_LOCATION: ~is_lon_lat(longitude, latitude),
        OUTSIDE_THE_AREA: zones.containing(points_km) == NO_ZONE,
    }


def read_lots(
    database: Database, path: Path, zones: Zones, encoding: str
) -> tuple[np.ndarray, Tally]:
    """Return the lots inside the zones, in km and in the file's order."""
    if path.suffix.lower() in MAP_SUFFIXES:
        shapes = read_features(path, None, "Save it with its CRS, or as CSV.").shapes
        points = shapely.point_on_surface(shapes)
        longitude, latitude = shapely.bounds(points)[:, :2].T
    else:
        longitude, latitude = _Cells.read(database, path, POSITION_NAMES, encoding).arrays.values()
    tally = Tally()
    lots_km, faults = _place(longitude, latitude, zones)
    kept = tally.sift(faults)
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
    database: Database, path: Path, zones: Zones, power: PortPower, encoding: str
) -> tuple[Stations, Tally, list[str]]:
    """Return a site for each position and power, the fastest first, with notes for the user."""
    cells = _Cells.read(database, path, STATION_NAMES, encoding)
    ports, power_kw, notes = _ports_and_power(path, cells, power)
    points_km, misplaced = _place(cells.arrays["longitude"], cells.arrays["latitude"], zones)
    is_count = (ports >= 0) & (ports <= MOST_PORTS) & (ports == ports.round())
    tally = Tally()
    kept = tally.sift(
        {
            "not electric": cells.starts_with("fuel", *OTHER_FUELS),
            **misplaced,
            "not open": cells.starts_with("status", "p", "t"),
            "private": cells.starts_with("access", "private"),
            "impossible number of ports": ~np.all(is_count, axis=1),
            "no ports": ports.sum(axis=1) == 0,
            "impossible power": ~np.all((power_kw >= LEAST_KW) & (power_kw <= MOST_KW), axis=1),
        }
    )
    if not kept.any():
        raise DataError(f"No station in {path} can be used: {tally.explain_loss()}.")
    sites: Counter[tuple[float, float, float]] = Counter()
    for row, kind in np.argwhere(kept[:, None] & (ports > 0)):
        sites[points_km[row, 0], points_km[row, 1], power_kw[row, kind]] += int(ports[row, kind])
    order = sorted(sites, key=lambda site: (site[0], site[1], -site[2]))
    table = np.array(order)
    return (
        Stations(table[:, :2], np.array([sites[site] for site in order]), table[:, 2]),
        tally,
        notes,
    )


def _ports_and_power(
    path: Path, cells: _Cells, power: PortPower
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Return two (stations, kinds of port) arrays, and notes on what was assumed."""
    assumed_kw = {"fast": power.fast_kw, "level2": power.level2_kw, "level1": power.level1_kw}
    kinds = ["ports"] if "ports" in cells.arrays else [k for k in assumed_kw if k in cells.arrays]
    if not kinds:
        raise DataError(
            f"{path} has no column of ports. Add one named `ports`, or give an AFDC station file. "
            f"Its columns are {cells.columns}."
        )
    ports = np.column_stack([cells.arrays[kind] for kind in kinds])
    stated_kw = cells.arrays.get("power", np.full(len(ports), np.nan))[:, None]
    default_kw = [assumed_kw.get(kind, power.level2_kw) for kind in kinds]
    if kinds == ["ports"]:
        note = f"Stations without a power_kw are given {power.level2_kw:g} kW (--level2-kw)."
    else:
        note = (
            f"The station file gives no power, so fast ports are given {power.fast_kw:g} kW "
            f"(--fast-kw), level 2 ports {power.level2_kw:g} kW (--level2-kw) and level 1 ports "
            f"{power.level1_kw:g} kW."
        )
    return (
        np.where(np.isnan(ports), 0, ports),
        np.where(np.isnan(stated_kw), default_kw, stated_kw),
        [note] if np.isnan(stated_kw).any() else [],
    )
