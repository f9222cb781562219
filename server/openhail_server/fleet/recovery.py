"""Open ride-hailing sessions, and take over those that an earlier process left on disk."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from openhail_core.errors import OpenhailError
from openhail_core.scenario.settings import Scenario
from openhail_server.fleet.admission import admit_scenario, digests_of
from openhail_server.fleet.memory import estimate_memory_bytes, estimate_shared_bytes
from openhail_server.fleet.session import FleetSession
from openhail_server.runtime import metrics
from openhail_server.sessions.journal import DRAFT_SUFFIX, SUFFIX, Journal
from openhail_server.sessions.store import SessionStore
from openhail_server.sessions.threads import SET_UP, in_thread
from openhail_server.settings import Settings


async def open_session(
    store: SessionStore, call: dict[str, Any], by_socket: bool = False
) -> FleetSession:
    """Open a session for a validated `open` call."""
    settings = store.settings
    settings.check("max_envs", call.get("num_envs", 1), "num_envs is {}")
    async with SET_UP.turn():
        scenario, session = await in_thread(_plan, call, settings)
    session_id = None
    if call.get("idempotency_key"):
        # The id follows from the call, so that a repeat finds the session after a restart too.
        session_id = await in_thread(lambda: store.id_for(ascii(call).encode()))
        if isinstance(opened := await store.find(session_id), FleetSession):
            metrics.REPEATS.inc()
            opened.touch()
            return opened
    store.add(session, session_id)
    session.check_memory, session.has_had_socket = store.check_memory, by_socket
    folder = settings.journal_folder
    journal = Journal(folder / f"{session.id}{SUFFIX}") if folder else None
    try:
        await session.run(session.start, scenario, journal)
    except BaseException:
        await store.remove(session, "failed")
        raise
    return session


def _plan(call: dict[str, Any], settings: Settings) -> tuple[Scenario, FleetSession]:
    source = call["scenario"]
    scenario = admit_scenario(source, settings, call)
    order = call | {"label": call.get("label") or (source if isinstance(source, str) else "")}
    order.pop("idempotency_key", None)
    if settings.state_dir is None:
        del order["scenario"]
    else:
        # Written out, so that a replay depends on no bundled file and notices a changed city.
        order["scenario"] = scenario.to_mapping()
        order |= digests_of(scenario)
    session = FleetSession(
        order, estimate_memory_bytes(scenario, call.get("num_envs", 1)), settings
    )
    session.shared_bytes = estimate_shared_bytes(scenario)
    return scenario, session


@contextmanager
def journalled_sessions(store: SessionStore) -> Iterator[None]:
    """Hold the state folder against other servers, and adopt its sessions without replaying."""
    if (folder := store.settings.journal_folder) is None:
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
        yield


def _adopt(store: SessionStore, journal: Journal) -> None:
    # A journal that cannot be read is adopted too, so that its client is told why.
    header: dict[str, Any] = {"order": {}, "bytes": 0}
    with suppress(OpenhailError, StopIteration):
        header = next(journal.read())
    session = FleetSession(header["order"], header["bytes"], store.settings)
    session.journal, session.shared_bytes = journal, header.get("shared_bytes", {})
    session.check_memory = store.check_memory
    session.log_bytes = dict(header.get("log_bytes", ()))
    # An earlier release did not say, so its clients get the longer time-out.
    session.awaits_client = session.has_had_socket = header.get("has_had_socket", True)
    store.adopt(session, journal.path.stem, header.get("watch_id"))
