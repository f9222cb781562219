"""Which dates the records cover whole, and so may stand for their weekday."""

from collections import defaultdict
from datetime import date, timedelta

import numpy as np

from openhail_core.scenario.city import QUIETEST_DAY_SHARE, STRAY_DAY_SHARE
from openhail_core.scenario.clock import HOUR_S

HOURS = 24
# A date is cut short if the hours that it spans hold less than this share of other dates' trips,
_CUT_SHARE = 0.8
# and chance alone would hardly have put all of its trips in them.
_CHANCE = 1e-6
_MOST_DAYS_APART = 3  # as across a weekend without service
_NOTABLE_GAP_HOURS = 6
_TRIPS_TO_SHOW_A_GAP = 100


class Coverage:
    def __init__(self) -> None:
        self._by_hour: defaultdict[date, np.ndarray] = defaultdict(lambda: np.zeros(HOURS, int))

    def add(self, day: date, time_s: np.ndarray) -> None:
        hour = np.minimum(time_s // HOUR_S, HOURS - 1).astype(int)
        self._by_hour[day] += np.bincount(hour, minlength=HOURS)

    def days_without_strays(self) -> list[date]:
        """Strays are the dates of mis-dated trips, and the eve of a month."""
        trips = {day: by_hour.sum() for day, by_hour in self._by_hour.items()}
        counts = np.sort(list(trips.values()))
        typical = counts[np.searchsorted(counts.cumsum(), counts.sum() / 2)]
        real = {day for day in trips if trips[day] >= typical * STRAY_DAY_SHARE}
        quiet = sorted(
            day
            for day in trips.keys() - real
            if trips[day] >= typical * QUIETEST_DAY_SHARE and not self._spills_over(day)
        )
        # A quiet day is real if it adjoins the real ones, on either side.
        near = range(-_MOST_DAYS_APART, _MOST_DAYS_APART + 1)
        for day in quiet + quiet[::-1]:
            if any(day + timedelta(apart) in real for apart in near):
                real.add(day)
        return sorted(real)

    def _spills_over(self, day: date) -> bool:
        """Whether the date has only the last night of the records, or the evening before them."""
        by_hour = self._by_hour[day]
        return any(
            hours.sum() >= 0.9 * by_hour.sum() and day + timedelta(ahead) not in self._by_hour
            for hours, ahead in ((by_hour[:6], 1), (by_hour[21:], -1))
        )

    def pattern_days(self) -> list[date]:
        """Return the whole dates or, if there is none, those cut short."""
        cut = self._cut_days()
        days = self.days_without_strays()
        return [day for day in days if day not in cut] or days

    def notes(self) -> list[str]:
        cut, days = self._cut_days(), self.pattern_days()
        notes = []
        if cut:
            effect = (
                "No date is whole, so a sampled day crowds its requests into the recorded hours."
                if cut == days
                else "Such a date can be replayed, but is left out of the weekly pattern."
            )
            notes.append(f"The records cover only part of {' and '.join(map(str, cut))}. {effect}")
        by_hour = np.sum([self._by_hour[day] for day in days], axis=0)
        hours = np.flatnonzero(by_hour)
        gaps = np.diff(hours, append=hours[0] + HOURS) - 1
        if gaps.max() >= _NOTABLE_GAP_HOURS and by_hour.sum() >= _TRIPS_TO_SHOW_A_GAP:
            start = hours[gaps.argmax()] + 1
            end = start + gaps.max()
            is_half_a_clock = bool(hours[0] >= 1 and hours[-1] == 12)
            notes.append(
                f"No trip starts between {start % HOURS:02}:00 and {end % HOURS:02}:00, so a "
                "sampled day has all its requests in the other hours."
                + " The times may have lost their AM and PM."
                * is_half_a_clock
            )
        return notes

    def _cut_days(self) -> list[date]:
        """Return the first and the last date, where the records begin or end within it."""
        days = self.days_without_strays()
        total = np.sum([self._by_hour[day] for day in days], axis=0)
        cut = []
        for day in [days[0], days[-1]] if len(days) > 1 else []:
            own = self._by_hour[day]
            hours, others = np.flatnonzero(own), total - own
            span = slice(hours[0], None) if day == days[0] else slice(hours[-1] + 1)
            share = (others[span].sum() + 1) / (others.sum() + 1)
            if share < _CUT_SHARE and share ** own.sum() < _CHANCE:
                cut.append(day)
        return cut
