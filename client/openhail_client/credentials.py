"""Keeps a server's token out of pickles, specs and messages.

An env holds only a random name for its token. The token itself stays in this module, so a copy in
the same process or in a forked one finds it again, and no other process can.
"""

import dataclasses
import os
import re
import secrets
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

from gymnasium.envs.registration import EnvSpec

from openhail_core.errors import OpenhailError

_NAME_START = "kept-in-memory-"


class Credentials(NamedTuple):
    url: str
    token: str | None


_given: dict[str, Credentials] = {}
_names: dict[Credentials, str] = {}


def malformed_url() -> OpenhailError:
    """The URL is not quoted, since there is no telling which part of it may be a token."""
    return OpenhailError("url is malformed. It should be like http://127.0.0.1:8000.")


def conceal(url: str, token: str | None) -> Credentials:
    """Return the URL without its secrets, and a name in place of the token."""
    try:
        parts = urlsplit(url)
        query = urlencode([pair for pair in parse_qsl(parts.query) if pair[0] != "token"])
        public = parts._replace(netloc=parts.netloc.rpartition("@")[2], query=query, fragment="")
    except (AttributeError, TypeError, ValueError):
        raise malformed_url() from None
    if (token or "").startswith(_NAME_START) or (not token and public == parts):
        return Credentials(public.geturl(), token)
    given = Credentials(url, token)
    name = _names.setdefault(given, _NAME_START + secrets.token_hex(8))
    _given[name] = given
    return Credentials(public.geturl(), name)


def reveal(concealed: Credentials) -> Credentials:
    """Return what was given, or else the public URL with the token in OPENHAIL_TOKEN."""
    url, token = _given.get(concealed.token or "", (concealed.url, None))
    if conceal(url, None).url != concealed.url:  # A spec has been given another URL.
        url = concealed.url
    token = (token or os.environ.get("OPENHAIL_TOKEN") or "").strip()
    if not re.fullmatch(r"[!-~]*", token):
        raise OpenhailError("The token must be printable ASCII with no spaces.")
    return Credentials(url, token)


def was_left_behind(concealed: Credentials) -> bool:
    """Whether a token was given in another process."""
    return bool(concealed.token) and concealed.token not in _given


class ConcealedSpec:
    """For an env, to which `gymnasium.make` gives a spec that holds all its arguments."""

    _spec: EnvSpec | None = None

    @property
    def spec(self) -> Any:
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        if spec is not None:
            url, token = conceal(spec.kwargs.get("url", ""), spec.kwargs.get("token"))
            concealed = {key: value for key, value in (("url", url), ("token", token)) if value}
            spec = dataclasses.replace(spec, kwargs=spec.kwargs | concealed)
        self._spec = spec
