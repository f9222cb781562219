"""Who may call: the checks of host and origin and the token, in front of every route."""

import base64
import hmac
import ipaddress
import logging
import re
import secrets
import socket
import sys
import tempfile
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from urllib.parse import urlsplit

from starlette.datastructures import URL
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from openhail_core.errors import OpenhailError
from openhail_core.wire.errors import ForbiddenError, UnauthorizedError
from openhail_server.http.encoding import refuse
from openhail_server.runtime.metrics import ERRORS
from openhail_server.settings import Settings

log = logging.getLogger(__name__)

TOKEN_SUBPROTOCOL = "openhail.token."
_PAGES = {"", *(each.name for each in (files("openhail_server.pages") / "static").iterdir())}
# The page must hold its script, since a browser without the token can fetch nothing else.
_LOGIN_PAGE = (
    (files("openhail_server.http") / "login.html")
    .read_text("utf-8")
    .replace(
        "/* assets/sign-in.js */",
        (files("openhail_server.pages") / "static/assets/sign-in.js").read_text("utf-8"),
    )
)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def split_names(names: str) -> list[str]:
    return [name.rstrip("/") for name in names.lower().replace(",", " ").split()]


def choose_token(settings: Settings) -> str | None:
    """Return the given token; off loopback, where one is needed, make one and print it."""
    if settings.token is not None:
        token = settings.token.get_secret_value().strip()
        if not re.fullmatch(r"[!-~]+", token):
            raise OpenhailError("OPENHAIL_TOKEN must be printable ASCII with no spaces.")
        return token
    # Allowing another Host name means that a proxy brings strangers to the loopback port.
    if is_loopback(settings.host) and not settings.allowed_hosts:
        return None
    token = secrets.token_urlsafe(32)
    if settings.state_dir is not None:
        token = _share_token(settings.state_dir / "token", token)
    print(f"No token was set, so clients need OPENHAIL_TOKEN={token}", file=sys.stderr, flush=True)
    return token


def _share_token(path: Path, proposal: str) -> str:
    """Keep the first proposal, so that replicas agree and clients outlast a restart."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
        draft.write(proposal)
        draft.flush()
        path.hardlink_to(draft.name)
    if not (token := path.read_text().strip()):
        raise OpenhailError(f"{path} is empty. Remove it, or set OPENHAIL_TOKEN.")
    return token


def login_cookie(token: str) -> tuple[str, str]:
    """Browsers send a cookie to every port of a host, so it is derived from the token, one way."""
    digest = hmac.new(token.encode(), b"openhail login", "sha256").hexdigest()
    return f"openhail_{digest[:8]}", digest[8:]


class AccessControl:
    """ASGI middleware. It adds nothing to the cost of a WebSocket's messages."""

    def __init__(self, app: ASGIApp, settings: Settings, token: str | None) -> None:
        self.app = app
        self.token = token
        self.public = not is_loopback(settings.host)
        self.hosts = {URL(f"//{name}").hostname for name in split_names(settings.allowed_hosts)}
        if self.public:
            self.hosts |= {settings.host.lower(), socket.gethostname().lower()}
        self.origins = split_names(settings.allowed_origins)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            request = HTTPConnection(scope)
            try:
                self._check(request)
            except OpenhailError as error:
                await self._refusal(request, error)(scope, receive, send)
                return
        await self.app(scope, receive, send)

    def _check(self, request: HTTPConnection) -> None:
        host = request.headers.get("host", "").lower()
        if not self._serves(host):
            raise ForbiddenError(
                f"This server does not answer to the Host {host[:100]!r}. "
                "Whoever runs it can add the name to OPENHAIL_ALLOWED_HOSTS."
            )
        origin = request.headers.get("origin")
        trusted = (f"http://{host}", f"https://{host}", *self.origins)
        if origin is not None and origin.lower() not in trusted:
            raise ForbiddenError(
                f"Pages from {origin[:100]!r} may not call this server. "
                "Whoever runs it can add the origin to OPENHAIL_ALLOWED_ORIGINS."
            )
        # A browser sends no Origin for an image, a script or a link, but it says where they are.
        is_foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if is_foreign and origin is None and not _opens_page(request):
            raise ForbiddenError("Another site's page may link to this server's pages only.")
        if self.token and request.scope["path"] != "/health" and not _shows(request, self.token):
            raise UnauthorizedError(
                "This server needs its token. Send `Authorization: Bearer TOKEN`; "
                "in Python, pass token= or set OPENHAIL_TOKEN."
            )

    def _serves(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            # DNS rebinding needs a name, so a bare address is safe.
            return (
                is_loopback(name)
                or name in self.hosts
                or "*" in self.hosts
                or (self.public and bool(ipaddress.ip_address(name)))
            )
        except ValueError:
            return False

    def _refusal(self, request: HTTPConnection, error: OpenhailError) -> Response:
        ERRORS.labels(error.code).inc()
        log.info("Refused %s: %s", request.client.host if request.client else "a client", error)
        response = refuse(request, error)
        if isinstance(error, UnauthorizedError):
            if "text/html" in request.headers.get("accept", ""):
                response = HTMLResponse(_LOGIN_PAGE, 401)
            response.headers["WWW-Authenticate"] = "Bearer"
        return response


def _opens_page(request: HTTPConnection) -> bool:
    return (
        request.headers.get("sec-fetch-mode") == "navigate"
        and request.scope.get("method") == "GET"
        and request.scope["path"].split("/")[1] in _PAGES
    )


def _shows(request: HTTPConnection, token: str) -> bool:
    """Look everywhere that a token may be. The URL is not among them: it ends up in logs."""
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    offers = []
    if scheme.lower() == "bearer":
        offers.append(credentials.strip().encode())
    elif scheme.lower() == "basic":
        offers.append(_from_base64(credentials).partition(b":")[2])
    for subprotocol in request.scope.get("subprotocols", ()):
        if subprotocol.startswith(TOKEN_SUBPROTOCOL):
            offers.append(_from_base64(subprotocol.removeprefix(TOKEN_SUBPROTOCOL)))
    if any(hmac.compare_digest(offer, token.encode()) for offer in offers):
        return True
    name, value = login_cookie(token)
    return hmac.compare_digest(request.cookies.get(name, "").encode(), value.encode())


def _from_base64(text: str) -> bytes:
    try:
        return base64.urlsafe_b64decode(text + "==")
    except ValueError:
        return b""
