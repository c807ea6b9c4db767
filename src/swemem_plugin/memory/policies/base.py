"""What a policy may read, and what it may propose."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from swemem_plugin.memory.core import markers
from swemem_plugin.memory.core.events import Compress, Event, Trigger
from swemem_plugin.memory.core.messages import Message, Tool
from swemem_plugin.memory.core.view import Item, Turn, View
from swemem_plugin.memory.providers.meter import Meter
from swemem_plugin.memory.providers.tokens import clip_text, count_message, count_text
from swemem_plugin.memory.settings import Settings
from swemem_plugin.memory.settings.base import Endpoint


@dataclass(frozen=True)
class AgentProfile:
    """What a session needs to know about the harness and the agent's model."""

    tools: Sequence[Tool] = ()
    """The harness's own tool schemas."""
    as_text: bool = False
    """The model writes its actions as text, and is sent no schemas."""
    window: int | None = None
    reply_tokens: int | None = None
    """The `max_tokens` that requests ask for."""
    binds_thinking: bool = True
    endpoint: Endpoint | None = None
    """The agent's model, which is also the default summarizer."""
    prepare: Callable[[Message], Message] | None = None
    """The harness's own change to a message, made once, before it is first sent."""


@dataclass
class Context:
    """One run's state. Only the session changes it; a policy sees each of its events applied as it yields them."""

    settings: Settings
    view: View
    meter: Meter
    requery: list[Message] = field(default_factory=list)
    reminded: bool = False
    """The agent has been sent a reminder since the last compression."""

    @property
    def at(self) -> int:
        return self.view.seen

    @property
    def budget(self) -> int:
        return self.view.budget

    @property
    def messages(self) -> list[Message]:
        return self.view.messages + self.requery

    @property
    def size(self) -> int:
        """The next request's tokens, tool schemas included."""
        return self.meter.estimate(self.messages)

    @property
    def left(self) -> int:
        return max(0, self.budget - self.size)

    @property
    def room(self) -> int:
        """What the budget leaves for steps, after the head and the tool schemas."""
        return max(0, self.budget - self.meter.estimate_part(self.messages, len(self.view.steps[0])))

    @property
    def excess(self) -> int:
        """How far the next request could pass the budget. It may be sent when this is not positive."""
        return self.meter.ceiling(self.messages) - self.budget

    def tokens(self, items: Iterable[Item]) -> int:
        count = sum(count_message(item.shown) if isinstance(item, Turn) else count_text(item.text) for item in items)
        return round(count * self.meter.ratio)

    def text_tokens(self, text: str) -> int:
        return round(count_text(text) * self.meter.ratio)

    def compression(
        self, first: int, last: int, content: str, trigger: Trigger, remaining_work: str | None = None, **more: Any
    ) -> Compress:
        """The event that would replace this span now. Check a range from a model with `spans.compression_problem`."""
        summary = markers.summary(first, last, content, self._lost_instructions(first, last, content))
        note = markers.note(self.view.latest_step, remaining_work) if remaining_work else ""
        size, span_tokens = self.size, self.tokens(self.view.span(first, last))
        added = self.text_tokens("\n".join([summary, note, markers.status(first, last, self.budget)]))
        left_after = max(0, self.budget - (size - span_tokens + added))
        return Compress(
            at=self.at,
            first=first,
            last=last,
            trigger=trigger,
            content=markers.encodable(content),
            summary=summary,
            remaining_work=remaining_work and markers.encodable(remaining_work),
            note=note,
            status=markers.status(first, last, left_after),
            span_tokens=span_tokens,
            summary_tokens=self.text_tokens(summary),
            left_before=self.budget - size,
            left_after=left_after,
            reminded=self.reminded,
            **more,
        )

    def _lost_instructions(self, first: int, last: int, content: str) -> str:
        """What the user said during a span adds to the task, so it stays whoever wrote the summary."""
        lost = [text for step, text in self.view.user_words if first <= step <= last and text not in content]
        return clip_text("\n".join(lost), self.room // 10) if lost else ""


class Policy(Protocol):
    def propose(self, context: Context) -> Iterable[Event]:
        """Called once after each new step has its tag, before the safety net."""

    def close(self, context: Context) -> Iterable[Event]:
        """Called when the run ends: stop any work, and report what it cost."""
