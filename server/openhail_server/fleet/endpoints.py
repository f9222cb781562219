"""The HTTP endpoints under `/v1/`."""

import logging
from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, Query, Request, Response
from starlette.routing import WebSocketRoute

from openhail_core.errors import DataError
from openhail_core.scenario.city import bundled_cities, load_city
from openhail_core.scenario.loading import bundled_scenarios, load_scenario
from openhail_core.schema.summary import Summary
from openhail_server.fleet import calls, replies
from openhail_server.fleet.admission import offered_cities
from openhail_server.fleet.handlers import Call, CallHandler, is_short
from openhail_server.fleet.recovery import open_session
from openhail_server.fleet.session import FleetSession
from openhail_server.fleet.websocket import FleetSocket
from openhail_server.http.decoding import decode_json, decode_msgpack, read_body, validate
from openhail_server.http.encoding import respond
from openhail_server.http.openapi import body, errors
from openhail_server.runtime import metrics
from openhail_server.service import Service, ServiceDependency
from openhail_server.sessions.threads import in_thread
from openhail_server.settings import Settings

log = logging.getLogger(__name__)

router = APIRouter(
    prefix="/v1", tags=["Ride-hailing"], generate_unique_id_function=lambda route: route.name
)
SESSION = "/sessions/{session_id}"
READ_ERRORS = errors(404, 409, 410, 422)
CHANGE_ERRORS = errors(400, 404, 409, 410, 413, 422, 507)
# JSON takes about a microsecond a vehicle and field, so only small fleets stay on the event loop.
_SHORT_JSON_VEHICLES = 500
_SHORT_BODY_BYTES = 32 * 1024

Member = Annotated[int, Query(ge=0, description="Which of the session's environments.")]


def install(app: FastAPI, service: Service) -> None:
    socket = FleetSocket(service.sessions)
    app.router.routes += [WebSocketRoute(f"/v1{path}/ws", socket) for path in ("", SESSION)]
    app.include_router(router)
    service.body_types += [calls.Open, calls.Reset, calls.Step, calls.Restore, calls.Batch]


async def _read_call(request: Request, op: str, settings: Settings) -> Call:
    data = await read_body(request, settings)
    decode = decode_msgpack if "msgpack" in request.headers.get("content-type", "") else decode_json

    def parse() -> Call:
        return validate(calls.SCHEMAS[op], decode(data, settings) if data else {}, settings)

    return parse() if len(data) <= _SHORT_BODY_BYTES else await in_thread(parse)


async def _answer(
    request: Request, session_id: str, op: str, call: Call | None = None, status: int = 200
) -> Response:
    service: Service = request.app.state.service
    session = service.sessions.get(session_id, FleetSession)
    if call is None:
        call = await _read_call(request, op, service.settings)
    short = (
        is_short(session, op, call)
        and session.num_envs * session.sizes.vehicles <= _SHORT_JSON_VEHICLES
    )
    with metrics.CALL_SECONDS.labels(op).time():
        return await session.run(
            lambda: respond(request, CallHandler(session).answer(op, call), status), short=short
        )


@router.get("/scenarios", response_model=replies.Catalogue, responses=errors())
def list_scenarios(request: Request, service: ServiceDependency) -> Response:
    """The bundled scenarios, and the cities that a scenario may name."""
    scenarios = {name: load_scenario(name) for name in bundled_scenarios()}
    cities = []
    for name, folder in (offered_cities(service.settings) | bundled_cities()).items():
        try:
            cities.append({"name": name, "digest": load_city(folder).digest})
        except DataError as error:
            log.warning("A city is not offered: %s", error)
    listed = [
        {"name": name, "description": each.description, "vehicles": each.fleet.vehicles}
        for name, each in scenarios.items()
    ]
    return respond(request, {"scenarios": listed, "cities": cities})


@router.post(
    "/sessions",
    status_code=201,
    response_model=replies.SessionReply,
    responses=errors(400, 413, 422, 429, 507),
    openapi_extra=body(calls.Open),
)
async def create_session(request: Request, service: ServiceDependency) -> Response:
    """Open a session. Reset it to start an episode."""
    call = await _read_call(request, "open", service.settings)
    session = await open_session(service.sessions, call)
    return await _answer(request, session.id, "describe", {}, 201)


@router.get(SESSION, response_model=replies.SessionReply, responses=READ_ERRORS)
async def describe_session(request: Request, session_id: str) -> Response:
    """The session's sizes and its last call's number. Like every call, it puts off reaping."""
    return await _answer(request, session_id, "describe", {})


@router.delete(SESSION, status_code=204, responses=errors(404, 422))
async def close_session(session_id: str, service: ServiceDependency) -> None:
    """End the session and remove its journal."""
    await service.sessions.remove(service.sessions.get(session_id, FleetSession))


def _change_endpoint(op: str, call: Any, reply: Any, description: str) -> None:
    async def change(request: Request, session_id: str) -> Response:
        return await _answer(request, session_id, op)

    router.post(
        f"{SESSION}/{op}",
        name=op,
        description=description,
        response_model=reply,
        responses=CHANGE_ERRORS,
        openapi_extra=body(call, required=op != "reset"),
    )(change)


def _read_endpoint(op: str, reply: Any, description: str) -> None:
    async def read(request: Request, session_id: str, member: Member = 0) -> Response:
        return await _answer(request, session_id, op, {"member": member})

    router.get(
        f"{SESSION}/{op}",
        name=op,
        description=description,
        response_model=reply,
        responses=READ_ERRORS,
    )(read)


_change_endpoint("reset", calls.Reset, replies.ResetReply, "Start an episode.")
_change_endpoint("step", calls.Step, replies.StepReply, "Give orders and go to the next decision.")
_change_endpoint("restore", calls.Restore, replies.ObservationReply, "Go on from a snapshot.")
_change_endpoint(
    "batch", calls.Batch, replies.BatchReply, "Reset, step or restore several members."
)
_read_endpoint("summary", Summary, "The episode's totals so far.")
_read_endpoint(
    "insertion_costs", replies.InsertionCosts, "Under pooling, the cost of each insertion."
)
_read_endpoint("scenario", replies.ScenarioReply, "The scenario, with its locations written out.")
_read_endpoint("snapshot", replies.SnapshotReply, "The episode's whole state, for `restore`.")
_read_endpoint("check", replies.CheckReply, "Test the state's invariants, and give its checksum.")


@router.get(f"{SESSION}/masks", response_model=replies.MaskPair, responses=READ_ERRORS)
async def masks(
    request: Request,
    session_id: str,
    member: Member = 0,
    serve: Annotated[
        list[int] | None, Query(description="Take these assignments as made; one for each row.")
    ] = None,
) -> Response:
    """Which assignments and moves are allowed."""
    return await _answer(request, session_id, "masks", {"member": member, "serve": serve})


@router.get(
    f"{SESSION}/ride_candidates", response_model=replies.RideCandidates, responses=READ_ERRORS
)
async def ride_candidates(
    request: Request,
    session_id: str,
    member: Member = 0,
    reassign: Annotated[bool, Query(description="Each re-assignment too.")] = False,
) -> Response:
    """Each assignment that the mask allows."""
    call = {"member": member, "reassign": reassign}
    return await _answer(request, session_id, "ride_candidates", call)


@router.get(
    f"{SESSION}/move_candidates", response_model=replies.MoveCandidates, responses=READ_ERRORS
)
async def move_candidates(
    request: Request,
    session_id: str,
    member: Member = 0,
    serve: Annotated[
        list[int] | None, Query(description="Leave out the vehicles that these assignments take.")
    ] = None,
    vehicles: Annotated[list[int] | None, Query(description="Only these vehicles.")] = None,
) -> Response:
    """Each order that the mask allows a free vehicle."""
    call = {"member": member, "serve": serve, "vehicles": vehicles}
    return await _answer(request, session_id, "move_candidates", call)


@router.get(
    f"{SESSION}/observation", response_model=replies.ObservationReply, responses=READ_ERRORS
)
async def observation(
    request: Request,
    session_id: str,
    member: Member = 0,
    fields: Annotated[list[str] | None, Query(description="Only these fields.")] = None,
    masks: Annotated[bool, Query(description="Both masks too.")] = False,
) -> Response:
    """The present observation again."""
    call = {"member": member, "fields": fields, "masks": masks}
    return await _answer(request, session_id, "observation", call)
