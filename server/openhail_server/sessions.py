"""Sessions of every kind: their ids, their turns, the limits they share, and their reaping."""

import asyncio
import logging
import secrets
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar, TypeVar

from openhail_core.wire.errors import CapacityError, LimitError, SessionLostError
from openhail_server import metrics
from openhail_server.settings import Settings

log = logging.getLogger(__name__)

Result = TypeVar("Result")
Kind = TypeVar("Kind", bound="Session")

# Threads start only when needed. There are many more than cores, so that a short call does not
# queue behind other sessions' long ones.
_WORKERS = ThreadPoolExecutor(128, "openhail")
# A client that reconnects may leave a half-open socket behind each time.
_MOST_CONNECTIONS = 4


def in_thread(work: Callable[..., Result], *arguments: Any) -> asyncio.Future[Result]:
    return asyncio.get_running_loop().run_in_executor(_WORKERS, work, *arguments)


class Session:
    """The state behind one id. Subclasses hold an environment, and touch it only through `run`."""

    kind: ClassVar[str] = "session"

    def __init__(self, memory_bytes: int) -> None:
        self.id = ""  # Secret: whoever has it drives the session.
        self.watch_id = ""  # Public: for logs and read-only pages.
        self.memory_bytes = memory_bytes
        self.closed = False
        self.touch()
        self._turn = asyncio.Lock()
        self._connections: list[Callable[[], None]] = []

    def touch(self) -> None:
        """Put off reaping."""
        self.last_used_s = time.monotonic()

    def is_free(self) -> bool:
        """Whether the event loop may touch the session now, until it next yields."""
        return not (self._turn.locked() or self.closed)

    async def run(
        self, work: Callable[..., Result], *arguments: Any, short: bool = False
    ) -> Result:
        """Do `work` while nothing else touches this session.

        It runs on a thread, unless it is known to be `short`: about a millisecond at most, which
        the event loop can spare, and of which the hop to a thread would be a large part.
        """
        if short and self.is_free():
            return work(*arguments)
        await self._turn.acquire()
        if self.closed:
            self._turn.release()
            raise SessionLostError("The session has been closed.")
        running = in_thread(work, *arguments)
        # A thread cannot be cancelled, so the turn ends with the work and not with its caller.
        running.add_done_callback(lambda _: self._turn.release())
        return await asyncio.shield(running)

    def attach(self, hang_up: Callable[[], None]) -> None:
        """Count a connection. `hang_up` is called if the session ends or has too many."""
        self._connections.append(hang_up)
        if len(self._connections) > _MOST_CONNECTIONS:
            self._connections.pop(0)()

    def detach(self, hang_up: Callable[[], None]) -> None:
        if hang_up in self._connections:
            self._connections.remove(hang_up)
            self.touch()

    def release(self) -> None:
        """Free what the session holds. Called once, after its last piece of work."""

    def is_abandoned(self, settings: Settings) -> bool:
        patience_s = settings.connected_timeout_s if self._connections else settings.idle_timeout_s
        if self._turn.locked():
            self.touch()
        return time.monotonic() - self.last_used_s > patience_s

    async def end(self) -> None:
        self.closed = True
        while self._connections:
            self._connections.pop()()
        async with self._turn:
            self.release()


class SessionStore:
    """Used from the event loop only."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._sessions: dict[str, Session] = {}
        self._watched: dict[str, Session] = {}
        metrics.SESSIONS.set_function(self.__len__)
        metrics.SESSION_MEMORY.set_function(self.memory_bytes)

    def __len__(self) -> int:
        return len(self._sessions)

    def __iter__(self) -> Iterator[Session]:
        return iter(list(self._sessions.values()))

    def memory_bytes(self) -> int:
        return sum(session.memory_bytes for session in self)

    def add(self, session: Kind) -> Kind:
        """Admit a session and give it its ids. Do this before allocating its memory."""
        check = self.settings.check
        check("max_memory_bytes", session.memory_bytes, "The session needs {} bytes", LimitError)
        check("max_sessions", len(self) + 1, "This would be session number {}", CapacityError)
        total_bytes = self.memory_bytes() + session.memory_bytes
        check("max_memory_bytes", total_bytes, "All sessions would need {} bytes", CapacityError)
        self.adopt(session, self._new_id(16), self.new_watch_id())
        metrics.SESSIONS_OPENED.labels(session.kind).inc()
        log.info("Opened %s session %s; %d open", session.kind, session.watch_id, len(self))
        return session

    def adopt(self, session: Session, session_id: str, watch_id: str) -> None:
        """Hold a session that an earlier process admitted."""
        session.id, session.watch_id = session_id, watch_id
        self._sessions[session_id] = self._watched[watch_id] = session

    def new_watch_id(self) -> str:
        return self._new_id(8)

    def _new_id(self, random_bytes: int) -> str:
        return f"{self.settings.replica}-{secrets.token_hex(random_bytes)}"

    def get(self, session_id: str, kind: type[Kind]) -> Kind:
        """Find a session for its driver, which counts as use."""
        session = self._sessions.get(session_id)
        if not isinstance(session, kind):
            restart = "" if self.settings.state_dir else " lost in a restart without --state-dir,"
            raise SessionLostError(
                f"This server has no such session. It was closed,{restart} or reaped after "
                f"{self.settings.idle_timeout_s:g} s of silence. Its episode cannot go on."
            )
        session.touch()
        return session

    def watched(self, watch_id: str, kind: type[Kind]) -> Kind:
        """Find a session for an onlooker, which does not keep it alive."""
        session = self._watched.get(watch_id)
        if not isinstance(session, kind):
            raise SessionLostError("This server has no such session to watch; it may have ended.")
        return session

    async def remove(self, session: Session, reason: str = "closed") -> None:
        if self._sessions.pop(session.id, None) is None:
            return
        del self._watched[session.watch_id]
        metrics.SESSIONS_ENDED.labels(reason).inc()
        log.info("Ended session %s (%s); %d open", session.watch_id, reason, len(self))
        await asyncio.shield(session.end())

    async def reap_forever(self) -> None:
        settings = self.settings
        while True:
            await asyncio.sleep(min(settings.idle_timeout_s, settings.connected_timeout_s, 40) / 4)
            for session in self:
                try:
                    if session.is_abandoned(settings):
                        await self.remove(session, "reaped")
                except Exception:
                    log.exception("Session %s was not released", session.watch_id)
