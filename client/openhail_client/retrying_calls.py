"""A session that outlasts its connections: calls are numbered, and repeated until answered."""

import logging
import os
import random
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from openhail_client.credentials import Credentials, reveal, was_left_behind
from openhail_client.tcp import BlockingStream, Stream, run_sync
from openhail_client.websocket import WebSocket, socket_address
from openhail_core.errors import OpenhailError
from openhail_core.wire.arrays import pack
from openhail_core.wire.errors import (
    MessageTooLargeError,
    NumberError,
    RecoveryError,
    ServerFaultError,
    ServerUnreachableError,
    SessionLostError,
    UnauthorizedError,
    unpack_error,
)

log = logging.getLogger("openhail_client")

Message = dict[str, Any]
Result = TypeVar("Result")

_LONGEST_PAUSE_S = 1.0
_CLOSE_WITHIN_S = 5.0
# Our own generator, so that a reconnection does not disturb a seeded experiment.
_JITTER = random.SystemRandom()


class _Opening(NamedTuple):
    """An `open` that may have been applied, and so is repeated to the same replica."""

    replica: str
    key: str


class RetryingCaller:
    def __init__(
        self,
        kind: type[Stream],
        concealed: Credentials,
        order: Message,
        timeout_s: float,
        retry_s: float,
    ) -> None:
        self._concealed = concealed
        url, self._token = reveal(concealed)
        address = socket_address(url, "", {})
        self._where = f"{address.host}:{address.port}"
        if not (timeout_s > 0 and retry_s >= 0):
            raise OpenhailError(
                f"timeout_s is {timeout_s} and retry_s is {retry_s}, but the first should be "
                "above 0 and the second 0 or more."
            )
        self._kind, self._url, self._order = kind, url, order
        self._timeout_s, self._retry_s = min(timeout_s, 1e9), retry_s
        self._plan = (concealed, order, timeout_s, retry_s)
        self._lock = kind.new_lock()
        self._process_id = os.getpid()
        self._websocket: WebSocket | None = None
        self._has_connected = False
        self._lost: SessionLostError | None = None
        self._is_unrecoverable = False
        self._call_id = 0
        self._number = 0
        self._is_in_doubt = False  # whether the server may have applied a change unknown to us
        self.session: Message | None = None
        self._opening: _Opening | None = None
        self._is_opening = False  # in the present try

    async def call(self, message: Message) -> Message:
        """Make a call that changes nothing."""
        self._notice_fork()
        async with self._lock:
            return await self._retry(message, dict)

    def call_blocking(self, message: Message) -> Message:
        """Like `call`, but with nothing to await, and also after `close` or in a copy."""
        self._notice_fork()
        if self.session and self._kind is BlockingStream:
            return run_sync(self.call(message))
        # A connection of its own, to this session or else to one that lasts for this call.
        guest = RetryingCaller(BlockingStream, *self._plan)
        guest.session = self.session
        try:
            return run_sync(guest.call(message))
        finally:
            if self.session:
                guest._disconnect()
            else:
                run_sync(guest.close())

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy has the server's address and the order, but not the session."""
        return RetryingCaller, (self._kind, *self._plan)

    async def change(
        self, message: Message, absorb: Callable[[Message], Result], afresh: bool = False
    ) -> Result:
        """Have a change applied exactly once, and return what `absorb` makes of its result.

        A change that starts `afresh` does not depend on what came before it.
        """
        self._notice_fork()
        async with self._lock:
            if afresh:
                await self._clear_doubt()
            was_in_doubt, self._is_in_doubt = self._is_in_doubt, True
            message["number"] = self._number + 1
            try:
                result = await self._retry(message, absorb)
            except NumberError as error:
                advice = "If an earlier call was interrupted, repeat it; otherwise reset."
                raise NumberError(f"{error} {advice}") from None
            except OpenhailError as error:
                if not isinstance(error, ServerUnreachableError | ServerFaultError):
                    self._is_in_doubt = was_in_doubt
                raise
            self._number, self._is_in_doubt = message["number"], False
            return result

    async def _clear_doubt(self) -> None:
        self._lost = None
        if self._is_unrecoverable:
            await self._end_session()
        elif self._is_in_doubt:
            self._number = (await self._retry({"op": "describe"}, dict))["number"]

    async def _retry(self, message: Message, absorb: Callable[[Message], Result]) -> Result:
        if self._lost:
            raise self._lost.with_traceback(None)
        deadline_s, pause_s = None, 0.0
        while True:
            self._is_opening = False
            try:
                websocket = self._websocket or await self._connect(self._timeout_s)
                result = absorb(await self._exchange(websocket, message))
                self._is_unrecoverable = False
                return result
            except RecoveryError as error:
                # The server tries again at each call, so the session is kept until a reset.
                self._is_unrecoverable = True
                raise RecoveryError(
                    f"{error} Repeat the call once that is put right, or reset for a new session."
                ) from None
            except UnauthorizedError as error:
                if not was_left_behind(self._concealed):
                    raise
                raise UnauthorizedError(
                    "This env was pickled in another process, and a pickle never holds the token. "
                    "Set OPENHAIL_TOKEN to the server's token in this one."
                ) from error
            except SessionLostError as error:
                self._forget_session(type(error)(f"{error} A reset will open a new session."))
                raise self._lost or error from None
            except OpenhailError:
                raise
            except OSError as error:
                self._disconnect()
                # A server that greets us and is slow to open may be compiling, for minutes.
                if isinstance(error, TimeoutError) and self._is_opening:
                    deadline_s = None
                if deadline_s is None:
                    log.info("Lost the connection to %s (%r)", self._where, error)
                    deadline_s = time.monotonic() + self._retry_s
                if not self._has_connected or time.monotonic() >= deadline_s:
                    raise self._unreachable(error) from error
            except BaseException:
                # Interrupted: a reply may be half read, or a delta half applied.
                self._disconnect()
                raise
            await self._kind.sleep(pause_s * _JITTER.uniform(0.5, 1))
            pause_s = min(2 * pause_s + 0.02, _LONGEST_PAUSE_S)

    def _unreachable(self, error: OSError) -> ServerUnreachableError:
        reason = error.strerror or str(error) or "timed out"
        if not self._has_connected:
            return ServerUnreachableError(
                f"No OpenHail server answers at {self._where} ({reason}). "
                "Check the URL, or start one with: openhail serve"
            )
        return ServerUnreachableError(
            f"The server at {self._where} has not answered for {self._retry_s:g} s ({reason}). "
            "The call may have been applied; repeating it unchanged is safe."
        )

    async def _connect(self, timeout_s: float) -> WebSocket:
        path = f"/v1/sessions/{self.session['id']}/ws" if self.session else "/v1/ws"
        query = {"replica": self._opening.replica} if self._opening else {}
        address = socket_address(self._url, path, query)
        websocket = self._websocket = await WebSocket.connect(
            self._kind, address, self._token, timeout_s
        )
        self._has_connected = True
        if self.session is None:
            await self._open(websocket)
        return websocket

    async def _open(self, websocket: WebSocket) -> None:
        self._opening = self._opening or _Opening(websocket.replica, secrets.token_hex(16))
        self._is_opening = self._retry_s > 0
        call = {"op": "open", **self._order, "idempotency_key": self._opening.key}
        try:
            self.session = await self._exchange(websocket, call)
        except OpenhailError:
            self._forget_session(None)
            raise
        self._opening, self._is_opening = None, False

    async def _exchange(self, websocket: WebSocket, message: Message) -> Message:
        message["id"] = self._call_id = self._call_id + 1
        data = pack(message)
        if len(data) > (most := websocket.limits["max_message_bytes"]):
            found = f"The message has {len(data):,} bytes"
            raise MessageTooLargeError.past("max_message_bytes", most, found)
        reply = await websocket.exchange(data)
        # A message that the server could not read is refused with no id.
        if "error" in reply and reply["id"] in (self._call_id, None):
            raise unpack_error(reply)
        if reply["id"] != self._call_id:
            raise ConnectionError("the reply is to another call")
        return reply["result"]

    def _disconnect(self) -> None:
        if self._websocket:
            self._websocket.stream.close()
            self._websocket = None

    def _forget_session(self, reason: SessionLostError | None) -> None:
        self._disconnect()
        self.session, self._opening, self._lost = None, None, reason
        self._number, self._is_in_doubt, self._is_unrecoverable = 0, False, False

    def _notice_fork(self) -> None:
        """A forked child shares its parent's socket and session, and must use neither."""
        if self._process_id == os.getpid():
            return
        self._process_id, self._lock = os.getpid(), self._kind.new_lock()
        error = SessionLostError(
            "This episode belongs to the process from which this one was forked. Reset, or "
            "pass the child a pickled copy of the environment."
        )
        self._forget_session(error if self._number else self._lost)

    @property
    def has_episode(self) -> bool:
        self._notice_fork()
        return self._number > 0

    @property
    def is_current(self) -> bool:
        """Whether the last result absorbed is known to be the session's present state."""
        return self.has_episode and not self._is_in_doubt

    async def close(self) -> None:
        """End the session, if the server can be reached at once; otherwise it will be reaped."""
        self._notice_fork()
        async with self._lock:
            await self._end_session()

    async def _end_session(self) -> None:
        within_s = min(self._timeout_s, _CLOSE_WITHIN_S)
        # The first try may only find out that the connection has dropped.
        for _ in range(1 + bool(self._websocket) if self.session or self._opening else 0):
            with suppress(OSError, OpenhailError):
                websocket = self._websocket or await self._connect(within_s)
                websocket.stream.set_timeout(within_s)
                await self._exchange(websocket, {"op": "close"})
                await websocket.close()
                break
            self._disconnect()
        self._forget_session(None)
