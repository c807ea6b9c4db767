"""What a policy may read of a run, and the edits that it can make of it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from swemem_plugin.memory.core import markers
from swemem_plugin.memory.core.events import Compress, Rewrite, Trigger
from swemem_plugin.memory.core.messages import Message, Tool
from swemem_plugin.memory.core.view import Item, Turn, View
from swemem_plugin.memory.providers.meter import Meter
from swemem_plugin.memory.providers.models import binds_thinking, find_window
from swemem_plugin.memory.providers.prices import Prices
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
    prices: Prices = Prices()
    endpoint: Endpoint | None = None
    """The agent's model, which is also the default summarizer."""
    prepare: Callable[[Message], Message] | None = None
    """The harness's own change to a message, made once, before it is first sent."""

    @classmethod
    def of_model(cls, endpoint: Endpoint, window: int | None = None, /, **fields: Any) -> Self:
        """The profile that follows from the agent's model, with `fields` laid over it."""
        caps = (endpoint.kwargs.get(name) for name in ("max_tokens", "max_completion_tokens", "max_output_tokens"))
        found = {
            "endpoint": endpoint,
            "window": window or find_window(endpoint),
            "reply_tokens": next(filter(None, caps), None),
            "binds_thinking": binds_thinking(endpoint),
            "prices": Prices.of(endpoint.model),
        }
        return cls(**found | fields)  # type: ignore[arg-type]


@dataclass
class Context:
    """One run's state. Only the session changes it; a policy sees each of its events applied as it yields them."""

    settings: Settings
    view: View
    meter: Meter
    requery: list[Message] = field(default_factory=list)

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
        self,
        first: int,
        last: int,
        content: str,
        trigger: Trigger = "policy",
        remaining_work: str | None = None,
        **more: Any,
    ) -> Compress:
        """The event that would replace this span now. The session checks it before it is applied."""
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
            reminded=self.view.reminded,
            **more,
        )

    def rewrite(self, turn: Turn, content: str) -> Rewrite:
        """The event that would show this text in place of a message's own."""
        return Rewrite(at=self.at, index=turn.index, reason="clip", changes={"content": markers.neutralised(content)})

    def _lost_instructions(self, first: int, last: int, content: str) -> str:
        """What the user said during a span adds to the task, so it stays whoever wrote the summary."""
        lost = [text for step, text in self.view.user_words if first <= step <= last and text not in content]
        return clip_text("\n".join(lost), self.room // 10) if lost else ""
