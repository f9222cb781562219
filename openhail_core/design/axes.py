"""The values among which a study chooses, for one scenario key or for the number of posts."""

import math
import reprlib
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from openhail_core.errors import ScenarioError
from openhail_core.experiments.config import refuse_repeats

_MOST_VALUES = 1_000_000
_LEAST_STEPS = 20  # into which a range of fractions is cut


class Axis(NamedTuple):
    key: str
    values: Sequence[Any]
    is_ordered: bool  # numbers, in rising order; other values have no neighbours

    @property
    def telling_indices(self) -> Sequence[int]:
        """If these values are valid, all are: of a long range, both ends and one step."""
        count = len(self.values)
        return (0, 1, count - 1) if self.is_ordered and count > _LEAST_STEPS else range(count)


def read_axis(key: str, given: Any, is_whole: Callable[[Any], bool]) -> Axis:
    """`is_whole` is given a value of the key, and says whether the key takes only whole numbers."""
    if isinstance(given, list | tuple) and given:
        refuse_repeats(f"choose.{key}", map(repr, given), "Remove one.")
        is_ordered = all(map(_is_number, given))
        return Axis(key, sorted(given) if is_ordered else list(given), is_ordered)
    is_range = isinstance(given, Mapping) and given.keys() - {"step"} == {"low", "high"}
    if not is_range or not all(map(_is_number, given.values())):
        raise ScenarioError(
            f"choose.{key} is {reprlib.repr(given)}. Give a list of values, like [20, 40], or a "
            "range of numbers, like {low: 40, high: 120}, which may have a step."
        )
    low, high = given["low"], given["high"]
    if low > high:
        raise ScenarioError(f"choose.{key}.low is {low:g}, but high is only {high:g}. Lower it.")
    usual = 1 if is_whole(low) or low == high else _round_step((high - low) / _LEAST_STEPS)
    step = given.get("step", usual)
    if step <= 0 or (high - low) / step > _MOST_VALUES:
        raise ScenarioError(
            f"choose.{key} has the step {step:g}, but it should cut the range into at most "
            f"{_MOST_VALUES:,} parts. Raise it."
        )
    # In decimals, so that 0.1 and two steps of 0.1 make 0.3.
    first, last, stride = (Decimal(str(number)) for number in (low, high, step))
    exact = [first + stride * count for count in range(math.ceil((last - first) / stride))]
    values = [int(value) if value == int(value) else float(value) for value in (*exact, last)]
    return Axis(key, values, True)


def _round_step(most: float) -> float:
    power = 10.0 ** math.floor(math.log10(most))
    return float(
        f"{max(power * factor for factor in (1, 2, 5) if power * factor <= most * 1.001):.1g}"
    )


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)
