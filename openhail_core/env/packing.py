"""An observation as one block of memory: copied at once, then seen through named views."""

from typing import Any

import numpy as np

from openhail_core.scenario.settings import Scenario

Observation = dict[str, Any]


class ObservationFormat:
    """The record that holds a whole observation. Fields are named by path, as in "V.loc"."""

    def __init__(self, scenario: Scenario) -> None:
        slots = scenario.decisions.request_slots
        vehicles = scenario.fleet.vehicles
        locations = len(scenario.layout.posts)
        # The kernels find fields by this order (engine/view.py): floats first, then integers.
        fields: list[tuple[str, str, tuple[int, ...]]] = [
            ("time", "<f8", ()),
            ("cost_per_kwh", "<f8", ()),
            ("speed_kmh", "<f8", ()),
            ("request.time", "<f8", (slots,)),
            ("request.orig", "<f8", (slots, 2)),
            ("request.dest", "<f8", (slots, 2)),
            ("request.process_time", "<f8", (slots,)),
            ("request.distance_km", "<f8", (slots,)),
            ("chargers.loc", "<f8", (locations, 2)),
            ("V.loc", "<f8", (vehicles, 2)),
            ("V.time", "<f8", (vehicles,)),
            ("V.Q", "<f8", (vehicles,)),
            ("V.dest", "<f8", (vehicles, 2)),
            ("V.t_dest", "<f8", (vehicles,)),
            ("V.q_dest", "<f8", (vehicles,)),
            ("V.next_epoch", "<f8", (vehicles,)),
            ("V.type", "<i4", (vehicles,)),
            ("V.used_charger", "<i4", (vehicles,)),
            ("V.target_charger", "<i4", (vehicles,)),
            ("V.activity", "<i4", (vehicles,)),
            ("chargers.capacity", "<i4", (locations,)),
            ("chargers.occupancy", "<i4", (locations,)),
            ("chargers.queue", "<i4", (locations,)),
            ("epoch_type", "<i4", ()),
        ]
        self.dtype = np.dtype(fields, align=True)
        # What varies with the time of day is shown only in scenarios where it does.
        self._by_time = [
            name
            for name, by_time in [
                ("cost_per_kwh", scenario.prices.cost_per_kwh_by_time),
                ("speed_kmh", scenario.travel.speed_kmh_by_time),
            ]
            if by_time
        ]
        hidden = {"cost_per_kwh", "speed_kmh"} - set(self._by_time)
        self.paths = tuple(name for name, _, _ in fields if name not in hidden)

    def unpack(self, block: np.ndarray) -> Observation:
        """Return views of a block, or of a batch of blocks, as the observation's nested dict."""
        # Written out, since this runs every step and a loop takes twice as long.
        observation = {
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
        for name in self._by_time:
            observation[name] = block[name]
        return observation
