"""Steps as flat text for a second model. Sent as chat turns, they would invite it to make the agent's next move."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from swemem_plugin.memory.actions import command_of, readable_text, split_action
from swemem_plugin.memory.core import markers
from swemem_plugin.memory.core.messages import Message, is_from_the_user, text_of
from swemem_plugin.memory.providers.tokens import clip_text, count_text

_LONGEST_TEXT = 8_192
"""What the agent itself sees of one output at a budget of 32,768."""


@dataclass(frozen=True)
class Step:
    number: int
    messages: Sequence[Message]
    """The assistant's message, then its results."""
    tokens: int | None = None
    """Its size in the agent's prompt, for a reader that chooses a span."""

    @property
    def first(self) -> int:
        return self.number

    last = first

    def text(self, limit: int) -> str:
        """Within `limit` tokens. Each part is clipped on its own, so a long output never crowds out the command."""
        parts = [(name, text) for name, text in self._parts() if text.strip()]
        each = min(_LONGEST_TEXT, limit)
        if sum(min(count_text(text), each) for _, text in parts) > limit:
            each = limit // len(parts)
        body = "".join(f"<{name}>\n{markers.neutralised(clip_text(text, each))}\n</{name}>\n" for name, text in parts)
        return f'<step number="{self.number}"{_size(self.tokens)}>\n{body}</step>'

    def _parts(self) -> Iterator[tuple[str, str]]:
        for message in self.messages:
            if message["role"] != "assistant":
                yield "user" if is_from_the_user(message) else "output", readable_text(message)
            elif message.get("tool_calls"):
                yield "thought", text_of(message)
                for call in message["tool_calls"]:
                    yield "action", f"{call['function']['name']}: {command_of({'tool_calls': [call]})}"
            else:
                yield from zip(("thought", "action"), split_action(text_of(message)), strict=True)


@dataclass(frozen=True)
class Recap:
    """A summary that stands for steps `first` to `last`."""

    first: int
    last: int
    content: str
    tokens: int | None = None

    def text(self, limit: int) -> str:
        content = markers.neutralised(clip_text(self.content, limit))
        return f'<summary steps="{self.first}-{self.last}"{_size(self.tokens)}>\n{content}\n</summary>'


Passage = Step | Recap


def _size(tokens: int | None) -> str:
    return "" if tokens is None else f' tokens="{tokens}"'


def task_of(head: Sequence[Message]) -> str:
    """The last message before step 1. The system prompt and the demonstrations are of no use to a second model."""
    return markers.encodable(text_of(head[-1]))
