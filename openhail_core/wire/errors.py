"""The service's own errors, and the one shape in which every error crosses the wire."""

from typing import Any

from openhail_core import errors
from openhail_core.errors import OpenhailError


class UnauthorizedError(OpenhailError):
    """The token is missing or wrong."""

    code = "unauthorized"


class ForbiddenError(OpenhailError):
    """The Host or Origin header names a place that the server does not serve."""

    code = "forbidden"


class ProtocolError(OpenhailError):
    """Client and server speak different versions of the protocol."""

    code = "unsupported_protocol"


class UnreadableMessageError(OpenhailError):
    """A message is not valid JSON or msgpack."""

    code = "unreadable_message"


class NumberError(OpenhailError):
    """A call's number is neither the next one nor that of the last call, repeated."""

    code = "wrong_number"


class SessionLostError(OpenhailError):
    """The session was closed or reaped, or never existed."""

    code = "unknown_session"


class RecoveryError(SessionLostError):
    """The session's journal is damaged, or its replay gave another episode."""

    code = "recovery_failed"


class StorageError(OpenhailError):
    """The journal could not be written. The episode is unchanged."""

    code = "storage_failed"


class LimitError(OpenhailError):
    """A request passes the limit named by `limit`."""

    code = "limit_exceeded"

    def __init__(self, message: str, limit: str | None = None) -> None:
        super().__init__(message)
        self.limit = limit

    @classmethod
    def past(cls, limit: str, allowed: float, found: str) -> "LimitError":
        """Say what was `found`, which limit it passes and how to raise that limit."""
        return cls(
            f"{found}, but this server's limit {limit} is {allowed:,}. "
            f"Whoever runs the server can raise it with OPENHAIL_{limit.upper()}.",
            limit,
        )


class MessageTooLargeError(LimitError):
    """A message has too many bytes."""

    code = "message_too_large"


class CapacityError(LimitError):
    """The server is full; the same request may succeed later."""

    code = "capacity_reached"


class ServerFaultError(OpenhailError):
    """The server failed in a way that is no fault of the caller."""

    code = "internal_error"


class ServerUnreachableError(OpenhailError, ConnectionError):
    """The server did not answer, so the call may or may not have been applied."""

    code = "unreachable"


class ServerStoppingError(ServerUnreachableError):
    """The server is shutting down; the call can be repeated once it is back."""

    code = "server_stopping"


HTTP_STATUS: dict[type[OpenhailError], int] = {
    UnreadableMessageError: 400,
    ProtocolError: 400,
    UnauthorizedError: 401,
    ForbiddenError: 403,
    SessionLostError: 404,
    NumberError: 409,
    errors.ResetNeededError: 409,
    RecoveryError: 410,
    MessageTooLargeError: 413,
    OpenhailError: 422,
    LimitError: 422,
    errors.DataError: 422,
    errors.InfeasibleActionError: 422,
    errors.MalformedActionError: 422,
    errors.ScenarioError: 422,
    errors.SnapshotError: 422,
    CapacityError: 429,
    ServerFaultError: 500,
    ServerUnreachableError: 502,
    ServerStoppingError: 503,
    StorageError: 507,
}
_BY_CODE = {kind.code: kind for kind in HTTP_STATUS}


def http_status(error: OpenhailError) -> int:
    return next(HTTP_STATUS[kind] for kind in type(error).__mro__ if kind in HTTP_STATUS)


def pack_error(error: OpenhailError) -> dict[str, Any]:
    detail = {"code": error.code, "message": str(error)}
    if isinstance(error, LimitError) and error.limit:
        detail["limit"] = error.limit
    return {"error": detail}


def unpack_error(message: dict[str, Any]) -> OpenhailError:
    """Rebuild the error that the server raised, as the same class with the same text."""
    detail = message["error"]
    error = _BY_CODE.get(detail["code"], OpenhailError)(detail["message"])
    if isinstance(error, LimitError):
        error.limit = detail.get("limit")
    return error
