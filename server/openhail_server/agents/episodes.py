"""What the protocols need of an environment and of a session in it."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from openhail_core.errors import OpenhailError, ResetNeededError
from openhail_core.wire.errors import RecoveryError, StorageError
from openhail_rail import ToolResult
from openhail_server.sessions.journal import Journal, storage_error
from openhail_server.sessions.store import Session

Json = dict[str, Any]

ResultFormat = Literal["full", "text", "data"]

_HEADER = (
    "episode_id",
    "step_count",
    "done",
    "is_named",
    "memory_bytes",
    "shared_bytes",
    "result_format",
)
_SESSION_OPTIONS = ("episode_id", "result_format")


class AgentSession(Session):
    """One agent's episodes, one after another. Subclasses give the methods with an underscore.

    With a `file`, the whole state is written there before each call is answered.
    """

    episode_id: str | None = None
    step_count = 0
    done = False
    result_format: ResultFormat = "full"
    # Whether `episode_id` finds this session. On a socket it is only a label, which may repeat.
    is_named = False
    file: Journal | None = None
    _file_is_newer = False

    def _begin(self, options: Json) -> Json:
        """Start an episode and return its metadata, or raise and change nothing."""
        raise NotImplementedError

    def _call(self, name: str, arguments: Json) -> ToolResult:
        raise NotImplementedError

    def _save(self) -> Json:
        raise NotImplementedError

    def _load(self, saved: Json) -> None:
        raise NotImplementedError

    async def reset(self, options: Json) -> Json:
        """Start an episode from validated options, and return its first metadata."""

        def begin() -> Json:
            metadata = self._begin({k: v for k, v in options.items() if k not in _SESSION_OPTIONS})
            unnamed = (self.episode_id or self.id) if self.is_named else str(uuid.uuid4())
            self.episode_id = options.get("episode_id") or unnamed
            self.step_count, self.done = 0, False
            self.result_format = options.get("result_format", "full")
            return {"episode_id": self.episode_id, **metadata}

        return await self.run(self._change, begin)

    async def call(self, name: str, arguments: Json) -> ToolResult:
        """Run a tool. An agent's mistakes come back in the result."""

        def step() -> ToolResult:
            if self.episode_id is None:
                raise ResetNeededError("No episode is under way. Reset first.")
            result = self._call(name, arguments)
            self.step_count += 1
            self.done = result.done
            return result

        return await self.run(self._change, step)

    def _change(self, work: Callable[[], Any]) -> Any:
        self._catch_up()
        header = self._header()
        result = work()
        try:
            self.write_file()
        except StorageError:
            self._set_header(header)
            self._file_is_newer = True  # So the call that could not be kept is forgotten.
            raise
        return result

    def write_file(self) -> None:
        if self.file:
            self.file.start_over(self._header(), self._save() if self.episode_id else {})
            self.file.close()

    def take_over(self, file: Journal) -> None:
        """Continue from an earlier process's file, which the next call reads in full."""
        self.file, self._file_is_newer = file, True
        self._set_header(next(file.read(), {}))

    def _header(self) -> Json:
        return {name: getattr(self, name) for name in _HEADER}

    def _set_header(self, header: Json) -> None:
        vars(self).update({name: header[name] for name in _HEADER if name in header})

    def _catch_up(self) -> None:
        if not (self.file and self._file_is_newer):
            return
        try:
            header, saved = self.file.read()
            if saved:
                self._load(saved)
        except OSError as error:
            raise storage_error(error) from error
        except ValueError as error:
            cause = error if isinstance(error, OpenhailError) else "Its file is damaged."
            raise RecoveryError(f"The session cannot be restored. {cause}") from error
        self._set_header(header)
        self._file_is_newer = False

    def release(self) -> None:
        super().release()
        if self.file:
            self.file.remove()


@dataclass(frozen=True)
class Environment:
    name: str
    description: str
    reset_type: type  # A TypedDict of what a reset takes.
    tools: list[Json]  # Each has a name, a description and an input_schema.
    session_type: type[AgentSession]
    new_session: Callable[[], AgentSession]
    tasks: Callable[[], dict[str, list[Json]]]  # What anyone may know of each task, by split.
