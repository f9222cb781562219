"""Compiles another kind of engine, and builds a network's tables, without stalling other sessions.

That takes up to minutes, holds the GIL and cannot be interrupted. So this module, as a program,
does it once for all the sessions that wait, and the server then loads the results from the cache.
"""

import asyncio
import json
import logging
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from openhail_core import routing, warming
from openhail_core.errors import OpenhailError
from openhail_core.scenario.city import load_city
from openhail_core.scenario.keys import EngineKind
from openhail_core.scenario.settings import Scenario
from openhail_core.wire.errors import pack_error, unpack_error
from openhail_server.runtime.stdin import when_stdin_closes
from openhail_server.sessions.store import NotReadyError
from openhail_server.sessions.threads import in_thread

log = logging.getLogger(__name__)


@dataclass
class _Preparation:
    task: asyncio.Task[None]
    waiting: int = 0


_loaded: set[warming.Job] = set()
_under_way: dict[str, _Preparation] = {}


def prepare_here(scenario: Scenario, parts: Sequence[str] = warming.CORE) -> None:
    """Load all that the event loop may call, since nothing may compile there."""
    warming.warm_up(scenario, parts=parts)
    _loaded.update(warming.jobs_of(scenario, parts))


def require_prepared(scenario: Scenario, parts: Sequence[str] = warming.CORE) -> None:
    """Raise NotReadyError unless the scenario can run without compiling or building tables."""
    jobs, streets = warming.jobs_of(scenario, parts), scenario.layout.streets
    if _loaded.issuperset(jobs) and (not streets or routing.is_built(streets)):
        return

    async def get_ready() -> None:
        is_saved = not streets or routing.is_built(streets) or routing.is_saved(streets)
        if not (is_saved and all(map(warming.is_compiled, jobs))):
            city = None if is_saved else str(scenario.load_city().folder)
            await _join(json.dumps([list(parts), scenario.engine_kind, city]))
        await in_thread(prepare_here, scenario, parts)

    raise NotReadyError(get_ready)


async def _join(order: str) -> None:
    if order not in _under_way:
        _under_way[order] = _Preparation(asyncio.create_task(_prepare_apart(order)))
    preparation = _under_way[order]
    preparation.waiting += 1
    try:
        await asyncio.shield(preparation.task)
    finally:
        preparation.waiting -= 1
        if not preparation.waiting:
            del _under_way[order]
            preparation.task.cancel()


async def _prepare_apart(order: str) -> None:
    log.info("Preparing the engine for %s", order)
    command = [sys.executable, "-P", "-m", __name__, order]
    # In a session of its own, so that Ctrl-C reaches only the server, which then ends it.
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        assert process.stdout
        try:
            refusal = await in_thread(process.stdout.read)
            status = await in_thread(process.wait)
        finally:
            if process.returncode is None:
                _end_with_helpers(process.pid)
    if refusal:
        raise unpack_error(json.loads(refusal))
    if status:
        raise RuntimeError(f"The process that prepares the engine ended with status {status}.")


def _end_with_helpers(process_id: int) -> None:
    with suppress(ProcessLookupError):
        if sys.platform == "win32":  # Its helpers finish what they are compiling.
            os.kill(process_id, signal.SIGTERM)
        else:
            os.killpg(process_id, signal.SIGKILL)


def _fill_cache(parts: list[str], kind: list[bool], city: str | None) -> None:
    warming.compile_jobs((part, EngineKind(*kind)) for part in parts)
    if city and (streets := load_city(Path(city)).streets):
        routing.fastest_paths_of(streets)


if __name__ == "__main__":
    when_stdin_closes(lambda: _end_with_helpers(os.getpid()))
    try:
        _fill_cache(*json.loads(sys.argv[1]))
    except OpenhailError as error:
        print(json.dumps(pack_error(error)))
