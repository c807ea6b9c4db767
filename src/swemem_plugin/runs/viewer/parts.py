"""A message as the labelled pieces of text that the terminal and the page both show."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from swemem_plugin.memory.actions import read_reply
from swemem_plugin.memory.core.messages import THINKING_TYPES, Message, parse_arguments, reasoning_of

HEADLINE_LENGTH = 160


class Part(NamedTuple):
    kind: str
    """text, thinking, call, argument or attachment."""
    text: str
    label: str = ""


def parts_of(message: Message) -> Iterator[Part]:
    yield from map(_block, message.get("thinking_blocks") or ())
    if (reasoning := reasoning_of(message)) and not message.get("thinking_blocks"):
        yield Part("thinking", reasoning, "thinking")
    content = message.get("content")
    if isinstance(content, list):
        yield from map(_block, content)
    elif content:
        yield Part("text", content)
    for call in message.get("tool_calls") or ():
        yield Part("call", call["function"]["name"], "call")
        raw = call["function"].get("arguments")
        arguments = parse_arguments(raw)
        for name, value in ({"malformed arguments": raw} if arguments is None else arguments).items():
            yield Part("argument", value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), name)


def _block(block: dict[str, Any]) -> Part:
    if block.get("type") in THINKING_TYPES:
        return Part("thinking", block.get("thinking") or "", block["type"].replace("_", " "))
    return Part("text", block["text"]) if "text" in block else Part("attachment", str(block.get("type")), "attachment")


def headline(reply: Message) -> str:
    """What an assistant's message does, in one line."""
    thought, calls = read_reply(reply)
    action = "; ".join(" ".join([call.head, *call.body]) for call in calls) or thought
    return " ".join(action[: 4 * HEADLINE_LENGTH].split())[:HEADLINE_LENGTH]
