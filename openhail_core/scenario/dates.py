"""Dates as people write them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime
from enum import StrEnum

WEEKDAY = re.compile(r"^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*")
FILLER = re.compile(r"(?<=\d)(ST|ND|RD|TH)\b|\bOF\b")  # the 15th of March


class DateOrder(StrEnum):
    MONTH_FIRST = "month-first"
    DAY_FIRST = "day-first"


def parse_date(text: str, order: DateOrder) -> date | None:
    """Read an upper-case date. `order` matters only when it is all numbers with the year last."""
    words = re.findall(r"[A-Z]+|\d+", FILLER.sub(" ", WEEKDAY.sub("", text)))
    spelled = " ".join(word[:3] if word.isalpha() else word for word in words)
    numbers = "%d %m" if order is DateOrder.DAY_FIRST else "%m %d"
    forms = [f"{start} {year}" for start in (numbers, "%b %d", "%d %b") for year in ("%Y", "%y")]
    for form in ["%Y %m %d", "%Y %b %d", *forms] + ["%Y%m%d"] * (len(spelled) == 8):
        with suppress(ValueError):
            return datetime.strptime(spelled, form).date()
    return None


def possible_dates(text: str, orders: Iterable[DateOrder] = DateOrder) -> set[date]:
    """Return what a text may mean: no date, one, or two if it is ambiguous."""
    return set(filter(None, (parse_date(text.strip().upper(), order) for order in orders)))
