"""Sessions of every kind: their ids, their turns, the limits they share, and their reaping."""

import asyncio
import copy
import hashlib
import logging
import secrets
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, suppress
from typing import Any, ClassVar, TypeVar

from openhail_core.errors import OpenhailError
from openhail_core.wire.errors import (
    CapacityError,
    LimitError,
    ServerStoppingError,
    SessionLostError,
)
from openhail_server.runtime import metrics
from openhail_server.sessions.threads import SET_UP, in_thread
from openhail_server.settings import Settings

log = logging.getLogger(__name__)

Result = TypeVar("Result")
Kind = TypeVar("Kind", bound="Session")

# A client that reconnects may leave a half-open socket behind each time.
_MOST_CONNECTIONS = 4
_INTERRUPT_EVERY_S = 0.05


class NotReadyError(Exception):
    """Raised by work that has changed nothing, and is to be done again after `get_ready`."""

    def __init__(self, get_ready: Callable[[], Awaitable[None]]) -> None:
        self.get_ready = get_ready


class Session:
    """The state behind one id. Subclasses hold an environment, and touch it only through `run`."""

    kind: ClassVar[str] = "session"

    def __init__(self, memory_bytes: int) -> None:
        self.id = ""  # Secret: whoever has it drives the session.
        self.watch_id = ""  # Public: for logs and read-only pages.
        self.memory_bytes = memory_bytes
        # By name, the bytes of what it shares with other sessions, which count once.
        self.shared_bytes: dict[str, int] = {}
        self.ended_by: OpenhailError | None = None  # what its callers are told from then on
        self.before_release: list[Callable[[], None]] = []  # Run on a thread, in a last turn.
        # Whether a restart has cut the socket of a client that has not called since.
        self.awaits_client = False
        self.touch()
        self._turn = asyncio.Lock()
        self._turn_began_s = 0.0
        self._waiting: asyncio.Timeout | None = None
        self._connections: list[Callable[[], None]] = []

    def touch(self) -> None:
        """Put off reaping."""
        self.last_used_s, self.awaits_client = time.monotonic(), False

    def is_set_up(self) -> bool:
        """Whether its environment is in memory, so that the next call need not build one."""
        return True

    def is_free(self) -> bool:
        """Whether the event loop may touch the session now, until it next yields."""
        return not (self._turn.locked() or self.ended_by)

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
        self._turn_began_s = time.monotonic()
        running = asyncio.create_task(self._work(work, arguments))
        # A thread cannot be cancelled, so the turn ends with the work and not with its caller.
        running.add_done_callback(self._end_turn)
        return await asyncio.shield(running)

    async def _work(self, work: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
        while True:
            self.raise_if_ended()
            try:
                async with AsyncExitStack() as stack:
                    if not self.is_set_up():
                        await self._wait(stack.enter_async_context(SET_UP.turn()))
                    return await in_thread(work, *arguments)
            except NotReadyError as error:
                await self._wait(error.get_ready())
            except Exception:
                self.raise_if_ended()  # which is why the work was interrupted
                raise

    async def _wait(self, awaited: Awaitable[None]) -> None:
        """Wait without taking up a thread, and give up if the session ends."""
        try:
            async with asyncio.timeout(None) as self._waiting:
                await awaited
        except TimeoutError:
            self.raise_if_ended()
            raise
        finally:
            self._waiting = None

    def _end_turn(self, running: asyncio.Future[Any]) -> None:
        if not running.cancelled():
            running.exception()  # The caller may have gone, and asyncio would log this as unread.
        self._turn.release()

    def raise_if_ended(self) -> None:
        if self.ended_by:
            raise copy.copy(self.ended_by) from None

    def busy_s(self) -> float:
        """How long the present piece of work has taken; 0 if there is none."""
        return time.monotonic() - self._turn_began_s if self._turn.locked() else 0.0

    def interrupt(self) -> None:
        """Make work that may take long raise soon. The session is never used afterwards."""

    def attach(self, disconnect: Callable[[], None]) -> None:
        """Count a connection. `disconnect` is called if the session ends or has too many."""
        self._connections.append(disconnect)
        if len(self._connections) > _MOST_CONNECTIONS:
            self._connections.pop(0)()

    def detach(self, disconnect: Callable[[], None]) -> None:
        if disconnect in self._connections:
            self._connections.remove(disconnect)
            self.touch()

    def store_snapshot(self) -> None:
        """Leave the next process nothing to replay. Called once the session has stopped."""

    def release(self) -> None:
        """Free what the session holds. Called once, after its last piece of work."""

    def is_abandoned(self, settings: Settings) -> bool:
        is_connected = self._connections or self.awaits_client
        patience_s = settings.connected_timeout_s if is_connected else settings.idle_timeout_s
        if self._turn.locked():
            self.last_used_s = time.monotonic()
        return time.monotonic() - self.last_used_s > patience_s

    async def stop(self, reason: OpenhailError) -> None:
        """Refuse all further work, and return once that under way has stopped."""
        self.ended_by = self.ended_by or reason
        turn = asyncio.ensure_future(self._turn.acquire())
        while not turn.done():
            # Again and again, since the work may go on to another environment.
            if self._turn.locked():
                self.interrupt()
            if self._waiting and not self._waiting.expired():
                self._waiting.reschedule(0)
            await asyncio.wait([turn], timeout=_INTERRUPT_EVERY_S)
        self._turn.release()

    async def end(self, reason: OpenhailError) -> None:
        while self._connections:
            self._connections.pop()()
        await self.stop(reason)
        try:
            for last_look in self.before_release:
                with suppress(OpenhailError):  # An episode that was interrupted shows nothing.
                    await in_thread(last_look)
        finally:
            self.release()


def _memory_bytes(sessions: set[Session]) -> int:
    shared = {name: size for each in sessions for name, size in each.shared_bytes.items()}
    return sum(each.memory_bytes for each in sessions) + sum(shared.values())


class SessionStore:
    """Used from the event loop only."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._sessions: dict[str, Session] = {}
        self._watched: dict[str, Session] = {}
        # Removed, but their work has yet to stop. They count against the limits until it has.
        self._ending: set[Session] = set()
        metrics.SESSIONS.set_function(self.__len__)
        metrics.SESSION_MEMORY.set_function(self.memory_bytes)

    def __len__(self) -> int:
        return len(self._sessions) + len(self._ending)

    def __iter__(self) -> Iterator[Session]:
        return iter(list(self._sessions.values()))

    def memory_bytes(self, *besides: Session) -> int:
        return _memory_bytes({*self, *self._ending.copy(), *besides})

    def add(self, session: Kind, session_id: str | None = None) -> Kind:
        """Admit a session and give it its ids. Do this before allocating its memory."""
        self.check_memory(session)
        found = "This would be session number {}"
        self.settings.check("max_sessions", len(self) + 1, found, CapacityError)
        self.adopt(session, session_id or self.id_for(secrets.token_bytes()))
        metrics.SESSIONS_OPENED.labels(session.kind).inc()
        log.info("Opened %s session %s; %d open", session.kind, session.watch_id, len(self))
        return session

    def check_memory(self, session: Session) -> None:
        """Refuse a session that does not fit, whether it is new or has grown. For any thread."""
        check, needed_bytes = self.settings.check, _memory_bytes({session})
        check("max_memory_bytes", needed_bytes, "The session needs {} bytes", LimitError)
        total_bytes = self.memory_bytes(session)
        check("max_memory_bytes", total_bytes, "All sessions would need {} bytes", CapacityError)

    def adopt(self, session: Session, session_id: str, watch_id: str | None = None) -> None:
        """Hold a session that an earlier process admitted."""
        # Derived one way from the id, so that it outlasts a restart without being stored.
        watch_id = watch_id or self.id_for(session_id.encode(), digest_bytes=8)
        session.id, session.watch_id = session_id, watch_id
        self._sessions[session_id] = self._watched[watch_id] = session

    def id_for(self, secret: bytes, digest_bytes: int = 16) -> str:
        digest = hashlib.blake2b(secret, digest_size=digest_bytes)
        return f"{self.settings.replica}-{digest.hexdigest()}"

    async def find(self, session_id: str) -> Session | None:
        """Return the session with this id, or None once nothing is left of one that had it."""
        while any(session.id == session_id for session in self._ending):
            await asyncio.sleep(_INTERRUPT_EVERY_S)
        return self._sessions.get(session_id)

    def get(self, session_id: str, kind: type[Kind]) -> Kind:
        """Find a session for its driver, which counts as use."""
        session = self._sessions.get(session_id)
        if not isinstance(session, kind):
            restart = "" if self.settings.state_dir else " lost in a restart without --state-dir,"
            raise SessionLostError(
                f"This server has no such session. It was closed,{restart} ended for a call longer "
                f"than max_call_s ({self.settings.max_call_s:g} s), or reaped after "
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

    async def remove(
        self, session: Session, reason: str = "closed", error: OpenhailError | None = None
    ) -> None:
        """End a session. A call that is under way stops, and raises `error`."""
        if self._sessions.get(session.id) is not session:
            return
        del self._sessions[session.id], self._watched[session.watch_id]
        self._ending.add(session)
        session.ended_by = error or SessionLostError("The session has been closed.")
        await asyncio.shield(self._end(session, reason, session.ended_by))

    async def _end(self, session: Session, reason: str, error: OpenhailError) -> None:
        try:
            await session.end(error)
        finally:
            self._ending.remove(session)
            metrics.SESSIONS_ENDED.labels(reason).inc()
            log.info("Ended session %s (%s); %d open", session.watch_id, reason, len(self))

    async def stop(self) -> None:
        """Stop every session's work for a shutdown, and leave the journals as they are."""
        remedy = (
            "Repeat the call once the server is back."
            if self.settings.state_dir
            else "It has no --state-dir, so once it is back, repeat the call in a new session."
        )
        error = ServerStoppingError(f"The server is stopping; the call was not applied. {remedy}")
        await asyncio.gather(*(session.stop(error) for session in self))

    async def store_snapshots(self) -> None:
        """After `stop`. A journal whose snapshot fails stays as it was, to be replayed."""
        for session in self:
            try:
                await in_thread(session.store_snapshot)
            except (InterruptedError, OpenhailError) as error:
                log.warning("Session %s keeps its journal's calls: %r", session.watch_id, error)

    async def reap_forever(self) -> None:
        settings = self.settings
        periods_s = settings.idle_timeout_s, settings.connected_timeout_s, settings.max_call_s, 40
        while True:
            await asyncio.sleep(min(periods_s) / 4)
            for session in self:
                try:
                    if (busy_s := session.busy_s()) > settings.max_call_s:
                        found = f"The session has been ended, as a call took {busy_s:,.1f} s"
                        error = LimitError.past("max_call_s", settings.max_call_s, found)
                        await self.remove(session, "overdue", error)
                    elif session.is_abandoned(settings):
                        await self.remove(session, "reaped")
                except Exception:
                    log.exception("Session %s was not released", session.watch_id)
