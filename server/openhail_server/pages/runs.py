"""Runs a bundled scenario with a built-in controller, and answers with its recording."""

import asyncio
import threading
from typing import Annotated

from fastapi import APIRouter, FastAPI, Query, Request, Response

from openhail_core.controllers.registry import BUILT_IN
from openhail_core.errors import MissingExtraError, OpenhailError, ScenarioError
from openhail_core.recording.recorder import record
from openhail_core.scenario.loading import bundled_scenarios, load_scenario
from openhail_core.scenario.settings import Scenario
from openhail_core.schema.seeding import check_seed
from openhail_server.fleet.admission import admit_scenario, most_requests
from openhail_server.http.encoding import JSON
from openhail_server.http.openapi import errors
from openhail_server.pages.results_api import RECORDING_HEADERS
from openhail_server.service import Service
from openhail_server.sessions.threads import in_thread
from openhail_server.settings import Settings

_KEPT_RECORDINGS = 8
_CHECK_READER_S = 0.5


class Runner:
    """Runs one episode at a time, so that pages take at most one core from the agents."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._turn = asyncio.Lock()
        self._kept: dict[tuple[str, str, int], bytes] = {}

    async def list_controllers(self) -> list[str]:
        """The built-in controllers."""
        return list(BUILT_IN)

    def list_runnable(self) -> list[str]:
        """The bundled scenarios that are small enough for a page to start."""
        most = self._settings.max_page_requests
        return [name for name in bundled_scenarios() if most_requests(load_scenario(name)) <= most]

    async def run_scenario(
        self,
        request: Request,
        scenario: Annotated[str, Query(examples=["manhattan-100"])],
        controller: str = "nearest",
        seed: Annotated[str, Query(max_length=100, description="A whole number.")] = "0",
    ) -> Response:
        """The recording of a bundled scenario's episode under a built-in controller."""
        # Any other name would have the server import a module of the caller's choosing.
        if controller not in BUILT_IN:
            raise ScenarioError(f"controller is {controller!r}. Choose from {', '.join(BUILT_IN)}.")
        key = scenario, controller, check_seed(int(seed) if seed.isdecimal() else seed)
        if key not in self._kept:
            admitted = await in_thread(self._admit, scenario)
            async with self._turn:
                if key not in self._kept:
                    self._kept[key] = await _record_for(request, admitted, *key)
                if len(self._kept) > _KEPT_RECORDINGS:
                    del self._kept[next(iter(self._kept))]
        return Response(self._kept[key], headers=RECORDING_HEADERS, media_type=JSON)

    def _admit(self, name: str) -> Scenario:
        scenario = admit_scenario(name, self._settings)
        found = "Record this episode with `openhail run --record`. Here it would have {} requests"
        self._settings.check("max_page_requests", most_requests(scenario), found)
        return scenario


async def _record_for(
    request: Request, scenario: Scenario, title: str, controller: str, seed: int
) -> bytes:
    """Give up if the reader leaves, since others may be waiting behind a slow controller."""
    abandoned = threading.Event()

    def check_reader(_: float) -> None:
        if abandoned.is_set():
            raise OpenhailError("The page was closed before its episode ended.")

    def work() -> bytes:
        try:
            return record(scenario, controller, seed, check_reader, title).to_bytes()
        except MissingExtraError as error:
            raise ScenarioError(f"This server cannot run {controller}. {error}") from None

    running = in_thread(work)
    try:
        while not running.done() and not await request.is_disconnected():
            await asyncio.wait([running], timeout=_CHECK_READER_S)
    finally:
        abandoned.set()
    return await running


def install(app: FastAPI, service: Service) -> None:
    runner = Runner(service.settings)
    router = APIRouter(prefix="/api/fleet", tags=["Pages"], responses=errors(422))
    router.get("/controllers")(runner.list_controllers)
    router.get("/runnable")(runner.list_runnable)
    router.get("/run")(runner.run_scenario)
    app.include_router(router)
