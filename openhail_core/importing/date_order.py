"""Reading the distinct dates of a file, and deciding whether day or month comes first."""

import re
from collections import defaultdict
from collections.abc import Mapping
from datetime import date
from pathlib import Path

from openhail_core.errors import DataError
from openhail_core.scenario.dates import DateOrder, parse_date

SEPARATOR = re.compile(r"\d(\W)")
YEAR_LAST = re.compile(r"(\d\d?)\W+(\d\d?)\W+(\d{4}|\d\d)\W*")


def read_dates(
    path: Path, rows_by_text: Mapping[str, int], order: DateOrder | None
) -> dict[str, date | None]:
    """Read every date: in the given order, or in the only one that dates spelled like it allow.

    Spellings are settled apart, since 11.03.2019 beside 03/13/2019 comes from another locale.
    """
    by_spelling: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for text, rows in rows_by_text.items():
        separator = SEPARATOR.search(text)
        by_spelling[separator[1] if separator else ""][text] = rows
    dates: dict[str, date | None] = {}
    for alike in by_spelling.values():
        try:
            # Among several spellings, the given order is for those that do not settle their own.
            dates |= _read_in_one_order(path, alike, order if len(by_spelling) == 1 else None)
        except DataError:
            dates |= _read_in_one_order(path, alike, order)
    return {text: dates[text] for text in rows_by_text}


def _read_in_one_order(
    path: Path, rows_by_text: Mapping[str, int], order: DateOrder | None
) -> dict[str, date | None]:
    readings = {way: {text: parse_date(text, way) for text in rows_by_text} for way in DateOrder}
    month_first, day_first = readings.values()
    differing = sorted(text for text in rows_by_text if month_first[text] != day_first[text])
    one_way = [text for text in differing if not (month_first[text] and day_first[text])]
    only = {way: [text for text in one_way if readings[way][text]] for way in DateOrder}
    proven = [way for way in DateOrder if only[way]]
    remedy = "Pass --date-order month-first or --date-order day-first."
    if order is not None:
        support = {way: sum(rows_by_text[text] for text in only[way]) for way in DateOrder}
        likeliest = max(DateOrder, key=support.__getitem__)
        if support[likeliest] > support[order]:
            raise DataError(
                f"--date-order is {order}, but {path} has dates such as {only[likeliest][0]}, "
                f"which can only be {likeliest}."
            )
    elif len(proven) == 2:
        raise DataError(
            f"{path} mixes dates with the month first ({only[proven[0]][0]}) and with the day "
            f"first ({only[proven[1]][0]}), so the rest are ambiguous. {remedy}"
        )
    elif differing and not proven:
        text = differing[0]
        raise DataError(
            f"The dates in {path} are ambiguous: {text} is {month_first[text]} with the month "
            f"first and {day_first[text]} with the day first. {remedy}"
        )
    else:
        order = proven[0] if proven else DateOrder.MONTH_FIRST
        _refuse_short_year_first(path, differing)
    return readings[order]


def _refuse_short_year_first(path: Path, texts: list[str]) -> None:
    """19-03-01, 19-03-02, ... would pass for the 19th of March in one year after another."""
    short = [match for match in map(YEAR_LAST.fullmatch, texts) if match and len(match[3]) == 2]
    if len({match[3] for match in short}) > len({match.group(1, 2) for match in short}):
        raise DataError(
            f"The dates in {path} are ambiguous: {short[0][0]} may begin or end with its year. "
            "Save them with four-digit years or, if the year is last, pass --date-order."
        )
