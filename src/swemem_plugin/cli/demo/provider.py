"""An OpenAI-style server on loopback, as strict about its window and about message order as the strictest real ones."""

import json
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from typing import Any, Self

from swemem_plugin.memory.core.cache_marks import without_cache_marks
from swemem_plugin.memory.core.messages import Message, Tool, calls_of
from swemem_plugin.memory.providers.tokens import count_message, count_tools


class Rejected(Exception):
    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


@dataclass
class Received:
    messages: list[Message]
    """Chat messages, without cache marks."""
    tools: list[Tool]
    tokens: int
    body: dict[str, Any]
    headers: dict[str, str]
    rejected: str | None = None


class Provider:
    """`with Provider(model) as provider:` serves `model`, a function from a request to its reply, at `provider.url`."""

    def __init__(self, model: Callable[[Received], Message], window: int | None = None) -> None:
        self.model = model
        self.window = window
        self.received: list[Received] = []

    def __enter__(self) -> Self:
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"provider": self}))
        self._server.socket.listen(256)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    @property
    def answered(self) -> list[Received]:
        return [request for request in self.received if not request.rejected]

    def respond(self, path: str, body: dict[str, Any], headers: dict[str, str]) -> dict[str, Any]:
        if path.endswith("/models"):
            return {"object": "list", "data": [{"id": "loopback", "object": "model", "max_model_len": self.window}]}
        request, reply = self.complete(body["messages"], body.get("tools") or [], body, headers)
        written = count_message(reply)
        finish_reason = reply.pop("finish_reason", "tool_calls" if reply.get("tool_calls") else "stop")
        return {
            "id": f"chatcmpl-{len(self.received)}",
            "object": "chat.completion",
            "created": 0,
            "model": body["model"],
            "choices": [{"index": 0, "message": reply, "finish_reason": finish_reason}],
            "usage": {
                "prompt_tokens": request.tokens,
                "completion_tokens": written,
                "total_tokens": request.tokens + written,
            },
        }

    def complete(
        self, messages: list[Message], tools: list[Tool], body: dict[str, Any], headers: dict[str, str]
    ) -> tuple[Received, Message]:
        messages = [without_cache_marks(message) for message in messages]
        request = Received(messages, tools, self.count(messages, tools), body, headers)
        self.received.append(request)
        try:
            self.check(request)
            return request, {"role": "assistant", "content": None, **self.model(request)}
        except Rejected as rejection:
            request.rejected = str(rejection)
            raise

    def count(self, messages: Sequence[Message], tools: Sequence[Tool]) -> int:
        return count_tools(tools) + sum(map(count_message, messages))

    def check(self, request: Received) -> None:
        if problem := order_problem(request.messages):
            raise Rejected(problem)
        if self.window and request.tokens > self.window:
            raise Rejected(
                f"This model's maximum context length is {self.window} tokens. "
                f"However, your messages resulted in {request.tokens} tokens."
            )


def order_problem(messages: Sequence[Message]) -> str | None:
    """A user message after a result is let pass: the harnesses send one themselves after a malformed reply."""
    if messages[-1]["role"] == "assistant":
        return "The last message is the assistant's."
    for before, message in pairwise(messages):
        if message["role"] == "system" or before["role"] == message["role"] == "assistant":
            return f"Unexpected role {message['role']!r} after {before['role']!r}."
    unanswered: list[str | None] = []
    for message in messages:
        if message["role"] == "tool":
            if not unanswered or message["tool_call_id"] != unanswered.pop(0):
                return f"Result {message['tool_call_id']} does not follow its call."
            continue
        if unanswered:
            break
        calls = calls_of(message)
        if any(call.arguments is None for call in calls):
            return "A call's arguments are not a JSON object."
        unanswered = [call.id for call in calls]
    return f"Call {unanswered[0]} has no result." if unanswered else None


class _Handler(BaseHTTPRequestHandler):
    provider: Provider

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        try:
            status, answer = (
                200,
                self.provider.respond(self.path, body, {k.lower(): v for k, v in self.headers.items()}),
            )
        except Rejected as rejection:
            kind = "invalid_request_error" if rejection.status == 400 else "api_error"
            error = {"message": str(rejection), "type": kind}
            status, answer = rejection.status, {"type": "error", "error": error}
        payload = json.dumps(answer).encode()
        try:
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(payload)))
            self.end_headers()
            self.wfile.write(payload)
        except ConnectionError:
            pass  # The client gave up waiting.

    do_GET = do_POST

    def log_message(self, *message: object) -> None:
        pass
