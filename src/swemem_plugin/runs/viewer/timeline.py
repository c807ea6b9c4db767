"""A run call by call: how each prompt differs from the last, what came of it, and what each compression replaced."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import accumulate, groupby
from typing import Literal

from swemem_plugin.memory.core.events import Call, Compress, Event, Rewrite, Start, StripThinking
from swemem_plugin.memory.core.journal import Request
from swemem_plugin.memory.core.messages import Message, Tool, with_text_appended
from swemem_plugin.memory.core.prefix import PrefixFold, shared_length
from swemem_plugin.memory.core.view import Item, Summary, Turn, View
from swemem_plugin.memory.providers.tokens import count_message, count_text, count_tools
from swemem_plugin.runs.replay.playback import without_memory
from swemem_plugin.runs.run import Cut, Run
from swemem_plugin.runs.viewer.parts import Part
from swemem_plugin.runs.viewer.sent import SentMessage, sources

type CallOutcome = Literal["step", "compress", "requeried", "refused", "unanswered"]

_CHANGES = {"clean": "cleaned", "clip": "clipped", "mask": "hidden"}


@dataclass(frozen=True)
class ModelCall:
    """One call to the agent's model, with its prompt as a change from the one before."""

    call: Call
    step: int
    budget: int
    tokens: int
    """As the provider reported it, or else our estimate."""
    tools: Sequence[Tool]
    kept: int
    """How many leading messages the prompt shares with the one before. Then come `added`, and any requery."""
    added: list[SentMessage]
    reply: Message | None
    outcome: CallOutcome


@dataclass(frozen=True)
class Compression:
    """A `Compress` event with its place in the run."""

    event: Compress
    after_step: int
    next_call: int
    replaced: list[list[SentMessage] | Compress]
    """Steps as the prompt held them, and earlier summaries, in the prompt's order."""

    @property
    def first(self) -> int:
        """The first step replaced. A truncation's event also counts those that the one before it dropped."""
        steps = (item.first if isinstance(item, Compress) else item[0].turn.step for item in self.replaced)
        return next(steps, self.event.first)

    @property
    def timing(self) -> str:
        if self.event.trigger != "agent":
            return ""
        return "after a reminder" if self.event.reminded else "proactive"


class Timeline:
    """A run's calls and compressions. The prompts are those of `Run.requests()`: a view only names their parts."""

    def __init__(self, run: Run) -> None:
        self.run, events = run, run.events
        start = run.journal.start if run.journal and events else Start(at=run.head, budget=0, guidance="")
        self.view = View(run.history, start)
        self.calls: list[ModelCall] = []
        self.compressions: list[Compression] = []
        self.edits: list[tuple[int, Event]] = []
        """Each event but the calls, with the number of the call that came next. Calls are numbered from 1."""
        self.sizes: list[int] = []
        """Each history message's, in our tokens."""
        self.summary_places = {event.kept_from for event in events if isinstance(event, Cut) and event.summary}
        """The history's messages that are the harness's own summaries."""
        self._changes: dict[int, str] = {}
        self._last_calls = {event.at: event for event in events if isinstance(event, Call)}
        self._compress_turns = {event.turn for event in events if isinstance(event, Compress)}

        count_prompt = PrefixFold(0, lambda total, message: total + count_message(message))
        counts, previous = list[int](), list[Message]()
        for request in run.requests():
            self._follow(request.edits, request.call.at)
            messages = request.messages[: len(request.messages) - len(request.call.requery)]
            count = count_prompt(request.messages) + count_tools(request.tools)
            self.calls.append(self._model_call(request, messages, shared_length(previous, messages), count))
            counts.append(count)
            previous = messages
        self._follow([event for event in events if not isinstance(event, Call)][len(self.edits) :], len(run.history))

        self.unsaved = _unsaved(self.calls, counts)
        """Tokens in every prompt that the file does not hold, such as Claude Code's system prompt and tools."""
        self.ratio = sum(call.tokens - self.unsaved for call in self.calls) / sum(counts) if any(counts) else 1.0
        """The provider's tokens for each of ours."""
        in_steps = {index for step in self.view.steps for index in step} - self.summary_places
        sizes = (size if index in in_steps else 0 for index, size in enumerate(self.sizes))
        self._history_tokens = list(accumulate(sizes, initial=count_tools(without_memory(run).tools)))

    def full_history(self, one: ModelCall) -> int:
        """An estimate of the same call with no memory: every step whole, any requery, and none of our additions."""
        ours = self._history_tokens[one.call.at] + sum(map(count_message, one.call.requery))
        return self.unsaved + round(ours * self.ratio)

    def _follow(self, edits: Sequence[Event], until: int) -> None:
        view, next_call = self.view, len(self.calls) + 1
        for event in edits:
            view.admit(event.at)
            match event:
                case Compress():
                    span = [item for item in view.span(event.first, event.last) if not self._is_summary(item)]
                    event = _measured(event, span) if isinstance(event, Cut) else event
                    self.compressions.append(Compression(event, view.latest_step, next_call, list(self._steps(span))))
                case Rewrite():
                    self._changes[event.index] = _CHANGES[event.reason]
                case StripThinking():
                    self._changes = dict.fromkeys(event.indices, "thinking removed") | self._changes
            view.apply(event)
            self.edits.append((next_call, event))
        view.admit(until)
        # Counted just before the prompt that first holds them, so that the second count comes from the cache.
        self.sizes += map(count_message, self.run.history[len(self.sizes) : until])

    def _is_summary(self, item: Item) -> bool:
        return isinstance(item, Turn) and item.index in self.summary_places

    def _steps(self, span: Sequence[Item]) -> Iterator[list[SentMessage] | Compress]:
        for _, (*items,) in groupby(span, lambda item: item.step):
            yield from (item.source for item in items if isinstance(item, Summary) and item.text)
            if found := list(sources([item for item in items if not isinstance(item, Summary)])):
                yield [self._sent(_with_additions(turn, parts), turn, parts) for turn, parts in reversed(found)]

    def _sent(self, message: Message, turn: Turn, additions: list[Part]) -> SentMessage:
        return SentMessage(message, turn, additions, count_message(message), self._changes.get(turn.index, ""))

    def _model_call(self, request: Request, messages: list[Message], kept: int, count: int) -> ModelCall:
        call, newest_first = request.call, zip(reversed(messages[kept:]), sources(self.view.items), strict=False)
        added = [self._sent(message, *source) for message, source in newest_first][::-1]
        tokens, outcome = call.usage.prompt_tokens or call.size or count, self._outcome(request)
        return ModelCall(call, request.step, request.budget, tokens, request.tools, kept, added, request.reply, outcome)

    def _outcome(self, request: Request) -> CallOutcome:
        call = request.call
        if call.refused:
            return "refused"
        if self._last_calls.get(call.at, call) is not call:
            return "requeried"
        if call.at in self._compress_turns:
            return "compress"
        return "step" if request.reply else "unanswered"


def _unsaved(calls: Sequence[ModelCall], counts: Sequence[int]) -> int:
    """The least by which the provider's counts pass ours, if no tokenizer or chat template would explain it."""
    gap = min((call.tokens - count for call, count in zip(calls, counts, strict=True)), default=0)
    return gap if gap > 1_000 and gap > counts[0] else 0


def _with_additions(turn: Turn, additions: Sequence[Part]) -> Message:
    return reduce(with_text_appended, (part.text for part in additions), turn.message)


def _measured(cut: Cut, span: Sequence[Item]) -> Cut:
    """The cut with its sizes, which a harness does not save."""
    sizes = (count_message(item.message) if isinstance(item, Turn) else count_text(item.text) for item in span)
    return replace(cut, span_tokens=sum(sizes), summary_tokens=count_text(cut.summary))
