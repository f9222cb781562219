"""One moment of an episode, with all that a picture of it shows."""

import bisect
import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from openhail_core.schema import codes, ledger
from openhail_core.wire.arrays import unpack_array

if TYPE_CHECKING:
    from openhail_core.engine.episode import Episode

# How long a request stays on the map.
RECENT_S = 600.0
SERVED, LOST, WAITING = range(3)
ACTIVITY_LABELS = ("idle", "to pickup", "carrying", "moving", "queued", "charging")


@dataclasses.dataclass(frozen=True)
class Frame:
    time_s: float
    reward: float
    issued: int
    served: int
    lost: int
    position_km: np.ndarray  # (N, 2)
    soc: np.ndarray  # (N,)
    activity: np.ndarray  # (N,) index into codes.ACTIVITIES
    capacity: np.ndarray  # (D,) posts in service
    occupancy: np.ndarray  # (D,)
    queue: np.ndarray  # (D,)
    request_km: np.ndarray  # (R, 2) origins of the requests of the last RECENT_S
    outcome: np.ndarray  # (R,) SERVED, LOST or WAITING
    station: np.ndarray  # (N,) the location at which each vehicle queues or charges, or -1
    load: np.ndarray  # (N,) riders on board

    @property
    def activity_counts(self) -> np.ndarray:
        return np.bincount(self.activity, minlength=len(codes.ACTIVITIES))

    @classmethod
    def from_wire(cls, message: Mapping[str, Any]) -> "Frame":
        values: dict[str, Any] = {
            name: unpack_array(value) if isinstance(value, dict) else value
            for name, value in message.items()
        }
        return cls(**{field.name: values[field.name] for field in dataclasses.fields(cls)})


def frame_of(episode: "Episode") -> Frame:
    """Its totals are of the whole episode so far, a burn-in included."""
    scene, totals, state = episode.scene(), episode.totals(), episode.state
    issued, served = int(totals["issued"]), int(totals["served"])
    # NumPy's search would first copy the whole column.
    first = bisect.bisect_right(state.requests["time_s"], scene.time_s - RECENT_S, hi=issued)
    recent, taken_by = state.requests[first:issued], state.rides["vehicle"][first:issued]
    outcome = np.where(taken_by == codes.NONE, LOST, SERVED)
    waiting = state.slots[: totals["waiting"] if episode.running else 0]
    outcome[waiting[waiting >= first] - first] = WAITING
    at_station = np.isin(scene.activity, (codes.IS_QUEUED, codes.IS_CHARGING))
    return Frame(
        time_s=scene.time_s,
        reward=ledger.figures_of(totals["amounts"].tolist())["reward"],
        issued=issued,
        served=served,
        lost=issued - served - len(waiting),
        position_km=scene.position_km,
        soc=scene.energy_kwh / episode.scenario.layout.battery_kwh,
        activity=scene.activity,
        capacity=state.locations["capacity"].copy(),
        occupancy=state.locations["occupancy"].copy(),
        queue=state.locations["queue"].copy(),
        request_km=np.column_stack([recent["origin_x_km"], recent["origin_y_km"]]),
        outcome=outcome,
        station=np.where(at_station, state.fleet["target"], codes.NONE),
        load=scene.load,
    )
