"""One saved run, whichever harness wrote it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from swemem_plugin.memory.core.events import Call, Usage
from swemem_plugin.memory.core.journal import Journal, Request, rebuild
from swemem_plugin.memory.core.messages import Message, Tool


@dataclass(frozen=True)
class Run:
    path: Path
    harness: Literal["sweagent", "mini"]
    instance_id: str
    history: list[Message]
    """Every message, less the harness's own closing remark. The journal's indices point into this list."""
    head: int
    """How many messages come before step 1: the system prompt, demonstrations and task."""
    demos: frozenset[int] = frozenset()
    """The places in the head that hold a demonstration."""
    tools: list[Tool] = field(default_factory=list)
    """The schemas sent, as far as the file tells them."""
    as_text: bool = False
    """Actions were written as text, not as tool calls."""
    journal: Journal | None = None
    retrofitted: bool = False
    """The journal was added afterwards: the actions were chosen with the full history in view."""
    elided: bool = False
    """A history processor hid old outputs and there is no journal, so `requests` are not what the model saw."""
    attempt: int | None = None
    """Which attempt of SWE-agent's retry agent this is."""
    chosen: bool = True
    """False for a retry attempt that was not the one submitted, to which the run's evaluation does not apply."""
    model: str | None = None
    exit_status: str | None = None
    submission: str | None = None
    cost: float | None = None
    usage: Usage = field(default_factory=Usage)
    """The harness's own totals."""
    reply_usage: dict[int, Usage] = field(default_factory=dict)
    """What the provider reported for the reply at each place. Only mini-swe-agent saves it."""
    seconds: float | None = None
    """How long the run took, where the file tells it."""

    @property
    def replies(self) -> list[int]:
        """The places in the history of the model's own messages."""
        places = range(self.head, len(self.history))
        return [at for at in places if self.history[at]["role"] == "assistant" and at not in self.demos]

    def requests(self) -> Iterator[Request]:
        """What the model was sent at each call. Without a journal, that is taken to be the whole history so far."""
        if self.journal:
            yield from rebuild(self.history, self.journal)
            return
        for step, at in enumerate(self.replies, 1):
            call = Call(at=at, hash="", size=0, usage=self.reply_usage.get(at, Usage()))
            yield Request(call, self.history[:at], step, 0, [], self.history[at])
