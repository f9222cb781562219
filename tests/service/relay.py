"""A TCP relay in front of a test's own server, which fails on request."""

import select
import socket
import socketserver
import threading
from contextlib import suppress

from websockets.protocol import Protocol, Side


def _unmasked(data):
    protocol = Protocol(Side.SERVER)
    protocol.receive_data(data)
    return b"".join(frame.data for frame in protocol.events_received())


class Relay(socketserver.ThreadingTCPServer):
    """Set `fault` to (direction, share, how), and the next message that way is spoilt.

    `direction` is "call" or "reply". That `share` of the bytes gets through, and then the relay
    either does "cut" the connection, or does "stall" it for good without closing it. With
    `after`, the fault waits for a call that holds those bytes.
    """

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), None)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.target = ("127.0.0.1", port)
        self.fault = None
        self.after = None
        self.last_call = b""
        self.faults = 0
        self.reply_bytes = 0
        self.call_messages = 0
        self._over = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def finish_request(self, client, _):
        with suppress(OSError), socket.create_connection(self.target) as upstream:
            for end in (client, upstream):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            routes = {client: (upstream, "call"), upstream: (client, "reply")}
            while True:
                for source in select.select(list(routes), [], [])[0]:
                    sink, direction = routes[source]
                    if not self._pass_on(source.recv(2**20), sink, direction):
                        return

    def _pass_on(self, data, sink, direction):
        if data and direction == "call":
            self.last_call = data
            if self.after and self.after in _unmasked(data):
                self.after = None
        if data and self.fault and not self.after and self.fault[0] == direction:
            (_, share, how), self.fault = self.fault, None
            self.faults += 1
            sink.sendall(data[: int(share * len(data))])
            if how == "stall":
                self._over.wait()
            return False
        self.reply_bytes += len(data) * (direction == "reply")
        self.call_messages += direction == "call"
        sink.sendall(data)
        return bool(data)

    def __exit__(self, *_):
        self._over.set()
        self.shutdown()
        self.server_close()
