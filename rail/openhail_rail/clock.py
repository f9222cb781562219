"""Times are whole minutes after midnight of the service day, so they may pass 24 hours."""

import re

DAY_MIN = 24 * 60
_CLOCK = re.compile(r"([0-9]{1,2})[:.]([0-5][0-9])(?::00)?")


def clock(time_min: int) -> str:
    """Write a time as HH:MM."""
    return f"{time_min // 60 % 24:02}:{time_min % 60:02}"


def parse_clock(text: str, near_min: int) -> int | None:
    """Read HH:MM as the time of that name nearest to `near_min`, or return None."""
    match = _CLOCK.fullmatch(text.strip())
    if match is None or int(match[1]) >= 30:
        return None
    time_min = int(match[1]) * 60 + int(match[2])
    return time_min + round((near_min - time_min) / DAY_MIN) * DAY_MIN
