"""Every failure is counted, logged and sent in the one error shape."""

import logging

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from openhail_core.errors import OpenhailError
from openhail_core.wire.errors import LimitError, ServerFaultError
from openhail_server.http.decoding import explain
from openhail_server.http.encoding import refuse, respond
from openhail_server.runtime.metrics import ERRORS

log = logging.getLogger(__name__)

_ROUTING_CODES = {404: "not_found", 405: "method_not_allowed"}


def report(error: Exception) -> OpenhailError:
    """Return what the client may be told. A fault's details go to the log alone."""
    if not isinstance(error, OpenhailError):
        log.error("A call failed", exc_info=error)
        error = ServerFaultError(f"The server failed ({type(error).__name__}); see its log.")
    ERRORS.labels(error.code).inc()
    level = logging.WARNING if isinstance(error, LimitError) else logging.DEBUG
    log.log(level, "Refused a call (%s): %r", error.code, str(error))
    return error


async def _on_error(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = explain(error.errors())
    if isinstance(error, HTTPException):
        code = _ROUTING_CODES.get(error.status_code, OpenhailError.code)
        ERRORS.labels(code).inc()
        message = {"error": {"code": code, "message": str(error.detail)}}
        return respond(request, message, error.status_code, error.headers)
    return refuse(request, report(error))


def handle_errors(app: FastAPI) -> None:
    for kind in (OpenhailError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _on_error)
