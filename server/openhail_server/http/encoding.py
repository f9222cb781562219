"""HTTP replies: JSON, or msgpack where the client asks for it."""

from collections.abc import Mapping
from typing import Any

import pydantic_core
from starlette.requests import HTTPConnection
from starlette.responses import Response

from openhail_core.errors import OpenhailError
from openhail_core.wire.arrays import pack
from openhail_core.wire.errors import http_status, pack_error

JSON = "application/json"
MSGPACK = "application/msgpack"


def wants_msgpack(request: HTTPConnection) -> bool:
    return "msgpack" in request.headers.get("accept", "")


def to_json(message: Any) -> bytes:
    """Arrays become nested lists, bytes base64, and floats keep every bit."""
    return pydantic_core.to_json(
        message, fallback=lambda array: array.tolist(), bytes_mode="base64", inf_nan_mode="null"
    )


def respond(
    request: HTTPConnection,
    message: Any,
    status: int = 200,
    headers: Mapping[str, str] | None = None,
) -> Response:
    if wants_msgpack(request):
        return Response(pack(message), status, headers, MSGPACK)
    return Response(to_json(message), status, headers, JSON)


def refuse(request: HTTPConnection, error: OpenhailError) -> Response:
    return respond(request, pack_error(error), http_status(error))
