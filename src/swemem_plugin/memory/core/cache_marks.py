"""Anthropic's prompt-cache marks. They are added last, and are no part of the prompt's hash."""

from collections.abc import Mapping, Sequence

from swemem_plugin.memory.core.messages import Message

Mark = Mapping[str, str]
USUAL_MARK: Mark = {"type": "ephemeral"}


def with_cache_marks(messages: Sequence[Message], anchor: int | None, last: int, mark: Mark) -> list[Message]:
    """Mark the system prompt, the `anchor` that the next compression will leave, and the `last` newest results.

    The first two let a compression keep the head cached. Without an anchor, the marks are those that the harness
    would set. Anthropic allows four.
    """
    results = [place for place, message in enumerate(messages) if message["role"] in ("user", "tool")]
    places = set(results[::-1][:last]) if anchor is None else {0, anchor, *results[::-1][: min(last, 2)]}
    return [_marked(message, mark) if place in places else message for place, message in enumerate(messages)]


def _marked(message: Message, mark: Mark) -> Message:
    content = message.get("content")
    if not content:
        return {**message, "cache_control": dict(mark)}
    blocks = content if isinstance(content, list) else [{"type": "text", "text": content}]
    if message["role"] == "tool":
        return {**message, "content": blocks, "cache_control": dict(mark)}
    return {**message, "content": [*blocks[:-1], {**blocks[-1], "cache_control": dict(mark)}]}


def first_mark(messages: Sequence[Message]) -> Mark | None:
    """The first mark that a caller has set, which may ask for a longer lifetime."""
    holders = (one for m in messages for one in (m, *(m["content"] if isinstance(m.get("content"), list) else ())))
    return next((one["cache_control"] for one in holders if isinstance(one, dict) and one.get("cache_control")), None)


def without_cache_marks(message: Message) -> Message:
    """Marking turns text into a list of one block; this turns it back."""
    plain = {key: value for key, value in message.items() if key != "cache_control"}
    if isinstance(plain.get("content"), list):
        blocks = [{key: value for key, value in block.items() if key != "cache_control"} for block in plain["content"]]
        only_text = len(blocks) == 1 and blocks[0].keys() == {"type", "text"}
        plain["content"] = blocks[0]["text"] if only_text else blocks
    return plain
