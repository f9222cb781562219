"""Compiles another kind of engine, and builds a network's tables, without stalling other sessions.

That takes up to minutes, holds the GIL and cannot be interrupted. So a process of its own does it,
once for all the sessions that wait, and the server then loads the results from the cache.
"""

import asyncio
import json
import logging
import subprocess
import sys
from dataclasses import dataclass
from typing import Any

from openhail_core import routing
from openhail_core.scenario.settings import Scenario
from openhail_core.wire.errors import unpack_error
from openhail_server.fleet import rehearsal
from openhail_server.sessions.store import NotReadyError
from openhail_server.sessions.threads import in_thread

log = logging.getLogger(__name__)


@dataclass
class _Preparation:
    task: asyncio.Task[None]
    waiting: int = 0


_loaded_engines = {json.dumps({})}  # The usual one is loaded when the server starts.
_under_way: dict[str, _Preparation] = {}


def require_prepared(scenario: Scenario, choices: bool = False) -> None:
    """Raise NotReadyError unless the scenario can run without compiling or building tables."""
    also = {rehearsal.CHOICES: True} if choices else {}
    engine, streets = json.dumps(rehearsal.engine_keys(scenario) | also), scenario.layout.streets
    if engine not in _loaded_engines or (streets and not routing.is_built(streets)):
        keys = rehearsal.tiny_scenario(scenario) | also

        async def get_ready() -> None:
            await _join(engine, keys)
            if streets and not routing.is_built(streets):  # The city has been replaced meanwhile.
                await in_thread(routing.fastest_paths_of, streets)

        raise NotReadyError(get_ready)


async def _join(engine: str, keys: dict[str, Any]) -> None:
    name = json.dumps(keys)
    if name not in _under_way:
        _under_way[name] = _Preparation(asyncio.create_task(_prepare(engine, keys)))
    preparation = _under_way[name]
    preparation.waiting += 1
    try:
        await asyncio.shield(preparation.task)
    finally:
        preparation.waiting -= 1
        if not preparation.waiting:
            del _under_way[name]
            preparation.task.cancel()


async def _prepare(engine: str, keys: dict[str, Any]) -> None:
    log.info("Preparing the engine for %s", engine)
    command = [sys.executable, "-P", "-m", rehearsal.__name__]
    # In a session of its own, so that Ctrl-C reaches only the server, which then ends it.
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        assert process.stdin and process.stdout
        try:
            print(json.dumps(keys), file=process.stdin, flush=True)
            refusal = await in_thread(process.stdout.read)
            status = await in_thread(process.wait)
        finally:
            process.kill()
    if refusal:
        raise unpack_error(json.loads(refusal))
    if status:
        raise RuntimeError(f"The process that prepares the engine ended with status {status}.")
    await in_thread(rehearsal.rehearse, keys)
    _loaded_engines.add(engine)
