"""Times as they are written, split by SQL into a date's text, seconds and an offset from UTC.

DuckDB's own cast is used for the plain ISO form only: it takes the PM of `1:00:00 PM` for a time
zone, and 01-03-19 for the year 1.
"""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np

from openhail_core.errors import DataError
from openhail_core.scenario.clock import DAY_S
from openhail_core.scenario.importing.database import literal
from openhail_core.scenario.importing.layouts import Layout
from openhail_core.scenario.importing.tables import Table, number_sql

# Outside these years a time is a placeholder (1900, 1970) or a meter's fault (2088).
EARLIEST_S = datetime(1980, 1, 1, tzinfo=UTC).timestamp()
LATEST_S = datetime(2070, 1, 1, tzinfo=UTC).timestamp()
SPREADSHEET_DAYS_AT_1970 = 25_569

SPACE = r"[\s\p{Zs}]"
PATTERN = (
    r"^([^:]{6,32}?)"
    r"(?:[\s\p{Zs}T,_:]+(\d\d?)[:.]([0-5]\d)(?:[:.]([0-5]\d(?:[.,]\d+)?))?"
    rf"{SPACE}*(?:([AP])\.?{SPACE}?M\.?)?"
    rf"{SPACE}*(?:(Z|UTC|GMT)|[A-Z]{{1,2}}[SD]T)?(?:([+-])(\d\d):?(\d\d)?)?)?$"
)
PARTS = ["day", "h", "m", "s", "half", "utc", "sign", "offset_h", "offset_m"]


def moment_sql(table: Table, layout: Layout, moment: str) -> tuple[list[str], list[str], list[str]]:
    """Return three nested select lists. The last has these columns, prefixed by the moment:

    `date`, the text of a date still to be read; `s`, seconds from that date's midnight, or from
    1970 if there is no such text; `offset_s` from UTC, if written; and `has_clock`.
    """
    columns = layout.columns[f"{moment}_time"]
    text, plain, number, parts = (f"{moment}_{x}" for x in ("text", "plain", "number", "parts"))

    def result(date: str, seconds: str, offset_s: str, has_clock: str) -> list[str]:
        return [
            f"({date})::VARCHAR AS {moment}_date",
            f"({seconds})::DOUBLE AS {moment}_s",
            f"({offset_s})::DOUBLE AS {moment}_offset_s",
            f"({has_clock}) AS {moment}_has_clock",
        ]

    kind = table.types[columns[0]]
    if len(columns) == 1 and kind.startswith("TIMESTAMP"):
        offset_s = "0" if kind.endswith("TIME ZONE") else "NULL"
        return [f"epoch(c{columns[0]}) AS {plain}"], [], result("NULL", plain, offset_s, "true")

    written = table.text_sql(columns)
    if dates := layout.columns.get(f"{moment}_date") or layout.columns.get("pickup_date"):
        written = (
            rf"CASE WHEN regexp_matches({written}, '^\d\d?:\d\d') "
            f"THEN {table.text_sql(dates)} || ' ' || {written} ELSE {written} END"
        )
    is_plain = f"{text} LIKE '____-__-__ __:__:__'"
    split = [
        f"CASE WHEN {is_plain} THEN epoch(try_cast({text} AS TIMESTAMP)) END AS {plain}",
        f"CASE WHEN NOT {is_plain} AND NOT contains({text}, ':') THEN {number_sql(text)} END "
        f"AS {number}",
        f"CASE WHEN NOT {is_plain} THEN regexp_extract(upper({text}), {literal(PATTERN)}, {PARTS}) "
        f"END AS {parts}",
    ]

    def part(name: str) -> str:
        return f"coalesce(try_cast(replace({parts}.{name}, ',', '.') AS DOUBLE), 0)"

    hour = (
        f"CASE WHEN {part('h')} > 24 OR ({part('h')} > 12 AND {parts}.half = 'A') THEN NULL "
        f"WHEN {parts}.half = '' THEN {part('h')} "
        f"ELSE {part('h')} % 12 + if({parts}.half = 'P', 12, 0) END"
    )
    is_serial = f"{number} BETWEEN 1 AND 1e5"
    is_unix = f"{number} BETWEEN 1e8 AND 1e19"  # in s, ms, µs or ns
    has_date = f"{parts}.day <> '' AND NOT coalesce({is_serial} OR {is_unix}, false)"
    return (
        [f"{written} AS {text}"],
        split,
        result(
            date=f"CASE WHEN {has_date} THEN {parts}.day END",
            seconds=(
                f"CASE WHEN {plain} IS NOT NULL THEN {plain} "
                f"WHEN {is_serial} THEN round(({number} - {SPREADSHEET_DAYS_AT_1970}) * {DAY_S}) "
                f"WHEN {is_unix} THEN {number} / 1000 ** floor((log10({number}) - 8) / 3) "
                f"WHEN {has_date} THEN ({hour}) * 3600 + {part('m')} * 60 + {part('s')} END"
            ),
            offset_s=(
                f"CASE WHEN {parts}.sign <> '' THEN if({parts}.sign = '-', -60, 60) "
                f"* ({part('offset_h')} * 60 + {part('offset_m')}) "
                f"WHEN {parts}.utc <> '' OR {is_unix} THEN 0 END"
            ),
            has_clock=f"{plain} IS NOT NULL OR {is_unix} OR {number} % 1 > 0 OR {parts}.h <> ''",
        ),
    )


def find_timezone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError) as error:
        raise DataError(
            f"--timezone {name!r} is not a known time zone. Give a name such as America/New_York."
        ) from error


def is_possible(time_s: np.ndarray) -> np.ndarray:
    return (time_s >= EARLIEST_S) & (time_s < LATEST_S)


def to_local_clock(written_s: np.ndarray, offset_s: np.ndarray, timezone: ZoneInfo) -> np.ndarray:
    """Move the times that state an offset from UTC onto the city's clock; the rest are on it."""
    stated = np.isfinite(offset_s) & is_possible(written_s)
    utc_s = written_s[stated] - offset_s[stated]
    # Clocks change on a quarter-hour, so one look-up serves all the times in it.
    quarters, inverse = np.unique(utc_s // 900, return_inverse=True)
    ahead = [datetime.fromtimestamp(900 * quarter, timezone).utcoffset() for quarter in quarters]
    local_s = written_s.copy()
    local_s[stated] = utc_s + np.array(ahead, "timedelta64[s]").astype(float)[inverse]
    return local_s
