"""OpenEnv's Task API: the splits of an environment, and what anyone may know of their tasks."""

from typing import Any, NotRequired

from fastapi import APIRouter, Request
from pydantic import TypeAdapter
from starlette.exceptions import HTTPException
from typing_extensions import TypedDict

from openhail_server.agents.episodes import Json
from openhail_server.agents.messages import Name, read_json
from openhail_server.agents.sessions import AgentSessions
from openhail_server.fleet.calls import strict
from openhail_server.http.decoding import read_body, validate
from openhail_server.http.openapi import body, errors
from openhail_server.sessions.threads import in_thread


@strict
class InSplit(TypedDict):
    split: Name


@strict
class AtIndex(InSplit):
    index: int


@strict
class InRange(InSplit):
    start: NotRequired[int | None]
    stop: NotRequired[int | None]


BODY_TYPES = [InSplit, AtIndex, InRange]
_SCHEMAS: dict[type, TypeAdapter[Any]] = {kind: TypeAdapter(kind) for kind in BODY_TYPES}


def task_router(sessions: AgentSessions) -> APIRouter:
    router = APIRouter(tags=["Task API"], responses=errors(400, 413, 422))
    environment, settings = sessions.environment, sessions.settings
    name = environment.name

    async def read(request: Request, kind: type) -> tuple[Json, list[Json]]:
        message = await read_json(await read_body(request, settings), settings)
        call, splits = (
            validate(_SCHEMAS[kind], message, settings),
            await in_thread(environment.tasks),
        )
        if call["split"] not in splits:
            raise HTTPException(
                400, f"There is no split {call['split']!r}; use {' or '.join(splits)}."
            )
        return call, splits[call["split"]]

    @router.get("/list_environments")
    async def list_environments() -> list[str]:
        return [name]

    @router.get(f"/{name}/splits")
    def list_splits() -> list[dict[str, str]]:
        return [
            {"name": split, "type": split if split in ("train", "test") else "validation"}
            for split in environment.tasks()
        ]

    @router.post(f"/{name}/tasks", openapi_extra=body(InSplit))
    async def list_tasks(request: Request) -> Json:
        return {"tasks": (await read(request, InSplit))[1], "env_name": name}

    @router.post(f"/{name}/num_tasks", openapi_extra=body(InSplit))
    async def count_tasks(request: Request) -> Json:
        return {"num_tasks": len((await read(request, InSplit))[1])}

    @router.post(f"/{name}/task", openapi_extra=body(AtIndex))
    async def get_task(request: Request) -> Json:
        call, tasks = await read(request, AtIndex)
        if not 0 <= call["index"] < len(tasks):
            raise HTTPException(400, f"index should be from 0 to {len(tasks) - 1}.")
        return {"task": tasks[call["index"]]}

    @router.post(f"/{name}/task_range", openapi_extra=body(InRange))
    async def get_task_range(request: Request) -> Json:
        """The tasks from `start` up to `stop`, as in a Python slice."""
        call, tasks = await read(request, InRange)
        return {"tasks": tasks[call.get("start") : call.get("stop")]}

    return router
