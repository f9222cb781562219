"""Opens and finds one environment's sessions in the server's store."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from pydantic import TypeAdapter

from openhail_core.errors import OpenhailError, ResetNeededError
from openhail_core.wire.errors import CapacityError
from openhail_server.agents.episodes import AgentSession, Environment, Json
from openhail_server.agents.messages import MOST_NAME_CHARACTERS, reply, tool_reply
from openhail_server.http.decoding import validate
from openhail_server.sessions.journal import DRAFT_SUFFIX, SUFFIX, Journal
from openhail_server.sessions.store import SessionStore

# Neither plain HTTP nor MCP has a moment at which a client leaves. So that their episodes do not
# fill the server, only this many are kept that have ended, or were reset and never stepped.
MOST_SPARE_SESSIONS = 256


class AgentSessions:
    def __init__(self, environment: Environment, store: SessionStore) -> None:
        self.environment = environment
        self.store = store
        self.settings = settings = store.settings
        self.reset_schema: TypeAdapter[Any] = TypeAdapter(environment.reset_type)
        folder = settings.journal_folder
        self._folder = folder / environment.name if folder else None

    def all(self) -> list[AgentSession]:
        return [each for each in self.store if isinstance(each, self.environment.session_type)]

    async def open(self, is_named: bool = False, lasts: bool = True) -> AgentSession:
        """Open a session. One that `lasts` is found again after a restart with a state folder."""
        session = self.environment.new_session()
        session.is_named = is_named
        await self._admit(session)
        if lasts and self._folder:
            session.file = Journal(self._folder / f"{session.id}{SUFFIX}")
            async with self._closing_on_failure(session):
                await session.run(session.write_file)
        return session

    async def _admit(self, session: AgentSession) -> None:
        named = [each for each in self.store if isinstance(each, AgentSession) and each.is_named]
        named.sort(key=lambda each: each.last_used_s)
        ended = [each for each in named if each.done]
        unplayed = [each for each in named if each.episode_id == each.id and not each.step_count]
        spare = ended + unplayed
        for each in spare[: max(len(spare) + 1 - MOST_SPARE_SESSIONS, 0)]:
            await self.store.remove(each, "replaced")
        while True:
            try:
                self.store.add(session)
                return
            except CapacityError:
                if not ended:
                    raise
                await self.store.remove(ended.pop(0), "replaced")

    @asynccontextmanager
    async def _closing_on_failure(self, session: AgentSession) -> AsyncIterator[None]:
        try:
            yield
        except BaseException:
            await self.store.remove(session, "failed")
            raise

    def _named(self, handle: str | None) -> AgentSession | None:
        found = (s for s in self.all() if s.is_named and handle in (s.id, s.episode_id))
        return next(found, None) if handle else None

    def find(self, handle: str) -> AgentSession:
        """Find a session by its id, or by the name of its episode."""
        named = self._named(handle)
        return self.store.get(named.id if named else handle, self.environment.session_type)

    def check_reset(self, options: Any) -> Json:
        checked = validate(self.reset_schema, options, self.settings)
        return {key: value for key, value in checked.items() if value is not None}

    async def start(self, options: Json) -> tuple[AgentSession, Json]:
        """Reset the session that `episode_id` names, or a new one."""
        if session := self._named(options.get("episode_id")):
            session.touch()
            return session, await session.reset(options)
        session = await self.open(is_named=True)
        async with self._closing_on_failure(session):
            return session, await session.reset(options)

    async def step(self, session: AgentSession | None, action: Json) -> Json:
        """Answer a validated action with OpenEnv's observation, reward and done."""
        if action.get("type") == "list_tools":
            return reply({"tools": self.environment.tools}, done=bool(session and session.done))
        if session is None:
            raise ResetNeededError("No episode is under way. Reset first, or give its episode_id.")
        name = action["tool_name"][:MOST_NAME_CHARACTERS]
        result = await session.call(name, action.get("arguments") or {})
        return tool_reply(name, result, session.result_format)

    @asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        """Take over the sessions that an earlier process left in the state folder."""
        if self._folder:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            for draft in self._folder.glob(f"*{DRAFT_SUFFIX}"):
                draft.unlink()
            for path in self._folder.glob(f"*{SUFFIX}"):
                session = self.environment.new_session()
                # A damaged file is adopted too, so that its client is told why.
                with suppress(OpenhailError):
                    session.take_over(Journal(path))
                self.store.adopt(session, path.stem)
        yield


def state_of(session: AgentSession | None) -> Json:
    if session is None:
        return {"episode_id": None, "step_count": 0}
    return {"episode_id": session.episode_id, "step_count": session.step_count}
