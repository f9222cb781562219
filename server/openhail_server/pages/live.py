"""Lets onlookers see the sessions that agents drive.

They ask for the present moment now and then, and share the answer. All that a step does for them,
from their first look on, is to note why a rider is lost.
"""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from fastapi import APIRouter, FastAPI, Response
from xxhash import xxh3_64_hexdigest

from openhail_core.errors import OpenhailError
from openhail_core.recording.tables import request_columns
from openhail_core.rendering.basemap import KM_DIGITS
from openhail_core.schema import codes
from openhail_core.schema.records import Log
from openhail_core.wire.errors import SessionLostError
from openhail_server.fleet.members import Member, member_of
from openhail_server.fleet.routes import Member as MemberIndex
from openhail_server.fleet.session import FleetSession
from openhail_server.http.encoding import JSON, to_json
from openhail_server.http.openapi import errors
from openhail_server.pages.endings import Endings
from openhail_server.pages.stops import plan_of
from openhail_server.service import Service, ServiceDependency

router = APIRouter(prefix="/api/fleet/sessions", tags=["Pages"], responses=errors(404, 422))

_SHORTEST_PAUSE_S = 0.25
# A large fleet is looked at less often, so that looking takes at most this share of the time.
_MOST_SHARE = 0.005
_SHORT_VEHICLES = 5_000
_MOST_LOST_RIDERS = 5_000
_MOST_PLANS = 8


@dataclass
class _View:
    """The last look at one env."""

    name: str  # A digest of its stage, and so the same after a restart of the server.
    body: bytes = b""
    chosen: deque[int] = field(default_factory=lambda: deque(maxlen=_MOST_PLANS))  # vehicles
    fresh_until_s: float = 0.0
    pause_s: float = _SHORTEST_PAUSE_S
    last_cost_s: float = 0.0

    def note_cost(self, cost_s: float) -> None:
        """One slow look, which compiled a kernel or collected garbage, must not freeze the map."""
        self.pause_s = max(_SHORTEST_PAUSE_S, min(cost_s, self.last_cost_s) / _MOST_SHARE)
        self.last_cost_s = cost_s


Look = Callable[[FleetSession, Member], bytes]

_views: WeakKeyDictionary[Member, _View] = WeakKeyDictionary()
_endings = Endings()


def install(app: FastAPI, service: Service) -> None:
    app.include_router(router)


def _view_of(member: Member) -> _View:
    if member not in _views:
        _views[member] = _View(xxh3_64_hexdigest(to_json(member.env.stage())))
    return _views[member]


def _about(member: Member) -> dict[str, Any]:
    return {"view": _view_of(member).name, "episode": member.episodes, "steps": member.steps}


def _begun(session: FleetSession, index: int) -> Member | None:
    """None until an episode begins. A session that is only on disk is left there."""
    member = member_of(session.members, {"member": index}) if session.members else None
    return member if member and member.episodes else None


async def _look(service: Service, watch_id: str, index: int, name: str, look: Look) -> Response:
    try:
        body = await _look_now(service.sessions.watched(watch_id, FleetSession), index, name, look)
    except SessionLostError:
        if (last := _endings.reply(watch_id, index, name)) is None:
            raise
        body = last
    return Response(body, media_type=JSON)


async def _look_now(session: FleetSession, index: int, name: str, look: Look) -> bytes:
    if index < session.num_envs:
        _endings.expect(session, index, partial(_last_replies, session, index))

    def work() -> bytes:
        if session.members and not session.choices:  # Choice envs keep no log.
            member_of(session.members, {"member": index}).env.start_log(stretches=False)
        member = _begun(session, index)
        return look(session, member) if member else b"null"

    is_small = not session.members or session.sizes.vehicles <= _SHORT_VEHICLES
    # The log takes too long for the event loop, as does a stage, which any first look needs.
    member = _begun(session, index)
    short = is_small and name == "frame" and (member is None or member in _views)
    return await session.run(work, short=short)


def _last_replies(session: FleetSession, index: int) -> dict[str, bytes]:
    if (member := _begun(session, index)) is None:
        return {}
    looks: dict[str, Look] = {"stage": _stage, "frame": _frame, "lost": partial(_lost, 0.0)}
    return {name: look(session, member) for name, look in looks.items()}


@router.get("")
async def list_sessions(service: ServiceDependency) -> list[dict[str, Any]]:
    """The ride-hailing sessions, by public ids, which let one watch but not drive."""
    return [
        {
            "watch_id": session.watch_id,
            "label": session.label,
            "num_envs": session.num_envs,
            "vehicles": session.sizes.vehicles if session.members else None,
            "episode": session.members[0].episodes if session.members else None,
            "calls": session.number,
            "silent_s": time.monotonic() - session.last_used_s,
        }
        for session in service.sessions
        if isinstance(session, FleetSession)
    ]


@router.get("/replicas")
def list_other_replicas(service: ServiceDependency) -> list[str]:
    """Those that share this one's `--state-dir`. Behind a proxy, `?replica=` asks one of them."""
    settings = service.settings
    locks = settings.state_dir.glob("*/lock") if settings.state_dir else ()
    return sorted({lock.parent.name for lock in locks} - {settings.replica})


@router.get("/{watch_id}/stage")
async def watch_stage(
    watch_id: str, service: ServiceDependency, member: MemberIndex = 0
) -> Response:
    """The zones, locations and horizon. They hold for the frames that name the same `view`."""
    return await _look(service, watch_id, member, "stage", _stage)


def _stage(session: FleetSession, member: Member) -> bytes:
    about = {"view": _view_of(member).name, "num_envs": session.num_envs}
    return to_json(about | {"stage": member.env.stage()})


@router.get("/{watch_id}/frame")
async def watch_frame(
    watch_id: str, service: ServiceDependency, member: MemberIndex = 0, vehicle: int | None = None
) -> Response:
    """The present moment, or the last if `has_ended`. Within `pause_s` it may be the same one.

    From the next one on, `plans` has the stops and the route of `vehicle`, if rides are pooled.
    """
    return await _look(service, watch_id, member, "frame", partial(_recent_frame, vehicle))


def _frame(session: FleetSession, member: Member) -> bytes:
    frame = dict(vars(member.env.frame()))
    for name in ("position_km", "request_km", "soc"):
        frame[name] = np.round(frame[name], KM_DIGITS).ravel()
    state = {
        "label": session.label,
        "has_ended": session.ended_by is not None,
        "silent_s": time.monotonic() - session.last_used_s,
        "pause_s": _view_of(member).pause_s,
    }
    env, chosen = member.env, _view_of(member).chosen
    plans = {vehicle: plan_of(env, vehicle) for vehicle in chosen} if env.scenario.pools else {}
    return to_json(_about(member) | state | {"frame": frame, "plans": plans})


def _recent_frame(vehicle: int | None, session: FleetSession, member: Member) -> bytes:
    view = _view_of(member)
    if vehicle is not None and vehicle not in view.chosen and 0 <= vehicle < session.sizes.vehicles:
        view.chosen.append(vehicle)
    if time.monotonic() >= view.fresh_until_s:
        started_s = time.thread_time()
        view.body = _frame(session, member)
        view.fresh_until_s = time.monotonic() + view.pause_s
        view.note_cost(time.thread_time() - started_s)
    return view.body


@router.get("/{watch_id}/rides")
async def watch_rides(
    watch_id: str, vehicle: int, service: ServiceDependency, member: MemberIndex = 0
) -> Response:
    """The rides given to one vehicle so far in this episode."""

    def look(_: FleetSession, member: Member) -> bytes:
        if not 0 <= vehicle < (vehicles := member.env.scenario.fleet.vehicles):
            raise OpenhailError(f"vehicle is {vehicle}. Choose from 0 to {vehicles - 1}.")
        log = member.env.log()
        return to_json(_about(member) | _riders(member, log, log.rides["vehicle"] == vehicle))

    return await _look(service, watch_id, member, "rides", look)


@router.get("/{watch_id}/rider")
async def watch_rider(
    watch_id: str, request: int, service: ServiceDependency, member: MemberIndex = 0
) -> Response:
    """One request and what became of it; none if it has not been issued."""

    def look(_: FleetSession, member: Member) -> bytes:
        log = member.env.log()
        is_asked = np.arange(len(log.requests)) == request
        return to_json(_about(member) | {"riders": _riders(member, log, is_asked)})

    return await _look(service, watch_id, member, "rider", look)


@router.get("/{watch_id}/lost")
async def watch_lost(
    watch_id: str, service: ServiceDependency, member: MemberIndex = 0, since_s: float = 0.0
) -> Response:
    """The riders lost from `since_s` to the reply's `time_s`, and why; at most the latest 5,000."""
    return await _look(service, watch_id, member, "lost", partial(_lost, since_s))


def _lost(since_s: float, _: FleetSession, member: Member) -> bytes:
    log = member.env.log()
    is_lost = ~np.isin(log.outcomes["outcome"], (codes.SERVED, codes.WAITING))
    is_lost &= np.fmax(log.outcomes["decided_s"], log.requests["time_s"]) >= since_s
    is_lost[np.flatnonzero(is_lost)[:-_MOST_LOST_RIDERS]] = False
    riders = _riders(member, log, is_lost)
    return to_json(_about(member) | {"time_s": member.now_s(), "riders": riders})


def _riders(member: Member, log: Log, is_wanted: np.ndarray) -> dict[str, Any]:
    """The columns that a recording has, and each request's number."""
    rows = np.flatnonzero(is_wanted)
    return dict(request_columns(member.env.scenario, log, rows)) | {"request": rows}
