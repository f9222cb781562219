"""Times as they are written, split by SQL into a date's text, seconds and an offset from UTC.

DuckDB's own cast is used for the plain ISO form only: it takes the PM of `1:00:00 PM` for a time
zone, and 01-03-19 for the year 1.
"""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np

from openhail_core.errors import DataError
from openhail_core.importing.database import literal
from openhail_core.importing.tables import Table, number_sql
from openhail_core.importing.thousands import column_mark_sql

# Outside these years a time is a placeholder (1900, 1970) or a meter's fault (2088).
EARLIEST_S = datetime(1980, 1, 1, tzinfo=UTC).timestamp()
LATEST_S = datetime(2070, 1, 1, tzinfo=UTC).timestamp()
# A spreadsheet's serial numbers for the years 2000 to 2039.
SERIAL_DAYS = (36_526, 51_136)
# Timetables count on past midnight, as in 25:10:00.
LAST_HOUR = 47

SPACE = r"[\s\p{Zs}]"
PATTERN = (
    rf"^(?:([^:]{{6,}}?)(?:{SPACE}+AT)?[\s\p{{Zs}}T,_:@-]+|T)?"
    r"(\d\d?)[:.]([0-5]\d)(?:[:.]([0-5]\d(?:[.,:]\d+)?)|:)?"
    rf"{SPACE}*(?:([AP])\.?{SPACE}?M\.?)?"
    rf"{SPACE}*(?:(Z|UTC|GMT)|[A-Z]{{1,3}}T|MES?Z|MSK|UHR|[A-Z]+/[A-Z_/]+)?"
    rf"{SPACE}*(?:([+-])(\d\d?):?(\d\d)?(?:{SPACE}*(?:[A-Z_/]+|[+-]\d+))?)?"
    rf"(?:{SPACE}*[(\[].*)?$"
)
PARTS = ["day", "h", "m", "s", "half", "utc", "sign", "offset_h", "offset_m"]
_ISO_DAY = r"(?:19|20)\d\d-?[01]\d-?[0-3]\d"
# Rarer spellings, and how each is rewritten to fit the pattern.
RESPELLINGS = {
    rf"^({_ISO_DAY})[T _-]?(\d\d)(\d\d)(\d\d)?(\D|$)": r"\1 \2:\3:\4\5",  # 20240315T0800
    r"(^|[ ,])(\d\d?) ?([AP]\.?M\b)": r"\1\2:00 \3",  # 8 AM
    r"(\d):(\d)\b": r"\1:0\2",  # 8:5
    r"(:\d\d):(\d)\b": r"\1:0\2",  # 8:05:3
    r"(\d)H(\d\d)": r"\1:\2",  # 8h15
    r"^(.+?) (\d\d?:\d\d.*) (\d{4})$": r"\1 \3 \2",  # Fri Mar 15 08:00:00 EDT 2024
    r"^(\d\d?:\d\d[\d:.]*(?: ?[AP]M)?),? +(.{6,})$": r"\2 \1",  # 08:00 15/03/2024
}


def moment_sql(
    table: Table, columns: list[int], moment: str, are_numbers: bool = False
) -> tuple[list[str], list[str], list[str]]:
    """Return three nested select lists. The last has these columns, prefixed by the moment:

    `date`, the text of a date still to be read; `s`, seconds from that date's midnight, or from
    1970 if there is no such text; `offset_s` from UTC, if written; `has_clock`; and `undated`, for
    a time of day alone. A cell that is a bare number has only `number`, its decimal `mark`, and
    its `padded_digits` if it starts with a zero. `are_numbers` says that 20240315 is one too.
    """
    text, plain, number, parts = (f"{moment}_{x}" for x in ("text", "plain", "value", "parts"))

    def result(**cells: str) -> list[str]:
        types = {"date": "VARCHAR", "s": "DOUBLE", "offset_s": "DOUBLE", "number": "DOUBLE"}
        types |= {"has_clock": "BOOLEAN", "undated": "BOOLEAN"}
        types |= {"mark": "TINYINT", "padded_digits": "INTEGER"}
        return [f"({cells.get(x, 'NULL')})::{kind} AS {moment}_{x}" for x, kind in types.items()]

    kind = table.types[columns[0]]
    if len(columns) == 1 and kind.startswith("TIMESTAMP"):
        offset_s = "0" if kind.endswith("TIME ZONE") else "NULL"
        inner = [f"epoch(c{columns[0]}) AS {plain}"]
        return inner, [], result(s=plain, offset_s=offset_s, has_clock=f"{plain} IS NOT NULL")

    is_plain = f"{text} LIKE '____-__-__ __:__:__'"
    is_compact = rf"regexp_full_match({text}, '{_ISO_DAY}(\d{{4}}|\d{{6}})?(\.\d+)?')"
    # A spreadsheet's 1.71E+09 has lost the time.
    is_rounded = rf"regexp_full_match({text}, '\d([.,]\d{{1,5}})?[eE]\+?(0?9|1\d)')"
    respelled = written = f"upper({text})"
    for pattern, replacement in RESPELLINGS.items():
        respelled = f"regexp_replace({respelled}, {literal(pattern)}, {literal(replacement)})"
    usual = f"if(regexp_matches({written}, {literal(PATTERN)}), {written}, {respelled})"
    split = [
        f"CASE WHEN {is_plain} THEN epoch(try_cast({text} AS TIMESTAMP)) END AS {plain}",
        f"CASE WHEN NOT contains({text}, ':') AND ({are_numbers} OR NOT {is_compact}) "
        f"AND NOT {is_rounded} THEN {number_sql(text)} END AS {number}",
        f"CASE WHEN {plain} IS NULL AND {number} IS NULL "
        f"THEN regexp_extract({usual}, {literal(PATTERN)}, {PARTS}) END AS {parts}",
    ]

    def part(name: str) -> str:
        return f"coalesce(try_cast(translate({parts}.{name}, ',:', '..') AS DOUBLE), 0)"

    hour = (
        f"CASE WHEN {parts}.half = '' THEN if({part('h')} <= {LAST_HOUR}, {part('h')}, NULL) "
        f"WHEN {part('h')} <= if({parts}.half = 'A', 12, 23) "
        f"THEN {part('h')} % 12 + if({parts}.half = 'P', 12, 0) END"
    )
    has_clock = f"{parts}.h <> ''"
    # Spreadsheets write midnight as a date alone.
    is_date = f"{parts}.h = '' AND NOT contains({text}, ':') AND length({text}) BETWEEN 6 AND 40"
    return (
        [f"{table.text_sql(columns)} AS {text}"],
        split,
        result(
            date=f"CASE WHEN {is_date} THEN {written} ELSE nullif({parts}.day, '') END",
            s=(
                f"CASE WHEN {plain} IS NOT NULL THEN {plain} WHEN {is_date} THEN 0 "
                f"WHEN {has_clock} THEN ({hour}) * 3600 + {part('m')} * 60 + {part('s')} END"
            ),
            offset_s=(
                f"CASE WHEN {parts}.sign <> '' THEN if({parts}.sign = '-', -60, 60) "
                f"* ({part('offset_h')} * 60 + {part('offset_m')}) "
                f"WHEN {parts}.utc <> '' THEN 0 END"
            ),
            has_clock=f"{plain} IS NOT NULL OR {has_clock}",
            undated=f"{has_clock} AND {parts}.day = ''",
            number=f"CASE WHEN isfinite({number}) THEN {number} END",
            mark=f"CASE WHEN {number} IS NOT NULL THEN {column_mark_sql(table, columns, text)} END",
            padded_digits=(
                rf"CASE WHEN {number} IS NOT NULL AND regexp_full_match({text}, '0\d+') "
                f"THEN length({text}) END"
            ),
        ),
    )


def day_sql(table: Table, columns: list[int]) -> str:
    """Return SQL for the text of a column of dates, which a spreadsheet may have reformatted."""
    text = table.text_sql(columns)
    number = number_sql(text)
    return (
        f"CASE WHEN {number} BETWEEN {SERIAL_DAYS[0]} AND {SERIAL_DAYS[1]} "
        f"THEN (DATE '1899-12-30' + floor({number})::INTEGER)::VARCHAR "
        f"WHEN {number} BETWEEN 1e7 AND 1e8 THEN ({number})::INTEGER::VARCHAR "
        rf"ELSE regexp_replace(upper({text}), '[T ,]+\d\d?:\d\d.*', '') END"
    )


def find_timezone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError) as error:
        raise DataError(
            f"--timezone {name!r} is not a known time zone. Give a name such as America/New_York."
        ) from error


def is_possible(time_s: np.ndarray | float) -> np.ndarray:
    return np.logical_and(time_s >= EARLIEST_S, time_s < LATEST_S)
