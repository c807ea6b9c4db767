"""A run call by call: how each prompt differs from the last, what came of it, and what each compression replaced."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Literal

from swemem_plugin.memory.core.events import Call, Compress, Event, Start
from swemem_plugin.memory.core.journal import Request
from swemem_plugin.memory.core.messages import Message
from swemem_plugin.memory.core.prefix import shared_length
from swemem_plugin.memory.core.view import Item, Note, Summary, Turn, View
from swemem_plugin.memory.providers.meter import Meter
from swemem_plugin.memory.providers.tokens import count_message, count_text, count_tools
from swemem_plugin.runs.replay.playback import without_memory
from swemem_plugin.runs.run import Cut, Run

Outcome = Literal["step", "compress", "requeried", "refused", "unanswered"]


@dataclass(frozen=True)
class SentMessage:
    """A message of a prompt, with the history's message and the additions that it was made of."""

    message: Message
    turn: Turn
    hosted: list[Summary | Note]
    size: int
    """In our tokens."""


@dataclass(frozen=True)
class ModelCall:
    """One call to the agent's model, with its prompt as a change from the one before."""

    call: Call
    step: int
    budget: int
    tokens: int
    """As the provider reported it, or else our estimate."""
    kept: int
    """How many leading messages the prompt shares with the one before. Then come `added`, and any requery."""
    added: list[SentMessage]
    reply: Message | None
    outcome: Outcome


@dataclass(frozen=True)
class Compression:
    """A `Compress` event with its place in the run."""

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
    """A run's calls and compressions. The prompts are those of `Run.requests()`: a view only names their parts."""

    def __init__(self, run: Run) -> None:
        self.run, self.events = run, run.events
        start = run.journal.start if run.journal and self.events else Start(at=run.head, budget=0, guidance="")
        self.view = View(run.history, start)
        self.calls: list[ModelCall] = []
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
            self.calls.append(self._model_call(request, messages, shared_length(previous, messages), count))
            counted, previous = counted + count, messages
        self._follow(self.events[len(self.edits) + (len(self.calls) if run.journal else 0) :], len(run.history))

        self.ratio = sum(point.tokens for point in self.calls) / counted if counted else 1.0
        """The provider's tokens for each of ours."""
        in_steps = {index for step in self.view.steps for index in step}
        in_steps -= {event.kept_from for event in self.events if isinstance(event, Cut) and event.summary}
        sizes = (size if index in in_steps else 0 for index, size in enumerate(self.sizes))
        self._history_tokens = list(accumulate(sizes, initial=count_tools(without_memory(run).tools)))

    def full_history(self, point: ModelCall) -> int:
        """An estimate of the same call with no memory: every step whole, any requery, and none of our additions."""
        return round((self._history_tokens[point.call.at] + sum(map(count_message, point.call.requery))) * self.ratio)

    def _follow(self, edits: Sequence[Event], until: int) -> None:
        view, next_call = self.view, len(self.calls) + 1
        for event in edits:
            view.admit(event.at)
            if isinstance(event, Compress):
                span = view.span(event.first, event.last)
                event = _measured(event, span) if isinstance(event, Cut) else event
                replaced = list(_steps_and_summaries(span))
                self.compressions.append(Compression(event, view.latest_step, next_call, replaced))
            view.apply(event)
            self.edits.append((next_call, event))
        view.admit(until)
        # Counted just before the prompt that first holds them, so that the second count comes from the cache.
        self.sizes += map(count_message, self.run.history[len(self.sizes) : until])

    def _model_call(self, request: Request, messages: list[Message], kept: int, count: int) -> ModelCall:
        call, newest_first = request.call, zip(reversed(messages[kept:]), _sources(self.view.items), strict=False)
        added = [SentMessage(message, *source, count_message(message)) for message, source in newest_first][::-1]
        tokens = call.usage.prompt_tokens or call.size or count
        return ModelCall(call, request.step, request.budget, tokens, kept, added, request.reply, self._outcome(request))

    def _outcome(self, request: Request) -> Outcome:
        call = request.call
        if call.refused:
            return "refused"
        if self._last_calls.get(call.at, call) is not call:
            return "requeried"
        if call.at in self._compress_turns:
            return "compress"
        return "step" if request.reply else "unanswered"


def _sources(items: Sequence[Item]) -> Iterator[tuple[Turn, list[Summary | Note]]]:
    """What each message was made of, from the last. A harness sends its summary as a message, and we do not."""
    hosted: list[Summary | Note] = []
    for item in reversed(items):
        if isinstance(item, Turn):
            yield item, hosted
            hosted = []
        elif not (isinstance(item, Summary) and isinstance(item.source, Cut)):
            hosted.insert(0, item)
        elif item.text:
            yield Turn(0, item.source.kept_from, {}), [item]


def _measured(cut: Cut, span: Sequence[Item]) -> Cut:
    """A harness saves no sizes."""
    sizes = (count_message(item.message) if isinstance(item, Turn) else count_text(item.text) for item in span)
    summary_tokens = count_text(cut.summary)
    return replace(cut, span_tokens=sum(sizes) - summary_tokens, summary_tokens=summary_tokens)


def _steps_and_summaries(items: Sequence[Item]) -> Iterator[int | Compress]:
    for item in items:
        if isinstance(item, Summary) and item.text:
            yield item.source
        elif isinstance(item, Turn) and item.message["role"] == "assistant":
            yield item.step
