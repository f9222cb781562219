"""OpenEnv's endpoints: `rail_ops` at the root, and ride-hailing under `/openhail`."""

from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response, WebSocket
from pydantic import TypeAdapter

from openhail_core.errors import ResetNeededError
from openhail_server.agents import messages, task_api
from openhail_server.agents.episodes import AgentSession, Environment, Json
from openhail_server.agents.fleet import fleet_environment
from openhail_server.agents.mcp_endpoint import McpEndpoint
from openhail_server.agents.messages import EpisodeChoice, EpisodeState, ToolReply, ToolStep
from openhail_server.agents.rail import rail_environment
from openhail_server.agents.sessions import AgentSessions, state_of
from openhail_server.agents.websocket import serve_socket
from openhail_server.http import health
from openhail_server.http.decoding import read_body, validate
from openhail_server.http.encoding import respond
from openhail_server.http.errors import handle_errors
from openhail_server.http.openapi import body, complete_openapi, errors
from openhail_server.service import Service


def install(app: FastAPI, service: Service) -> None:
    _serve(app, service, rail_environment(service.settings))
    # An app of its own, since clients look for /health and /openapi.json under their base URL.
    fleet = fleet_environment(service.sessions)
    inner = FastAPI(title=fleet.name, version=version("openhail"), docs_url=None, redoc_url=None)
    inner.state.service = service
    inner.get("/health")(health.health)
    _serve(inner, service, fleet)
    handle_errors(inner)
    complete_openapi(inner, service)
    app.mount(f"/{fleet.name}", inner)


def _serve(app: FastAPI, service: Service, environment: Environment) -> None:
    sessions = AgentSessions(environment, service.sessions)
    mcp = McpEndpoint(sessions)
    service.lifespans += [sessions.lifespan, mcp.lifespan]
    service.body_types += [environment.reset_type, ToolStep, EpisodeChoice, *task_api.BODY_TYPES]
    app.include_router(_router(sessions, mcp))
    app.include_router(task_api.task_router(sessions))


class HttpEpisodes:
    """Finds the episode that a request means, since OpenEnv's HTTP calls need not name one."""

    def __init__(self, sessions: AgentSessions) -> None:
        self._sessions = sessions
        self._cookie = f"{sessions.environment.name}_episode"
        self._latest_id: str | None = None

    def remember(self, session: AgentSession, response: Response) -> None:
        self._latest_id = session.id
        response.set_cookie(self._cookie, session.id, httponly=True, samesite="strict")

    def named(self, request: Request, call: Json) -> AgentSession | None:
        given = {**request.query_params, **{key: value for key, value in call.items() if value}}
        if not (handle := given.get("session_id") or given.get("episode_id")):
            return None
        session = self._sessions.find(handle)
        if session.id == self._latest_id and request.method == "POST":
            self._latest_id = None  # Its client knows its id, so a stray call is not for it.
        return session

    def meant(self, request: Request, call: Json) -> AgentSession | None:
        """The episode named, else this client's last by its cookie, else the last one reset."""
        if session := self.named(request, call):
            return session
        session_id = request.cookies.get(self._cookie) or self._latest_id
        return self._sessions.find(session_id) if session_id else None


def _router(sessions: AgentSessions, mcp: McpEndpoint) -> APIRouter:
    router = APIRouter(tags=["OpenEnv"], responses=errors(400, 404, 409, 410, 413, 422, 429, 507))
    environment, settings, episodes = (
        sessions.environment,
        sessions.settings,
        HttpEpisodes(sessions),
    )

    async def read(request: Request) -> Any:
        return await messages.read_json(await read_body(request, settings) or b"{}", settings)

    @router.post(
        "/reset", response_model=ToolReply, openapi_extra=body(environment.reset_type, False)
    )
    async def reset_episode(request: Request, private: bool = False) -> Response:
        """Start an episode. Its `episode_id` and `instructions` are in the metadata.

        Only calls that give its id reach a `private` episode.
        """
        session, metadata = await sessions.start(sessions.check_reset(await read(request)))
        response = respond(request, messages.reply({}, metadata))
        if not private:
            episodes.remember(session, response)
        return response

    @router.post("/step", response_model=ToolReply, openapi_extra=body(ToolStep))
    async def step_episode(request: Request) -> Response:
        """List the tools, or call one. A tool's refusal comes in `observation.error`."""
        call = dict[str, Any](validate(messages.STEP, await read(request), settings))
        needs_none = call["action"].get("type") == "list_tools"
        session = (episodes.named if needs_none else episodes.meant)(request, call)
        return respond(request, await sessions.step(session, call["action"]))

    @router.get("/state", response_model=EpisodeState)
    async def episode_state(request: Request, episode_id: str | None = None) -> Response:
        return respond(request, state_of(episodes.meant(request, {"episode_id": episode_id})))

    @router.post("/close", status_code=204, openapi_extra=body(EpisodeChoice, False))
    async def close_episode(request: Request) -> None:
        """Give up an episode's session now, rather than when it is reaped."""
        call = dict(validate(messages.EPISODE_CHOICE, await read(request), settings))
        if (session := episodes.meant(request, call)) is None:
            raise ResetNeededError("No episode is under way.")
        await sessions.store.remove(session)

    @router.get("/metadata")
    async def describe_environment() -> dict[str, str]:
        return {
            "name": environment.name,
            "description": environment.description,
            "version": version("openhail"),
            "author": "OpenHail",
        }

    @router.get("/schema")
    async def describe_messages() -> dict[str, Json]:
        return {
            "action": messages.action_schema(),
            "observation": TypeAdapter(messages.ToolObservation).json_schema(),
            "state": TypeAdapter(EpisodeState).json_schema(),
        }

    @router.post("/mcp")
    async def call_mcp(request: Request) -> Response:
        """MCP over streamable HTTP, and OpenEnv's JSON-RPC calls."""
        return await mcp.answer(request)

    @router.websocket("/ws")
    async def converse(socket: WebSocket) -> None:
        await serve_socket(sessions, socket)

    return router
