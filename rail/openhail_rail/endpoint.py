"""Asking an OpenAI-compatible chat endpoint. The `openai` library does the retrying."""

import json
import re
from typing import Any

import openai

from openhail_rail.errors import EntrantError
from openhail_rail.transcripts import Reply
from openhail_rail.views import Json

RETRIES = 6
_SHOWN_CHARACTERS = 300
# Servers share no error code for this, so it is told by their words.
_OVERFLOW = re.compile(
    r"context[ _](length|size|window|limit)|(prompt|input) is too long|max_new_tokens"
    r"|maximum (model length|prompt length|number of tokens)",
    re.IGNORECASE,
)


class ContextOverflowError(EntrantError):
    """The conversation no longer fits the model's context."""


class Endpoint:
    """One model with its sampling settings. Several threads may ask at once."""

    def __init__(
        self,
        base_url: str,
        model: str,
        api_key: str | None = None,
        max_tokens: int | None = None,
        temperature: float | None = None,
    ) -> None:
        self.url = base_url.strip().rstrip("/").removesuffix("/chat/completions")
        if not re.match(r"https?://[^/]", self.url, re.IGNORECASE):
            raise EntrantError(
                f"The base URL is {base_url!r}; give one such as http://127.0.0.1:11434/v1."
            )
        try:
            # The library insists on a key. Without one, no Authorization header is sent.
            self._client = openai.OpenAI(
                base_url=self.url, api_key=api_key or "none", max_retries=RETRIES
            )
        except Exception as error:  # Its HTTP client's InvalidURL has no narrower base.
            raise EntrantError(f"Cannot reach {self.url}: {error}") from error
        self._settings: Json = {"model": model}
        if not api_key:
            self._settings["extra_headers"] = {"Authorization": openai.omit}
        if temperature is not None:
            self._settings["temperature"] = temperature
        self._cap: Json = {} if max_tokens is None else {"max_tokens": max_tokens}

    def ask(self, messages: list[Json], tools: list[Json] | None) -> Reply:
        """An endpoint's failure stops the run: scoring it 0 would blame the model."""
        cap = self._cap
        request: Json = {"messages": messages, **self._settings, **cap}
        if tools:
            request["tools"] = tools
        try:
            text = self._client.chat.completions.with_raw_response.create(**request).text
        except openai.APIStatusError as error:
            status, text = error.status_code, error.response.text
            if status == 413 or (status != 429 and _OVERFLOW.search(text)):
                raise ContextOverflowError(text[:_SHOWN_CHARACTERS]) from error
            # Some servers know only the older name, and OpenAI's reasoning models only the newer.
            if status == 400 and "max_tokens" in cap and "max_completion_tokens" in text:
                self._cap = {"max_completion_tokens": cap["max_tokens"]}
                return self.ask(messages, tools)
            raise EntrantError(
                f"{self.url} answered {status}: {text[:_SHOWN_CHARACTERS]!r}"
            ) from error
        except openai.APIError as error:
            raise EntrantError(f"Cannot reach {self.url}: {error.__cause__ or error}") from error
        return self._read(text)

    def _read(self, text: str) -> Reply:
        try:
            completion = json.loads(valid_json(json.loads(text, parse_constant=lambda _: None)))
            choice, usage = completion["choices"][0], completion.get("usage") or {}
            calls = choice["message"].get("tool_calls") or []
            if not all(isinstance(call["function"], dict) for call in calls):
                raise TypeError("A tool call has no function.")
            return Reply(
                message=choice["message"],
                finish_reason=choice.get("finish_reason"),
                input_tokens=usage.get("prompt_tokens"),
                output_tokens=usage.get("completion_tokens"),
            )
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            shown = text[:_SHOWN_CHARACTERS]
            if _OVERFLOW.search(text):  # A gateway may pass a refusal on with status 200.
                raise ContextOverflowError(shown) from None
            raise EntrantError(f"{self.url} sent no chat completion: {shown!r}") from None


def valid_json(content: Any) -> str:
    """Write JSON with a ? for each lone surrogate, which can be neither sent nor stored."""
    text = json.dumps(content, ensure_ascii=False, allow_nan=False)
    return text.encode(errors="replace").decode()
