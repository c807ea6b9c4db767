"""Messages in OpenAI's chat shape. They are never changed in place, and unknown fields pass through."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, cast

Message = dict[str, Any]
Tool = dict[str, Any]

FROM_USER = "swemem_from_user"
"""Set in a history message that holds the user's own words. It is never sent."""
MAX_NESTING = 32
"""For a call's arguments. Deeper ones count as malformed, so nothing that walks them runs out of stack."""
THINKING_FIELDS = ("thinking_blocks", "reasoning_details")
REASONING_FIELDS = ("reasoning_content", "reasoning")
"""Reasoning as plain text. vLLM and OpenRouter send the second."""
THINKING_TYPES = ("thinking", "redacted_thinking")
_FROM_THE_USER = re.compile(
    r"Interrupted by user: |The user added a new task: |Commands not executed\. The user rejected |User command: "
)


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: dict[str, Any] | None
    """None when the model's arguments are not a JSON object."""
    id: str | None = None


def parse_arguments(arguments: Any) -> dict[str, Any] | None:
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments)
        except ValueError, RecursionError:
            return None
    return arguments if isinstance(arguments, dict) and not is_nested_beyond(arguments, MAX_NESTING) else None


def is_nested_beyond(value: Any, depth: int) -> bool:
    """Whether JSON-like data has containers more than `depth` levels deep."""
    level = [value]
    for _ in range(depth):
        containers = (one.values() if isinstance(one, dict) else one for one in level)
        if not (level := [item for items in containers for item in items if isinstance(item, dict | list)]):
            return False
    return True


def copied[T](value: T) -> T:
    """A deep copy of JSON-like data, for litellm, which changes what it is given. Several times faster than `copy`."""
    if isinstance(value, dict):
        return cast(T, {key: item if type(item) is str else copied(item) for key, item in value.items()})
    return cast(T, [copied(item) for item in value]) if isinstance(value, list) else value


def calls_of(message: Message) -> list[ToolCall]:
    return [
        ToolCall(call["function"]["name"], parse_arguments(call["function"].get("arguments")), call.get("id"))
        for call in message.get("tool_calls") or ()
    ]


def text_of(message: Message) -> str:
    content = message.get("content")
    if isinstance(content, list):
        return "\n".join(block["text"] for block in content if "text" in block)
    return content or ""


def is_from_the_user(message: Message) -> bool:
    """Whether these are the user's own words, and not an output in that role. mini-swe-agent gives them prefixes."""
    return FROM_USER in message or (message["role"] == "user" and bool(_FROM_THE_USER.match(text_of(message))))


def arguments_of(message: Message) -> Iterator[str]:
    """The decoded values of every call's arguments."""
    for call in message.get("tool_calls") or ():
        raw = call["function"].get("arguments")
        arguments = parse_arguments(raw)
        for value in [raw or ""] if arguments is None else arguments.values():
            yield value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def full_text(message: Message) -> str:
    """What a message says, its calls included."""
    return "\n".join(filter(None, [text_of(message), *arguments_of(message)]))


def with_text_appended(message: Message, text: str) -> Message:
    content = message.get("content") or ""
    if isinstance(content, list):
        return {**message, "content": [*content, {"type": "text", "text": text}]}
    return {**message, "content": f"{content}\n{text}" if content else text}


def with_texts_mapped(message: Message, change: Callable[[str], str]) -> Message:
    """Apply `change` to the content and to each string argument. Signed thinking is left alone."""
    changed = dict(message)
    content = message.get("content")
    if isinstance(content, str):
        changed["content"] = change(content)
    elif content:
        changed["content"] = [
            {**block, "text": change(block["text"])} if "text" in block else block for block in content
        ]
    for name in REASONING_FIELDS:
        if isinstance(message.get(name), str) and not has_thinking(message):
            changed[name] = change(message[name])
    if message.get("tool_calls"):
        changed["tool_calls"] = [_with_arguments_mapped(call, change) for call in message["tool_calls"]]
    return changed


def _with_arguments_mapped(call: dict[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    def visit(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: visit(item) for key, item in value.items()}
        if isinstance(value, list):
            return [visit(item) for item in value]
        return change(value) if isinstance(value, str) else value

    raw = call["function"].get("arguments")
    arguments = parse_arguments(raw)
    # Providers refuse a history whose arguments are not a JSON object.
    changed = visit(arguments if arguments is not None else {"unparsed": str(raw)} if raw else {})
    if changed == arguments:
        return call
    return {**call, "function": {**call["function"], "arguments": json.dumps(changed, ensure_ascii=False)}}


def reasoning_of(message: Message) -> str:
    return next((text for name in REASONING_FIELDS if isinstance(text := message.get(name), str) and text), "")


def has_thinking(message: Message) -> bool:
    """Whether the message holds signed thinking, which Claude binds to everything before it."""
    content = message.get("content")
    return bool(
        message.get("thinking_blocks")
        or any(str(detail.get("format")).startswith("anthropic") for detail in message.get("reasoning_details") or ())
        or (isinstance(content, list) and any(block.get("type") in THINKING_TYPES for block in content))
    )


def has_opaque_reasoning(message: Message) -> bool:
    """Whether the provider may read more reasoning in the message than its text shows."""
    items = message.get("response_items") or ()
    return any(map(message.get, THINKING_FIELDS)) or any(item.get("type") == "reasoning" for item in items)


def is_image(block: dict[str, Any]) -> bool:
    return "image" in str(block.get("type"))


def images_in(messages: Iterable[Message]) -> int:
    return sum(sum(map(is_image, content)) for m in messages if isinstance(content := m.get("content"), list))


def without_thinking(message: Message) -> Message:
    copies = (*REASONING_FIELDS, "provider_specific_fields")
    kept = {key: value for key, value in message.items() if key not in THINKING_FIELDS + copies}
    if isinstance(kept.get("content"), list):
        kept["content"] = [block for block in kept["content"] if block.get("type") not in THINKING_TYPES] or ""
    return kept
