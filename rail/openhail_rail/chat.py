"""Playing tasks with a model behind an OpenAI-compatible chat endpoint."""

import json
import time
from typing import Any

import httpx

from openhail_rail.entrants import Entrant
from openhail_rail.episode import RailEpisode
from openhail_rail.errors import EntrantError
from openhail_rail.views import Json

MAX_TURNS = 12
_REPLY_TIMEOUT_S = 600.0
_RETRY_AFTER_S = (1.0, 4.0, 15.0)
_PASSING_FAULTS = (408, 429, 500, 502, 503, 504)


def chat_entrant(
    base_url: str, model: str, api_key: str | None = None, name: str | None = None
) -> Entrant:
    """`base_url` is what comes before `/chat/completions`, and usually ends in `/v1`."""
    url = base_url.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
    headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}

    def play(episode: RailEpisode, metadata: Json) -> str | None:
        with httpx.Client(headers=headers, timeout=_REPLY_TIMEOUT_S) as client:
            return _converse(client, url, model, episode, metadata)

    description = f"{model}, with the tools and {MAX_TURNS} turns."
    return Entrant(name or model, "model", description, play)


def _converse(
    client: httpx.Client, url: str, model: str, episode: RailEpisode, metadata: Json
) -> str | None:
    tools = [
        {
            "type": "function",
            "function": {
                "name": tool["name"],
                "description": tool["description"],
                "parameters": tool["input_schema"],
            },
        }
        for tool in episode.tools()
    ]
    opening = f"{metadata['description']} You have {MAX_TURNS} turns in which to submit a plan."
    messages: list[Json] = [
        {"role": "system", "content": metadata["instructions"]},
        {"role": "user", "content": opening},
    ]
    for turns_left in reversed(range(MAX_TURNS)):
        message, calls = _ask(client, url, {"model": model, "messages": messages, "tools": tools})
        messages.append(message)
        for call_id, tool, arguments in calls:
            answer = _answer(episode, tool, arguments)
            if episode.done:
                return None
            messages.append({"role": "tool", "tool_call_id": call_id, "content": answer})
        if turns_left == 1:
            messages.append({"role": "user", "content": "This is your last turn: submit a plan."})
        elif not calls:
            messages.append({"role": "user", "content": "Use the tools; end with submit_plan."})
    return f"No plan was submitted in {MAX_TURNS} turns."


def _answer(episode: RailEpisode, tool: str, arguments: Any) -> str:
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments or "{}")
        except (ValueError, RecursionError) as error:
            return f"Error: the arguments are not valid JSON: {error}"
    result = episode.call_tool(tool, arguments)
    return f"Error: {result.error}" if result.error else json.dumps(result.data, ensure_ascii=False)


def _ask(client: httpx.Client, url: str, body: Json) -> tuple[Json, list[tuple[str, str, Any]]]:
    """Return the model's message, and the id, tool and arguments of each of its calls."""
    response = _post(client, url, body)
    try:
        message = response.json()["choices"][0]["message"]
        calls = [
            (call["id"], call["function"]["name"], call["function"].get("arguments"))
            for call in message.get("tool_calls") or []
        ]
    except (ValueError, LookupError, TypeError, AttributeError):
        raise EntrantError(f"{url} sent no chat completion: {response.text[:300]!r}") from None
    # Endpoints refuse some of their own empty fields when these come back to them.
    return {"content": "", **{key: value for key, value in message.items() if value}}, calls


def _post(client: httpx.Client, url: str, body: Json) -> httpx.Response:
    """An endpoint's failure stops the run: scoring it 0 would blame the model."""
    for wait_s in (*_RETRY_AFTER_S, None):
        try:
            response = client.post(url, json=body)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise EntrantError(f"Cannot reach {url}: {error}") from error
        if response.status_code not in _PASSING_FAULTS or wait_s is None:
            break
        time.sleep(wait_s)
    if not response.is_success:
        raise EntrantError(f"{url} answered {response.status_code}: {response.text[:300]!r}")
    return response
