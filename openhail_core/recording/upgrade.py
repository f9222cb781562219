"""Brings a recording of version 1 to version 2. The pages do the same in `recording-file.js`."""

from typing import Any

from openhail_core.schema import codes


def from_version_1(keys: dict[str, Any]) -> dict[str, Any]:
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
    return keys | {"version": 2}
