"""A local stand-in for a chat endpoint, which refuses what real ones refuse."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

from openhail_rail import load_pack
from openhail_rail.solutions import load_solutions

OPTIMAL = load_solutions(load_pack().folder)
HANG_UP = object()


@dataclass
class Raw:
    status: int
    body: object = None
    headers: dict = field(default_factory=dict)


def saying(content, **more):
    return {"role": "assistant", "content": content, **more}


def calling(tool, arguments, **more):
    function = {"name": tool, "arguments": arguments}
    call = {"id": f"id-{tool}", "type": "function", "function": function}
    return saying(None, tool_calls=[call], **more)


def submitting(task_id):
    return calling("submit_plan", json.dumps({"plan": OPTIMAL[task_id]}))


def _complaint(messages):
    for earlier, later in pairwise(messages):
        if (earlier["role"], later["role"]) == ("tool", "user"):
            return "A user's message follows a tool's."
    for message in messages:
        calls = message.get("tool_calls", [])
        if not (message["content"] or calls):
            return "A message is empty."
        try:
            parsed = [{**json.loads(call["function"]["arguments"])} for call in calls]
            json.dumps([message, parsed], ensure_ascii=False, allow_nan=False).encode()
        except (ValueError, TypeError) as error:
            return f"A message cannot be parsed: {error}"
    asked = [call["id"] for message in messages for call in message.get("tool_calls", [])]
    answered = [message["tool_call_id"] for message in messages if message["role"] == "tool"]
    return None if asked == answered and all(asked) else "Calls and answers do not match."


class _Handler(BaseHTTPRequestHandler):
    """Answers with the next of the server's `script`, which may be a function of the request.

    A message may carry its completion's `finish_reason` and `usage`.
    """

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        self.server.addressed = self.path, self.headers["Authorization"]
        complaint = _complaint(body["messages"])
        if complaint or not self.server.script:
            answer = Raw(400, complaint or "The script has ended.")
        else:
            answer = self.server.script.pop(0)
        answer = answer(body) if callable(answer) else answer
        if answer is HANG_UP:
            return
        if not isinstance(answer, Raw):
            message = dict(answer)
            usage = {"prompt_tokens": 100 * len(body["messages"]), "completion_tokens": 7}
            choice = {"index": 0, "finish_reason": message.pop("finish_reason", "stop")}
            completion = {"id": "1", "object": "chat.completion", "created": 0, "model": "stand-in"}
            completion["usage"] = message.pop("usage", usage | {"total_tokens": 0})
            answer = Raw(200, completion | {"choices": [choice | {"message": message}]})
        kind, text = "application/json", json.dumps(answer.body)
        if body.get("stream") and answer.status == 200:  # As verifiers asks; in a single chunk.
            chunk = text.replace('"message":', '"delta":').replace(
                ".completion", ".completion.chunk"
            )
            kind, text = "text/event-stream", f"data: {chunk}\n\ndata: [DONE]\n\n"
        self.send_response(answer.status)
        for name, value in {"Content-Type": kind, **answer.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@contextmanager
def stand_in():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.requests, server.script = [], []
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
