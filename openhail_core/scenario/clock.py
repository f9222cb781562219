"""Simulated time and the local clock."""

import re
from collections.abc import Mapping

import numpy as np

HOUR_S = 3600.0
DAY_S = 86400.0
QUARTER_S = 900.0
QUARTERS_PER_DAY = 96
# The local time at simulated time zero: 03:00, when the city is quietest.
DAY_START_S = 3 * HOUR_S
# Times closer than this are the same instant.
INSTANT_S = 1e-8

# A daily step function. `integral` is that of `value` over seconds, from time zero to `start_s`.
# A last row at DAY_S closes the day.
SCHEDULE = np.dtype([("start_s", "f8"), ("value", "f8"), ("integral", "f8")])

_CLOCK_TIME = re.compile(r"(\d{1,2})[:.](\d\d)(?::(\d\d))?\s*([ap]m)?", re.IGNORECASE)


def parse_clock_s(text: str) -> int:
    """Return the seconds from midnight of "07:30", "19:30:00" or "7:30 PM"."""
    match = _CLOCK_TIME.fullmatch(text.strip())
    if match:
        hour, minute, second = (int(part or 0) for part in match.groups()[:3])
        if match[4] and 1 <= hour <= 12:
            hour = hour % 12 + 12 * (match[4].lower() == "pm")
        if hour < 24 and minute < 60 and second < 60:
            return hour * 3600 + minute * 60 + second
    raise ValueError(f'{text!r} is not a time of day. Write it in quotes, like "07:30".')


def clock_text(time_s: float) -> str:
    """Return the local clock at a simulated time, as "HH:MM"."""
    minutes = int((time_s + DAY_START_S) % DAY_S // 60)
    return f"{minutes // 60:02}:{minutes % 60:02}"


def daily_schedule(by_time: Mapping[str, float] | None, constant: float) -> np.ndarray:
    """Turn values that hold from given local times into SCHEDULE rows in simulated time."""
    steps = sorted(
        ((parse_clock_s(text) - DAY_START_S) % DAY_S, value)
        for text, value in (by_time or {"03:00": constant}).items()
    )
    if steps[0][0] > 0:
        steps.insert(0, (0.0, steps[-1][1]))
    schedule = np.zeros(len(steps) + 1, SCHEDULE)
    schedule["start_s"], schedule["value"] = zip(*steps, (DAY_S, steps[0][1]), strict=True)
    schedule["integral"][1:] = np.cumsum(np.diff(schedule["start_s"]) * schedule["value"][:-1])
    return schedule
