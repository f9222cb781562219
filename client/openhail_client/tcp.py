"""TCP, blocking or on asyncio, behind one interface.

The client is written once, as coroutines. A `BlockingStream` waits without ever suspending, so
`run_sync` runs those coroutines to their end with no event loop and no thread.
"""

import asyncio
import select
import socket
import ssl
import threading
import time
from collections.abc import Coroutine
from contextlib import suppress
from functools import cached_property
from typing import Any, Self, TypeVar

from openhail_core.wire.polling import BusyPoll

Result = TypeVar("Result")

_READ_BYTES = 128 * 1024


def run_sync(coroutine: Coroutine[Any, Any, Result]) -> Result:
    try:
        coroutine.send(None)
    except StopIteration as done:
        return done.value
    coroutine.close()
    raise TypeError("An asyncio environment cannot do this; use its snapshot() and restore().")


class BlockingLock:
    def __init__(self) -> None:
        self._lock = threading.Lock()

    async def __aenter__(self) -> None:
        self._lock.acquire()

    async def __aexit__(self, *_: object) -> None:
        self._lock.release()


class BlockingStream:
    new_lock = BlockingLock

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._buffer = memoryview(bytearray(_READ_BYTES))
        self._busy_poll = BusyPoll()

    @classmethod
    async def connect(cls, host: str, port: int, secure: bool, timeout_s: float) -> Self:
        connection = socket.create_connection((host, port), timeout_s)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if secure:
            connection = ssl.create_default_context().wrap_socket(connection, server_hostname=host)
        return cls(connection)

    @staticmethod
    async def sleep(seconds: float) -> None:
        time.sleep(seconds)

    def set_timeout(self, timeout_s: float) -> None:
        self._socket.settimeout(timeout_s)

    async def send(self, data: bytes) -> None:
        self._socket.sendall(data)

    async def receive(self) -> Any:
        """Return what has come, valid until the next call; empty at the end of the stream."""
        self._busy_poll.begin()
        while self._busy_poll.goes_on() and not self._readable.poll(0):
            pass
        length = self._socket.recv_into(self._buffer)
        self._busy_poll.end()
        return self._buffer[:length]

    @cached_property
    def _readable(self) -> "select.poll":
        readable = select.poll()
        readable.register(self._socket, select.POLLIN)
        return readable

    def close(self) -> None:
        self._socket.close()


class AsyncioStream:
    new_lock = asyncio.Lock
    sleep = staticmethod(asyncio.sleep)

    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, timeout_s: float
    ) -> None:
        self._reader, self._writer, self._timeout_s = reader, writer, timeout_s
        self._loop = asyncio.get_running_loop()

    @classmethod
    async def connect(cls, host: str, port: int, secure: bool, timeout_s: float) -> Self:
        async with asyncio.timeout(timeout_s):
            return cls(*await asyncio.open_connection(host, port, ssl=secure or None), timeout_s)

    def set_timeout(self, timeout_s: float) -> None:
        self._timeout_s = timeout_s

    async def send(self, data: bytes) -> None:
        if asyncio.get_running_loop() is not self._loop:
            raise ConnectionError("the connection belongs to an earlier event loop")
        # No wait for the buffer to drain: one call is out at a time, and its reply comes later.
        self._writer.write(data)

    async def receive(self) -> Any:
        async with asyncio.timeout(self._timeout_s):
            return await self._reader.read(_READ_BYTES)

    def close(self) -> None:
        with suppress(RuntimeError):  # The loop may be closed.
            self._writer.transport.abort()


Stream = BlockingStream | AsyncioStream
