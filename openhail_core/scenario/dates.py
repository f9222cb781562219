"""Dates as people write them."""

import re
from collections.abc import Iterable
from datetime import date
from enum import StrEnum

MONTHS = (
    *("JANUARY", "FEBRUARY", "MARCH", "APRIL", "MAY", "JUNE", "JULY"),
    *("AUGUST", "SEPTEMBER", "OCTOBER", "NOVEMBER", "DECEMBER"),
)
WEEKDAY = re.compile(r"^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*")
FILLER = re.compile(r"(?<=\d)(ST|ND|RD|TH)\b|\bOF\b")  # the 15th of March


class DateOrder(StrEnum):
    MONTH_FIRST = "month-first"
    DAY_FIRST = "day-first"


def parse_date(text: str, order: DateOrder) -> date | None:
    """Read an upper-case date. `order` matters only when it is all numbers with the year last."""
    match re.findall(r"[A-Z]+|\d+", FILLER.sub(" ", WEEKDAY.sub("", text))):
        case [digits] if len(digits) == 8:
            year, month, day = digits[:4], digits[4:6], digits[6:]
        case [year, month, day] if len(year) == 4 and year.isdigit():
            pass
        case [month, day, year] if month.isalpha():
            pass
        case [day, month, year] if month.isalpha() or order is DateOrder.DAY_FIRST:
            pass
        case [month, day, year]:
            pass
        case _:
            return None
    for number, name in enumerate(MONTHS, 1):
        if len(month) >= 3 and name.startswith(month):
            month = str(number)
    try:
        return date(int(year) + 2000 * (len(year) == 2), int(month), int(day))
    except (ValueError, OverflowError):
        return None


def possible_dates(text: str, orders: Iterable[DateOrder] = DateOrder) -> set[date]:
    """Return what a text may mean: no date, one, or two if it is ambiguous."""
    return set(filter(None, (parse_date(text.strip().upper(), order) for order in orders)))
