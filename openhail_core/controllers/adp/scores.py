"""What a vehicle is worth, and the three functions that `Scored` calls."""

import math
from typing import Any, NamedTuple

import numpy as np

RIDE, MOVE, LOST = range(3)  # a candidate's kind
IS_CHARGING = 5  # an activity
HOUR_S, STEP_S, RECENT_S = 3600.0, 1800.0, 1200.0
LEVELS = 17  # of charge, and of pressure
_LONGEST_MOVE_S = 1200.0


class Values(NamedTuple):
    """What one more vehicle would add to the fleet's reward from a time on: the sum of these."""

    time: np.ndarray  # (1, steps of the horizon)
    zone: np.ndarray  # (zones, hours of the day)
    pressure: np.ndarray  # (1, LEVELS) by the requests that there are for each vehicle nearby
    charge: np.ndarray  # (steps of the horizon, LEVELS) for each kWh that the battery can hold


class Weights(NamedTuple):
    """What the tables cannot say. Prices are shares of a usual fare."""

    moving: float = 0.5  # the share of a move's time that counts as lost: a ride may cut it short
    charging: float = 0.5  # the same for a charge
    unplugging: float = 0.5  # the share of a charge's gain that a ride forgoes
    plugged_h: float = 0.75  # how far ahead a charge is judged
    per_move: float = 0.01
    per_ride: float = 0.0
    per_wait_min: float = 0.0
    per_busy_min: float = 0.0  # that a vehicle is already bound for, in which better rides may come
    factor: float = 1.2  # the fare factor where a vehicle can expect two requests...
    surge: float = 0.15  # ...and how steeply it rises with those


# Where a vehicle is bound, and the gain of its present charge; the two best scores of a row.
VEHICLE = np.dtype([("zone", "i8"), ("gain", "f8")])
ROW = np.dtype([("now_s", "f8"), ("best", "f8"), ("second", "f8")])
# For training: a choice's reward, which is spread until `paid_s`, and the state that it leads to.
CHOICE = np.dtype(
    [("vehicle", "i8"), ("zone", "i8")]
    + [(name, "f8") for name in ("now_s", "reward", "paid_s", "time_s", "pressure")]
)


class Data(NamedTuple):
    values: Values
    weights: Weights
    fare: float  # of a usual ride
    near: np.ndarray  # (zones, zones) how well a vehicle in one serves the other
    usual: np.ndarray  # (steps of the horizon, zones) the requests nearby within RECENT_S
    tariff: np.ndarray  # by minute of the day, less the price of energy left at the end
    # These change during an episode.
    recent: np.ndarray  # (zones + 1,) the requests nearby of late, and when they last faded
    supply: np.ndarray  # (zones,) the vehicles nearby
    vehicles: np.ndarray  # VEHICLE
    rows: np.ndarray  # ROW
    choices: np.ndarray  # CHOICE; the `vehicle` of the first counts the others


def look_up(table: np.ndarray, row: int, column: float) -> float:
    """Read between two columns."""
    column = min(max(column, 0.0), table.shape[1] - 1.000001)
    left = int(column)
    return table[row, left] + (column - left) * (table[row, left + 1] - table[row, left])


def pressure(candidate: Any, data: Data, zone: int) -> float:
    """A column that rises with the requests that each vehicle near a zone can expect."""
    requests = data.recent[zone] + data.usual[int(candidate.now_s / STEP_S), zone]
    others = data.supply[zone] - data.near[data.vehicles[candidate.vehicle].zone, zone]
    return (LEVELS - 1) * requests / (requests + 2 * (others + 1))


def place_value(candidate: Any, data: Data, zone: int, time_s: float) -> float:
    values, hour = data.values, time_s / HOUR_S
    value = look_up(values.time, 0, time_s / STEP_S)
    value += look_up(values.zone, zone, hour - 24 * int(hour / 24))
    return value + look_up(values.pressure, 0, pressure(candidate, data, zone))


def energy_gain(candidate: Any, data: Data, kwh: float) -> float:
    """What it is worth to have this energy, beyond what the vehicle has."""
    table, step = data.values.charge, int(candidate.now_s / STEP_S)
    per_kwh = (LEVELS - 1) / candidate.battery_kwh
    before = look_up(table, step, candidate.depart_kwh * per_kwh)
    return (look_up(table, step, kwh * per_kwh) - before) * candidate.battery_kwh


def moved_s(move: Any, data: Data) -> float:
    return move.depart_s + data.weights.moving * (move.arrive_s - move.depart_s)


def charge(move: Any, data: Data) -> tuple[float, float]:
    """The energy and the time of a charge's start, less as others have to finish first."""
    if not (move.charges and move.usable_posts and move.end_s > move.arrive_s):
        return 0.0, 0.0
    plugged_s = min(data.weights.plugged_h * HOUR_S, move.end_s - move.arrive_s)
    if move.activity != IS_CHARGING or move.arrive_s > move.depart_s:
        plugged_s /= (1 + max(move.bound_there + 1 - move.usable_posts, 0)) ** 2
    return (move.end_kwh - move.arrive_kwh) * plugged_s / (move.end_s - move.arrive_s), plugged_s


def move(move: Any, data: Data) -> float:
    drive_s = move.arrive_s - move.depart_s
    if move.code and not move.charges and drive_s > _LONGEST_MOVE_S:
        return -1e9 - drive_s
    kwh, plugged_s = charge(move, data)
    score = move.drive_reward + energy_gain(move, data, move.arrive_kwh + kwh)
    if kwh:
        score -= kwh * data.tariff[int(move.arrive_s / 60) % len(data.tariff)]
    if move.code:
        score -= data.weights.per_move * data.fare if drive_s else 1e-6
    time_s = moved_s(move, data) + data.weights.charging * plugged_s
    return score + place_value(move, data, move.end_zone, time_s)


def ride(ride: Any, data: Data) -> float:
    weights, row = data.weights, data.rows[ride.row]
    score = ride.reward + ride.job_reward + energy_gain(ride, data, ride.end_kwh)
    score -= weights.unplugging * data.vehicles[ride.vehicle].gain
    score -= data.fare * (weights.per_ride + weights.per_wait_min * ride.wait_s / 60)
    score -= data.fare * weights.per_busy_min * (ride.depart_s - ride.now_s) / 60
    score += place_value(ride, data, ride.end_zone, ride.end_s)
    score -= place_value(ride, data, ride.start_zone, ride.depart_s)
    if row.now_s != ride.now_s:
        row.now_s, row.best, row.second = ride.now_s, 0.0, 0.0
    row.best, row.second = max(row.best, score), max(row.second, min(row.best, score))
    return score


def taken(choice: Any, score: float, data: Data) -> None:
    """Keep count of the requests and the vehicles near each zone."""
    zones = len(data.supply)
    if choice.now_s > data.recent[zones] + 60:
        fading = math.exp((data.recent[zones] - choice.now_s) / RECENT_S)
        for zone in range(zones):
            data.recent[zone] *= fading
        data.recent[zones] = choice.now_s
    if choice.kind != MOVE:
        data.rows[choice.row].now_s = -1.0
        for zone in range(zones):
            data.recent[zone] += data.near[choice.origin_zone, zone]
    if choice.kind == LOST:
        return
    if data.choices[0].vehicle + 1 < len(data.choices):
        note(choice, score, data)
    vehicle, gain = data.vehicles[choice.vehicle], 0.0
    if choice.kind == MOVE and choice.charges:
        gain = score - place_value(choice, data, choice.end_zone, choice.depart_s)
    for zone in range(zones if vehicle.zone != choice.end_zone else 0):
        data.supply[zone] += data.near[choice.end_zone, zone] - data.near[vehicle.zone, zone]
    vehicle.zone, vehicle.gain = choice.end_zone, max(gain, 0.0)


def note(choice: Any, score: float, data: Data) -> None:
    counter = data.choices[0]
    counter.vehicle += 1
    noted = data.choices[counter.vehicle]
    noted.vehicle, noted.zone, noted.now_s = choice.vehicle, choice.end_zone, choice.now_s
    noted.pressure = pressure(choice, data, choice.end_zone)
    if choice.kind == MOVE:
        noted.reward = choice.drive_reward + energy_gain(choice, data, choice.arrive_kwh)
        noted.paid_s, noted.time_s = choice.arrive_s, moved_s(choice, data)
    else:
        # Without this vehicle the next best would have gone, so it adds only the difference.
        noted.reward = choice.reward + choice.job_reward - min(data.rows[choice.row].second, score)
        noted.reward += energy_gain(choice, data, choice.end_kwh)
        noted.paid_s, noted.time_s = choice.now_s, choice.end_s
