"""The journal's events. Each holds the literal text it inserts, so old prompts rebuild without old templates."""

from dataclasses import dataclass, field
from typing import Any, Literal

from swemem_plugin.memory.core.messages import Message, Tool

Trigger = Literal[
    "agent",  # the agent's own `compress` call
    "pressure",  # the monitor's schedule
    "subtask_completion",  # this and the next two: the monitor's judge
    "low_information",
    "focus_degradation",
    "background",
    "digest",  # digest mode's own schedule
    "forced",  # the safety net
    "compact",  # this and the next: mini-swe-agent's own managers, in a run made without the plugin
    "truncate",
    "policy",  # a policy of the user's own
]


@dataclass(frozen=True, kw_only=True)
class Event:
    at: int
    """How many history messages existed. The event applies after them and before the next."""


@dataclass(frozen=True, kw_only=True)
class Start(Event):
    """Always first. The `at` messages before it are the head: system prompt, demonstrations and task."""

    budget: int
    guidance: str
    """Appended to the first message."""
    tools: list[Tool] = field(default_factory=list)
    """Every schema sent, the harness's first. Empty when calls are written as text."""
    window: int | None = None
    dormant: bool = False
    """Requests are the harness's own, with no guidance, tool or tag of ours, until an `Offer`."""


@dataclass(frozen=True, kw_only=True)
class Offer(Event):
    """A dormant run's guidance and tools begin. They take the place of those in `Start`."""

    guidance: str
    tools: list[Tool] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Budget(Event):
    tokens: int
    reason: str


@dataclass(frozen=True, kw_only=True)
class Rewrite(Event):
    """One history message is shown with other values for some fields."""

    index: int
    reason: Literal["clean", "clip", "mask"]
    changes: Message


@dataclass(frozen=True, kw_only=True)
class Tag(Event):
    index: int
    step: int
    left: int
    text: str
    reminder: bool = False


@dataclass(frozen=True, kw_only=True)
class Compress(Event):
    """Eq. 2: steps `first` to `last` give way to `summary`, and `note` and `status` follow the latest step."""

    first: int
    last: int
    trigger: Trigger
    content: str
    summary: str
    """`content` between its markers, with any words of the user's that it left out."""
    remaining_work: str | None = None
    """None for an automatic compression, which keeps the newest note instead."""
    note: str = ""
    """`remaining_work` between its markers."""
    status: str = ""
    kept: str = ""
    """The output that the agent's call named, between its markers. It follows the latest step."""
    changes: str = ""
    """The workspace's changes between their markers. They follow the latest step, and any earlier ones leave."""
    earlier_plan: str | None = None
    """What stands before an automatic summary for a note that its span held. In format 1, that note followed it."""
    clears_reminders: bool = False
    """Reminders to compress leave the steps that stay. In format 1, they did not."""
    analysis: str = ""
    turn: int | None = None
    """Where the agent's call stands in the history. It and its result leave the prompt."""
    span_tokens: int = 0
    summary_tokens: int = 0
    left_before: int = 0
    left_after: int = 0
    reminded: bool = False
    """Whether the agent had seen a reminder since the last compression. A call without one is proactive."""
    detail: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class StripThinking(Event):
    indices: list[int]


@dataclass(frozen=True)
class Usage:
    """As the provider reported it. None is unknown, not zero."""

    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cached_tokens: int | None = None


@dataclass(frozen=True)
class Sample:
    """The server's own token ids. The prompt's are stored as a change from the sample before."""

    shared: int
    """How many ids the prompt shares with the previous sample's prompt and completion."""
    prompt_ids: list[int]
    """The rest of the prompt."""
    completion_ids: list[int]
    logprobs: list[float] | None = None


@dataclass(frozen=True, kw_only=True)
class Call(Event):
    """One request to the agent's model. History message `at` is the reply to the last call made at `at`."""

    hash: str
    size: int
    """Our estimate of the prompt's tokens."""
    usage: Usage = Usage()
    finish_reason: str | None = None
    seconds: float = 0.0
    requery: list[Message] = field(default_factory=list)
    """Temporary messages that followed the prompt in this call alone."""
    refused: Literal["overflow", "thinking"] | None = None
    sample: Sample | None = None


@dataclass(frozen=True, kw_only=True)
class Spend(Event):
    """A model call that the harness does not see, and whose cost we add to its totals."""

    purpose: str
    model: str
    usage: Usage = Usage()
    cost: float = 0.0
    seconds: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Incident(Event):
    """Something failed or was dropped, and the run went on."""

    text: str
