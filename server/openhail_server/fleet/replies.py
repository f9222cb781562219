"""The replies' types, for OpenAPI. Arrays are as JSON has them: nested lists."""

from typing import Any, NotRequired

from typing_extensions import TypedDict

Point = tuple[float, float]


class Requests(TypedDict, total=False):
    """One row for each request slot. An empty row has a distance of -1."""

    time: list[float]
    orig: list[Point]
    dest: list[Point]
    process_time: list[float]
    distance_km: list[float]
    id: list[int]
    party: list[int]
    latest_pickup: list[float]
    latest_drop_off: list[float]


class Chargers(TypedDict, total=False):
    """One row for each location."""

    loc: list[Point]
    capacity: list[int]
    occupancy: list[int]
    queue: list[int]


class Vehicles(TypedDict, total=False):
    """One row for each vehicle: where, when and with what energy it is next free, and its job."""

    loc: list[Point]
    time: list[float]
    Q: list[float]
    dest: list[Point]
    t_dest: list[float]
    q_dest: list[float]
    next_epoch: list[float]
    type: list[int]
    used_charger: list[int]
    target_charger: list[int]
    activity: list[int]
    node: list[int]
    position: list[Point]
    turn_loc: list[Point]
    turn_time: list[float]
    turn_Q: list[float]
    turn_node: list[int]
    load: list[int]
    stop_count: list[int]


class Stops(TypedDict, total=False):
    """Where vehicles hold stops: one row for each vehicle, with its stops in the first columns."""

    loc: list[list[Point]]
    time: list[list[float]]
    latest: list[list[float]]
    request: list[list[int]]
    change: list[list[int]]
    node: list[list[int]]


class Observation(TypedDict, total=False):
    """Seconds, kilometres and kWh. `cost_per_kwh` and `speed_kmh` appear where they vary."""

    time: float
    epoch_type: int
    request: Requests
    chargers: Chargers
    V: Vehicles
    stops: Stops
    cost_per_kwh: float
    speed_kmh: float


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
