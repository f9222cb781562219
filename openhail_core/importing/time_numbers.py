"""What a column of bare numbers counts, where times were expected.

45000 is 12:30 in seconds from midnight, 4:50 as HHMMSS and a day of 2023 to a spreadsheet, so one
cell never decides: the whole column does, or else the user.
"""

import re
from collections.abc import Callable
from enum import StrEnum

from openhail_core.importing.times import EARLIEST_S, LAST_HOUR, SERIAL_DAYS
from openhail_core.scenario.clock import DAY_S

SPREADSHEET_DAYS_AT_1970 = 25_569
LATEST_UNIX_S = (SERIAL_DAYS[1] - SPREADSHEET_DAYS_AT_1970) * DAY_S
MOST_UNDATED_DAYS = 31
# A column that ends sooner than this could as well hold the minutes of a long day.
MOST_MINUTES = 30 * 60
MOST_SERIAL_SPAN_DAYS = 400


class TimeNumbers(StrEnum):
    """The values of `--time-numbers`."""

    SECONDS = "seconds"
    MILLISECONDS = "milliseconds"
    MINUTES = "minutes"
    HOURS = "hours"
    DAYS = "days"
    HHMM = "hhmm"
    HHMMSS = "hhmmss"
    SPREADSHEET = "spreadsheet"
    UNIX = "unix"
    YYYYMMDDHH = "yyyymmddhh"

    @property
    def has_date(self) -> bool:
        return self in (TimeNumbers.SPREADSHEET, TimeNumbers.UNIX, TimeNumbers.YYYYMMDDHH)

    def seconds_sql(self, number: str) -> str:
        """Return SQL for the seconds from 1970, or from midnight if the numbers have no date."""
        n = f"({number})"
        hhmmss = f"floor({n} / 1e4) * 3600 + floor({n} / 100) % 100 * 60 + {n} % 100"
        is_hhmmss = f"{n} % 100 < 60 AND {n} % 1e4 < 6000 AND {n} < {LAST_HOUR + 1}e4"
        seconds = {
            "seconds": n,
            "milliseconds": f"{n} / 1000",
            "minutes": f"{n} * 60",
            "hours": f"{n} * 3600",
            "days": f"round({n} * {DAY_S})",
            "hhmm": f"if({n} % 100 < 60 AND {n} % 1 = 0 AND {n} < {LAST_HOUR + 1}e2, "
            f"floor({n} / 100) * 3600 + {n} % 100 * 60, NULL)",
            "hhmmss": f"if({is_hhmmss}, {hhmmss}, NULL)",
            "spreadsheet": f"round(({n} - {SPREADSHEET_DAYS_AT_1970}) * {DAY_S})",
            # In s, ms, µs or ns.
            "unix": f"{n} / 1000 ** floor((log10(greatest({n}, 1e8)) - 8) / 3)",
            "yyyymmddhh": f"epoch(try_strptime(try_cast({n} AS BIGINT)::VARCHAR, '%Y%m%d%H'))",
        }[self.value]
        return f"(CASE WHEN {n} >= 0 THEN {seconds} END)"


_UNIT_IN_NAME = {
    r"hhmmss": TimeNumbers.HHMMSS,
    r"hhmm": TimeNumbers.HHMM,
    r"[\W_]ms\W*$|millis": TimeNumbers.MILLISECONDS,
    r"[\W_](s|secs?)\W*$|second": TimeNumbers.SECONDS,
    r"[\W_]mins?\W*$|minute": TimeNumbers.MINUTES,
    r"[\W_]h\W*$|hour": TimeNumbers.HOURS,
}


def recognise(
    ask: Callable[[str], float], number: str, padded_digits: str, name: str, date_is_given: bool
) -> TimeNumbers | None:
    """Return what a column counts, or None if that is ambiguous. `ask` aggregates over its rows."""

    def share(condition: str) -> float:
        return ask(f"avg(({condition})::INTEGER) FILTER (WHERE {number} > 0)") or 0

    def share_readable(kind: TimeNumbers) -> float:
        return share(f"{kind.seconds_sql(number)} IS NOT NULL")

    if share(f"{number} >= 1e8") > 0.5:
        if share_readable(TimeNumbers.YYYYMMDDHH) == 1 == share(f"{number} BETWEEN 19e8 AND 21e8"):
            return TimeNumbers.YYYYMMDDHH
        unix_s = TimeNumbers.UNIX.seconds_sql(number)
        is_unix = share(f"{unix_s} BETWEEN {EARLIEST_S} AND {LATEST_UNIX_S}") > 0.5
        return TimeNumbers.UNIX if is_unix else None
    for pattern, unit in _UNIT_IN_NAME.items():
        if re.search(pattern, name.lower()):
            return unit

    is_serial = f"{number} BETWEEN {SERIAL_DAYS[0]} AND {SERIAL_DAYS[1]}"
    if share(is_serial) > 0.7 and share(f"{number} % 1 > 0") >= 0.5:
        # Clocks give seconds to three decimals at most, and a time of day needs five.
        is_fine = share(f"abs({number} * 1e3 - round({number} * 1e3)) > 1e-3") > 0.3
        on_seconds = share(f"abs({number} * {DAY_S} - round({number} * {DAY_S})) < 0.05") > 0.9
        span = ask(
            f"max({number}) FILTER (WHERE {is_serial}) - min({number}) FILTER (WHERE {is_serial})"
        )
        is_likely = span <= MOST_UNDATED_DAYS or (is_fine and span <= MOST_SERIAL_SPAN_DAYS)
        if (is_fine and on_seconds) or (is_likely and not date_is_given):
            return TimeNumbers.SPREADSHEET
        if is_fine or span <= MOST_SERIAL_SPAN_DAYS:
            return None

    largest = ask(f"max({number})")
    is_hhmm, is_hhmmss = (share_readable(k) == 1 for k in (TimeNumbers.HHMM, TimeNumbers.HHMMSS))
    padding = ask(f"max({padded_digits})")
    if (padding == 4 and is_hhmm) or (padding == 6 and is_hhmmss):
        return TimeNumbers.HHMM if padding == 4 else TimeNumbers.HHMMSS
    if 0 < largest < 1:
        return TimeNumbers.DAYS
    # A third of all numbers are valid as HHMMSS, so a few whole minutes prove nothing.
    could_be_hhmmss = is_hhmmss and (
        largest >= DAY_S or (share(f"{number} % 60 > 0") > 0 and ask(f"count({number})") >= 5)
    )
    if is_hhmm or could_be_hhmmss or not MOST_MINUTES < largest <= MOST_UNDATED_DAYS * DAY_S:
        return None
    return TimeNumbers.SECONDS
