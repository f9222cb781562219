"""Reading tables of nodes and edges, FleetPy's and GMNS's among them."""

from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import shapely

from openhail_core.errors import DataError
from openhail_core.importing.database import Database
from openhail_core.importing.options import ImportOptions
from openhail_core.importing.streets import gmns
from openhail_core.importing.streets.edge_lists import listed_network, read_shapes
from openhail_core.importing.streets.fields import (
    EDGE_NAMES,
    NODE_NAMES,
    TEXT_FIELDS,
    Names,
    choose_columns,
    nodes_from,
)
from openhail_core.importing.streets.source import Nodes, SourceNetwork
from openhail_core.importing.tables import (
    Table,
    is_column_name,
    open_table,
    reading,
    verify_gzip,
)
from openhail_core.importing.thousands import ANY_SIZE, Thousands

MOST_ROWS = 2_000_000
CRS_FILE = "crs.info"  # FleetPy keeps it beside the nodes.
# The size of a typical value, which tells 1,200 from 1.2.
USUAL = {
    "longitude": (0, 180),
    "latitude": (0, 90),
    "length_m": (5, 4999),
    "length_km": (0, 99),
    "length_miles": (0, 99),
    "travel_time_s": (0, 999),
    "travel_time_min": (0, 99),
    "speed_kmh": (0, 999),
    "speed_mph": (0, 999),
    "speed_mps": (0, 99),
    "free_speed": (0, 999),
    "length_ft": (15, 14_999),
}


def read_nodes(database: Database, path: Path, options: ImportOptions) -> Nodes:
    """Positions are in `options.crs`, or the CRS that a file beside them names, or degrees."""
    table = _open(database, path, NODE_NAMES, options)
    cells = _read_cells(database, table, NODE_NAMES, ("id",), options)
    crs, beside = options.crs, path.with_name(CRS_FILE)
    if crs is None and "x" in cells and beside.is_file():
        crs = beside.read_text("utf-8-sig", errors="replace").strip()
    if crs is None and table.find("x_coord"):
        crs = _gmns_config(database, path, options).get("crs") or None
    return nodes_from(table, cells, crs)


def read_edges(
    database: Database, path: Path, nodes: Nodes, options: ImportOptions, two_way: bool
) -> SourceNetwork:
    table = _open(database, path, EDGE_NAMES, options)
    is_gmns = bool(table.find("from_node_id") and table.find("link_id", "free_speed", "directed"))
    names = gmns.LINK_NAMES if is_gmns else EDGE_NAMES
    cells = _read_cells(database, table, names, ("from", "to"), options)
    notes = (
        gmns.in_units(path, cells, nodes, _gmns_config(database, path, options)) if is_gmns else []
    )
    network = listed_network(path, cells, nodes, two_way)
    return replace(network, notes=notes + network.notes)


def read_drawn_edges(
    database: Database, path: Path, options: ImportOptions, crs: str | None
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return the fields of a table whose rows hold their own lines, and those in degrees."""
    cells = _read_cells(
        database, _open(database, path, EDGE_NAMES, options), EDGE_NAMES, (), options
    )
    if "geometry" not in cells:
        raise DataError(f"{path} has no 'geometry' column. Name its nodes too, with --nodes FILE.")
    shapes = read_shapes(cells["geometry"], crs)
    if not (abs(shapely.get_coordinates(shapes)) <= (180, 90)).all():
        raise DataError(
            f"The lines in {path} are not in longitudes and latitudes. Name their coordinate "
            "reference system, as in --crs EPSG:32632."
        )
    return cells, shapes


def _gmns_config(database: Database, beside: Path, options: ImportOptions) -> dict[str, str]:
    if not (path := beside.with_name(gmns.CONFIG_FILE)).is_file():
        return {}
    table = _open(database, path, gmns.CONFIG_NAMES, options)
    if not (columns := choose_columns(table, gmns.CONFIG_NAMES, {})):
        return {}
    texts = ", ".join(table.text_sql([column]) for column in columns.values())
    is_record = table.is_record_sql(list(columns.values()))
    with reading(path):
        row = database.execute(
            f"SELECT {texts} FROM {table.all_rows_sql()} WHERE {is_record}"
        ).fetchone()
    return {name: text for name, text in zip(columns, row or (), strict=False) if text}


def _open(database: Database, path: Path, names: Names, options: ImportOptions) -> Table:
    is_known = is_column_name(chain(*names.values()), options.columns)
    return open_table(database, path, is_known, options.encoding)


def _read_cells(
    database: Database, table: Table, names: Names, needed: tuple[str, ...], options: ImportOptions
) -> dict[str, np.ndarray]:
    path, columns = table.path, choose_columns(table, names, options.columns)
    if missing := [field for field in needed if field not in columns]:
        table.require_header(f"{missing[0]}=1")
        raise DataError(
            f"{path} has no {' or '.join(map(repr, missing))} column. Its columns are "
            f"{table.describe_columns()}. If one holds it, pass --column {missing[0]}=NAME."
        )
    if not columns:
        return {}
    is_record = table.is_record_sql(list(columns.values()))
    records = f"{table.all_rows_sql()} AS file WHERE {is_record}"
    thousands = Thousands(database, table, options.decimal_mark)
    with reading(path):
        query = f"SELECT count(*) FROM (SELECT 1 FROM {records} LIMIT {MOST_ROWS + 1})"
        ((rows,),) = database.execute(query).fetchall()
        if not rows:
            raise DataError(f"{path} has no rows below its header.")
        if rows > MOST_ROWS:
            raise DataError(f"{path} has over {MOST_ROWS:,} rows. Keep only the city's in it.")
        verify_gzip(path)
        select = [
            f"coalesce({table.text_sql([column])}, '')"
            if field in TEXT_FIELDS
            else f"coalesce({thousands.column_sql([column], USUAL.get(field, ANY_SIZE))}, 'nan')"
            for field, column in columns.items()
        ]
        arrays = database.execute(f"SELECT {', '.join(select)} FROM {records}").fetchnumpy()
    return dict(zip(columns, map(np.asarray, arrays.values()), strict=True))
