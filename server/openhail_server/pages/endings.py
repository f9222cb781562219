"""Keeps the last moment of watched sessions, since a script often exits between two looks."""

import threading
from collections.abc import Callable

from openhail_server.sessions.store import Session

_MOST_BYTES = 32 * 2**20
_MOST_ENDINGS = 256

Replies = dict[str, bytes]


class Endings:
    """By watch id and member. The oldest make room for newer ones."""

    def __init__(self) -> None:
        self._expected: set[tuple[str, int]] = set()
        self._kept: dict[tuple[str, int], Replies] = {}
        self._lock = threading.Lock()

    def expect(self, session: Session, index: int, last_replies: Callable[[], Replies]) -> None:
        """Keep what `last_replies` gives when the session ends."""
        key = session.watch_id, index
        if key not in self._expected:
            self._expected.add(key)
            session.before_release.append(lambda: self._keep(key, last_replies))

    def reply(self, watch_id: str, index: int, name: str) -> bytes | None:
        """Return the kept reply of this name; JSON's null while the session is still ending."""
        if (watch_id, index) in self._expected:
            return b"null"
        return self._kept.get((watch_id, index), {}).get(name)

    def _keep(self, key: tuple[str, int], last_replies: Callable[[], Replies]) -> None:
        try:
            replies = last_replies()
            with self._lock:
                self._kept[key] = replies
                while len(self._kept) > _MOST_ENDINGS or self._kept_bytes() > _MOST_BYTES:
                    del self._kept[next(iter(self._kept))]
        finally:
            self._expected.discard(key)

    def _kept_bytes(self) -> int:
        return sum(len(body) for replies in self._kept.values() for body in replies.values())
