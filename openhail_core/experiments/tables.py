"""Writes rows as CSV and Parquet."""

import csv
import json
import shutil
import tempfile
from pathlib import Path

import duckdb

from openhail_core.experiments.results import Row
from openhail_core.writing import inert_cell, replacing


def write_csv(rows: list[Row], path: Path) -> None:
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(rows[0] if rows else ())
        writer.writerows(map(inert_cell, row.values()) for row in rows)


def write_parquet(rows: list[Row], path: Path) -> None:
    """Write at least one row."""
    types = {name: _sql_type({type(row[name]) for row in rows}) for name in rows[0]}
    # DuckDB takes paths as patterns, so it is given none that a user chose.
    with (
        tempfile.TemporaryDirectory() as scratch,
        duckdb.connect(config={"autoinstall_known_extensions": False}) as database,
        replacing(path) as draft,
    ):
        source, target = Path(scratch, "rows.json"), Path(scratch, "rows.parquet")
        with source.open("w") as file:
            file.writelines(f"{json.dumps(row)}\n" for row in rows)
        query = "FROM read_json(?, columns = ?, format = 'newline_delimited')"
        database.sql(query, params=[str(source), types]).write_parquet(str(target))
        shutil.copyfile(target, draft)


def _sql_type(kinds: set[type]) -> str:
    kinds -= {type(None)}
    for name, allowed in (("BOOLEAN", {bool}), ("BIGINT", {int}), ("DOUBLE", {int, float})):
        if kinds and kinds <= allowed:
            return name
    return "VARCHAR"
