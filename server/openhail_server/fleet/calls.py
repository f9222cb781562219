"""What a client may send. These types both validate calls and describe them in OpenAPI."""

import base64
from typing import Annotated, Any, Literal, NotRequired

from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, WithJsonSchema, with_config
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypedDict

from openhail_core.engine.autopilot import DISPATCHERS

strict = with_config(ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True))
IN_ORDER = Field(union_mode="left_to_right")
# Without this, a long list of wrong values would be answered by as long a list of complaints.
FAIL_FAST = Field(fail_fast=True)


def _from_base64(value: Any) -> Any:
    if isinstance(value, str):
        return base64.b64decode(value, altchars=b"-_" if "-" in value or "_" in value else None)
    return value


Whole = Annotated[int, Field(ge=0, lt=2**53)]
Numeral = Annotated[str, Field(pattern=r"^[0-9]{1,10}$")]  # since the keys of a map are text
Seed = Annotated[int, Field(ge=0, lt=2**64)] | Annotated[str, Field(pattern=r"^[0-9]{1,1000}$")]
# The environment refuses other names, in the words that it uses in process.
Dispatcher = Annotated[str, Field(max_length=100, json_schema_extra={"enum": [*DISPATCHERS]})]
Binary = Annotated[
    bytes,
    BeforeValidator(_from_base64),
    WithJsonSchema({"type": "string", "contentEncoding": "base64"}),
]


@strict
class PackedArray(TypedDict):
    dtype: Literal["uint8", "uint16", "uint32", "int32", "int64", "float64"]
    shape: Annotated[list[Whole], Field(min_length=1, max_length=1)]
    data: bytes


Codes = Annotated[
    SkipJsonSchema[PackedArray]
    | Annotated[list[int], FAIL_FAST]
    | SkipJsonSchema[Annotated[list[float], FAIL_FAST]],
    IN_ORDER,
]


@strict
class Assignment(TypedDict):
    vehicle: Whole
    row: NotRequired[Whole]
    """The request's row; 0 if left out."""


@strict
class Move(TypedDict):
    vehicle: Whole
    location: Whole
    charge: NotRequired[bool]


@strict
class Action(TypedDict, total=False):
    """Orders, dense or sparse. What is left out changes nothing."""

    serve: Codes
    """The vehicle for each request row; the number of vehicles means none."""
    reposition: Codes
    """For each vehicle: 0 changes nothing, 2d+1 goes to location d, 2d+2 charges there."""
    assignments: Annotated[list[Assignment], FAIL_FAST]
    """The sparse form of `serve`."""
    moves: Annotated[list[Move], FAIL_FAST]
    """The sparse form of `reposition`."""
    routes: dict[Numeral, Annotated[list[Whole], FAIL_FAST]]
    """Under pooling, a vehicle's whole order of stops as request ids, by the vehicle's number."""
    reassign: dict[Numeral, Whole]
    """With `decisions.reassign`, the new vehicle of riders who wait, by the request's id."""
    fare_factors: Annotated[
        SkipJsonSchema[PackedArray] | float | Annotated[list[float], FAIL_FAST], IN_ORDER
    ]
    """With `decisions.fare_factors`, a factor for each zone, or one for all."""
    epoch: float
    """A time at which to be asked again, in seconds; 0 or less asks for nothing."""


Name = Annotated[str, Field(max_length=100)]


@strict
class ChoiceOptions(TypedDict):
    k: Annotated[int, Field(ge=1, le=100)]
    asks: Annotated[list[Name], Field(max_length=3)]
    low_soc: float


@strict
class Read(TypedDict, total=False):
    member: Whole
    """Which of the session's environments; 0 if left out."""


@strict
class StartLog(Read, total=False):
    stretches: bool
    """Also log all that vehicles do; true if left out."""


@strict
class Open(TypedDict):
    scenario: Annotated[str | dict[str, Any], Field(examples=["manhattan-100"])]
    """A bundled name, or a scenario's keys. It cannot name a file."""
    dispatcher: NotRequired[Dispatcher | None]
    """Let this controller assign requests, and ask the agent at clock ticks only."""
    num_envs: NotRequired[Annotated[int, Field(ge=1, lt=2**53)]]
    """The number of members, each an environment of its own; 1 if left out."""
    extra_info: NotRequired[Annotated[list[Name], Field(max_length=16)]]
    """Further keys for `info`, such as `vehicle_rewards`."""
    choice: NotRequired[ChoiceOptions]
    """Make the members choice envs, which only the WebSocket's `choose` changes."""
    logs: NotRequired[Annotated[list[StartLog], FAIL_FAST]]
    """Members that keep a log from the start."""
    city_digest: NotRequired[Annotated[str, Field(max_length=128)] | None]
    """Refuse unless the server's copy of the city has this digest."""
    streets_digest: NotRequired[Annotated[str, Field(max_length=128)] | None]
    """Likewise for the city's streets, where the scenario drives on them."""
    label: NotRequired[Annotated[str, Field(max_length=200)] | None]
    """What onlookers see as the session's name."""
    idempotency_key: NotRequired[Annotated[str, Field(min_length=16, max_length=200)] | None]
    """Random text, kept secret. The same call with the same key gives the same session."""


@strict
class Masks(Read, total=False):
    serve: Codes | None
    """Give the reposition mask as it would be after these assignments."""
    only: Literal["assignment", "reposition"] | None


@strict
class RideCandidates(Read, total=False):
    reassign: bool
    """List each re-assignment too."""


@strict
class MoveCandidates(Read, total=False):
    serve: Codes | None
    """Leave out the vehicles that these assignments take."""
    vehicles: Codes | None
    """List the moves of these vehicles only."""


@strict
class View(TypedDict, total=False):
    fields: Annotated[list[str], Field(min_length=1, max_length=64), FAIL_FAST] | None
    """Send only these parts of the observation, such as `time`, `request` or `V.loc`."""
    masks: bool
    """Send both masks with the observation."""


@strict
class Numbered(View, total=False):
    number: Annotated[int, Field(ge=1, lt=2**53)] | None
    """One more than the session's last number. A repeat of the last call gets the same reply."""


@strict
class Observe(View, Read):
    pass


@strict
class ResetChange(Read, total=False):
    seed: Seed | None
    """Without one, the next seed of a stream that the last given seed started."""
    replay_day: Name | None
    """A recorded day, such as 2019-03-05, whose trips are this episode's requests."""


@strict
class StepChange(Read):
    action: Action


@strict
class DialogueState(TypedDict):
    answers: Annotated[list[Whole], FAIL_FAST]
    owed: float
    reward: float
    masked: bool
    terminated: bool


@strict
class RestoreChange(Read):
    snapshot: Binary
    redraw_seed: NotRequired[Seed | None]
    """Draw the requests still to come afresh, from this seed."""
    dialogue: NotRequired[DialogueState]
    """In a session of choice envs, what came with the snapshot."""
    log: NotRequired[SkipJsonSchema[dict[Name, dict[Name, PackedArray]] | None]]


@strict
class Snapshot(Read, total=False):
    log: bool


@strict
class Reset(ResetChange, Numbered):
    pass


@strict
class Step(StepChange, Numbered):
    pass


@strict
class Restore(RestoreChange, Numbered):
    pass


@strict
class MemberReset(ResetChange):
    op: Literal["reset"]


@strict
class MemberStep(StepChange):
    op: Literal["step"]


@strict
class MemberRestore(RestoreChange):
    op: Literal["restore"]


@strict
class Batch(Numbered):
    calls: Annotated[
        list[Annotated[MemberReset | MemberStep | MemberRestore, Field(discriminator="op")]],
        Field(min_length=1),
        FAIL_FAST,
    ]
    """At most one for each member. All are applied, or none."""


@strict
class Travel(TypedDict):
    from_km: PackedArray
    """The x and the y of each drive's start, one after the other."""
    to_km: PackedArray
    at_s: PackedArray


@strict
class Choose(TypedDict):
    answers: PackedArray
    """One for each member, or -1 to leave it as it is."""
    resets: NotRequired[Annotated[list[MemberReset], FAIL_FAST]]
    """These members begin a new episode instead. Each needs a seed."""
    number: NotRequired[Annotated[int, Field(ge=1, lt=2**53)]]


@strict
class Orders(TypedDict):
    """Each is flat, and has every member's in turn."""

    serve: PackedArray
    reposition: PackedArray
    epoch: PackedArray


@strict
class StepAll(Numbered, total=False):
    orders: Orders
    """Without these, only `resets` are applied."""
    actions: Annotated[list[StepChange], FAIL_FAST]
    """Whole actions, such as those with routes, in place of some members' orders."""
    resets: Annotated[list[MemberReset], FAIL_FAST]
    """These members begin a new episode instead. Each needs a seed."""


@strict
class ReadAll(TypedDict):
    read: Literal["masks", "insertion_costs", "summary"]
    calls: Annotated[list[Masks], FAIL_FAST]


@strict
class Nothing(TypedDict):
    pass


@strict
class Demand(TypedDict, total=False):
    replay_days: Annotated[list[Name], Field(max_length=1000)]
    """Recorded days to leave out, in place of those that the scenario names."""


SCHEMAS: dict[str, TypeAdapter[Any]] = {
    "open": TypeAdapter(Open),
    "describe": TypeAdapter(Nothing),
    "scenario": TypeAdapter(Nothing),
    "zones": TypeAdapter(Nothing),
    "demand": TypeAdapter(Demand),
    "streets": TypeAdapter(Nothing),
    "travel": TypeAdapter(Travel),
    "reset": TypeAdapter(Reset),
    "step": TypeAdapter(Step),
    "restore": TypeAdapter(Restore),
    "batch": TypeAdapter(Batch),
    "step_all": TypeAdapter(StepAll),
    "read_all": TypeAdapter(ReadAll),
    "choose": TypeAdapter(Choose),
    "check_action": TypeAdapter(StepChange),
    "start_log": TypeAdapter(StartLog),
    "insertion_costs": TypeAdapter(Read),
    "ride_candidates": TypeAdapter(RideCandidates),
    "move_candidates": TypeAdapter(MoveCandidates),
    "log": TypeAdapter(Read),
    "scene": TypeAdapter(Read),
    "observation": TypeAdapter(Observe),
    "masks": TypeAdapter(Masks),
    "summary": TypeAdapter(Read),
    "stage": TypeAdapter(Read),
    "frame": TypeAdapter(Read),
    "snapshot": TypeAdapter(Snapshot),
    "check": TypeAdapter(Read),
    "close": TypeAdapter(Nothing),
    "ping": TypeAdapter(Nothing),
}
