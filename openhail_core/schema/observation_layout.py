"""An observation as one block of memory: copied at once, then seen through named views."""

from typing import Any

import numpy as np

from openhail_core.scenario.settings import Scenario

Observation = dict[str, Any]

# Every field that an observation can have, in the order of the block: its type, and its shape in
# terms of the M slots, N vehicles, D locations and S stops. The released fields must keep their
# places.
_FIELDS: dict[str, tuple[str, tuple[str | int, ...]]] = {
    "time": ("<f8", ()),
    "cost_per_kwh": ("<f8", ()),
    "speed_kmh": ("<f8", ()),
    "request.time": ("<f8", ("M",)),
    "request.orig": ("<f8", ("M", 2)),
    "request.dest": ("<f8", ("M", 2)),
    "request.process_time": ("<f8", ("M",)),
    "request.distance_km": ("<f8", ("M",)),
    "chargers.loc": ("<f8", ("D", 2)),
    "V.loc": ("<f8", ("N", 2)),
    "V.time": ("<f8", ("N",)),
    "V.Q": ("<f8", ("N",)),
    "V.dest": ("<f8", ("N", 2)),
    "V.t_dest": ("<f8", ("N",)),
    "V.q_dest": ("<f8", ("N",)),
    "V.next_epoch": ("<f8", ("N",)),
    "V.type": ("<i4", ("N",)),
    "V.used_charger": ("<i4", ("N",)),
    "V.target_charger": ("<i4", ("N",)),
    "V.activity": ("<i4", ("N",)),
    "chargers.capacity": ("<i4", ("D",)),
    "chargers.occupancy": ("<i4", ("D",)),
    "chargers.queue": ("<i4", ("D",)),
    "epoch_type": ("<i4", ()),
    "V.node": ("<i4", ("N",)),
    "request.id": ("<i4", ("M",)),
    "request.party": ("<i4", ("M",)),
    "request.latest_pickup": ("<f8", ("M",)),
    "request.latest_drop_off": ("<f8", ("M",)),
    "V.position": ("<f8", ("N", 2)),
    "V.turn_loc": ("<f8", ("N", 2)),
    "V.turn_time": ("<f8", ("N",)),
    "V.turn_Q": ("<f8", ("N",)),
    "stops.loc": ("<f8", ("N", "S", 2)),
    "stops.time": ("<f8", ("N", "S")),
    "stops.latest": ("<f8", ("N", "S")),
    "stops.request": ("<i4", ("N", "S")),
    "stops.change": ("<i4", ("N", "S")),
    "V.load": ("<i4", ("N",)),
    "V.stop_count": ("<i4", ("N",)),
    "V.turn_node": ("<i4", ("N",)),
    "stops.node": ("<i4", ("N", "S")),
}
PATHS = tuple(_FIELDS)
_ALWAYS_STORED = PATHS[: PATHS.index("epoch_type") + 1]
_OF_STOPS = PATHS[PATHS.index("request.latest_pickup") : PATHS.index("V.stop_count") + 1]


def _optional_paths(scenario: Scenario) -> dict[str, bool]:
    """The fields that only some scenarios show, and whether this one does."""
    return {
        "cost_per_kwh": bool(scenario.prices.cost_per_kwh_by_time),
        "speed_kmh": bool(scenario.travel.speed_kmh_by_time) and not scenario.travel.streets,
        "V.node": scenario.travel.streets,
        **dict.fromkeys(("request.id", "request.party"), scenario.shows_riders),
        **dict.fromkeys(_OF_STOPS, scenario.has_stops),
        **dict.fromkeys(
            ("V.turn_node", "stops.node"), scenario.has_stops and scenario.travel.streets
        ),
    }


class ObservationFormat:
    """The record that holds a whole observation. Fields are named by path, as in "V.loc"."""

    def __init__(self, scenario: Scenario) -> None:
        sizes: dict[str | int, int] = dict(
            zip("MNDS", (*scenario.sizes, scenario.max_stops), strict=True)
        )
        optional = _optional_paths(scenario)
        self.paths = tuple(path for path in PATHS if optional.get(path, True))
        fields = [
            (path, kind, tuple(sizes.get(size, size) for size in shape))
            for path, (kind, shape) in _FIELDS.items()
            if path in _ALWAYS_STORED or path in self.paths
        ]
        self.dtype = np.dtype(fields, align=True)
        self._optional = [
            (path, *path.rpartition(".")[::2]) for path in self.paths if path in optional
        ]

    def unpack(self, block: np.ndarray) -> Observation:
        """Return views of a block, or of a batch of blocks, as the observation's nested dict."""
        # Written out, since this runs every step and a loop takes twice as long.
        observation: Observation = {
            "V": {
                "Q": block["V.Q"],
                "activity": block["V.activity"],
                "dest": block["V.dest"],
                "loc": block["V.loc"],
                "next_epoch": block["V.next_epoch"],
                "q_dest": block["V.q_dest"],
                "t_dest": block["V.t_dest"],
                "target_charger": block["V.target_charger"],
                "time": block["V.time"],
                "type": block["V.type"],
                "used_charger": block["V.used_charger"],
            },
            "chargers": {
                "capacity": block["chargers.capacity"],
                "loc": block["chargers.loc"],
                "occupancy": block["chargers.occupancy"],
                "queue": block["chargers.queue"],
            },
            "epoch_type": block["epoch_type"],
            "request": {
                "dest": block["request.dest"],
                "distance_km": block["request.distance_km"],
                "orig": block["request.orig"],
                "process_time": block["request.process_time"],
                "time": block["request.time"],
            },
            "time": block["time"],
        }
        for path, group, name in self._optional:
            (observation.setdefault(group, {}) if group else observation)[name] = block[path]
        return observation
