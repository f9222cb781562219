"""Brings a recording to the present version. The pages do the same in `recording-file.js`."""

from typing import Any

from openhail_core.schema import codes


def upgraded(keys: dict[str, Any]) -> dict[str, Any]:
    return _from_version_2(_from_version_1(keys) if keys["version"] == 1 else keys)


def _from_version_2(keys: dict[str, Any]) -> dict[str, Any]:
    """Version 2 has no ledger, so all that a request came to earn counts from its decision on."""
    requests = keys["requests"]
    decided = zip(requests["decided_s"], requests["earned"], strict=False)
    earnings = sorted(pair for pair in decided if pair[0] is not None)
    return keys | {
        "version": 3,
        "earnings": {
            "time_s": [row[0] for row in earnings],
            "amount": [row[1] for row in earnings],
        },
        "plans": None,
        "odometer": {"time_s": [], "km": []},
    }


def _from_version_1(keys: dict[str, Any]) -> dict[str, Any]:
    """Version 1 has no streets and no pooling, and does not say why a request was lost."""
    requests, tracks = keys["requests"], keys["tracks"]
    count, rows = len(requests["time_s"]), len(tracks["time_s"])
    unknown = ("pickup_s", "drop_off_s", "cancelled_s")
    decisions = zip(requests["vehicle"], requests["decided_s"], strict=False)
    requests |= dict.fromkeys(unknown, [None] * count) | {
        "party": [1] * count,
        "would_wait_s": [keys["scenario"]["demand"]["max_wait_s"]] * count,
        "outcome": [
            "served" if vehicle != codes.NONE else "waiting" if decided_s is None else "lost"
            for vehicle, decided_s in decisions
        ],
    }
    tracks |= {
        "load": [int(activity == codes.IS_CARRYING) for activity in tracks["activity"]],
        "node": [codes.NONE] * rows,
        "turns": [""] * rows,
    }
    return keys
