"""The scratch DuckDB database that holds an import's rows on disk."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import duckdb

Database = duckdb.DuckDBPyConnection


def open_database(scratch: Path) -> Database:
    database = duckdb.connect(
        str(scratch / "rows.duckdb"),
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "memory_limit": "600MB",
            # Each thread holds rows of its own, so more would not fit the limit.
            "threads": min(4, os.cpu_count() or 1),
        },
    )
    database.execute(
        "SET enable_progress_bar = true; SET enable_progress_bar_print = false;"
        "SET progress_bar_time = 0; SET TimeZone = 'UTC'"
    )
    return database


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def run_with_progress(database: Database, query: str, report: Callable[[float], None]) -> None:
    """Run a long query, reporting the share done, and stop it if the caller is interrupted."""
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(database.execute, query)
        try:
            while wait([running], timeout=0.2).not_done:
                report(max(database.query_progress(), 0) / 100)
        finally:
            # Repeated, because an interrupt that comes before the query starts is lost.
            while not running.done():
                database.interrupt()
                wait([running], timeout=0.05)
        running.result()
