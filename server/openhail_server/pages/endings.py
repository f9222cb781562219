"""Keeps the last moment of watched sessions, since a script often exits between two looks."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

from openhail_server.pages.views import Story
from openhail_server.sessions.store import Session

_MOST_BYTES = 128 * 2**20
_MOST_ENDINGS = 256


@dataclass(frozen=True)
class Ending:
    """The replies of the stage and frame routes, and the last episodes, the one on show first."""

    stage: bytes
    frame: bytes
    stories: list[Story]

    @property
    def size_bytes(self) -> int:
        return len(self.stage) + len(self.frame) + sum(each.size_bytes for each in self.stories)

    def story(self, episode: int | None) -> Story:
        asked_for = (each for each in self.stories if each.about["episode"] == episode)
        return next(asked_for, self.stories[0])


class Endings:
    """By watch id and member. The oldest make room for newer ones."""

    def __init__(self) -> None:
        self._expected: set[tuple[str, int]] = set()
        self._kept: dict[tuple[str, int], Ending] = {}
        self._lock = threading.Lock()

    def expect(self, session: Session, index: int, end: Callable[[], Ending | None]) -> None:
        """Keep what `end` gives when the session ends."""
        key = session.watch_id, index
        if key not in self._expected:
            self._expected.add(key)
            session.before_release.append(lambda: self._keep(key, end))

    def is_coming(self, watch_id: str, index: int) -> bool:
        return (watch_id, index) in self._expected

    def get(self, watch_id: str, index: int) -> Ending | None:
        return self._kept.get((watch_id, index))

    def _keep(self, key: tuple[str, int], end: Callable[[], Ending | None]) -> None:
        try:
            if ending := end():
                with self._lock:
                    self._kept[key] = ending
                    while len(self._kept) > 1 and self._is_overfull():
                        del self._kept[next(iter(self._kept))]
        finally:
            self._expected.discard(key)

    def _is_overfull(self) -> bool:
        kept_bytes = sum(ending.size_bytes for ending in self._kept.values())
        return len(self._kept) > _MOST_ENDINGS or kept_bytes > _MOST_BYTES
