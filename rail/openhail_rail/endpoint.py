"""Asking an OpenAI-compatible chat endpoint, and telling its failures from the model's."""

import json
import re
from typing import Any

import openai
import tenacity

from openhail_rail.errors import EntrantError
from openhail_rail.transcripts import UNPARSED, Reply
from openhail_rail.views import Json

RETRIES = 6
TIMEOUT_S = 3600.0
_CONNECT_S = 10.0
_LONGEST_PAUSE_S = 120.0
_SHOWN_CHARACTERS = 300
_TOLD_CHARACTERS = 2000
# Servers share no error codes, so these are told by their words.
_OVERFLOW = re.compile(
    r"context[ _](length|size|window|limit)|(prompt|input) is too long|max_new_tokens"
    r"|maximum (model length|prompt length|number of tokens)",
    re.IGNORECASE,
)
_RATE_LIMIT = re.compile(r"rate[ _-]limit|tokens per (min|day)", re.IGNORECASE)
# Ollama's, Groq's and llama.cpp's, for a tool call that the model garbled.
_UNPARSED = re.compile(
    r"error parsing tool call|tool_use_failed|failed to parse tool call", re.IGNORECASE
)
# OpenRouter's and DeepSeek's, for a reply that they could not finish. Its status is still 200.
_BROKEN_OFF = ("error", "insufficient_system_resource", "aborted")
_KEPT = "The finished attempts are kept: repeat the command to go on."

_back_off = tenacity.wait_exponential(multiplier=0.5) + tenacity.wait_random(0, 0.25)


class ContextOverflowError(EntrantError):
    """The conversation no longer fits the model's context."""


class _PassingError(EntrantError):
    """A failure that another try may not meet. `pause_s` is the endpoint's Retry-After."""

    def __init__(self, message: str, pause_s: float | None = None) -> None:
        super().__init__(f"{message} {_KEPT}")
        self.pause_s = pause_s


def _pause_s(state: tenacity.RetryCallState) -> float:
    asked_s = getattr(state.outcome and state.outcome.exception(), "pause_s", None)
    return _back_off(state) if asked_s is None else min(asked_s, _LONGEST_PAUSE_S)


class Endpoint:
    """One model with its sampling settings. Several threads may ask at once."""

    def __init__(
        self,
        base_url: str,
        model: str,
        api_key: str | None = None,
        max_tokens: int | None = None,
        temperature: float | None = None,
        timeout_s: float = TIMEOUT_S,
    ) -> None:
        self.url = base_url.strip().rstrip("/").removesuffix("/chat/completions")
        if not re.match(r"https?://[^/]", self.url, re.IGNORECASE):
            raise EntrantError(
                f"The base URL is {base_url!r}; give one such as http://127.0.0.1:11434/v1."
            )
        try:
            self._client = openai.OpenAI(
                base_url=self.url,
                api_key=api_key or "none",  # It insists on one. Without a key, none is sent.
                max_retries=0,  # It goes by the status alone, which would give a model free tries.
                timeout=openai.Timeout(timeout_s, connect=_CONNECT_S),
            )
        except Exception as error:  # Its HTTP client's InvalidURL has no narrower base.
            raise EntrantError(f"Cannot reach {self.url}: {error}") from error
        self._timeout_s = timeout_s
        self._settings: Json = {"model": model}
        if not api_key:
            self._settings["extra_headers"] = {"Authorization": openai.omit}
        if temperature is not None:
            self._settings["temperature"] = temperature
        self._cap: Json = {} if max_tokens is None else {"max_tokens": max_tokens}

    @tenacity.retry(
        retry=tenacity.retry_if_exception_type(_PassingError),
        stop=tenacity.stop_after_attempt(1 + RETRIES),
        wait=_pause_s,
        reraise=True,
    )
    def ask(self, messages: list[Json], tools: list[Json] | None) -> Reply:
        """An endpoint's failure stops the run: scoring it 0 would blame the model."""
        cap = self._cap
        request: Json = {"messages": messages, **self._settings, **cap}
        if tools:
            request["tools"] = tools
        try:
            answer = self._client.chat.completions.with_raw_response.create(**request)
        except openai.APIStatusError as error:
            status, text = error.status_code, error.response.text
            # Some servers know only the older name, and OpenAI's reasoning models only the newer.
            if status == 400 and "max_tokens" in cap and "max_completion_tokens" in text:
                self._cap = {"max_completion_tokens": cap["max_tokens"]}
                return self.ask(messages, tools)
            return self._judge(status, text, error.response.headers.get("Retry-After"))
        except openai.APIError as error:
            cause = error.__cause__ or error
            if type(cause).__name__ == "ReadTimeout":  # Another try would take as long.
                raise EntrantError(
                    f"{self.url} took the request, but did not answer in {self._timeout_s:g} s. "
                    f"For a slow model, raise --timeout-s or lower --parallel. {_KEPT}"
                ) from error
            raise _PassingError(f"Cannot reach {self.url}: {str(cause).rstrip('.')}.") from error
        return self._read(answer.text, answer.headers.get("Retry-After"))

    def _judge(self, status: int, text: str, retry_after: str | None) -> Reply:
        """Return a failure that is the model's as its reply, and raise any other."""
        if _UNPARSED.search(text):
            message = {"role": "assistant", "content": None, "error": text[:_TOLD_CHARACTERS]}
            return Reply(
                message=message, finish_reason=UNPARSED, input_tokens=None, output_tokens=None
            )
        shown = text[:_SHOWN_CHARACTERS]
        is_limited = status == 429 or _RATE_LIMIT.search(text)
        if not is_limited and (status == 413 or _OVERFLOW.search(text)):
            raise ContextOverflowError(shown)
        failure = f"{self.url} answered {status}: {shown!r}."
        if status in (408, 409, 429) or status >= 500:
            is_seconds = retry_after and re.fullmatch(r"\d+(\.\d*)?", retry_after)
            raise _PassingError(failure, float(str(retry_after)) if is_seconds else None)
        if status == 413:  # Waiting does not help: this one request is over the limit.
            failure += " The request exceeds your account's rate limit, so raise that limit."
        raise EntrantError(f"{failure} {_KEPT}")

    def _read(self, text: str, retry_after: str | None) -> Reply:
        try:
            completion = json.loads(valid_json(json.loads(text, parse_constant=lambda _: None)))
            if not (error := _error_in(completion)):
                return _reply_in(completion)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            shown = text[:_SHOWN_CHARACTERS]
            if _OVERFLOW.search(text):  # A gateway may pass a refusal on with status 200.
                raise ContextOverflowError(shown) from None
            raise EntrantError(f"{self.url} sent no chat completion: {shown!r}. {_KEPT}") from None
        code = error.get("code") if isinstance(error, dict) else None
        return self._judge(code if isinstance(code, int) else 502, valid_json(error), retry_after)


def _error_in(completion: Json) -> Any:
    """What went wrong after a gateway had sent status 200, if anything did."""
    if completion.get("error"):
        return completion["error"]
    choice = completion["choices"][0]
    if choice.get("error"):
        return choice["error"]
    reason = choice.get("finish_reason")
    is_blank = not any(value for key, value in choice.get("message", {}).items() if key != "role")
    return (reason in _BROKEN_OFF or (is_blank and not reason)) and {"finish_reason": reason}


def _reply_in(completion: Json) -> Reply:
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


def valid_json(content: Any) -> str:
    """Write JSON with a ? for each lone surrogate, which can be neither sent nor stored."""
    text = json.dumps(content, ensure_ascii=False, allow_nan=False)
    return text.encode(errors="replace").decode()
