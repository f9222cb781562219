"""All that the rest of the engine may ask about travel. The plane and streets each answer.

Every function takes the scenario's `Travel` first, and is compiled apart for each kind. A *course*
is a row that holds a drive under way: it left `x_km`, `y_km` at `start_s`, for `to_x_km`,
`to_y_km`, which lie `leg_km` on.
"""

from typing import Any, NamedTuple

import numpy as np

from openhail_core.compiling import inlined, specialised
from openhail_core.engine.travel import plane, streets, time_of_day
from openhail_core.engine.travel.streets import Streets
from openhail_core.scenario.settings import Scenario
from openhail_core.schema.records import record

Travel = Any  # a Plane or Streets


class RowFields(NamedTuple):
    """The fields that a kind of travel adds to rows, beside their coordinates."""

    place: np.dtype
    request: np.dtype
    course: np.dtype


def build_travel(scenario: Scenario) -> Travel:
    return (streets.build_streets if scenario.travel.streets else plane.build_plane)(scenario)


def row_fields(travel: Travel) -> RowFields:
    if isinstance(travel, Streets):
        return RowFields(streets.PLACE_FIELDS, streets.REQUEST_FIELDS, streets.COURSE_FIELDS)
    return RowFields(record(), record(), record())


def node_count(travel: Travel) -> int:
    """Zero where places are not nodes."""
    return len(travel.paths.nodes) if isinstance(travel, Streets) else 0


def keeps_straight_course(travel: Travel) -> bool:
    """Whether a vehicle moves evenly along the straight line, and may turn anywhere on it."""
    return not isinstance(travel, Streets)


@inlined
def longest_km(travel: Travel) -> float:
    """No drive between two places of the scenario is longer."""
    return travel.constants[0]["longest_km"]


def row_limits(travel: Travel) -> dict[str, int]:
    """The fields of `row_fields` that serve as indices, each with the first value out of range."""
    if not isinstance(travel, Streets):
        return {}
    names = ("node", "to_node", "next_node", "origin_node", "destination_node")
    return dict.fromkeys(names, len(travel.paths.nodes)) | {"edge": len(travel.paths.edges)}


# Places: the one nearest to a point; one of an observation; those that rows hold.
snap = specialised(Streets, streets.snap, plane.snap)
place_at = specialised(Streets, streets.place_at, plane.place_at)
observed_place = specialised(Streets, streets.observed_place, plane.observed_place)
place_of = specialised(Streets, streets.place_of, plane.place_of)
put_place = specialised(Streets, streets.put_place, plane.put_place)
end_of = specialised(Streets, streets.end_of, plane.end_of)
put_end = specialised(Streets, streets.put_end, plane.put_end)
origin_of = specialised(Streets, streets.origin_of, plane.origin_of)
destination_of = specialised(Streets, streets.destination_of, plane.destination_of)
# Moves a request's ends to where riders board, and gives it a length unless it keeps its own.
snap_request = specialised(Streets, streets.snap_request, plane.snap_request)

# The way from one place to another, which need not equal the way back. `effort_to` suits loops
# that hold the end fixed, and `effort_from`, which gives the same, those that hold the start.
drive = specialised(Streets, streets.drive, plane.drive)
trip_of = specialised(Streets, streets.trip_of, plane.trip_of)
distance_km = specialised(Streets, streets.distance_km, plane.distance_km)
effort_to = specialised(Streets, streets.effort_to, plane.distance_km)
effort_from = specialised(Streets, streets.effort_from, plane.distance_km)
# The distances to many ends, whose x, y and node are the rows of an array.
fill_distances_km = specialised(Streets, streets.fill_distances_km, plane.fill_distances_km)
# The longest that a drive can be, given the two legs of a way round by a third place.
most_km_via = specialised(Streets, streets.most_km_via, plane.most_km_via)

# Courses. `set_out` begins one from the row's place and time. `drive_on` must be called by the time
# that it last returned, and only then are `driven_km` and `progress` right.
set_out = specialised(Streets, streets.set_out, plane.set_out)
drive_on = specialised(Streets, streets.drive_on, plane.drive_on)
driven_km = specialised(Streets, streets.driven_km, plane.driven_km)
driven_effort = specialised(Streets, streets.driven_effort, plane.driven_km)
progress = specialised(Streets, streets.progress, plane.progress)
# When `driven_km` reaches an amount; or infinity, if that is not before the next `drive_on`.
has_driven_by_s = specialised(Streets, streets.has_driven_by_s, plane.has_driven_by_s)
# Until when the vehicle cannot turn, even if its course has been replaced; and where it is, given
# the place at which it can.
edge_end_s = specialised(Streets, streets.edge_end_s, plane.edge_end_s)
position_on_edge = specialised(Streets, streets.position_on_edge, plane.position_on_edge)
# The x, y and km after some of a drive's effort, for a drive that no course follows.
position_on_way = specialised(Streets, streets.position_on_way, plane.position_on_way)

# A quick pass over the fleet. A place has a *gap* to an end, and `flag_within` flags the places
# whose gap is at most the widest. It is told the end of the next pass, as a hint. A place further
# than `widest_gap` cannot reach the end between two times, and one further than `widest_gap_in_km`
# not within that distance.
gap_to = specialised(Streets, streets.gap_to, plane.gap_to)
flag_within = specialised(Streets, streets.flag_within, plane.flag_within)
widest_gap = specialised(Streets, streets.widest_gap, plane.widest_gap)
widest_gap_in_km = specialised(Streets, streets.widest_gap_in_km, plane.widest_gap_in_km)

# Hints of what is about to be asked for: a request's own trip; the ways from its ends, in parts
# that are numbered from zero, since the processor would wait for all at once; a course's next edge.
prefetch_trip = specialised(Streets, streets.prefetch_trip, plane.prefetch_trip)
prefetch_ways_from = specialised(Streets, streets.prefetch_ways_from, plane.prefetch_ways_from)
prefetch_course = specialised(Streets, streets.prefetch_course, plane.prefetch_course)

# Only where places are nodes. The `near_count` nodes that reach a place soonest are known in order,
# each with its drive. No effort takes less than `least_s_per_effort` between two times.
near_count, near_node = streets.near_count, streets.near_node
least_s_per_effort = streets.least_s_per_effort
prefetch_near, prefetch_drive = streets.prefetch_near, streets.prefetch_drive

straight_km = plane.straight_km


@inlined
def arrival_s(travel: Travel, start_s: float, effort: float) -> float:
    """When a drive ends. A later start never arrives earlier."""
    return time_of_day.time_after(travel.constants[0], start_s, effort)


@inlined
def effort_between(travel: Travel, from_s: float, to_s: float) -> float:
    """The effort of the drive that fills the time."""
    constants = travel.constants[0]
    return time_of_day.odometer(constants, to_s) - time_of_day.odometer(constants, from_s)


@inlined
def least_effort(travel: Travel, duration_s: float) -> float:
    """The effort that fills a duration at the slowest time of day."""
    return duration_s * travel.constants[0]["least_effort_per_s"]


@inlined
def effort_per_s(travel: Travel, time_s: float) -> float:
    return time_of_day.pace_at(travel.constants[0], time_s)


@inlined
def usual_km_per_s(travel: Travel, time_s: float) -> float:
    """The speed now; on streets, that over all edges together."""
    return effort_per_s(travel, time_s) * travel.constants[0]["usual_km_per_effort"]


@inlined
def reach_km(travel: Travel, time_s: float) -> float:
    """The longest straight line that a vehicle can cover from time zero to `time_s`."""
    constants = travel.constants[0]
    return time_of_day.odometer(constants, time_s) * constants["line_km_per_effort"]


@inlined
def soonest_s(travel: Travel, start_s: float, line_km: float) -> float:
    """The earliest that a vehicle can have covered a straight line."""
    return arrival_s(travel, start_s, line_km / travel.constants[0]["line_km_per_effort"])
