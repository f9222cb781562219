"""The endpoints about the server itself."""

from typing import Literal

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from typing_extensions import TypedDict

from openhail_server.http.access import login_cookie
from openhail_server.http.encoding import respond
from openhail_server.http.openapi import errors
from openhail_server.service import Service, ServiceDependency
from openhail_server.settings import Limits

router = APIRouter(tags=["Server"])


class Health(TypedDict):
    status: Literal["healthy"]


def install(app: FastAPI, service: Service) -> None:
    app.include_router(router)


@router.get("/health", openapi_extra={"security": []})
async def health() -> Health:
    """Answers, without a token, once the engine is ready."""
    return {"status": "healthy"}


@router.get("/metrics", response_class=PlainTextResponse, responses=errors())
async def metrics() -> Response:
    """Figures for Prometheus."""
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)


@router.get("/v1/limits", response_model=Limits, responses=errors())
async def limits(request: Request, service: ServiceDependency) -> Response:
    """The limits in force."""
    return respond(request, service.settings.limits)


@router.post("/v1/login", status_code=204, responses=errors())
async def login(request: Request, response: Response, service: ServiceDependency) -> None:
    """Set a cookie that stands for the token, so that a browser's pages and sockets get in."""
    if service.token:
        secure = request.url.scheme == "https"
        # Lax lets a link from another site open a page. Nothing that such a link can ask for
        # changes anything, and calls from other sites' scripts are refused by their Origin.
        response.set_cookie(
            *login_cookie(service.token), httponly=True, samesite="lax", secure=secure
        )
