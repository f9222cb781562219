"""The kinds of value that scenario keys take, with ranges inside which the engine is exact."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from openhail_core.scenario.clock import DAY_S, parse_clock_s

# Beyond a year, float64 could no longer tell instants of 1e-8 s apart.
LONGEST_HORIZON_S = 366 * DAY_S


def _refuse_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it should be a number. Write the number.")
    return value


def _number(**limits: Any) -> Any:
    return Field(allow_inf_nan=False, **limits)


def _distinct_clock_times(by_time: dict[str, float]) -> dict[str, float]:
    if len({parse_clock_s(text) for text in by_time}) < len(by_time):
        raise ValueError("it names one time of day twice. Remove one.")
    return by_time


def _as_list(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


NOT_A_FLAG = BeforeValidator(_refuse_flag)
FROM_ARRAY = BeforeValidator(_as_list)
# For every list. Without it, a long list of wrong values builds an error for each, to report one.
FAIL_FAST = Field(fail_fast=True)
BY_CLOCK_TIME = AfterValidator(_distinct_clock_times)

# Marks a key that the first release lacks. It is written out only if it differs from its default,
# so a scenario that does not use it stays readable by that release, and keeps its digests.
LATER_KEY = object()

Count = Annotated[int, Field(ge=0, le=100_000_000), NOT_A_FLAG]
PositiveCount = Annotated[int, Field(ge=1, le=10_000_000), NOT_A_FLAG]
MOST_SEATS = 100  # of a vehicle, and so the largest party
Seats = Annotated[int, Field(ge=1, le=MOST_SEATS), NOT_A_FLAG]
StopCount = Annotated[int, Field(ge=2, le=256), NOT_A_FLAG]
LayoutSeed = Annotated[int, Field(ge=0, le=2**32 - 1), NOT_A_FLAG]
Weekday = Annotated[int, Field(ge=0, le=6), NOT_A_FLAG]
Seconds = Annotated[float, _number(ge=0, le=LONGEST_HORIZON_S), NOT_A_FLAG]
Period = Annotated[float, _number(ge=1e-6, le=LONGEST_HORIZON_S), NOT_A_FLAG]
Amount = Annotated[float, _number(ge=0, le=1e6), NOT_A_FLAG]
Rate = Annotated[float, _number(ge=1e-3, le=1e6), NOT_A_FLAG]
Price = Annotated[float, _number(ge=-1e9, le=1e9), NOT_A_FLAG]
Share = Annotated[float, _number(ge=0, le=1), NOT_A_FLAG]
PositiveShare = Annotated[float, _number(ge=1e-3, le=1), NOT_A_FLAG]
Factor = Annotated[float, _number(ge=1, le=1000), NOT_A_FLAG]
Spread = Annotated[float, _number(ge=0, le=1.25), NOT_A_FLAG]  # of a logarithm
PerDay = Annotated[float, _number(ge=0, le=100), NOT_A_FLAG]
Degrees = Annotated[float, _number(ge=-360, le=360), NOT_A_FLAG]
Coordinate = Annotated[float, _number(ge=-1e5, le=1e5)]
Point = tuple[Coordinate, Coordinate]
Points = Annotated[tuple[Point, ...], FAIL_FAST, FROM_ARRAY]
Amounts = Annotated[tuple[Amount, ...], FAIL_FAST, FROM_ARRAY]
SpeedsByTime = Annotated[dict[str, Rate], Field(min_length=1, max_length=288), BY_CLOCK_TIME]
FactorsByTime = SpeedsByTime
PricesByTime = Annotated[dict[str, Price], Field(min_length=1, max_length=288), BY_CLOCK_TIME]
