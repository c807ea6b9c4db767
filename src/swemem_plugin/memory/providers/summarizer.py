"""The one client for a second model: summarizer, monitor, judge or frozen agent."""

import asyncio
import re
import time
import warnings
from base64 import b64encode
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

from pydantic import SecretStr

from swemem_plugin import SwememError
from swemem_plugin.memory.core.events import Spend
from swemem_plugin.memory.core.messages import Message, reasoning_of, text_of
from swemem_plugin.memory.providers.errors import classify, status_of
from swemem_plugin.memory.providers.models import (
    api_key_of,
    cost_of,
    find_window,
    load_litellm,
    model_info,
    provider_of,
)
from swemem_plugin.memory.providers.replies import Continuation, Reply, message_of, read_reply
from swemem_plugin.memory.providers.tokens import count_message
from swemem_plugin.memory.providers.usage import fills_a_window
from swemem_plugin.memory.providers.worker import WORKER
from swemem_plugin.memory.settings.base import Endpoint
from swemem_plugin.memory.settings.second_model import SummarizerSettings

_THINKING_TOKENS = 8_192
_ADVICE = {401: ": check its api_key", 404: ": check its name, and that api_base ends in /v1"}
_FIRST_RETRY_SECONDS = 0.5
_SMALLEST_WINDOW = 1_024
# Some chat templates write the opening tag themselves.
_THINKING = re.compile(r"\A(?:\s*<think>.*?(?:</think>|\Z)|(?:(?!<think>).)*?\n</think>\n)", re.DOTALL)
_REACHES_THE_SERVER = {"extra_headers", "headers", "api_version", "organization"}
_SHAPES_THE_AGENTS_REPLY = {
    *("tools", "tool_choice", "parallel_tool_calls", "response_format", "stop", "n", "stream", "logprobs"),
    *("max_tokens", "max_completion_tokens", "max_output_tokens", "temperature", "top_p", "timeout", "num_retries"),
    *("thinking", "reasoning", "reasoning_effort", "output_config", "top_k", "top_logprobs", "stream_options"),
    *("include", "text", "truncation", "instructions", "max_tool_calls", "background"),  # The Responses API's own.
}


class SummarizerError(SwememError):
    """A call failed, or its answer is of no use. The provider's words are left out: they can quote a key."""

    status = 0
    """The HTTP status, if the provider refused the call."""


class SummarizerOverflow(SummarizerError):
    """The request was larger than the second model's window. `Summarizer.window` is now lower: try a smaller one."""


@dataclass(frozen=True)
class Answer:
    message: Message
    """The assistant's message, with its `tool_calls` if it made any."""
    cut_off: bool = False
    cost: float = 0.0
    refused: bool = False
    """The model declined, or a filter ended its text."""

    @property
    def shows_thinking(self) -> bool:
        return bool(reasoning_of(self.message) or _THINKING.match(text_of(self.message)))

    @property
    def text(self) -> str:
        """Less the thinking that a server with no reasoning parser leaves in it."""
        return _THINKING.sub("", text_of(self.message)).strip()


def resolve_endpoint(own: Endpoint, agent: Endpoint | None) -> Endpoint:
    """Fill in what `own` leaves out from the agent's endpoint, whose key and headers go to no other address."""
    model = own.model or (agent and agent.model)
    if not model:
        raise SwememError("summarizer.model is not set, and there is no agent's model to use in its place.")
    if own.api_key and not api_key_of(own):
        raise SwememError("summarizer.api_key names an environment variable that is not set.")
    if agent and _is_at(agent, model, own):
        shared = agent.kwargs.keys() - _SHAPES_THE_AGENTS_REPLY if model == agent.model else _REACHES_THE_SERVER
        inherited = {key: value for key, value in agent.kwargs.items() if key in shared}
        api_key = own.api_key or agent.api_key
        return Endpoint(model=model, api_base=agent.api_base, api_key=api_key, kwargs=inherited | own.kwargs)
    # Given no key, litellm would send this address the provider's usual variable, which may well be the agent's key.
    api_key = SecretStr("none") if own.api_base and not own.api_key else own.api_key
    return Endpoint(model=model, api_base=own.api_base, api_key=api_key, kwargs=own.kwargs)


def _with_login_as_header(endpoint: Endpoint) -> Endpoint:
    """litellm's HTTP client refuses a URL with `user:password@`, so that goes as the header that it stands for."""
    url = urlsplit(endpoint.api_base or "")
    login, at, host = url.netloc.rpartition("@")
    if not at:
        return endpoint
    basic = {"Authorization": f"Basic {b64encode(unquote_to_bytes(login)).decode()}"}
    kwargs = endpoint.kwargs | {"extra_headers": (endpoint.kwargs.get("extra_headers") or {}) | basic}
    return endpoint.model_copy(update={"api_base": url._replace(netloc=host).geturl(), "kwargs": kwargs})


def _is_at(agent: Endpoint, model: str, own: Endpoint) -> bool:
    """Whether the second model is reached at the agent's address."""
    if own.api_base:
        return own.api_base.rstrip("/") == (agent.api_base or "").rstrip("/")
    if model == agent.model:
        return True
    if provider_of(model) != provider_of(agent.model or ""):
        return False
    if agent.api_base and not own.api_key:
        # litellm would send the provider's usual variable, which may hold the agent's key, to the provider itself.
        raise SwememError(
            f"It is unclear whether {model} is on the agent's server. If it is, set summarizer.api_base. "
            "If it is its provider's own, set summarizer.api_key, which may be a $VARIABLE."
        )
    return not agent.api_base


@cache
def _slots(address: str, concurrency: int) -> asyncio.Semaphore:
    """Shared by every run in the process."""
    return asyncio.Semaphore(concurrency)


class Summarizer:
    """Calls are coroutines: `start(summarizer.ask(...))` gives a future, and `wait(...)` its result."""

    def __init__(self, settings: SummarizerSettings, agent: Endpoint | None = None) -> None:
        self.settings = settings
        self.endpoint = _with_login_as_header(resolve_endpoint(settings, agent))
        self.model = str(self.endpoint.model)
        self.window = settings.window
        """None while unknown."""
        self._window_sought = False
        self._seen_thinking = False
        self._started: set[Future[Any]] = set()
        self._spends: deque[Spend] = deque()

    def start[T](self, work: Coroutine[Any, Any, T]) -> Future[T]:
        # litellm leaves a coroutine behind if a call is cancelled as it starts, or is still open at exit.
        warnings.filterwarnings(
            "ignore", r"coroutine '(\w+\.(a|async_)completion\w*|_wait_for_close)' was never awaited"
        )
        future = WORKER.submit(work)
        self._started.add(future)
        future.add_done_callback(self._started.discard)
        return future

    def wait[T](self, work: Coroutine[Any, Any, T]) -> T:
        return self.start(work).result()

    def close(self) -> None:
        """Hang up on every call that is open or waiting."""
        for future in self._started.copy():
            future.cancel()

    def take_spends(self, at: int = 0) -> list[Spend]:
        """One event for each call answered since the last time."""
        return [replace(self._spends.popleft(), at=at) for _ in range(len(self._spends))]

    async def find_window(self) -> int | None:
        """The tokens that a prompt and its answer may fill."""
        if self.window is None and not self._window_sought:
            self._window_sought = True
            self.window = await asyncio.to_thread(find_window, self.endpoint)
        return self.window and self.window - self._thinking_room()

    def _thinking_room(self) -> int:
        """Thinking counts against `max_tokens`, so a model that thinks is given this much more."""
        if not (self._seen_thinking or model_info(self.model).get("supports_reasoning")):
            return 0
        return min(_THINKING_TOKENS, self.window // 4) if self.window else _THINKING_TOKENS

    async def ask(self, messages: Sequence[Message], purpose: str, *, max_tokens: int, **parameters: Any) -> Answer:
        """`parameters`, such as `tools`, go to litellm. Raises `SummarizerError`."""
        room = self._thinking_room()
        answer = await self._call(messages, purpose, max_tokens + room, parameters)
        self._seen_thinking |= answer.shows_thinking
        if not (answer.cut_off and answer.shows_thinking) or room:
            return answer
        again = await self._call(messages, purpose, max_tokens + self._thinking_room(), parameters)
        return replace(again, cost=answer.cost + again.cost)

    async def _call(
        self, messages: Sequence[Message], purpose: str, max_tokens: int, parameters: dict[str, Any]
    ) -> Answer:
        request = {
            "temperature": 0,
            "drop_params": True,
            "max_tokens": max_tokens,
            **{key: value for key, value in parameters.items() if value is not None},
            **self.endpoint.kwargs,
            "model": self.model,
            "api_base": self.endpoint.api_base,
            "api_key": api_key_of(self.endpoint),
            "messages": [dict(message) for message in messages],
            "timeout": self.settings.timeout,
            "max_retries": 0,
        }
        window = self.window
        try:
            answer, reply = await self._send(partial(load_litellm().acompletion, **request), purpose)
        except SummarizerOverflow:
            raise self._overflow((sum(map(count_message, messages)) + max_tokens) * 2 // 3, window) from None
        prompt, written = reply.usage.prompt_tokens or 0, reply.usage.completion_tokens or 0
        is_full = fills_a_window(reply.usage) or (window and prompt + written >= 0.95 * window)
        if answer.cut_off and written < 0.9 * request["max_tokens"] and is_full:  # vLLM clamps a reply to its window.
            ours = sum(map(count_message, messages)) / max(1, prompt)
            raise self._overflow(min(int((prompt + written) * min(1, ours)), (window or 2**40) * 9 // 10), window)
        return answer

    async def continue_request(
        self, continuation: Continuation, messages: list[Message], max_tokens: int, changes: dict[str, Any]
    ) -> Answer:
        """The answer to the agent's last request with `messages` after it. Only options that would spoil it change."""
        options = {key: value for key, value in continuation.options.items() if key not in ("stop", "response_format")}
        if options.get("tool_choice") not in (None, "auto", "none"):
            options["tool_choice"] = "none"
        for cap in options.keys() & {"max_tokens", "max_completion_tokens", "max_output_tokens"}:
            options[cap] = options[cap] and max(options[cap], max_tokens)
        send = partial(continuation.send, [*continuation.prompt, *messages], **options | changes)
        return (await self._send(send, "summary"))[0]

    async def _send(self, send: Callable[[], Awaitable[Any]], purpose: str) -> tuple[Answer, Reply]:
        async with _slots(self.endpoint.api_base or self.model, self.settings.concurrency):
            began = time.monotonic()
            try:
                async with asyncio.timeout(self.settings.timeout):
                    response = await self._retried(send)
            except TimeoutError:
                raise SummarizerError(f"{self.model} did not answer in {self.settings.timeout:g} s") from None
        reply, cost, message = read_reply(response), cost_of(response), message_of(response)
        seconds = round(time.monotonic() - began, 3)
        self._spends.append(
            Spend(at=0, purpose=purpose, model=self.model, usage=reply.usage, cost=cost, seconds=seconds)
        )
        declined = message.get("refusal") or message.get("provider_specific_fields", {}).get("refusal")
        refused = bool(declined) or reply.finish_reason in ("content_filter", "refusal")
        return Answer(message, reply.finish_reason == "length", cost, refused), reply

    async def _retried(self, send: Callable[[], Awaitable[Any]]) -> Any:
        load_litellm().suppress_debug_info = True  # Or it prints a banner for each error.
        attempt = 0
        while True:
            try:
                return await send()
            except Exception as error:
                if classify(error) in ("overflow", "size"):
                    raise SummarizerOverflow(f"the request is too large for {self.model}") from None
                status = status_of(error)
                if attempt == self.settings.retries or not (status == 429 or status >= 500):
                    failure = SummarizerError(
                        f"{self.model} failed with {type(error).__name__}{_ADVICE.get(status, '')}"
                    )
                    failure.status = status
                    raise failure from None
            await asyncio.sleep(_FIRST_RETRY_SECONDS * 2**attempt)
            attempt += 1

    def _overflow(self, window: int, believed: int | None) -> SummarizerError:
        """Another try is invited only while the window keeps falling, which bounds the tries."""
        window = max(_SMALLEST_WINDOW, window)
        self.window = min(window, self.window or window)
        kind = SummarizerOverflow if believed is None or window < believed else SummarizerError
        return kind(f"the request is too large for {self.model}")
