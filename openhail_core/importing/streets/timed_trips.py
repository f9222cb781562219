"""Reading the trips that street times are fitted to: a random sample, however long the files."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from openhail_core.errors import DataError
from openhail_core.importing.cleaning import clean
from openhail_core.importing.database import Database
from openhail_core.importing.options import ImportOptions
from openhail_core.importing.records import TripFile
from openhail_core.importing.report import Tally
from openhail_core.importing.streets.source import Nodes
from openhail_core.importing.travel import LONGEST_S, SHORTEST_S
from openhail_core.importing.zones import Zones
from openhail_core.scenario.clock import DAY_S

MOST_TRIPS = 150_000
UNTIMED = "no duration from 1 minute to 3 hours"
# Each pair is the origin, then the destination. A point or a distance that is not known is NaN.
TIMED_TRIP = np.dtype(
    [
        ("zone", np.int32, 2),
        ("point_km", np.float64, (2, 2)),
        ("start_s", np.float64),  # from local midnight
        ("duration_s", np.float64),
        ("distance_km", np.float64),
    ]
)


class TimedSample:
    """Keeps up to `MOST_TRIPS` of the trips that have a duration, in random order."""

    def __init__(self) -> None:
        self.trips = np.empty(0, TIMED_TRIP)
        self.untimed = 0
        self._random = np.random.RandomState(0)
        self._ranks = np.empty(0)

    def add(self, trips: np.ndarray, start_s: np.ndarray, duration_s: np.ndarray) -> None:
        """`trips` are of `RECORDED_TRIP`, and `start_s` counts from any local midnight."""
        is_timed = (duration_s > SHORTEST_S) & (duration_s <= LONGEST_S)
        self.untimed += int((~is_timed).sum())
        ranks = self._random.random_sample(is_timed.sum())
        is_drawn = ranks < (self._ranks[-1] if len(self._ranks) == MOST_TRIPS else 1)
        drawn = np.flatnonzero(is_timed)[is_drawn]
        trips, start_s, duration_s = trips[drawn], start_s[drawn], duration_s[drawn]
        timed = np.empty(len(trips), TIMED_TRIP)
        for index, end in enumerate(("origin", "destination")):
            timed["zone"][:, index] = trips[f"{end}_zone"]
            timed["point_km"][:, index] = np.column_stack([trips[f"{end}_{x}_km"] for x in "xy"])
        timed["start_s"], timed["duration_s"] = start_s % DAY_S, duration_s
        timed["distance_km"] = trips["distance_km"]
        ranks = np.append(self._ranks, ranks[is_drawn])
        first = np.argsort(ranks)[:MOST_TRIPS]
        self.trips, self._ranks = np.concatenate([self.trips, timed])[first], ranks[first]


def read_timed_trips(
    database: Database,
    paths: Sequence[Path],
    zones: Zones,
    options: ImportOptions,
    nodes: Nodes | None = None,
) -> tuple[np.ndarray, Tally, list[str]]:
    """Return up to `MOST_TRIPS` of `TIMED_TRIP` in random order, the rows' tally, and notes."""
    if len({path.resolve() for path in paths}) < len(paths):
        raise DataError("Name each trip file only once, or held-out trips would also be fitted.")
    files = [TripFile(database, path, options.columns, options, nodes) for path in paths]
    tally = Tally()
    sample = TimedSample()
    for file in files:
        file.read(zones)
        for batch in file.batches():
            clean(batch, zones, tally, sample)
    tally.dropped += Counter({UNTIMED: sample.untimed})
    if not len(sample.trips):
        remedy = " If they have one, pass --column dropoff_time=NAME or duration_s=NAME."
        raise DataError(
            f"Times cannot be fitted to {', '.join(map(str, paths))}: {tally.explain_loss()}."
            + (remedy if tally.dropped[UNTIMED] else "")
        )
    return sample.trips, tally, [note for file in files for note in file.notes]
