"""Playing tasks with a model behind an OpenAI-compatible chat endpoint."""

import json
import math
import re
import warnings
from typing import Any

from openhail_rail.answers import find_plan
from openhail_rail.endpoint import TIMEOUT_S, ContextOverflowError, Endpoint, valid_json
from openhail_rail.entrants import Entrant
from openhail_rail.episode import RailEpisode
from openhail_rail.errors import EntrantError, MalformedPlanError
from openhail_rail.instructions import instructions
from openhail_rail.results import DROPPED_MESSAGES, NO_TOOLS, OVERFLOWED_EARLY
from openhail_rail.text import situation_text
from openhail_rail.transcripts import UNPARSED, Ending, Reply, Transcript
from openhail_rail.views import Json

MAX_TURNS = 12
CONTEXT_ADVICE = (
    "Give the model a context of 32,768 tokens: set OLLAMA_CONTEXT_LENGTH for `ollama serve`, "
    "or --ctx-size for llama-server."
)
# The advised context, less room for a tool's answer and a reply.
_ENOUGH_TOKENS = 24_000
_TRUNCATED = "Your reply was cut off at the limit on its length. Be brief."
_LAST_TURN = "This is your last turn: submit a plan."


def chat_entrant(
    base_url: str,
    model: str,
    api_key: str | None = None,
    name: str | None = None,
    *,
    tools: bool = True,
    max_turns: int = MAX_TURNS,
    max_tokens: int | None = None,
    temperature: float | None = None,
    timeout_s: float = TIMEOUT_S,
) -> Entrant:
    """`base_url` is what comes before `/chat/completions`, and usually ends in `/v1`."""
    if temperature is not None and not 0 <= temperature < math.inf:
        raise EntrantError(f"The temperature is {temperature}; it must be a number, 0 or more.")
    if not 0 < timeout_s <= 1e6:
        raise EntrantError(f"The time-out is {timeout_s} s; it must be above 0, and at most 1e6.")
    endpoint = Endpoint(base_url, model, api_key, max_tokens, temperature, timeout_s)
    conversation = _ToolConversation if tools else _PlainConversation

    def play(episode: RailEpisode, metadata: Json) -> Transcript:
        return conversation(episode, metadata, max_turns).hold(endpoint)

    # An unfinished run is continued only under the same description, so it names every setting.
    description = f"{model}, {'with the tools' if tools else NO_TOOLS} and {max_turns} turns"
    if max_tokens is not None:
        description += f" of at most {max_tokens} tokens"
    if temperature is not None:
        description += f", at temperature {temperature:g}"
    return Entrant(name or model, "model", f"{description}.", play)


class _Conversation:
    tools: list[Json] | None = None

    def __init__(self, episode: RailEpisode, metadata: Json, max_turns: int) -> None:
        self.episode, self.max_turns = episode, max_turns
        self.replies: list[Reply] = []
        self.messages: list[Json] = []
        self.has_dropped = False
        self._open(metadata)

    def _open(self, metadata: Json) -> None:
        raise NotImplementedError

    def _answer(self, message: Json) -> None:
        """Add the model's message, and the answers to it."""
        raise NotImplementedError

    def _say(self, role: str, content: str, **more: Any) -> None:
        self.messages.append({"role": role, "content": content, **more})

    def _remark(self, remark: str) -> None:
        """Add to the last message, since some endpoints refuse a user's straight after a tool's."""
        self.messages[-1]["content"] += f"\n\n{remark}"

    def hold(self, endpoint: Endpoint) -> Transcript:
        for turn in range(1, self.max_turns + 1):
            if turn == self.max_turns:
                self._remark(_LAST_TURN)
            try:
                reply = endpoint.ask(self.messages, self.tools)
            except ContextOverflowError as error:
                return self._end("context_overflow", self._overflow_note(turn, error))
            self.has_dropped |= self._has_shrunk(reply)
            self.replies.append(reply)
            if reply.finish_reason == UNPARSED:
                self._say("assistant", "(a tool call that could not be read)")
                self._say("user", f"Error: your tool call is malformed. {reply.message['error']}")
            else:
                self._answer(reply.message)
            if self.episode.done:
                return self._end("submitted", None)
            if reply.truncated:
                self._remark(_TRUNCATED)
        return self._end("out_of_turns", f"No plan was submitted in {self.max_turns} turns.")

    def _last_counted(self) -> Reply | None:
        return next((reply for reply in reversed(self.replies) if reply.input_tokens), None)

    def _overflow_note(self, turn: int, error: ContextOverflowError) -> str:
        note, last = f"The context overflowed in turn {turn}: {error}", self._last_counted()
        is_early = last and (last.input_tokens or 0) + (last.output_tokens or 0) < _ENOUGH_TOKENS
        return f"{OVERFLOWED_EARLY}. {note}" if is_early else note

    def _has_shrunk(self, reply: Reply) -> bool:
        """Say whether the endpoint read no more than before, though it was sent more."""
        last = self._last_counted()
        if not (last and last.input_tokens and reply.input_tokens):
            return False
        # Chat templates leave out the reasoning that came before a user's last message.
        has_reasoned = any(_has_reasoning(each.message) for each in self.replies)
        may_shrink = has_reasoned and self.messages[-1]["role"] == "user"
        return reply.input_tokens <= last.input_tokens and not may_shrink

    def _end(self, ending: Ending, note: str | None) -> Transcript:
        if self.has_dropped:
            dropped = (
                "The conversation grew but the endpoint's count of input tokens did not, "
                f"so {DROPPED_MESSAGES}. The leaderboard does not rank such a run."
            )
            warnings.warn(f"{dropped} {CONTEXT_ADVICE}", stacklevel=1)
            note = f"{note} {dropped}" if note else dropped
        return Transcript(
            task_id=self.episode.task.task_id,
            ending=ending,
            note=note,
            messages=tuple(self.messages),
            replies=tuple(self.replies),
        )


class _ToolConversation(_Conversation):
    def _open(self, metadata: Json) -> None:
        self.tools = [
            {
                "type": "function",
                "function": {
                    "name": tool["name"],
                    "description": tool["description"],
                    "parameters": tool["input_schema"],
                },
            }
            for tool in self.episode.tools()
        ]
        self._say("system", metadata["instructions"])
        turns = f"You have {self.max_turns} turns in which to submit a plan."
        self._say("user", f"{metadata['description']} {turns}")

    def _answer(self, message: Json) -> None:
        # Endpoints refuse some of their own empty fields when these come back to them. The rest
        # must come back, since some carry a model's reasoning from turn to turn.
        echo: Json = {key: value for key, value in message.items() if value}
        echo["role"] = "assistant"
        # DeepSeek wants this one on every message, even where it is empty or was left out.
        if any(isinstance(each.message.get("reasoning_content"), str) for each in self.replies):
            echo.setdefault("reasoning_content", "")
        if "tool_calls" not in echo:
            self.messages.append({"content": _text_of(message), **echo})
            return self._say("user", "Use the tools; end with submit_plan.")
        calls, echo["tool_calls"] = echo["tool_calls"], []
        self.messages.append({"content": "", **echo})
        for number, call in enumerate(calls):
            name = str(call["function"].get("name"))
            arguments, problem = _read_arguments(call["function"].get("arguments"))
            # Endpoints check a call that comes back, though they did not when it left.
            function = {"name": re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64] or "_"}
            call_id = call.get("id") or f"call{len(self.replies):03}{number:02}"
            repaired = {"id": call_id, "function": function | {"arguments": arguments}}
            echo["tool_calls"].append({"type": "function", **call, **repaired})
            answer = problem or self.episode.call_tool(name, json.loads(arguments)).message
            self._say("tool", answer, tool_call_id=call_id)


class _PlainConversation(_Conversation):
    def _open(self, metadata: Json) -> None:
        self._say("system", instructions(self.episode.pack.line, tools=False))
        self._say("user", f"{situation_text(self.episode.task)}\n\nAnswer with your plan.")

    def _answer(self, message: Json) -> None:
        text = _text_of(message)
        self._say("assistant", text)
        try:
            answer = self.episode.call_tool("submit_plan", {"plan": find_plan(text)}).message
        except MalformedPlanError as error:
            answer = f"Error: {error}"
        self._say("user", answer)


def _has_reasoning(message: Json) -> bool:
    in_fields = message.get("reasoning_content") or message.get("reasoning")
    return bool(in_fields) or "</think>" in _text_of(message)


def _text_of(message: Json) -> str:
    content = message.get("content") or message.get("refusal")
    if isinstance(content, list):
        content = "".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
    return str(content or "(no text)")  # Endpoints refuse a message with nothing in it.


def _read_arguments(given: Any) -> tuple[str, str | None]:
    """Return a JSON object that any endpoint will take back, and what was wrong, if anything."""
    try:
        arguments = json.loads(given.strip() or "{}") if isinstance(given, str) else given
        if arguments is None or isinstance(arguments, dict):
            return valid_json(arguments or {}), None
        problem = 'not a JSON object, such as {"plan": []}'
    except (ValueError, RecursionError) as error:
        problem = f"not valid JSON: {error}"
    return "{}", f"Error: the arguments are {problem}. You sent: {str(given)[:2000]}"
