"""Turns a drive's effort into time, at a pace that is the same everywhere but changes by the clock.

An odometer counts the effort that a vehicle would have made, driving without a stop from time
zero. A drive ends when it has gone on by the drive's effort, so a later start is never earlier.
"""

import numpy as np

from openhail_core.compiling import inlined, kernel
from openhail_core.engine.support.rows import Row
from openhail_core.engine.support.schedules import (
    FROM_S,
    INTEGRAL,
    VALUE,
    step_at,
    value_in_force,
)
from openhail_core.scenario.clock import DAY_S


def set_paces(constants: Row, schedule: np.ndarray, period_s: float) -> None:
    """Take the pace from a daily schedule of the effort made in `period_s`."""
    constants["pace_steps"] = len(schedule) - 1
    constants["paces"][: len(schedule)] = schedule.tolist()
    constants["paces"][:, VALUE:] /= period_s
    constants["effort_per_s"] = constants["paces"][0, VALUE]
    constants["least_effort_per_s"] = schedule["value"].min() / period_s
    constants["s_per_effort"] = period_s / schedule["value"][0]


@inlined
def odometer(constants: Row, time_s: float) -> float:
    if constants["pace_steps"] == 1:
        return time_s * constants["effort_per_s"]
    return _scheduled_odometer(constants, time_s)


@inlined
def time_after(constants: Row, start_s: float, effort: float) -> float:
    if constants["pace_steps"] == 1:
        return start_s + effort * constants["s_per_effort"]
    return _scheduled_time_after(constants, start_s, effort)


@inlined
def pace_at(constants: Row, time_s: float) -> float:
    return value_in_force(constants["paces"], constants["pace_steps"], time_s)


@kernel
def fastest_pace(constants: Row, from_s: float, to_s: float) -> float:
    paces, steps = constants["paces"], constants["pace_steps"]
    midnight_s = np.floor(from_s / DAY_S) * DAY_S
    step, fastest = step_at(paces, steps, FROM_S, from_s - midnight_s), 0.0
    for _ in range(steps):
        fastest, step = max(fastest, paces[step, VALUE]), step + 1
        if step == steps:
            step, midnight_s = 0, midnight_s + DAY_S
        if midnight_s + paces[step, FROM_S] > to_s:
            break
    return fastest


@kernel
def _scheduled_odometer(constants: Row, time_s: float) -> float:
    paces, steps = constants["paces"], constants["pace_steps"]
    days = np.floor(time_s / DAY_S)
    today_s = time_s - days * DAY_S
    step = step_at(paces, steps, FROM_S, today_s)
    today = paces[step, INTEGRAL] + (today_s - paces[step, FROM_S]) * paces[step, VALUE]
    return days * paces[steps, INTEGRAL] + today


@kernel
def _scheduled_time_after(constants: Row, start_s: float, effort: float) -> float:
    if effort == 0.0:
        return start_s
    paces, steps = constants["paces"], constants["pace_steps"]
    goal = _scheduled_odometer(constants, start_s) + effort
    days = np.floor(goal / paces[steps, INTEGRAL])
    today = goal - days * paces[steps, INTEGRAL]
    step = step_at(paces, steps, INTEGRAL, today)
    today_s = paces[step, FROM_S] + (today - paces[step, INTEGRAL]) / paces[step, VALUE]
    return max(days * DAY_S + today_s, start_s)
