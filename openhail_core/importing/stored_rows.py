"""A file's rows in the scratch database, and the questions that are put to them."""

from collections.abc import Callable, Sequence
from typing import Any

from openhail_core.errors import DataError
from openhail_core.importing.database import Database

MOST_DISTINCT_TEXTS = 200_000


class StoredRows:
    def __init__(self, database: Database, path: object, first_row: Callable[[], str]) -> None:
        self.database = database
        self.path = path
        self.first_row = first_row
        self.name = f"rows_{id(self)}"
        self.records_sql = f"(FROM {self.name} WHERE is_record)"

    def ask(self, aggregate_sql: str) -> Any:
        """Return one value computed over the records."""
        query = f"SELECT {aggregate_sql} FROM {self.records_sql}"
        return self.database.execute(query).fetchall()[0][0]

    def distinct(self, what: str, columns: Sequence[str]) -> tuple[dict[str, int], list[str]]:
        """Count the texts in some columns, and give SQL for each cell's place among them.

        A file has few dates and zones, so Python can afford to read each with care. A blank cell's
        place is -1.
        """
        texts = " UNION ALL ".join(f"SELECT {c} AS text FROM {self.records_sql}" for c in columns)
        counted = f"SELECT text, count(*) FROM ({texts}) WHERE text IS NOT NULL GROUP BY text"
        rows = self.database.sql(f"{counted} ORDER BY text LIMIT {MOST_DISTINCT_TEXTS}").fetchall()
        if len(rows) == MOST_DISTINCT_TEXTS:
            raise DataError(
                f"{self.path} has {MOST_DISTINCT_TEXTS:,} or more different {what}, so that is the "
                f"wrong column. Its first row has {self.first_row()}."
            )
        if not rows:
            return {}, ["-1"] * len(columns)
        kind = f"{self.name}_{columns[0]}"
        self.database.execute(
            f"CREATE TYPE {kind} AS ENUM (SELECT text FROM ({counted}) ORDER BY text)"
        )
        return dict(rows), [f"coalesce(enum_code({c}::{kind})::INTEGER, -1)" for c in columns]
