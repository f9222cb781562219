"""The replies' types, for OpenAPI. Arrays are as JSON has them: nested lists."""

from types import GenericAlias
from typing import Any, NotRequired, cast

import numpy as np
from typing_extensions import TypedDict

from openhail_core.schema.candidates import MOVE_CANDIDATE, RIDE_CANDIDATE
from openhail_core.schema.observation_layout import FIELDS, Field

_GROUPS = {
    "request": "One row for each request slot. An empty row has a distance of -1.",
    "chargers": "One row for each location.",
    "V": "One row for each vehicle: where, when and with what energy it is next free, and its job.",
    "stops": "One row for each vehicle, with its stops in the first columns.",
}


def _json_type(field: Field) -> Any:
    kind: Any = float if np.dtype(field.dtype).kind == "f" else int
    for size in reversed(field.shape):
        kind = GenericAlias(tuple, (kind, kind)) if size == "2" else GenericAlias(list, kind)
    return kind


def _reply_type(name: str, group: str, description: str, **more: Any) -> Any:
    paths = (path for path in FIELDS if path.rpartition(".")[0] == group)
    fields = {path.rpartition(".")[2]: _json_type(FIELDS[path]) for path in paths}
    made = cast(Any, TypedDict)(name, fields | more, total=False)
    made.__doc__ = description
    return made


Observation: Any = _reply_type(
    "Observation",
    "",
    "Seconds, kilometres and kWh. Some fields appear only in scenarios that need them.",
    **{
        group: _reply_type(f"Observed{group.title()}", group, _GROUPS.get(group, ""))
        for group in dict.fromkeys(path.partition(".")[0] for path in FIELDS if "." in path)
    },
)


def _columns_type(name: str, dtype: np.dtype) -> Any:
    kinds = {"f": list[float | None], "i": list[int], "b": list[bool]}
    return cast(Any, TypedDict)(name, {key: kinds[dtype[key].kind] for key in dtype.names or ()})


RideCandidates = _columns_type("RideCandidates", RIDE_CANDIDATE)
MoveCandidates = _columns_type("MoveCandidates", MOVE_CANDIDATE)


class RewardComponents(TypedDict):
    service: float
    reposition: float


class Info(TypedDict, total=False):
    epoch_type: int
    delta_time: float
    reward_components: RewardComponents
    requests_added: int
    requests_served: int
    mean_soc: float
    charger_occupancy: list[int]
    charger_queue: list[int]
    vehicle_rewards: list[float]
    requests_issued_by_zone: list[int]
    requests_lost_by_zone: list[int]
    requests_priced_out_by_zone: list[int]
    request_ids: list[int]
    rejected: int


class MaskPair(TypedDict):
    """`assignment` is slots × (vehicles + 1); `reposition` is vehicles × (1 + locations)."""

    assignment: list[list[bool]]
    reposition: list[list[bool]]


class InsertionCosts(TypedDict):
    """Slots × vehicles: the seconds of driving added, or null where there is no insertion."""

    costs_s: list[list[float | None]]


class Shown(TypedDict):
    observation: Observation
    masks: NotRequired[MaskPair]


class ObservationReply(Shown):
    number: int


class ResetReply(ObservationReply):
    info: Info


class StepReply(ResetReply):
    reward: float
    terminated: bool
    truncated: bool


class MemberResult(Shown, total=False):
    """As the reply to the member's reset, step or restore."""

    info: Info
    reward: float
    terminated: bool
    truncated: bool


class BatchReply(TypedDict):
    number: int
    results: list[MemberResult]


class SessionReply(TypedDict):
    """`id` is secret; `watch_id` lets others look on. `durable` sessions outlast a restart."""

    id: str
    watch_id: str
    protocol: int
    number: int
    num_envs: int
    dispatcher: str | None
    slots: int
    vehicles: int
    locations: int
    durable: bool
    idle_timeout_s: float


class ScenarioReply(TypedDict):
    """Every key of the scenario, with its area and locations written out."""

    scenario: dict[str, Any]


class SnapshotReply(TypedDict):
    """The snapshot is base64 in JSON."""

    snapshot: str


class CheckReply(TypedDict):
    checksum: str


class OfferedScenario(TypedDict):
    name: str
    description: str
    vehicles: int


class OfferedCity(TypedDict):
    name: str
    digest: str


class Catalogue(TypedDict):
    scenarios: list[OfferedScenario]
    cities: list[OfferedCity]
