"""The read-only JSON behind the rail leaderboard, the train graph and the 3D replay."""

from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from pydantic import TypeAdapter
from starlette.exceptions import HTTPException
from typing_extensions import TypedDict

from openhail_rail import Results, Task, UnknownTaskError, load_course, load_results, replay_plan
from openhail_rail.course import COURSE_FILE
from openhail_rail.line import load_line
from openhail_server.decoding import read_body, validate
from openhail_server.encoding import JSON, to_json
from openhail_server.fleet.calls import strict
from openhail_server.openapi import body, errors
from openhail_server.openenv.messages import Name, read_json
from openhail_server.openenv.rail import served_pack
from openhail_server.pages.surroundings import load_surroundings
from openhail_server.service import Service, ServiceDependency
from openhail_server.sessions import in_thread
from openhail_server.settings import Settings

router = APIRouter(prefix="/api/rail", tags=["Rail pages"], responses=errors(404, 422))

Json = dict[str, Any]


@strict
class PlanToReplay(TypedDict):
    task: Name
    plan: Any
    """A plan, or its JSON text."""


_PLAN_TO_REPLAY = TypeAdapter(PlanToReplay)


def install(app: FastAPI, service: Service) -> None:
    path = service.settings.surroundings
    app.state.surroundings = to_json(load_surroundings(path) if path else None)
    service.body_types.append(PlanToReplay)
    app.include_router(router)


def _results(settings: Settings) -> list[Results]:
    """Read each time, so that a new entrant shows at once. The user's wins a clash of names."""
    folders = (served_pack(settings.rail_pack).folder / "results", settings.rail_results)
    found = {(r.split, r.entrant): r for folder in folders if folder for r in load_results(folder)}
    return sorted(found.values(), key=lambda results: -results.standing.mean_reward)


def _task(settings: Settings, task_id: str) -> Task:
    try:
        return served_pack(settings.rail_pack).task(task_id)
    except UnknownTaskError as error:
        raise HTTPException(404, str(error)) from None


def _plans(settings: Settings, task_id: str) -> Json:
    return {
        results.entrant: attempt.plan
        for results in _results(settings)
        for attempt in results.attempts
        if attempt.task_id == task_id and attempt.plan is not None
    }


@router.get("/tasks")
def list_rail_tasks(service: ServiceDependency) -> Json:
    """Every task, with the entrants that have a plan for it."""
    pack, entrants = served_pack(service.settings.rail_pack), dict[str, list[str]]()
    for results in _results(service.settings):
        for attempt in results.attempts:
            if attempt.plan is not None:
                entrants.setdefault(attempt.task_id, []).append(results.entrant)
    splits = sorted(pack.splits, key=lambda split: split != "eval")
    views = [view for split in splits for view in pack.views(split)]
    tasks = [view | {"entrants": entrants.get(view["task_id"], [])} for view in views]
    return {"tasks": tasks, "line": pack.line.name, "credits": pack.line.credits}


@router.get("/leaderboard")
def rail_leaderboard(service: ServiceDependency) -> list[Results]:
    """Each entrant's standing, plans and grades on each split that it ran, best first."""
    return _results(service.settings)


@router.get("/replay")
def replay_stored_plan(service: ServiceDependency, task: str, entrant: str | None = None) -> Json:
    """What happens under an entrant's plan; without an entrant, if nothing is changed."""
    settings = service.settings
    found = _task(settings, task)
    if entrant is None:
        return replay_plan(found, [])
    if (plan := _plans(settings, task).get(entrant)) is None:
        raise HTTPException(404, f"The entrant {entrant[:100]!r} has no plan for this task.")
    return replay_plan(found, plan)


@router.post("/replay", responses=errors(400, 413), openapi_extra=body(PlanToReplay))
async def replay_given_plan(request: Request, service: ServiceDependency) -> Json:
    """What happens under the plan in the body. Nothing is stored."""
    settings = service.settings
    message = await read_json(await read_body(request, settings), settings)
    call = validate(_PLAN_TO_REPLAY, message, settings)
    return await in_thread(lambda: replay_plan(_task(settings, call["task"]), call["plan"]))


@router.get("/course")
def rail_course(service: ServiceDependency) -> Json | None:
    """Where the line lies on the map; null for a pack of another line that has no course."""
    pack = served_pack(service.settings.rail_pack)
    if (own := pack.folder / COURSE_FILE).is_file():
        return load_course(own).model_dump()
    return load_course().model_dump() if pack.line.points == load_line().points else None


@router.get("/surroundings")
async def rail_surroundings(request: Request) -> Response:
    """The buildings and water of `--surroundings`, or null."""
    return Response(request.app.state.surroundings, media_type=JSON)
