"""One saved run, whichever harness wrote it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from swemem_plugin.memory.core.events import Call, Compress, Event, Rewrite, Trigger, Usage
from swemem_plugin.memory.core.journal import Journal, Request, rebuild
from swemem_plugin.memory.core.messages import Message, Tool, text_of

MINI_HEAD = 2
"""mini-swe-agent always sends this many leading messages."""


@dataclass(frozen=True, kw_only=True)
class Cut(Compress):
    """A compression by the harness itself, which from then on sends the head and the messages from `kept_from` on."""

    kept_from: int
    """Under mini-swe-agent's `compact`, the place of the message that holds the summary."""


@dataclass(frozen=True)
class Run:
    path: Path
    harness: str
    instance_id: str
    history: list[Message]
    """Every message, less the harness's own closing remark. The journal's indices point into this list."""
    head: int
    """How many messages come before step 1: the system prompt, demonstrations and task."""
    demos: frozenset[int] = frozenset()
    """The places in the head that hold a demonstration."""
    tools: list[Tool] = field(default_factory=list)
    """The schemas sent at first, as far as the file tells them. The plugin may add its own later: see `requests`."""
    as_text: bool = False
    """Actions were written as text, not as tool calls."""
    journal: Journal | None = None
    retrofitted: bool = False
    """The journal was added afterwards: the actions were chosen with the full history in view."""
    harness_edits: list[Event] = field(default_factory=list)
    """How a harness without the plugin shortened the history: each `Cut`, masked output and summary's `Spend`."""
    requeries: dict[int, list[Message]] = field(default_factory=dict)
    """What stock SWE-agent added to the prompt of the reply at each place: a faulty try, and its complaint."""
    lost_prompts: str | None = None
    """What changed the prompts, if they cannot be rebuilt. `requests` then give the whole history in their place."""
    attempt: int | None = None
    """Which attempt of SWE-agent's retry agent this is."""
    chosen: bool = True
    """False for a retry attempt that was not the one submitted, to which the run's evaluation does not apply."""
    model: str | None = None
    window: int | None = None
    """The context window, if the run's config gave one."""
    exit_status: str | None = None
    submission: str | None = None
    """The patch. It is empty if the run made none, and None if the file does not tell."""
    cost: float | None = None
    usage: Usage = field(default_factory=Usage)
    """The harness's own totals."""
    reply_usage: dict[int, Usage] = field(default_factory=dict)
    """What the provider reported for the reply at each place. Only mini-swe-agent saves it."""
    seconds: float | None = None
    """How long the run took, where the file tells it."""
    row: int | None = None
    """Its place in a data set, from 1. None if the file is this run alone."""
    reward: float | None = None
    """The result that was saved with it. `Labels` also looks elsewhere."""
    untrained: frozenset[int] = frozenset()
    """The places of replies that are only context: the file does not hold the prompts that they answered."""
    context_manager: str | None = None
    """The harness's own way of shortening a history, if it had one that we know, whether or not it acted."""
    options: tuple[str, ...] = ()
    """The agent's own settings as NAME=VALUE, where one folder may hold runs of several. None of them is a key."""
    repeats_its_key: bool = False
    """A message holds an API key from the run's saved config."""

    @property
    def name(self) -> str:
        return "#".join(str(part) for part in (self.path, self.row, self.attempt) if part is not None)

    @property
    def replies(self) -> list[int]:
        """The places in the history of the model's own messages."""
        places = range(self.head, len(self.history))
        return [at for at in places if self.history[at]["role"] == "assistant" and at not in self.demos]

    @property
    def events(self) -> list[Event]:
        """The journal's, or else the harness's own."""
        return self.journal.events if self.journal else self.harness_edits

    def cut(self, at: int, kept_from: int, trigger: Trigger) -> Cut:
        """The harness's dropping of all steps before `kept_from`, when there were `at` messages."""
        summary = text_of(self.history[kept_from]) if trigger == "compact" else ""
        last = sum(place < kept_from for place in self.replies)
        return Cut(at=at, first=1, last=last, trigger=trigger, content=summary, summary=summary, kept_from=kept_from)

    def requests(self) -> Iterator[Request]:
        """What the model was sent at each call."""
        if self.journal:
            yield from rebuild(self.history, self.journal)
            return
        shown, kept_from, waiting = list(self.history), None, self.harness_edits[::-1]
        for step, at in enumerate(self.replies, 1):
            if at in self.untrained:
                continue
            edits = []
            while waiting and waiting[-1].at <= at:
                edits.append(edit := waiting.pop())
                if isinstance(edit, Rewrite):
                    shown[edit.index] = shown[edit.index] | edit.changes
                elif isinstance(edit, Cut):
                    kept_from = edit.kept_from
            requery = self.requeries.get(at, [])
            call = Call(at=at, hash="", size=0, requery=requery, usage=self.reply_usage.get(at, Usage()))
            prompt = shown[:at] if kept_from is None else shown[:MINI_HEAD] + shown[kept_from:at]
            yield Request(call, prompt + requery, step, 0, edits, self.history[at], self.tools)
