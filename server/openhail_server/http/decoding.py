"""Turn a client's bytes into a validated message, within the limits on size and nesting."""

from collections.abc import Sized
from typing import Any, TypeVar

import msgpack
import pydantic_core
from pydantic import TypeAdapter, ValidationError
from starlette.requests import ClientDisconnect, Request

from openhail_core.errors import MalformedActionError, OpenhailError, ScenarioError
from openhail_core.wire.errors import LimitError, MessageTooLargeError, UnreadableMessageError
from openhail_server.settings import Limits

Message = TypeVar("Message")
Container = TypeVar("Container", bound=Sized)

_TYPE_NAMES = ("PackedArray", "str", "bytes", "constrained-int", "constrained-str")
_SHORT_BYTES = 4096
_TOO_MANY = "The message has at least {} values"
# Validation builds an error for each unknown key of a map, so their number is limited.
_TOO_WIDE = "A map in the message has at least {} keys"


async def read_body(request: Request, limits: Limits) -> bytes:
    """Read an HTTP body, and stop as soon as it is known to be too large."""

    def check(size: int) -> None:
        limits.check("max_message_bytes", size, "The message has {} bytes", MessageTooLargeError)

    check(int(request.headers.get("content-length", 0)))
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            check(len(body))
    except ClientDisconnect:
        raise UnreadableMessageError("The connection ended inside the body.") from None
    return bytes(body)


def decode_json(data: bytes, limits: Limits) -> Any:
    # Each value follows one of these bytes, so they are counted before any object is made.
    if len(data) > limits.max_message_values:
        limits.check("max_message_values", sum(map(data.count, b",[{")), _TOO_MANY)
    try:
        message = pydantic_core.from_json(data)
    except ValueError as error:
        if "recursion limit" in str(error):
            raise _too_deep(limits) from None
        raise UnreadableMessageError(f"The message is not valid JSON: {error}.") from None
    if data.count(b":") > limits.max_map_keys:
        check_shape(message, limits)
    return message


def decode_msgpack(data: bytes, limits: Limits) -> Any:
    try:
        if len(data) > _SHORT_BYTES:
            _skim(data)
        if len(data) <= limits.max_message_values:
            return msgpack.unpackb(data, max_map_len=min(limits.max_map_keys, len(data) // 2))
        return _unpack_counting(data, limits)
    except LimitError:
        raise
    except msgpack.StackError:
        raise _too_deep(limits) from None
    except (ValueError, TypeError, OverflowError, msgpack.OutOfData) as error:
        if "exceeds max_map_len" in str(error) and len(data) // 2 > limits.max_map_keys:
            limits.check("max_map_keys", limits.max_map_keys + 1, _TOO_WIDE)
        if "exceeds max_" in str(error) and len(data) > limits.max_message_values:
            limits.check("max_message_values", limits.max_message_values + 1, _TOO_MANY)
        reason = str(error).rstrip(".") or type(error).__name__
        raise UnreadableMessageError(f"The message is not valid msgpack: {reason}.") from None


def _skim(data: bytes) -> None:
    """msgpack allocates a list when it reads its length, so first see that the entries follow."""
    unpacker = msgpack.Unpacker(max_buffer_size=len(data))
    unpacker.feed(data)
    unpacker.skip()


def _unpack_counting(data: bytes, limits: Limits) -> Any:
    """One byte can become an object of a hundred, so a long message is counted as it is read."""
    most = limits.max_message_values
    values = 0

    def count(container: Container) -> Container:
        nonlocal values
        values += len(container) or 1
        if values > most:
            limits.check("max_message_values", values, _TOO_MANY)
        return container

    return msgpack.unpackb(
        data,
        list_hook=count,
        object_hook=count,
        max_array_len=most,
        max_map_len=limits.max_map_keys,
    )


def check_shape(value: Any, limits: Limits) -> None:
    """Refuse a value that is nested too deeply, or holds a map with too many keys."""
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(limits.max_message_depth):
        keys = max((len(parent) for parent in level if isinstance(parent, dict)), default=0)
        limits.check("max_map_keys", keys, _TOO_WIDE)
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (dict, list))
        ]
        if not level:
            return
    raise _too_deep(limits)


def _too_deep(limits: Limits) -> LimitError:
    return LimitError.past(
        "max_message_depth", limits.max_message_depth, "The message is nested too deeply"
    )


def validate(schema: TypeAdapter[Message], message: Any, limits: Limits) -> Message:
    """Check a decoded message. A schema bounds its own depth, so only a refusal is measured."""
    try:
        return schema.validator.validate_python(message)
    except ValidationError as error:
        check_shape(message, limits)
        raise explain(error.errors(include_url=False, include_input=False)) from None


def explain(problems: Any) -> OpenhailError:
    """Word the first of pydantic's complaints; in a union, that of the nearest alternative."""
    first = problems[0]["loc"][:2]
    alternatives = (p for p in problems if p["loc"][:2] == first)
    # Where either would do, ask for a plain list rather than a packed array.
    problem = max(alternatives, key=lambda p: (len(p["loc"]), p["type"] == "list_type"))
    # pydantic puts the names of a union's alternatives in the path.
    path = [str(part)[:40] for part in problem["loc"] if not _is_type_name(part)]
    kind = OpenhailError
    if "action" in path:
        kind = MalformedActionError
    elif "scenario" in path:
        kind = ScenarioError
    return kind(f"{'.'.join(path) or 'The message'}: {problem['msg'][:200]}.")


def _is_type_name(part: str | int) -> bool:
    return isinstance(part, str) and ("[" in part or part in _TYPE_NAMES)
