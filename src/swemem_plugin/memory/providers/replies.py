"""What we keep of a provider's response: chat or Responses, as an object or a dict."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from swemem_plugin.memory.core.dialects import from_mini
from swemem_plugin.memory.core.events import Usage
from swemem_plugin.memory.core.messages import Message


@dataclass(frozen=True)
class Reply:
    usage: Usage = Usage()
    finish_reason: str | None = None
    prompt_ids: list[int] | None = None
    completion_ids: list[int] | None = None
    logprobs: list[float] | None = None


@dataclass(frozen=True)
class Continuation:
    """A request that a provider has answered, and so has cached, and the way to send it again with more messages."""

    send: Callable[..., Awaitable[Any]]
    """Takes the messages, and the options by name."""
    prompt: list[Message]
    options: dict[str, Any]


def message_of(response: Any) -> Message:
    """The assistant's message in a response, in the chat shape."""
    saved = response if isinstance(response, dict) else response.model_dump()
    if "choices" not in saved:
        return from_mini(saved | {"object": "response"})
    return from_mini({"role": "assistant"} | (saved["choices"][0]["message"] if saved["choices"] else {}))


def read_reply(response: Any) -> Reply:
    usage = _at(response, "usage")
    choice = (_at(response, "choices") or [None])[0]
    if choice is None:
        reason = _at(response, "incomplete_details", "reason")
        cached = _at(usage, "input_tokens_details", "cached_tokens")
        counts = Usage(_at(usage, "input_tokens"), _at(usage, "output_tokens"), cached)
        return Reply(counts, "length" if reason == "max_output_tokens" else reason)
    cached = _at(usage, "prompt_tokens_details", "cached_tokens")
    return Reply(
        Usage(_at(usage, "prompt_tokens"), _at(usage, "completion_tokens"), cached),
        _at(choice, "finish_reason"),
        _at(response, "prompt_token_ids"),
        _at(choice, "token_ids") or _at(choice, "provider_specific_fields", "token_ids"),
        [_at(token, "logprob") for token in _at(choice, "logprobs", "content") or ()] or None,
    )


def drop_token_ids(response: Any) -> None:
    """mini saves whole responses, and every prompt's ids would make its file grow quadratically."""
    choice = (_at(response, "choices") or [None])[0]
    extras = _at(choice, "provider_specific_fields")
    for holder, key in [
        (response, "prompt_token_ids"),
        (choice, "token_ids"),
        (choice, "logprobs"),
        (extras, "token_ids"),
    ]:
        if isinstance(holder, dict):
            holder.pop(key, None)
        elif _at(holder, key) is not None:
            setattr(holder, key, None)


def _at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else getattr(value, key, None)
    return value
