"""One WebSocket to the server, on the websockets library's sans-I/O protocol."""

import json
import struct
from collections import deque
from contextlib import suppress
from typing import Any, Self
from urllib.parse import urlencode, urlsplit, urlunsplit

import msgpack
from websockets.client import ClientProtocol
from websockets.exceptions import InvalidURI
from websockets.frames import CloseCode, Frame, Opcode
from websockets.http11 import Response
from websockets.protocol import State
from websockets.typing import Subprotocol
from websockets.uri import WebSocketURI, parse_uri

from openhail_client.credentials import malformed_url
from openhail_client.tcp import Stream
from openhail_core.wire import SUBPROTOCOL
from openhail_core.wire.errors import ProtocolError, unpack_error

_SCHEMES = {"http": "ws", "https": "wss", "ws": "ws", "wss": "wss"}
# What a proxy answers while the server behind it restarts.
_PASSING_STATUSES = (502, 503, 504)
_CONNECT_WITHIN_S = 10.0
# The start of a whole binary frame whose length takes two bytes (RFC 6455, section 5.2).
_HEADER = struct.Struct("!HH")
_USUAL_START = 0x827E


def socket_address(url: str, path: str, query: dict[str, str]) -> WebSocketURI:
    try:
        parts = urlsplit(url)
        scheme, path = _SCHEMES[parts.scheme], parts.path.rstrip("/") + path
        joined = "&".join(filter(None, (parts.query, urlencode(query))))
        return parse_uri(urlunsplit((scheme, parts.netloc, path, joined, "")))
    except (AttributeError, KeyError, ValueError, InvalidURI):
        raise malformed_url() from None


class WebSocket:
    """Raises OSError when the connection fails, and an OpenhailError when the server refuses."""

    def __init__(self, stream: Stream, protocol: ClientProtocol) -> None:
        self.stream = stream
        self.limits: dict[str, Any] = {}
        self.replica = ""
        self._protocol = protocol
        self._events: deque[Any] = deque()

    @classmethod
    async def connect(
        cls, kind: type[Stream], address: WebSocketURI, token: str | None, timeout_s: float
    ) -> Self:
        protocol = ClientProtocol(address, subprotocols=[Subprotocol(SUBPROTOCOL)], max_size=None)
        request = protocol.connect()
        if token and not address.user_info:
            request.headers["Authorization"] = f"Bearer {token}"
        protocol.send_request(request)
        within_s = min(timeout_s, _CONNECT_WITHIN_S)
        stream = await kind.connect(address.host, address.port, address.secure, within_s)
        websocket = cls(stream, protocol)
        try:
            stream.set_timeout(timeout_s)
            await stream.send(b"".join(protocol.data_to_send()))
            await websocket._handshake()
        except BaseException:
            stream.close()
            raise
        return websocket

    async def _handshake(self) -> None:
        while not self._events:
            await self._read()
        response = self._events.popleft()
        if self._protocol.handshake_exc:
            raise _refusal(response)
        greeting = await self.receive()
        if "error" in greeting:
            raise unpack_error(greeting)
        self.limits, self.replica = greeting["limits"], greeting["replica"]

    async def exchange(self, data: bytes) -> dict[str, Any]:
        """Send a message and return the next one.

        The usual reply is one frame of middling length, which arrives whole. Reading that here
        takes a tenth off the client's time for a step; the library reads every other case.
        """
        protocol = self._protocol
        if protocol.state is not State.OPEN:
            raise ConnectionError("the server closed the connection")
        protocol.send_binary(data)
        await self.stream.send(b"".join(protocol.data_to_send()))
        if not self._events:
            chunk = await self.stream.receive()
            length = len(chunk) - _HEADER.size
            if length > 0 and _HEADER.unpack_from(chunk) == (_USUAL_START, length):
                return msgpack.unpackb(chunk[_HEADER.size :])
            self._feed(chunk)
        return await self.receive()

    async def close(self) -> None:
        """Send a Close frame, or answer the server's, so that proxies log a normal end."""
        with suppress(OSError):
            if self._protocol.state is State.OPEN:
                self._protocol.send_close(CloseCode.NORMAL_CLOSURE)
            await self.stream.send(b"".join(self._protocol.data_to_send()))
            # Closing with the server's Close frame unread would reset the connection.
            while await self.stream.receive():
                pass

    async def receive(self) -> dict[str, Any]:
        parts = []
        while True:
            while not self._events:
                await self._read()
            frame: Frame = self._events.popleft()
            if frame.opcode is Opcode.BINARY or frame.opcode is Opcode.CONT:
                parts.append(frame.data)
                if frame.fin:
                    return msgpack.unpackb(b"".join(parts) if len(parts) > 1 else frame.data)
            elif frame.opcode is Opcode.PING:
                await self.stream.send(b"".join(self._protocol.data_to_send()))
            elif frame.opcode is Opcode.CLOSE:
                raise ConnectionError(f"the server closed it: {self._protocol.close_rcvd}")

    async def _read(self) -> None:
        protocol = self._protocol
        if problem := protocol.parser_exc or protocol.handshake_exc:
            raise ConnectionError(f"the reply is not a WebSocket's: {problem}")
        self._feed(await self.stream.receive())

    def _feed(self, data: Any) -> None:
        protocol = self._protocol
        if data:
            protocol.receive_data(data)
        else:
            protocol.receive_eof()  # which may be what ends the body of a refusal
        self._events += protocol.events_received()
        if not data and not self._events:
            raise ConnectionError("the connection was closed")


def _refusal(response: Response) -> Exception:
    status = f"HTTP {response.status_code} {response.reason_phrase}"
    if response.status_code in _PASSING_STATUSES:
        return ConnectionError(status)
    try:
        return unpack_error(json.loads(response.body))
    except (ValueError, KeyError, TypeError):
        return ProtocolError(
            f"The WebSocket was refused with {status}. Check that the URL is an OpenHail "
            "server's, and that any proxy on the way passes WebSockets."
        )
