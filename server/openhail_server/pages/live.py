"""Lets onlookers see the sessions that agents drive.

A step does nothing for them. They ask for the present moment now and then, and share the answer.
"""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from fastapi import APIRouter, FastAPI, Response

from openhail_core.errors import OpenhailError
from openhail_core.rendering.stage import KM_DIGITS
from openhail_server.encoding import JSON, to_json
from openhail_server.fleet.members import Member, member_of
from openhail_server.fleet.routes import Member as MemberIndex
from openhail_server.fleet.session import FleetSession
from openhail_server.openapi import errors
from openhail_server.service import Service, ServiceDependency

router = APIRouter(prefix="/api/fleet/sessions", tags=["Pages"], responses=errors(404, 422))

_SHORTEST_PAUSE_S = 0.25
# A large fleet is looked at less often, so that looking takes at most this share of the time.
_MOST_SHARE = 0.005
_SHORT_VEHICLES = 5_000


@dataclass
class _View:
    """The last look at one env. A session that changes scenario gets new envs, and so new views."""

    name: str = field(default_factory=lambda: secrets.token_hex(4))
    body: bytes = b""
    fresh_until_s: float = 0.0
    pause_s: float = _SHORTEST_PAUSE_S


_views: WeakKeyDictionary[Member, _View] = WeakKeyDictionary()


def install(app: FastAPI, service: Service) -> None:
    app.include_router(router)


def _view_of(member: Member) -> _View:
    return _views.setdefault(member, _View())


def _about(member: Member) -> dict[str, Any]:
    return {"view": _view_of(member).name, "episode": member.episodes, "steps": member.steps}


async def _look(
    service: Service, watch_id: str, index: int, look: Callable[[Member], bytes]
) -> Response:
    """Answer null until an episode begins. A session that is only on disk is left there."""
    session = service.sessions.watched(watch_id, FleetSession)

    def work() -> bytes:
        member = member_of(session.members, {"member": index}) if session.members else None
        return look(member) if member and member.episodes else b"null"

    short = not session.members or session.sizes.vehicles <= _SHORT_VEHICLES
    return Response(await session.run(work, short=short), media_type=JSON)


@router.get("")
async def list_sessions(service: ServiceDependency) -> list[dict[str, Any]]:
    """The ride-hailing sessions, by public ids, which let one watch but not drive."""
    return [
        {
            "watch_id": session.watch_id,
            "label": session.label,
            "num_envs": session.num_envs,
            "vehicles": session.sizes.vehicles if session.members else None,
            "calls": session.number,
            "silent_s": time.monotonic() - session.last_used_s,
        }
        for session in service.sessions
        if isinstance(session, FleetSession)
    ]


@router.get("/{watch_id}/stage")
async def watch_stage(
    watch_id: str, service: ServiceDependency, member: MemberIndex = 0
) -> Response:
    """The zones, locations and horizon. They hold for the frames that name the same `view`."""

    def look(member: Member) -> bytes:
        return to_json({"view": _view_of(member).name, "stage": member.env.stage()})

    return await _look(service, watch_id, member, look)


@router.get("/{watch_id}/frame")
async def watch_frame(
    watch_id: str, service: ServiceDependency, member: MemberIndex = 0
) -> Response:
    """The present moment. Asking again within `pause_s` may give the same one."""
    return await _look(service, watch_id, member, _recent_frame)


def _recent_frame(member: Member) -> bytes:
    view = _view_of(member)
    if time.monotonic() >= view.fresh_until_s:
        started_s = time.thread_time()
        frame = dict(vars(member.env.frame()))
        for name in ("position_km", "request_km", "soc"):
            frame[name] = np.round(frame[name], KM_DIGITS).ravel()
        view.body = to_json(_about(member) | {"pause_s": view.pause_s, "frame": frame})
        view.fresh_until_s = time.monotonic() + view.pause_s
        view.pause_s = max(_SHORTEST_PAUSE_S, (time.thread_time() - started_s) / _MOST_SHARE)
    return view.body


@router.get("/{watch_id}/rides")
async def watch_rides(
    watch_id: str, vehicle: int, service: ServiceDependency, member: MemberIndex = 0
) -> Response:
    """The rides given to one vehicle so far in this episode."""

    def look(member: Member) -> bytes:
        if not 0 <= vehicle < (vehicles := member.env.scenario.fleet.vehicles):
            raise OpenhailError(f"vehicle is {vehicle}. Choose from 0 to {vehicles - 1}.")
        log = member.env.log()
        own = np.flatnonzero(log.rides["vehicle"] == vehicle)
        columns = {name: log.requests[name][own] for name in log.requests.dtype.names or ()}
        times = {name: log.rides[name][own] for name in ("pickup_s", "drop_off_s")}
        return to_json(_about(member) | columns | times | {"request": own})

    return await _look(service, watch_id, member, look)
