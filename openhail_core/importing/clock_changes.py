"""Times on a local clock that goes forward in spring and back in autumn."""

from collections.abc import Callable
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from openhail_core.importing.times import is_possible
from openhail_core.scenario.clock import DAY_S, HOUR_S, QUARTER_S

# Between them, these change at the hours at which most clocks do.
_USUAL_ZONES = (
    *("America/New_York", "Europe/London", "Europe/Berlin", "Europe/Helsinki"),
    *("Australia/Sydney", "Pacific/Auckland", "America/Santiago", "America/Sao_Paulo"),
)


def _ahead_s(time_s: np.ndarray, local_time: Callable[[float], datetime]) -> np.ndarray:
    """Clocks change on a quarter-hour, so one look-up serves all the times in it."""
    quarters, inverse = np.unique(time_s // QUARTER_S, return_inverse=True)
    ahead = [local_time(QUARTER_S * quarter).utcoffset() for quarter in quarters.tolist()]
    return np.array(ahead, "timedelta64[s]").astype(float)[inverse]


def to_local_clock(written_s: np.ndarray, offset_s: np.ndarray, timezone: ZoneInfo) -> np.ndarray:
    """Move the times that state an offset from UTC onto the city's clock; the rest are on it."""
    stated = np.isfinite(offset_s) & is_possible(written_s)
    utc_s, local_s = written_s[stated] - offset_s[stated], written_s.copy()
    local_s[stated] = utc_s + _ahead_s(utc_s, lambda at_s: datetime.fromtimestamp(at_s, timezone))
    return local_s


def elapsed_s(start_s: np.ndarray, end_s: np.ndarray, timezone: ZoneInfo | None) -> np.ndarray:
    """Return the time between readings of a local clock.

    Without the zone, it is NaN for a ride during which a usual zone's clock changes.
    """
    plain_s = end_s - start_s
    is_nightly = ((end_s + 2 * HOUR_S) % DAY_S < 9 * HOUR_S) & (abs(plain_s) < DAY_S)
    # Within one half-hour, only a clock that goes back can mislead.
    may_span = (start_s // 1800 != end_s // 1800) | (plain_s < 0)
    rows = np.flatnonzero(is_nightly & may_span & is_possible(start_s))
    readings_s = np.array([start_s[rows], end_s[rows]])
    if timezone and timezone.key != "UTC":
        plain_s[rows] = _shortest_s(readings_s, timezone)
    else:
        rows, readings_s = (each[..., _is_weekend(readings_s[1])] for each in (rows, readings_s))
        for name in _USUAL_ZONES if len(rows) else ():
            changed = abs(_shortest_s(readings_s, ZoneInfo(name)) - plain_s[rows]) > 1
            plain_s[rows[changed]] = np.nan
    return plain_s


def _is_weekend(time_s: np.ndarray) -> np.ndarray:
    return np.isin(time_s // DAY_S % 7, (2, 3))  # 1970 began on a Thursday


def _shortest_s(readings_s: np.ndarray, timezone: ZoneInfo) -> np.ndarray:
    """A reading in a repeated hour has two meanings, and a ride takes the least that it can."""

    def utc_s(fold: int) -> np.ndarray:
        def local_time(at_s: float) -> datetime:
            return (datetime(1970, 1, 1, tzinfo=timezone) + timedelta(0, at_s)).replace(fold=fold)

        return readings_s - _ahead_s(readings_s, local_time)

    starts_s, ends_s = np.stack([utc_s(0), utc_s(1)], axis=1)
    ways_s = ends_s[:, None] - starts_s
    return np.fmin.reduce(np.where(ways_s >= 0, ways_s, np.nan), axis=(0, 1))
