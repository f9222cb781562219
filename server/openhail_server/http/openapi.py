"""The parts of the OpenAPI description that FastAPI cannot infer from the endpoints."""

from typing import Any, NotRequired

from fastapi import FastAPI
from pydantic import TypeAdapter
from starlette.routing import Mount
from typing_extensions import TypedDict

from openhail_core.wire.errors import HTTP_STATUS
from openhail_server.http.encoding import JSON
from openhail_server.http.examples import EXAMPLES
from openhail_server.service import Service

_REFERENCE = "#/components/schemas/{model}"


class ErrorDetail(TypedDict):
    code: str
    message: str
    limit: NotRequired[str]


class Error(TypedDict):
    error: ErrorDetail


def errors(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """Describe these error replies, and those that any endpoint can give."""
    return {
        status: {
            "model": Error,
            "description": ", ".join(kind.code for kind, s in HTTP_STATUS.items() if s == status),
        }
        for status in sorted({401, 403, 503, *statuses})
    }


def body(kind: Any, required: bool = True) -> dict[str, Any]:
    """Return `openapi_extra` for an endpoint whose body is of a type in `Service.body_types`."""
    schema = {"$ref": _REFERENCE.format(model=kind.__name__)}
    content = {JSON: {"schema": schema, "example": EXAMPLES[kind.__name__]}}
    return {"requestBody": {"required": required, "content": content}}


def _add_mounted(description: dict[str, Any], prefix: str, mounted: dict[str, Any]) -> None:
    """List an app's endpoints under its prefix. FastAPI leaves out those of a mounted app."""
    name = prefix.strip("/")
    for path, operations in mounted["paths"].items():
        description["paths"][prefix + path] = {
            method: operation
            | {"operationId": f"{name}_{operation['operationId']}", "tags": [f"OpenEnv: {prefix}"]}
            for method, operation in operations.items()
        }
    description["components"]["schemas"] |= mounted["components"]["schemas"]


def complete_openapi(app: FastAPI, service: Service) -> None:
    inferred = app.openapi

    def openapi() -> dict[str, Any]:
        if app.openapi_schema:
            return app.openapi_schema
        description = inferred()
        _, bodies = TypeAdapter.json_schemas(
            [(kind, "validation", TypeAdapter(kind)) for kind in service.body_types],
            ref_template=_REFERENCE,
        )
        for route in app.routes:
            if isinstance(route, Mount) and isinstance(route.app, FastAPI):
                _add_mounted(description, route.path, route.app.openapi())
        components = description["components"]
        components["schemas"] |= bodies["$defs"]
        components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        description["security"] = [{"token": []}] if service.token else [{}, {"token": []}]
        return description

    app.openapi = openapi  # type: ignore[method-assign]
