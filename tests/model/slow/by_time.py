"""Values that follow the clock."""

import math

DAY_S = 86400
INSTANT_S = 1e-8


class ByTime:
    """A value that changes at local clock times, every day. Time zero is 03:00."""

    def __init__(self, table, constant):
        self.changes = []
        for text, value in (table or {"03:00": constant}).items():
            hour, minute = text.split(":")
            self.changes.append(((int(hour) - 3) % 24 * 3600 + int(minute) * 60, value))
        self.changes.sort()

    def pieces(self, start_s, end_s=math.inf):
        """Yield (from_s, to_s, value) for each stretch of one value between two times."""
        day, value = int(start_s // DAY_S), self.changes[-1][1]
        while True:
            for offset_s, next_value in self.changes:
                change_s = day * DAY_S + offset_s
                if change_s > start_s:
                    yield start_s, min(change_s, end_s), value
                    if change_s >= end_s:
                        return
                    start_s = change_s
                value = next_value
            day += 1

    def at(self, time_s):
        return next(self.pieces(time_s + INSTANT_S))[2]

    def gained(self, start_s, end_s):
        """Take the value for a rate a second, and return what it adds up to."""
        return sum(rate * (to_s - from_s) for from_s, to_s, rate in self.pieces(start_s, end_s))

    def gained_by_s(self, start_s, amount):
        """Return when that sum reaches `amount`."""
        for from_s, to_s, rate in self.pieces(start_s):
            if amount <= rate * (to_s - from_s):
                return from_s + amount / rate
            amount -= rate * (to_s - from_s)
