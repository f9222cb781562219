"""Serves the pages' files: each folder in `static/` at the address of its name."""

import mimetypes
from pathlib import Path
from typing import Any

from fastapi import FastAPI
from starlette.responses import FileResponse, RedirectResponse, Response
from starlette.staticfiles import StaticFiles

from openhail_server.pages.caching import UncachedApi
from openhail_server.service import Service

_STATIC = Path(__file__).with_name("static")
_HEADERS = {
    # No other host and no inline script, so a slip with a user's text cannot run it.
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data: blob:; object-src 'none'; base-uri 'none'; "
        "form-action 'self'; frame-ancestors 'self'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    # Checked at each load, so that an upgrade never mixes old and new modules.
    "Cache-Control": "no-cache",
}


class PageFiles(StaticFiles):
    def file_response(self, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(*args, **kwargs)
        response.headers.update(_HEADERS)
        return response


async def _front_door() -> Response:
    return RedirectResponse("/web/")


async def _api_page() -> Response:
    return FileResponse(_STATIC / "docs/index.html", headers=_HEADERS)


def install(app: FastAPI, service: Service) -> None:
    # Windows' registry may call it text/plain, which browsers refuse to run as a module.
    mimetypes.add_type("text/javascript", ".js")
    app.add_api_route("/", _front_door, include_in_schema=False)
    app.add_api_route("/docs", _api_page, include_in_schema=False)
    app.add_middleware(UncachedApi)
    for folder in sorted(_STATIC.iterdir()):
        app.mount(f"/{folder.name}", PageFiles(directory=folder, html=True))
