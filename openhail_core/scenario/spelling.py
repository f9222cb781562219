"""What the keys and values in a typed file mean, however they are spelled."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from openhail_core.scenario.dates import DateOrder, parse_date
from openhail_core.scenario.numbers import is_ambiguous, parse_number, without_grouping

KeyPath = tuple[str, ...]

SCENARIO_TEXT_KEYS = frozenset(("city", "extends", "description", "name"))
# Nobody writes these with three decimals, so 2.000 may well be two thousand.
_LARGE_COUNTS = (
    *("vehicles", "requests_per_day", "locations", "charging_sites", "posts_per_site"),
    *("request_slots", "count"),
)


class SpellingError(Exception):
    """Something wrong with a file's content, worded to follow the file's name."""


@dataclass(frozen=True)
class Dialect:
    """What one kind of file adds to the rules.

    `is_own_word` says whether the last key of a path is a name of the user's, which keeps its case
    and says nothing about its value.
    """

    text_keys: Collection[str] = SCENARIO_TEXT_KEYS
    is_own_word: Callable[[KeyPath], bool] = lambda path: False


class Unquoted(NamedTuple):
    """A YAML value without quotes: as it was typed, and as YAML takes it."""

    text: str
    value: Any


class Pairs(NamedTuple):
    """A group of keys, and the groups that it merges in with `<<`, the strongest first."""

    pairs: Sequence[tuple[str, Any]]
    bases: Sequence["Pairs"] = ()


class Bracketed(NamedTuple):
    """A YAML list in brackets, with the items that only a comma parts joined into `runs`."""

    items: list[Any]
    runs: list[list[str]]


def interpret(value: Any, dialect: Dialect, path: KeyPath = ()) -> Any:
    """Turn what a parser found into plain dicts, lists, texts and numbers."""
    if isinstance(value, Pairs):
        return _section(value, dialect, path)
    is_own = bool(path) and dialect.is_own_word(path)
    key = path[-1] if path else ""
    name = "" if is_own else key.rpartition(".")[2]
    if isinstance(value, Bracketed):
        if name != "zones" and name not in dialect.text_keys:
            _refuse_split_numbers(key, value.runs)
        value = value.items
    if isinstance(value, list):
        items = [
            item if type(item) in (int, float) else interpret(item, dialect, path) for item in value
        ]
        if name == "zones":
            return [int(x) if isinstance(x, float) and x.is_integer() else x for x in items]
        return items
    if isinstance(value, Unquoted):
        return _unquoted(key, name, value, dialect)
    if isinstance(value, str) and not is_own and name not in dialect.text_keys:
        return _text(key, name, value)
    return value


def _section(section: Pairs, dialect: Dialect, path: KeyPath) -> dict[str, Any]:
    own = {}
    for written, value in section.pairs:
        key = written if dialect.is_own_word((*path, written)) else written.strip().lower()
        if key in own:
            raise SpellingError(f"{key[:80]} is given twice. Merge the two, or remove one.")
        own[key] = interpret(value, dialect, (*path, key))
    merged: dict[str, Any] = {}
    for base in reversed(section.bases):
        merged |= _section(base, dialect, path)
    return merged | own


def _unquoted(key: str, name: str, scalar: Unquoted, dialect: Dialect) -> Any:
    text, value = scalar
    if value is None:
        return None
    if name in dialect.text_keys or (name == "zones" and isinstance(value, bool)):
        return text
    if isinstance(value, str):
        return _text(key, name, value)
    # Recorded times may have three decimals; a period that is typed as 1.800 is not 1.8.
    is_round_period = name.endswith("_s") and name != "time_s" and text.endswith("0")
    if is_ambiguous(text) and (name in _LARGE_COUNTS or is_round_period):
        raise _ambiguous(key, text)
    return value


def _text(key: str, name: str, text: str) -> Any:
    if name == "replay_day":
        readings = {parse_date(text.upper(), order) for order in DateOrder} - {None}
        if len(readings) > 1:
            raise SpellingError(
                f"{key} is {text}, which is ambiguous. "
                f"Write {' or '.join(sorted(map(str, readings)))}."
            )
        return str(readings.pop()) if readings else text
    if name == "zones":
        return text
    if is_ambiguous(text) and ("," in text or name in _LARGE_COUNTS):
        raise _ambiguous(key, text)
    number = parse_number(text)
    if number is None or re.fullmatch(r"[-+]?[0-9]*\.?[0-9]*", text):
        return text
    return int(number) if number.is_integer() else number


def _ambiguous(key: str, text: str) -> SpellingError:
    return SpellingError(
        f"{key[:80]} is {text}, which is ambiguous. Write {without_grouping(text)} or "
        f"{parse_number(text):g}."
    )


def _refuse_split_numbers(key: str, runs: list[list[str]]) -> None:
    """YAML reads [1,500, 2,250] and [0,5, 0,7] as four numbers each. [50,100] is a plain list."""
    joined = [run for run in runs if len(run) > 1]
    pairs = [pair for run in joined for pair in pairwise(run) if all(map(_is_digits, pair))]
    is_mixed = len(runs) > 1
    # An experiment's axis is a short list in order, so less evidence is needed there.
    is_axis = "." in key
    numbers = [int(text) for run in runs for text in run if _is_digits(text)]
    is_unsorted = numbers not in (sorted(numbers), sorted(numbers, reverse=True))
    all_in_twos = len(joined) > 1 and all(len(run) == 2 for run in runs)
    for head, tail in pairs:
        text = f"{head},{tail}"
        if is_ambiguous(text):
            lacks_a_digit = tail.startswith("0") and len(head) < len(tail)
            is_short_run = is_mixed and all(len(run) <= 3 for run in runs)
            split = lacks_a_digit or is_short_run or (is_axis and (len(head) == 1 or is_unsorted))
        else:
            split = all_in_twos or (is_axis and is_mixed)
        if split:
            raise SpellingError(
                f"{key[:80]} has {text} in its list, which is ambiguous: it may be one number or "
                "two. Write numbers with a decimal point and no thousands separator, and put a "
                "space after each comma between them."
            )


def _is_digits(text: str) -> bool:
    return re.fullmatch("[-+]?[0-9]{1,18}", text) is not None
