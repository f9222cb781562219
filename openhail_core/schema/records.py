"""What an episode tells of itself beyond the observation: requests, the scene and the log."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np


def record(*base: np.dtype, **kinds: str) -> np.dtype:
    """Make a dtype from others' fields, and names grouped by type: record(f8="x y", i4="count")."""
    fields = [(name, dtype[name]) for dtype in base for name in dtype.names or ()]
    own = [(name, np.dtype(f"<{kind}")) for kind, names in kinds.items() for name in names.split()]
    return np.dtype(fields + own, align=True)


REQUEST = record(f8="time_s origin_x_km origin_y_km destination_x_km destination_y_km distance_km")
# The people behind the request with the same index. An option that is off leaves its fields zero.
RIDER = record(
    f8="patience_s willingness pickup_slowdown drop_off_slowdown "  # hidden; traffic factors less 1
    "fare_factor "  # zero until they have asked or booked
    "booked_s early_s "  # when they booked; from their issue to their wanted time
    "late_s",
    i4="party status zone booked",
)
ALONE, SHARED, CANCELLED, PRICED_OUT = range(4)
# One vehicle doing one thing between two times, with `load` riders on board. It drives `km` from
# (x, y) to (to_x, to_y), and `cost` is what that driving, or the electricity, cost.
STRETCH = record(
    i4="vehicle activity location request",
    f8="start_s end_s x_km y_km to_x_km to_y_km start_kwh end_kwh km cost",
    i8="load",
)
# An amount of one of ledger.KINDS that the reward gained at `time_s`. That of a move or a charge
# grew from `start_s` on. One without a vehicle is the whole fleet's.
ENTRY = record(f8="time_s start_s amount", i4="kind vehicle request")
# One of the stops that a vehicle was given at `time_s`, in place of all that it had. `change` is
# the riders who board, or minus those who leave. If it was given none, the one row has no request.
PLANNED_STOP = record(f8="time_s", i4="vehicle position request change")
# How a request was decided: an index into codes.OUTCOMES, when, and the cost of the driving that
# its ride added. Only a rider who cancelled after being assigned has an `assigned_s`. A rider has
# changed vehicle `moves` times, the last of them at `moved_s` and from the vehicle `moved_from`.
DECISION = record(
    i8="outcome", f8="decided_s driving_cost assigned_s moved_s", i4="moves moved_from"
)
# With the fare paid, the price of its wait or its loss, the duration of the direct drive, the
# party, and whether it shared the ride.
OUTCOME = record(
    DECISION,
    f8="fare penalty direct_s "
    "wanted_s booked_s fare_factor late_s",  # `booked_s` is NaN for a rider who did not book
    i4="party shared",
)
# From `time_s` on, a zone has this fare factor.
FARE_FACTOR = record(f8="time_s factor", i4="zone")


@dataclass(frozen=True)
class Scene:
    """The fleet as it really is at one moment. During a ride the observation shows the drop-off."""

    time_s: float
    position_km: np.ndarray  # (N, 2)
    energy_kwh: np.ndarray  # (N,)
    activity: np.ndarray  # (N,) index into codes.ACTIVITIES
    request: (
        np.ndarray
    )  # (N,) the request being fetched or carried, or -1; with stops, the next one's
    load: np.ndarray  # (N,) the riders on board


@dataclass(frozen=True)
class Log:
    """What has happened so far, as structured arrays. It holds no request that is yet to come."""

    requests: np.ndarray  # REQUEST
    rides: np.ndarray  # for each request: vehicle, pickup_s, drop_off_s; -1 and NaN if it has none
    stretches: np.ndarray  # STRETCH; those of rides may end in the future
    outcomes: np.ndarray  # OUTCOME for each request
    capacity_changes: np.ndarray  # time_s, location, posts: the outages' starts and ends so far
    ledger: np.ndarray  # ENTRY, in order of time; it ends with the jobs under way
    plans: np.ndarray  # PLANNED_STOP, in order of time and then of the stops
    fare_factors: np.ndarray  # FARE_FACTOR: the actions' changes
    scenario: Any = field(default=None, repr=False)  # the env's, for zones and charging curves

    def tables(self) -> dict[str, dict[str, np.ndarray]]:
        """Return the log as tables of columns, which pandas and Polars take as they are."""
        from openhail_core.schema.log_tables import tables_of  # built on this module

        return tables_of(self, self.scenario)

    def key_figures(self) -> dict[str, Any]:
        """Return what operators and cities ask of the episode, as one flat mapping."""
        from openhail_core.schema.key_figures import key_figures_of  # built on this module

        return key_figures_of(self.tables(), self.scenario)
