"""Deciding, for a whole column, whether the mark in 1,200 or 1.200 separates thousands."""

from collections.abc import Sequence
from enum import IntEnum

from openhail_core.errors import DataError
from openhail_core.importing.database import Database, literal
from openhail_core.importing.tables import Table, number_sql
from openhail_core.scenario.numbers import AMBIGUOUS, GROUPED_WITH_POINT

WITNESS_ROWS = 200
ANY_SIZE = (0.0, float("inf"))


class Mark(IntEnum):
    """What a cell shows of its decimal mark."""

    NONE = 0
    POINT = 1
    COMMA = 2
    AMBIGUOUS_POINT = 3
    AMBIGUOUS_COMMA = 4


_AS_DECIMAL = {Mark.AMBIGUOUS_POINT: Mark.POINT, Mark.AMBIGUOUS_COMMA: Mark.COMMA}
_DECIMAL_MARKS = {Mark.POINT, Mark.COMMA}


def mark_sql(text_sql: str) -> str:
    """Return SQL for a cell's `Mark`. The cheap tests come first, and decide most cells."""
    text = text_sql
    return (
        f"(CASE WHEN NOT contains({text}, '.') AND NOT contains({text}, ',') THEN {Mark.NONE} "
        f"WHEN ({text} LIKE '%.___' OR {text} LIKE '%,___') "
        f"AND regexp_full_match(replace({text}, '−', '-'), {literal(AMBIGUOUS)}) "
        f"THEN if(contains({text}, '.'), {Mark.AMBIGUOUS_POINT}, {Mark.AMBIGUOUS_COMMA}) "
        f"WHEN try_cast(replace({text}, '−', '-') AS DOUBLE) IS NOT NULL "
        f"OR regexp_full_match({text}, {literal(GROUPED_WITH_POINT)}) THEN {Mark.POINT} "
        f"WHEN {number_sql(text)} IS NOT NULL THEN {Mark.COMMA} ELSE {Mark.NONE} END)::TINYINT"
    )


def column_mark_sql(table: Table, columns: Sequence[int], text_sql: str | None = None) -> str:
    """Like `mark_sql`, but a Parquet file's typed numbers are never ambiguous."""
    if all(table.types[column] != "VARCHAR" for column in columns):
        return f"{Mark.NONE}::TINYINT"
    return mark_sql(text_sql or table.text_sql(columns))


class Thousands:
    """The evidence, strongest first: the column's other cells, the user's `--decimal-mark`, the
    size that such values have, and the file's other columns.
    """

    def __init__(self, database: Database, table: Table, decimal_mark: str | None = None) -> None:
        self._database = database
        self._table = table
        self._given = {Mark[decimal_mark.upper()]} if decimal_mark else set()

    def column_sql(self, columns: Sequence[int], usual: tuple[float, float] = ANY_SIZE) -> str:
        """Return SQL for a column's numbers, straight from the file. This reads the file once."""
        table = self._table
        number, mark = table.number_sql(columns), column_mark_sql(table, columns)
        return self.settle_sql(table.all_rows_sql(), number, mark, columns[0], usual)

    def settle_sql(
        self, rows_sql: str, number: str, mark: str, column: int, usual: tuple[float, float]
    ) -> str:
        """Return the SQL `number`, multiplied by 1,000 where its `mark` separates thousands.

        `usual` bounds the size of a typical value in the column.
        """
        found = self._database.execute(
            f"SELECT mark, median(CASE WHEN mark > {Mark.COMMA} THEN abs(number) END), min(number) "
            f"FROM (SELECT {mark} AS mark, {number} AS number FROM {rows_sql}) GROUP BY mark"
        ).fetchall()
        shown = {row[0] for row in found} & _DECIMAL_MARKS
        for kind, typical, example in sorted(row for row in found if row[0] in _AS_DECIMAL):
            own = _AS_DECIMAL[kind]
            (other,) = _DECIMAL_MARKS - {own}
            by_size = {
                way
                for way, size in ((own, typical), (other, 1000 * typical))
                if usual[0] <= size <= usual[1]
            }
            settled = [ways for ways in (shown, self._given) if len(ways) == 1]
            decimal_marks = settled[0] if settled else self._weigh(by_size, own)
            if len(decimal_marks) != 1:
                raise self._ambiguous(column, example, own)
            if decimal_marks == {other}:
                number = f"CASE WHEN {mark} = {kind} THEN round(1000 * {number}) ELSE {number} END"
        return number

    def _weigh(self, by_size: set[Mark], own: Mark) -> set[Mark]:
        of_the_file = self._marks_of_the_file()
        if len(by_size) != 1:
            return of_the_file
        # Nobody records 1.2 m, but faulty meters do record 1,200 km.
        is_contradicted = by_size == {own} and len(of_the_file) == 1 and own not in of_the_file
        return set() if is_contradicted else by_size

    def _marks_of_the_file(self) -> set[Mark]:
        table = self._table
        cells = [table.text_sql([i]) for i, kind in enumerate(table.types) if kind == "VARCHAR"]
        first_rows = f"(FROM {table.all_rows_sql()} LIMIT {WITNESS_ROWS})"
        marks = self._database.execute(
            f"SELECT DISTINCT {mark_sql('cell')} "
            f"FROM (SELECT unnest([{', '.join(cells)}]) AS cell FROM {first_rows})"
        ).fetchall()
        shown = {Mark(mark) for (mark,) in marks} & _DECIMAL_MARKS
        # Semicolons come from spreadsheets with decimal commas, which leave 40.7484 as text.
        return shown | {Mark.COMMA} if shown and table.separator == ";" else shown

    def _ambiguous(self, column: int, number: float, own: Mark) -> DataError:
        written = f"{number:.3f}".replace(".", "," if own is Mark.COMMA else ".")
        return DataError(
            f"{self._table.path}: the column {self._table.names[column].strip()!r} has numbers "
            f"such as {written}, which is ambiguous: it is {number:g} or, with a thousands "
            f"separator, {1000 * number:.0f}. Pass --decimal-mark point or --decimal-mark comma."
        )
