"""What a client may send. These types both validate calls and describe them in OpenAPI."""

import base64
from typing import Annotated, Any, Literal, NotRequired

from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, WithJsonSchema, with_config
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypedDict

from openhail_core.controllers.registry import DISPATCHERS

strict = with_config(ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True))
IN_ORDER = Field(union_mode="left_to_right")
# Without this, a long list of wrong values would be answered by as long a list of complaints.
FAIL_FAST = Field(fail_fast=True)


def _from_base64(value: Any) -> Any:
    if isinstance(value, str):
        return base64.b64decode(value, altchars=b"-_" if "-" in value or "_" in value else None)
    return value


Whole = Annotated[int, Field(ge=0, lt=2**53)]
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
    epoch: float
    """A time at which to be asked again, in seconds; 0 or less asks for nothing."""


@strict
class Open(TypedDict):
    scenario: Annotated[str | dict[str, Any], Field(examples=["manhattan-100"])]
    """A bundled name, or a scenario's keys. It cannot name a file."""
    dispatcher: NotRequired[Dispatcher | None]
    """Let this controller assign requests, and ask the agent at clock ticks only."""
    num_envs: NotRequired[Annotated[int, Field(ge=1, lt=2**53)]]
    """The number of members, each an environment of its own; 1 if left out."""
    city_digest: NotRequired[Annotated[str, Field(max_length=128)] | None]
    """Refuse unless the server's copy of the city has this digest."""
    label: NotRequired[Annotated[str, Field(max_length=200)] | None]
    """What onlookers see as the session's name."""


@strict
class Read(TypedDict, total=False):
    member: Whole
    """Which of the session's environments; 0 if left out."""


@strict
class Masks(Read, total=False):
    serve: Codes | None
    """Give the reposition mask as it would be after these assignments."""
    only: Literal["assignment", "reposition"] | None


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


@strict
class StepChange(Read):
    action: Action


@strict
class RestoreChange(Read):
    snapshot: Binary
    redraw_seed: NotRequired[Seed | None]
    """Draw the requests still to come afresh, from this seed."""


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
class Nothing(TypedDict):
    pass


SCHEMAS: dict[str, TypeAdapter[Any]] = {
    "open": TypeAdapter(Open),
    "describe": TypeAdapter(Nothing),
    "scenario": TypeAdapter(Nothing),
    "reset": TypeAdapter(Reset),
    "step": TypeAdapter(Step),
    "restore": TypeAdapter(Restore),
    "batch": TypeAdapter(Batch),
    "observation": TypeAdapter(Observe),
    "masks": TypeAdapter(Masks),
    "summary": TypeAdapter(Read),
    "stage": TypeAdapter(Read),
    "frame": TypeAdapter(Read),
    "snapshot": TypeAdapter(Read),
    "check": TypeAdapter(Read),
    "close": TypeAdapter(Nothing),
    "ping": TypeAdapter(Nothing),
}
