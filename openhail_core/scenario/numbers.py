"""Numbers as people write them. The patterns suit both Python and DuckDB."""

import re

_SPACED = "(?:[ '\u2019\xa0\u2009\u202f][0-9]{3})+"
_HEAD = "[-+]?[0-9]{1,3}"
# 1,200.5 and 1,20,000 and 1 200.5; then 1.200,5 and 1'200,5.
GROUPED_WITH_POINT = rf"{_HEAD}(?:(?:,[0-9]{{2,3}})*,[0-9]{{3}}|{_SPACED})(?:\.[0-9]*)?"
GROUPED_WITH_COMMA = rf"{_HEAD}(?:(?:\.[0-9]{{3}})+|{_SPACED})(?:,[0-9]*)?"
# 1,200 and 1.200, which are a little over one or a little over a thousand.
AMBIGUOUS = "[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}"


def is_ambiguous(text: str) -> bool:
    return re.fullmatch(AMBIGUOUS, text) is not None


def parse_number(text: str) -> float | None:
    """Read a number with either decimal mark and any grouping. An ambiguous one is the smaller."""
    if re.fullmatch("[-+]?[0-9]*[.,]?[0-9]+", text):
        return float(text.replace(",", "."))
    if re.fullmatch(GROUPED_WITH_POINT, text):
        return float(re.sub("[^-0-9.]", "", text))
    if re.fullmatch(GROUPED_WITH_COMMA, text):
        return float(re.sub("[^-0-9,]", "", text).replace(",", "."))
    return None


def without_grouping(text: str) -> str:
    """Return the larger reading of an ambiguous number."""
    return re.sub("[.,]", "", text)
