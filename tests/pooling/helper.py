"""A small pooled scenario on the plane, and an agent that uses every part of the action."""

import numpy as np

_RANDOM = np.random.RandomState(0)
POOLED = {
    "horizon": {"end_s": 1800},
    "demand": {
        "max_wait_s": 500,
        "max_delay_s": 900,
        "party_shares": [3, 1],
        "patience_s": {"low": 100, "high": 900},
        "requests": {
            "time_s": np.sort(_RANDOM.uniform(0, 1200, 16)).tolist(),
            "origin_km": _RANDOM.uniform(0, 1, (16, 2)).tolist(),
            "destination_km": _RANDOM.uniform(1, 2, (16, 2)).tolist(),
        },
    },
    "fleet": {
        "vehicles": 3,
        "seats": 4,
        "boarding_s": 10,
        "start": {"position_km": [[0, 0], [1, 0], [0, 1]], "energy_kwh": [20, 20, 20]},
    },
    "infrastructure": {"position_km": [[0, 0], [2, 2]], "posts": [1, 0]},
    "decisions": {"kerbside": True, "clock_s": 300},
    "prices": {"pooling_discount": 0.2, "per_lost_request": 5},
}
NOTHING = [3], [0, 0, 0], -1.0


def plan(observation):
    """Assign an even request by a route that begins with it, and an odd one by `serve`."""
    request = int(observation["request"]["id"][0])
    if request < 0:
        return *NOTHING, None
    vehicle = request % 3
    if request % 2:
        return [vehicle], *NOTHING[1:], {}
    stops = [int(id_) for id_ in observation["stops"]["request"][vehicle] if id_ >= 0]
    return *NOTHING, {vehicle: [request, *stops, request]}
