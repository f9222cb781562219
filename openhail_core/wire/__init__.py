"""What the server and its clients share: the encoding of messages, arrays and errors."""

PROTOCOL_VERSION = 1
SUBPROTOCOL = f"openhail.v{PROTOCOL_VERSION}"
