"""Reading tables of nodes and edges, FleetPy's among them."""

from itertools import chain
from pathlib import Path

import numpy as np

from openhail_core.errors import DataError
from openhail_core.importing.database import Database
from openhail_core.importing.options import ImportOptions
from openhail_core.importing.streets.fields import (
    EDGE_NAMES,
    NODE_NAMES,
    TEXT_FIELDS,
    Names,
    choose_columns,
    edges_from,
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
}


def read_nodes(database: Database, path: Path, options: ImportOptions) -> Nodes:
    """Positions are in `options.crs`, or the CRS of a `crs.info` beside them, or degrees."""
    table, cells = _read_cells(database, path, NODE_NAMES, ("id",), options)
    crs, beside = options.crs, path.with_name(CRS_FILE)
    if crs is None and "x" in cells and beside.is_file():
        crs = beside.read_text("utf-8-sig", errors="replace").strip()
    return nodes_from(table, cells, crs)


def read_edges(
    database: Database, path: Path, nodes: Nodes, options: ImportOptions, two_way: bool
) -> SourceNetwork:
    _, cells = _read_cells(database, path, EDGE_NAMES, ("from", "to"), options)
    edges, notes = edges_from(path, cells, nodes, two_way)
    return SourceNetwork(str(path), nodes, edges, notes=notes)


def _read_cells(
    database: Database, path: Path, names: Names, needed: tuple[str, ...], options: ImportOptions
) -> tuple[Table, dict[str, np.ndarray]]:
    is_known = is_column_name(chain(*names.values()), options.columns)
    table = open_table(database, path, is_known, options.encoding)
    columns = choose_columns(table, names, options.columns)
    if missing := [field for field in needed if field not in columns]:
        table.require_header(f"{missing[0]}=1")
        raise DataError(
            f"{path} has no {' or '.join(map(repr, missing))} column. Its columns are "
            f"{table.describe_columns()}. If one holds it, pass --column {missing[0]}=NAME."
        )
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
    return table, dict(zip(columns, map(np.asarray, arrays.values()), strict=True))
