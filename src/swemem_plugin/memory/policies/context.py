"""What a policy may read of a run, and the edits that it can make of it."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from swemem_plugin.memory.core import markers
from swemem_plugin.memory.core.events import Compress, Rewrite, Trigger
from swemem_plugin.memory.core.messages import Message, Tool
from swemem_plugin.memory.core.view import Item, Note, Turn, View, newest_note
from swemem_plugin.memory.providers.meter import Meter
from swemem_plugin.memory.providers.models import binds_thinking, find_window, listed_name
from swemem_plugin.memory.providers.prices import Prices
from swemem_plugin.memory.providers.replies import Continuation
from swemem_plugin.memory.providers.tokens import clip_text, count_message, count_text, unclippable_tokens
from swemem_plugin.memory.settings import Settings
from swemem_plugin.memory.settings.base import Endpoint
from swemem_plugin.memory.workspace import Workspace


@dataclass(frozen=True)
class AgentProfile:
    """What a session needs to know about the harness and the agent's model."""

    tools: Sequence[Tool] = ()
    """The harness's own tool schemas."""
    as_text: bool = False
    """The model writes its actions as text, and is sent no schemas."""
    model: str | None = None
    window: int | None = None
    reply_tokens: int | None = None
    """The `max_tokens` that requests ask for."""
    binds_thinking: bool = False
    prices: Prices = Prices()
    endpoint: Endpoint | None = None
    """The agent's model, which is also the default summarizer."""
    prepare: Callable[[Message], Message] | None = None
    """The harness's own change to a message, made once, before it is first sent."""
    run_command: Callable[[str], str] | None = None
    """Runs a shell line where the agent works, in a process of its own, and gives its output."""

    @classmethod
    def of_model(cls, endpoint: Endpoint, window: int | None = None, /, **fields: Any) -> Self:
        """The profile that follows from the agent's model, with `fields` laid over it."""
        caps = (endpoint.kwargs.get(name) for name in ("max_tokens", "max_completion_tokens", "max_output_tokens"))
        found = {
            "model": endpoint.model,
            "endpoint": endpoint,
            "window": find_window(endpoint, window),
            "reply_tokens": next(filter(None, caps), None),
            "binds_thinking": binds_thinking(endpoint),
            "prices": Prices.of(listed_name(endpoint)),
        }
        return cls(**found | fields)  # type: ignore[arg-type]


@dataclass
class Context:
    """One run's state. Only the session changes it; a policy sees each of its events applied as it yields them."""

    settings: Settings
    view: View
    meter: Meter
    profile: AgentProfile = AgentProfile()
    workspace: Workspace = field(default_factory=Workspace)
    requery: list[Message] = field(default_factory=list)
    """Temporary messages that follow the prompt in the next request alone."""
    answered: list[Message] = field(default_factory=list)
    """The last prompt that the provider accepted."""
    sent_at: float | None = None
    """When the last request went to a provider, by the monotonic clock. None in a replay."""
    continuation: Continuation | None = None
    """Sends the last accepted request again, with more messages. None in a replay."""
    _counts: dict[int, tuple[int, Item]] = field(default_factory=dict)
    """Each item's count, by its identity. The item is held too, so that no other takes its id."""

    @property
    def dormant(self) -> bool:
        """Whether our guidance, tools and tags are still left out. The first clip or compression brings them in."""
        return self.view.dormant

    @property
    def prices(self) -> Prices:
        return self.profile.prices

    @property
    def idle_seconds(self) -> float:
        """How long the provider's cache has gone unused."""
        return 0.0 if self.sent_at is None else time.monotonic() - self.sent_at

    @property
    def changes_tokens(self) -> int:
        """The size of the workspace's changes that the prompt now shows."""
        return self.tokens(item for item in self.view.items if isinstance(item, Note) and item.is_changes)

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
        count, items = 0, list(items)
        for item in items:
            if (known := self._counts.get(id(item))) is None:
                size = count_message(item.shown) if isinstance(item, Turn) else count_text(item.text)
                known = self._counts[id(item)] = size, item
            count += known[0]
        return round(count * self.meter.ratio) + self.meter.hidden(i.message for i in items if isinstance(i, Turn))

    def unclippable(self, turns: Iterable[Turn]) -> int:
        """The tokens of images, and of reasoning that is signed or hidden."""
        messages, meter = [turn.message for turn in turns], self.meter
        is_latest = any(
            message is turn.message for turn in self.view.turns(self.view.latest_step)[:1] for message in messages
        )
        hidden = meter.hidden(messages) + (meter.unmeasured_reasoning(messages) if is_latest else 0)
        return round(sum(map(unclippable_tokens, messages)) * meter.ratio) + hidden

    def text_tokens(self, text: str) -> int:
        return round(count_text(text) * self.meter.ratio)

    def compression(
        self,
        first: int,
        last: int,
        content: str,
        trigger: Trigger = "policy",
        remaining_work: str | None = None,
        kept: str = "",
        **more: Any,
    ) -> Compress:
        """The event that would replace this span now. The session checks it before it is applied."""
        summary = markers.summary(first, last, content, self._lost_instructions(first, last, content))
        note = markers.note(self.view.latest_step, remaining_work) if remaining_work else ""
        newest = newest_note(self.view.items)
        overtaken = newest if newest and remaining_work is None and first <= newest.step <= last else None
        earlier_plan = markers.earlier_plan(overtaken.text) if overtaken else None
        span = [item for item in self.view.span(first, last) if not (isinstance(item, Note) and item.is_changes)]
        size, span_tokens = self.size, self.tokens(span)
        status = markers.status(first, last, self.budget)
        added = self.text_tokens("\n".join([earlier_plan or "", summary, kept, note, status]))
        left_after = max(0, self.budget - (size - span_tokens - self.changes_tokens + added))
        return Compress(
            at=self.at,
            first=first,
            last=last,
            trigger=trigger,
            content=markers.encodable(content),
            summary=summary,
            remaining_work=remaining_work and markers.encodable(remaining_work),
            note=note,
            kept=kept,
            status=markers.status(first, last, left_after),
            earlier_plan=earlier_plan,
            clears_reminders=True,
            span_tokens=span_tokens,
            summary_tokens=self.text_tokens(summary),
            left_before=self.budget - size,
            left_after=left_after,
            reminded=self.view.reminded,
            **more,
        )

    def rewrite(self, turn: Turn, content: str) -> Rewrite:
        """The event that would show this text in place of a message's own."""
        if not (isinstance(turn, Turn) and isinstance(content, str)):
            raise TypeError("rewrite takes a turn from view.turns(step), and a text")
        return Rewrite(at=self.at, index=turn.index, reason="clip", changes={"content": markers.neutralised(content)})

    def _lost_instructions(self, first: int, last: int, content: str) -> str:
        """What the user said during a span adds to the task, so it stays whoever wrote the summary."""
        lost = [text for step, text in self.view.user_words if first <= step <= last and text not in content]
        return clip_text("\n".join(lost), self.room // 10) if lost else ""
