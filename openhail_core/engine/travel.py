"""Distance and driving time."""

import math

import numpy as np

from openhail_core.compiling import entry, inlined, kernel
from openhail_core.engine.world import FROM_S, INTEGRAL, VALUE, Record
from openhail_core.scenario.clock import DAY_S, INSTANT_S

Metric = tuple[bool, float, float, float]


@inlined
def straight_km(east_km: float, north_km: float) -> float:
    return math.sqrt(east_km * east_km + north_km * north_km)


@inlined
def distance_km(rules: Record, x_km: float, y_km: float, to_x_km: float, to_y_km: float) -> float:
    """The distance driven between two points; never less than the detour times the line."""
    return metric_km(metric_of(rules), to_x_km - x_km, to_y_km - y_km)


@inlined
def metric_of(rules: Record) -> Metric:
    """Read once before a loop, it lets the loop be vectorised."""
    return rules["street_grid"], rules["grid_cos"], rules["grid_sin"], rules["detour_factor"]


@inlined
def metric_km(metric: Metric, east_km: float, north_km: float) -> float:
    street_grid, cos, sin, detour_factor = metric
    if street_grid:
        blocks_km = abs(east_km * cos - north_km * sin) + abs(east_km * sin + north_km * cos)
        return blocks_km * detour_factor
    return straight_km(east_km, north_km) * detour_factor


@inlined
def odometer_km(rules: Record, time_s: float) -> float:
    """How far a vehicle would have come by `time_s`, driving without a stop from time zero."""
    if rules["speed_steps"] == 1:
        return time_s * rules["km_per_s"]
    return _scheduled_km(rules, time_s)


@inlined
def arrival_s(rules: Record, start_s: float, km: float) -> float:
    """When a drive of `km` ends. Speed changes on the way, so a later start is never earlier."""
    if rules["speed_steps"] == 1:
        return start_s + km * rules["s_per_km"]
    return _scheduled_arrival_s(rules, start_s, km)


@inlined
def step_at(schedule: np.ndarray, steps: int, column: int, amount: float) -> int:
    """The last step of a daily schedule whose `column` is at most `amount`."""
    low, high = 0, steps
    while high - low > 1:
        middle = (low + high) // 2
        if schedule[middle, column] <= amount:
            low = middle
        else:
            high = middle
    return low


@kernel
def value_in_force(schedule: np.ndarray, steps: int, time_s: float) -> float:
    return schedule[step_at(schedule, steps, FROM_S, (time_s + INSTANT_S) % DAY_S), VALUE]


@kernel
def _scheduled_km(rules: Record, time_s: float) -> float:
    speeds, steps = rules["speeds"], rules["speed_steps"]
    days = np.floor(time_s / DAY_S)
    today_s = time_s - days * DAY_S
    step = step_at(speeds, steps, FROM_S, today_s)
    today_km = speeds[step, INTEGRAL] + (today_s - speeds[step, FROM_S]) * speeds[step, VALUE]
    return days * speeds[steps, INTEGRAL] + today_km


@kernel
def _scheduled_arrival_s(rules: Record, start_s: float, km: float) -> float:
    if km == 0.0:
        return start_s
    speeds, steps = rules["speeds"], rules["speed_steps"]
    goal_km = _scheduled_km(rules, start_s) + km
    days = np.floor(goal_km / speeds[steps, INTEGRAL])
    today_km = goal_km - days * speeds[steps, INTEGRAL]
    step = step_at(speeds, steps, INTEGRAL, today_km)
    today_s = speeds[step, FROM_S] + (today_km - speeds[step, INTEGRAL]) / speeds[step, VALUE]
    return max(days * DAY_S + today_s, start_s)


@entry
def fill_missing_distances(rules: np.ndarray, requests: np.ndarray) -> None:
    """Give each request whose distance is NaN the one between its end points."""
    for index in range(len(requests)):
        request = requests[index]
        if math.isnan(request["distance_km"]):
            request["distance_km"] = distance_km(
                rules[0],
                request["origin_x_km"],
                request["origin_y_km"],
                request["destination_x_km"],
                request["destination_y_km"],
            )
