"""The read-only JSON behind the rail leaderboard, the train graph and the 3D replay."""

from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from pydantic import Field, TypeAdapter
from starlette.exceptions import HTTPException
from typing_extensions import TypedDict

from openhail_core.errors import DataError
from openhail_rail import (
    Results,
    Task,
    Transcript,
    UnknownTaskError,
    load_course,
    load_transcript,
    replay_plan,
)
from openhail_rail.course import COURSE_FILE
from openhail_rail.leaderboard import Entry, Leaderboard
from openhail_rail.line import load_line
from openhail_server.agents.messages import Name, read_json
from openhail_server.agents.rail import served_pack
from openhail_server.fleet.calls import strict
from openhail_server.http.decoding import read_body, validate
from openhail_server.http.encoding import JSON, to_json
from openhail_server.http.openapi import body, errors
from openhail_server.pages.surroundings import load_surroundings
from openhail_server.service import Service, ServiceDependency
from openhail_server.sessions.threads import in_thread
from openhail_server.settings import Settings

router = APIRouter(prefix="/api/rail", tags=["Rail pages"], responses=errors(404, 422))

Json = dict[str, Any]


@strict
class PlanToReplay(TypedDict):
    task: Name
    plan: Any
    """A plan, or its JSON text."""


class ListedResults(Results):
    run: str = Field(description="Names this run for good, whereas `entrant` may pass to another.")


class RunSetApart(TypedDict):
    results: ListedResults
    reason: str


class SkippedFile(TypedDict):
    file: str
    reason: str


class SetApart(TypedDict):
    runs: list[RunSetApart]
    skipped: list[SkippedFile]


_PLAN_TO_REPLAY = TypeAdapter(PlanToReplay)


def install(app: FastAPI, service: Service) -> None:
    path = service.settings.surroundings
    app.state.surroundings = to_json(load_surroundings(path) if path else None)
    service.body_types.append(PlanToReplay)
    app.include_router(router)


def _leaderboard(settings: Settings) -> Leaderboard:
    """Read each time, so that a new entrant shows at once."""
    return Leaderboard(served_pack(settings.rail_pack), settings.rail_results)


def _listed(entry: Entry) -> ListedResults:
    return ListedResults.model_construct(**dict(entry.results), run=entry.run)


def _task(settings: Settings, task_id: str) -> Task:
    try:
        return served_pack(settings.rail_pack).task(task_id)
    except UnknownTaskError as error:
        raise HTTPException(404, str(error)) from None


@router.get("/tasks")
def list_rail_tasks(service: ServiceDependency) -> Json:
    """Every task, with the entrants that have a plan for it; and every run, with its tasks."""
    board, entrants = _leaderboard(service.settings), dict[str, list[str]]()
    pack, runs = board.pack, []
    for entry in sorted(board.entries, key=lambda each: each.set_apart is not None):
        for task_id in {each.task_id for each in entry.results.attempts if board.can_replay(each)}:
            entrants.setdefault(task_id, []).append(entry.results.entrant)
        names = {"entrant": entry.results.entrant, "stored_name": entry.stored_name}
        played = sorted({each.task_id for each in entry.results.attempts if each.fits(pack)})
        runs.append({"run": entry.run, **names, "split": entry.results.split, "tasks": played})
    splits = sorted(pack.splits, key=lambda split: split != "eval")
    views = [view for split in splits for view in pack.views(split)]
    tasks = [view | {"entrants": entrants.get(view["task_id"], [])} for view in views]
    return {"tasks": tasks, "runs": runs, "line": pack.line.name, "credits": pack.line.credits}


@router.get("/leaderboard")
def rail_leaderboard(service: ServiceDependency) -> list[ListedResults]:
    """The standing, plans and grades of each run over a whole split of this pack, best first."""
    entries = _leaderboard(service.settings).entries
    return [_listed(entry) for entry in entries if not entry.set_apart]


@router.get("/set-apart")
def rail_runs_set_apart(service: ServiceDependency) -> SetApart:
    """The runs that are not ranked, and the files that hold no results, each with the reason."""
    board = _leaderboard(service.settings)
    return {
        "runs": [
            {"results": _listed(e), "reason": e.set_apart} for e in board.entries if e.set_apart
        ],
        "skipped": [
            {"file": _shown(path.name, path), "reason": _shown(reason, path)}
            for path, reason in board.skipped.items()
        ],
    }


def _shown(text: str, path: Path) -> str:
    """Leave out the server's folders. A file's name may hold bytes that are no text."""
    return text.replace(str(path), path.name).encode(errors="replace").decode()


@router.get("/transcript")
def rail_transcript(
    service: ServiceDependency, task: str, entrant: str, rollout: int = 0, run: str | None = None
) -> Transcript:
    """What a model read and wrote in one attempt."""
    for entry, attempt in _leaderboard(service.settings).attempts(task, entrant, run):
        if attempt.rollout == rollout and attempt.transcript:
            try:
                return load_transcript(entry.path.parent, attempt.transcript)
            except DataError:
                missing = f"transcripts/{attempt.transcript} is missing or damaged."
                raise HTTPException(404, missing) from None
    raise HTTPException(404, f"The entrant {entrant[:100]!r} has no such transcript.")


@router.get("/replay")
def replay_stored_plan(
    service: ServiceDependency, task: str, entrant: str | None = None, run: str | None = None
) -> Json:
    """What happens under the first plan of a run or an entrant; without one, of no change."""
    settings = service.settings
    found = _task(settings, task)
    if entrant is None:
        return replay_plan(found, [])
    board = _leaderboard(settings)
    for _, attempt in board.attempts(task, entrant, run):
        if board.can_replay(attempt):
            return replay_plan(found, attempt.plan)
    raise HTTPException(404, f"The entrant {entrant[:100]!r} has no plan for this task.")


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
