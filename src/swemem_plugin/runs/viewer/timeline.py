"""A run call by call: how each prompt differs from the last, what came of it, and what each compression replaced."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

from swemem_plugin.memory.core.events import Call, Compress, Event, Start
from swemem_plugin.memory.core.journal import Request
from swemem_plugin.memory.core.messages import Message
from swemem_plugin.memory.core.prefix import shared_length
from swemem_plugin.memory.core.view import Item, Note, Summary, Turn, View
from swemem_plugin.memory.providers.meter import Meter
from swemem_plugin.memory.providers.tokens import count_message, count_tools
from swemem_plugin.runs.replay.playback import without_memory
from swemem_plugin.runs.run import Run

Outcome = Literal["step", "compress", "requeried", "refused", "unanswered"]


@dataclass(frozen=True)
class Sent:
    """A message of a prompt, with what it was made of."""

    message: Message
    turn: Turn
    hosted: list[Summary | Note]
    size: int
    """In our tokens."""


@dataclass(frozen=True)
class Point:
    """One model call."""

    call: Call
    step: int
    budget: int
    tokens: int
    """As the provider reported it, or else our estimate."""
    kept: int
    """How many leading messages the prompt shares with the one before. Then come `added`, and any requery."""
    added: list[Sent]
    reply: Message | None
    outcome: Outcome


@dataclass(frozen=True)
class Compression:
    event: Compress
    after_step: int
    next_call: int
    replaced: list[int | Compress]
    """Step numbers and earlier summaries, in the prompt's order."""

    @property
    def timing(self) -> str:
        if self.event.trigger != "agent":
            return ""
        return "after a reminder" if self.event.reminded else "proactive"


class Timeline:
    """The prompts are those of `Run.requests()`. A view follows the same events, only to name their parts."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.events = run.journal.events if run.journal else []
        start = run.journal.start if run.journal and self.events else Start(at=run.head, budget=0, guidance="")
        self.view = View(run.history, start)
        self.points: list[Point] = []
        self.compressions: list[Compression] = []
        self.edits: list[tuple[int, Event]] = []
        """Each event but the calls, with the number of the call that came next. Calls are numbered from 1."""
        self.sizes: list[int] = []
        """Each history message's, in our tokens."""
        self._last_calls = {event.at: event for event in self.events if isinstance(event, Call)}
        self._compress_turns = {event.turn for event in self.events if isinstance(event, Compress)}

        meter, counted, previous = Meter(run.tools), 0, list[Message]()
        for request in run.requests():
            self._follow(request.edits, request.call.at)
            messages = request.messages[: len(request.messages) - len(request.call.requery)]
            count = meter.estimate(request.messages)
            self.points.append(self._point(request, messages, shared_length(previous, messages), count))
            counted, previous = counted + count, messages
        self._follow(self.events[len(self.edits) + len(self.points) :], len(run.history))

        self.ratio = sum(point.tokens for point in self.points) / counted if counted else 1.0
        """The provider's tokens for each of ours."""
        in_steps = {index for step in self.view.steps for index in step}
        sizes = (size if index in in_steps else 0 for index, size in enumerate(self.sizes))
        self._history_tokens = list(accumulate(sizes, initial=count_tools(without_memory(run).tools)))

    def full_history(self, point: Point) -> int:
        """An estimate of the same call with no memory: every step whole, any requery, and none of our additions."""
        return round((self._history_tokens[point.call.at] + sum(map(count_message, point.call.requery))) * self.ratio)

    def _follow(self, edits: Sequence[Event], until: int) -> None:
        view, next_call = self.view, len(self.points) + 1
        for event in edits:
            view.admit(event.at)
            if isinstance(event, Compress):
                replaced = list(_steps_and_summaries(view.span(event.first, event.last)))
                self.compressions.append(Compression(event, view.latest_step, next_call, replaced))
            view.apply(event)
            self.edits.append((next_call, event))
        view.admit(until)
        # Counted just before the prompt that first holds them, so that the second count comes from the cache.
        self.sizes += map(count_message, self.run.history[len(self.sizes) : until])

    def _point(self, request: Request, messages: list[Message], kept: int, count: int) -> Point:
        call, added, items = request.call, [], reversed(self.view.items)
        for message in reversed(messages[kept:]):
            hosted: list[Summary | Note] = []
            while not isinstance(item := next(items), Turn):
                hosted.insert(0, item)
            added.append(Sent(message, item, hosted, count_message(message)))
        tokens = call.usage.prompt_tokens or call.size or count
        return Point(
            call, request.step, request.budget, tokens, kept, added[::-1], request.reply, self._outcome(request)
        )

    def _outcome(self, request: Request) -> Outcome:
        call = request.call
        if call.refused:
            return "refused"
        if self._last_calls.get(call.at, call) is not call:
            return "requeried"
        if call.at in self._compress_turns:
            return "compress"
        return "step" if request.reply else "unanswered"


def _steps_and_summaries(items: Sequence[Item]) -> Iterator[int | Compress]:
    for item in items:
        if isinstance(item, Summary):
            yield item.source
        elif isinstance(item, Turn) and item.message["role"] == "assistant":
            yield item.step
