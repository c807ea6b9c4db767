"""The prompt as a pure function of the history and the journal's events."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from swemem_plugin.memory.core import markers
from swemem_plugin.memory.core.events import Budget, Call, Compress, Event, Offer, Rewrite, Start, StripThinking, Tag
from swemem_plugin.memory.core.messages import (
    FROM_USER,
    Message,
    is_from_the_user,
    text_of,
    with_text_appended,
    without_thinking,
)


@dataclass(frozen=True)
class Turn:
    """A history message that is still in the prompt. The head is step 0."""

    step: int
    index: int
    message: Message
    tag: str = ""

    @cached_property
    def shown(self) -> Message:
        message = self.message
        if FROM_USER in message:
            message = {key: value for key, value in message.items() if key != FROM_USER}
        return with_text_appended(message, self.tag) if self.tag else message


@dataclass(frozen=True)
class Summary:
    """Eq. 2's {c}, standing for steps `step` to `source.last`."""

    step: int
    text: str
    source: Compress


@dataclass(frozen=True)
class Note:
    """Eq. 2's {f}, kept output, the workspace's changes, or a compression's status line, placed after `step`."""

    step: int
    text: str
    remaining_work: str | None = None
    is_changes: bool = False


Item = Turn | Summary | Note


def replace_span(items: Sequence[Item], event: Compress, latest_step: int) -> list[Item]:
    """Eq. 2: <p, steps before s, {c}, steps after e, {f}>."""
    items = [item for item in items if not (isinstance(item, Note) and item.is_changes)]
    before = [item for item in items if item.step < event.first]
    after = [item for item in items if item.step > event.last]
    notes = [
        Note(latest_step, event.kept),
        Note(latest_step, event.changes, is_changes=True),
        Note(latest_step, event.note, event.remaining_work),
        Note(latest_step, event.status),
    ]
    return [*before, *_summary_of(items, event), *after, *(note for note in notes if note.text)]


def _summary_of(items: Sequence[Item], event: Compress) -> list[Item]:
    """The summary. An automatic one writes no note, so it keeps the newest if that was in its span."""
    summary, note = Summary(event.first, event.summary, event), newest_note(items)
    if event.remaining_work is not None or not note or not event.first <= note.step <= event.last:
        return [summary]
    if event.earlier_plan is None:
        return [summary, replace(note, step=event.last)]
    return [replace(note, step=event.first, text=event.earlier_plan), summary]


def newest_note(items: Sequence[Item]) -> Note | None:
    return next((item for item in reversed(items) if isinstance(item, Note) and item.remaining_work), None)


def _without_reminder(item: Item) -> Item:
    if isinstance(item, Turn) and item.step and item.tag != (tag := markers.without_reminder(item.tag)):
        return replace(item, tag=tag)
    return item


def render(items: Iterable[Item]) -> list[Message]:
    """Summaries and notes add no message: each joins the nearest message before it."""
    messages: list[Message] = []
    for item in items:
        if isinstance(item, Turn):
            messages.append(item.shown)
        else:
            messages[-1] = with_text_appended(messages[-1], item.text)
    return messages


class View:
    """What remains of a history after some events. `history` may go on growing."""

    def __init__(self, history: Sequence[Message], start: Start) -> None:
        self.history = history
        self.start = start
        self.budget = start.budget
        self.tools = start.tools
        self.dormant = start.dormant
        self.items: list[Item] = [Turn(0, index, history[index]) for index in range(start.at)]
        self.steps: list[list[int]] = [list(range(start.at))]
        """For each step, its places in the history. Step 0 also has any complaint about the first reply."""
        self.user_words: list[tuple[int, str]] = []
        """What an interactive user said, and in which step."""
        self.seen = start.at
        self.reminded = False
        """The agent has been sent a reminder since the last compression."""
        self._reminder_waiting = False
        self._withdrawn: set[int] = set()
        self._rendered: list[Message] | None = None
        self._change_turn(0, tag=start.guidance)

    @property
    def messages(self) -> list[Message]:
        if self._rendered is None:
            self._rendered = render(self.items)
        return self._rendered

    @property
    def latest_step(self) -> int:
        return len(self.steps) - 1

    def original(self, step: int) -> list[Message]:
        """A step as the harness recorded it: the assistant's message, then its results. Step 0 is the head."""
        return [self.history[index] for index in (self.steps[step] if step else range(self.start.at))]

    def span(self, first: int, last: int) -> list[Item]:
        return [item for item in self.items if first <= item.step <= last]

    def turns(self, step: int) -> list[Turn]:
        return [item for item in self.span(step, step) if isinstance(item, Turn)]

    def summaries(self) -> list[Summary]:
        return [item for item in self.items if isinstance(item, Summary)]

    def raw_steps(self) -> list[int]:
        """The steps that no summary has replaced. A late message of a replaced step does not bring it back."""
        turns = (item for item in self.items if isinstance(item, Turn) and item.step)
        return [turn.step for turn in turns if turn.index == self.steps[turn.step][0]]

    def admit(self, until: int) -> None:
        for index in range(self.seen, until):
            if index in self._withdrawn:
                continue
            message = self.history[index]
            if message["role"] == "assistant":
                self.steps.append([])
            elif is_from_the_user(message):
                self.user_words.append((self.latest_step, text_of(message)))
            self.steps[-1].append(index)
            self.items.append(Turn(self.latest_step, index, message))
            self._rendered = None
        self.seen = max(self.seen, until)

    def apply(self, event: Event) -> None:
        self.admit(event.at)
        match event:
            case Compress():
                self.items = replace_span(self.items, event, self.latest_step)
                self._rendered = None
                self.reminded = self._reminder_waiting = False
                if event.clears_reminders:
                    self.items = [_without_reminder(item) for item in self.items]
                if event.turn is not None:
                    self._withdrawn |= {event.turn, event.turn + 1}
            case Tag():
                self._change_turn(event.index, tag=event.text)
                self._reminder_waiting = event.reminder
            case Call(refused=None):
                self.reminded |= self._reminder_waiting
            case Rewrite():
                self._change_turn(event.index, message=self._find(event.index)[1].message | event.changes)
            case StripThinking():
                for index in event.indices:
                    self._change_turn(index, message=without_thinking(self._find(index)[1].message))
            case Offer():
                self.tools, self.dormant = event.tools, False
                self._change_turn(0, tag=event.guidance)
            case Budget():
                self.budget = event.tokens

    def _find(self, index: int) -> tuple[int, Turn]:
        for place in reversed(range(len(self.items))):
            item = self.items[place]
            if isinstance(item, Turn) and item.index == index:
                return place, item
        raise LookupError(f"history message {index} is not in the prompt")

    def _change_turn(self, index: int, **changes: Any) -> None:
        place, turn = self._find(index)
        self.items[place] = replace(turn, **changes)
        self._rendered = None
