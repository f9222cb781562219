"""The terms in which every kind of travel answers."""

from typing import NamedTuple

import numpy as np

from openhail_core.engine.support.rows import optional_field
from openhail_core.engine.support.schedules import SCHEDULE_SHAPE
from openhail_core.schema.records import record

CONSTANTS = record(
    record(
        f8="effort_per_s s_per_effort "  # where the pace is constant
        "least_effort_per_s "
        "usual_km_per_effort line_km_per_effort "  # the latter is the most
        "km_per_line_km "  # the least
        "longest_km "  # no drive is longer
        "detour_factor grid_cos grid_sin "  # of the plane
        "west_km south_km blocks_per_km",  # the coarse grid of nearby.py
        i8="block_columns block_rows pace_steps",
        b1="street_grid",
    ),
    np.dtype([("paces", "f8", SCHEDULE_SHAPE)]),  # effort a second, by time of day
)

# By how much traffic lengthens the time of a course, and of the edge that its vehicle is on.
slowdown_of, _ = optional_field("slowdown")
edge_slowdown_of, put_edge_slowdown = optional_field("edge_slowdown")


class Place(NamedTuple):
    x_km: float
    y_km: float
    node: int  # NONE on the plane


class Drive(NamedTuple):
    """The way between two places. Its effort adds up along a route, whatever the time of day.

    Only `arrival_s` turns effort into time. On the plane it is kilometres, on streets the seconds
    that the network gives.
    """

    km: float
    effort: float


class Progress(NamedTuple):
    """Where and when a vehicle on its way can first turn, and how far it has come by then."""

    place: Place
    km: float
    time_s: float
