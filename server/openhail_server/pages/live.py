"""Lets onlookers see the sessions that agents drive.

They ask for the present moment now and then, and share the answer. All that a step does for them,
from their first look on, is to note why a rider is lost; a reset keeps the episode's last moment.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any
from weakref import WeakKeyDictionary

import numpy as np
from fastapi import APIRouter, FastAPI, Query, Response

from openhail_core.errors import OpenhailError
from openhail_core.recording.market import shown_figures
from openhail_core.schema import codes
from openhail_core.schema.key_figures import rider_figures
from openhail_core.wire.errors import SessionLostError
from openhail_server.fleet.endpoints import Member as MemberIndex
from openhail_server.fleet.members import Member, member_of
from openhail_server.fleet.session import FleetSession
from openhail_server.http.encoding import JSON, to_json
from openhail_server.http.openapi import errors
from openhail_server.pages.endings import Ending, Endings
from openhail_server.pages.views import Json, Story, View
from openhail_server.service import Service, ServiceDependency
from openhail_server.sessions.threads import in_thread

router = APIRouter(prefix="/api/fleet/sessions", tags=["Pages"], responses=errors(404, 422))

_SHORT_VEHICLES = 5_000
_MOST_LOST_RIDERS = 5_000

Look = Callable[[FleetSession, Member, View], bytes]
EpisodeNumber = Annotated[
    int | None, Query(description="The present episode, as by default, or the one before it.")
]

_views: WeakKeyDictionary[FleetSession, dict[int, View]] = WeakKeyDictionary()
_endings = Endings()


def install(app: FastAPI, service: Service) -> None:
    app.include_router(router)


def _begun(session: FleetSession, index: int) -> Member | None:
    """None until an episode begins. A session that is only on disk is left there."""
    member = member_of(session.members, {"member": index}) if session.members else None
    return member if member and member.episodes else None


def _view_of(session: FleetSession, index: int) -> View:
    """The first look has the session tell the view of each reset, and of its end."""
    views = _views.setdefault(session, {})
    if index not in views and index < session.num_envs:
        view = views[index] = View()
        session.before_reset[index] = partial(_finish, session, index, view)
        _endings.expect(session, index, partial(_ending, session, index, view))
    return views.get(index) or View()


def _finish(session: FleetSession, index: int, view: View) -> None:
    member = _begun(session, index)
    if member and (member.steps or session.choices):  # Choice envs count no steps.
        view.finish(member)


def _ending(session: FleetSession, index: int, view: View) -> Ending | None:
    if (member := _begun(session, index)) is None:
        return None
    shown = view.story(member, view.moment(member)["episode"])
    earlier = [view.previous[1]] if view.previous and view.previous[1] is not shown else []
    ending = Ending(_stage(session, member, view), _frame(session, member, view), [shown, *earlier])
    view.member = view.previous = None  # The session refers to its view, and may linger.
    return ending


async def _look(
    service: Service,
    watch_id: str,
    index: int,
    look: Look,
    look_back: Callable[[Ending], bytes],
    is_brief: bool = False,
) -> Response:
    """Answer with `look`, or with `look_back` if the session has ended. Null means not yet."""
    try:
        session = service.sessions.watched(watch_id, FleetSession)
        body = await _look_now(session, index, look, is_brief)
    except SessionLostError:
        if _endings.is_coming(watch_id, index):
            body = b"null"
        elif ending := _endings.get(watch_id, index):
            body = await in_thread(look_back, ending)
        else:
            raise
    return Response(body, media_type=JSON)


async def _look_now(session: FleetSession, index: int, look: Look, is_brief: bool) -> bytes:
    view = _view_of(session, index)

    def work() -> bytes:
        if session.members and not session.choices:  # Choice envs keep no log.
            session.start_log({"member": index, "stretches": False})
        member = _begun(session, index)
        return look(session, member, view) if member else b"null"

    is_small = not session.members or session.sizes.vehicles <= _SHORT_VEHICLES
    # A stage, which any first look needs, takes too long for the event loop.
    is_staged = _begun(session, index) in (None, view.member)
    return await session.run(work, short=is_brief and is_small and is_staged)


async def _read_story(
    service: Service, watch_id: str, index: int, episode: int | None, read: Callable[[Story], Json]
) -> Response:
    def reply(story: Story) -> bytes:
        return to_json(story.about | read(story))

    def look(_: FleetSession, member: Member, view: View) -> bytes:
        return reply(view.story(member, episode))

    return await _look(service, watch_id, index, look, lambda end: reply(end.story(episode)))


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
    return await _look(service, watch_id, member, _stage, lambda ending: ending.stage)


def _stage(session: FleetSession, member: Member, view: View) -> bytes:
    about = to_json({"view": view.about(member)["view"], "num_envs": session.num_envs})
    return b'%b,"stage":%b}' % (about[:-1], view.stage)


@router.get("/{watch_id}/frame")
async def watch_frame(
    watch_id: str, service: ServiceDependency, member: MemberIndex = 0, vehicle: int | None = None
) -> Response:
    """The present moment, or the last if `has_ended`. Within `pause_s` it may be the same one.

    `finished` has the totals of the latest episodes that ended after the first look. From the next
    moment on, `plans` has the stops and the route of `vehicle`, if vehicles hold stops.
    """
    look = partial(_recent_frame, vehicle)
    return await _look(service, watch_id, member, look, lambda ending: ending.frame, True)


def _frame(session: FleetSession, member: Member, view: View) -> bytes:
    state = {
        "label": session.label,
        "has_ended": session.ended_by is not None,
        "silent_s": time.monotonic() - session.last_used_s,
        "pause_s": view.pause_s,
    }
    return to_json(view.moment(member) | state)


def _recent_frame(vehicle: int | None, session: FleetSession, member: Member, view: View) -> bytes:
    if vehicle is not None and vehicle not in view.chosen and 0 <= vehicle < session.sizes.vehicles:
        view.chosen.append(vehicle)
    if time.monotonic() >= view.fresh_until_s or member is not view.member:
        started_s = time.thread_time()
        view.body = _frame(session, member, view)
        view.fresh_until_s = time.monotonic() + view.pause_s
        view.note_cost(time.thread_time() - started_s)
    return view.body


@router.get("/{watch_id}/rides")
async def watch_rides(
    watch_id: str,
    vehicle: int,
    service: ServiceDependency,
    member: MemberIndex = 0,
    episode: EpisodeNumber = None,
) -> Response:
    """The rides given to one vehicle so far in an episode."""

    def read(story: Story) -> Json:
        if not 0 <= vehicle < (vehicles := story.scenario.fleet.vehicles):
            raise OpenhailError(f"vehicle is {vehicle}. Choose from 0 to {vehicles - 1}.")
        return story.riders(story.log.rides["vehicle"] == vehicle)

    return await _read_story(service, watch_id, member, episode, read)


@router.get("/{watch_id}/rider")
async def watch_rider(
    watch_id: str,
    request: int,
    service: ServiceDependency,
    member: MemberIndex = 0,
    episode: EpisodeNumber = None,
) -> Response:
    """One request and what became of it; none if it has not been issued."""

    def read(story: Story) -> Json:
        return {"riders": story.riders(np.arange(len(story.log.requests)) == request)}

    return await _read_story(service, watch_id, member, episode, read)


@router.get("/{watch_id}/lost")
async def watch_lost(
    watch_id: str,
    service: ServiceDependency,
    member: MemberIndex = 0,
    since_s: float = 0.0,
    episode: EpisodeNumber = None,
) -> Response:
    """The riders lost from `since_s` to the reply's `time_s`, and why; at most the latest 5,000."""

    def read(story: Story) -> Json:
        requests, outcomes = story.log.requests, story.log.outcomes
        is_lost = ~np.isin(outcomes["outcome"], (codes.SERVED, codes.WAITING))
        is_lost &= np.fmax(outcomes["decided_s"], requests["time_s"]) >= since_s
        is_lost[np.flatnonzero(is_lost)[:-_MOST_LOST_RIDERS]] = False
        return {"time_s": story.time_s, "riders": story.riders(is_lost)}

    return await _read_story(service, watch_id, member, episode, read)


@router.get("/{watch_id}/figures")
async def watch_figures(
    watch_id: str,
    service: ServiceDependency,
    member: MemberIndex = 0,
    episode: EpisodeNumber = None,
) -> Response:
    """The key figures of the riders so far: their waits, the worst zone and the losses."""

    def read(story: Story) -> Json:
        figures = rider_figures(story.log.tables()["requests"], story.scenario)
        return {"time_s": story.time_s, "figures": shown_figures(story.scenario, figures)}

    return await _read_story(service, watch_id, member, episode, read)
