"""Open ride-hailing sessions, and take over those that an earlier process left on disk."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from openhail_core.errors import OpenhailError
from openhail_core.scenario.settings import Scenario
from openhail_server.fleet.admission import admit_scenario, estimate_memory_bytes
from openhail_server.fleet.session import FleetSession
from openhail_server.journal import DRAFT_SUFFIX, SUFFIX, Journal
from openhail_server.sessions import SessionStore, in_thread
from openhail_server.settings import Settings

log = logging.getLogger(__name__)


async def open_session(store: SessionStore, call: dict[str, Any]) -> FleetSession:
    """Open a session for a validated `open` call."""
    settings = store.settings
    settings.check("max_envs", call.get("num_envs", 1), "num_envs is {}")
    scenario, order, memory_bytes = await in_thread(_plan, call, settings)
    session = store.add(FleetSession(order, memory_bytes, settings))
    folder = _journal_folder(settings)
    journal = Journal(folder / f"{session.id}{SUFFIX}") if folder else None
    try:
        await session.run(session.start, scenario, journal)
    except BaseException:
        await store.remove(session, "failed")
        raise
    return session


def _plan(call: dict[str, Any], settings: Settings) -> tuple[Scenario, dict[str, Any], int]:
    source = call["scenario"]
    scenario = admit_scenario(source, settings, call.get("city_digest"))
    order = call | {"label": call.get("label") or (source if isinstance(source, str) else "")}
    if settings.state_dir is None:
        del order["scenario"]
    else:
        # Written out, so that a replay depends on no bundled file and notices a changed city.
        order["scenario"] = scenario.to_mapping()
        order["city_digest"] = scenario.load_city().digest if scenario.draws_from_city else None
    return scenario, order, estimate_memory_bytes(scenario, call.get("num_envs", 1))


def _journal_folder(settings: Settings) -> Path | None:
    return settings.state_dir / settings.replica if settings.state_dir else None


@contextmanager
def journalled_sessions(store: SessionStore) -> Iterator[None]:
    """Hold the state folder against other servers, and adopt its sessions without replaying."""
    if (folder := _journal_folder(store.settings)) is None:
        yield
        return
    import fcntl  # POSIX only, as journals are

    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (folder / "lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise OpenhailError(
                f"Another server is using {folder}. Stop it, or give this one another "
                "--state-dir or OPENHAIL_REPLICA."
            ) from None
        for draft in folder.glob(f"*{DRAFT_SUFFIX}"):
            draft.unlink()
        for path in folder.glob(f"*{SUFFIX}"):
            _adopt(store, Journal(path))
        log.info("Found %d sessions in %s", len(store), folder)
        yield


def _adopt(store: SessionStore, journal: Journal) -> None:
    # A journal that cannot be read is adopted too, so that its client is told why.
    header = {"order": {}, "bytes": 0, "watch_id": store.new_watch_id()}
    with suppress(OpenhailError, StopIteration):
        header = next(journal.read())
    session = FleetSession(header["order"], header["bytes"], store.settings)  # type: ignore[arg-type]
    session.journal = journal
    store.adopt(session, journal.path.stem, str(header["watch_id"]))
