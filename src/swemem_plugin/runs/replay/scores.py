"""Tokens, cache-priced cost, overflows and blind steps of a run's prompts."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from operator import add

from swemem_plugin.memory.core.events import Call, Usage
from swemem_plugin.memory.core.messages import FROM_USER, Message
from swemem_plugin.memory.providers.bill import Bill
from swemem_plugin.memory.providers.prices import USUAL_PRICES, Prices
from swemem_plugin.memory.providers.tokens import count_message
from swemem_plugin.runs.replay.evidence import Finder, evidence_used
from swemem_plugin.runs.replay.playback import Prompt, without_memory
from swemem_plugin.runs.run import Run

_MEASURED_FIELDS = ("role", "content", "tool_calls", "tool_call_id", FROM_USER)


@dataclass(frozen=True)
class Score:
    """Sums over prompts, so that scores add up over runs."""

    runs: int = 0
    steps: int = 0
    cached_tokens: int = 0
    """In leading messages that were the same in the request before."""
    fresh_tokens: int = 0
    summary_tokens: int = 0
    runs_over: int = 0
    blind_steps: int = 0
    cost: float = 0.0
    """Of the prompts and of writing summaries: what a policy changes."""
    reply_cost: float = 0.0

    @property
    def tokens(self) -> int:
        return self.cached_tokens + self.fresh_tokens

    @property
    def total_cost(self) -> float:
        return self.cost + self.reply_cost

    @property
    def usual_cost(self) -> float:
        """`cost` at the usual prices, which compares across models."""
        return USUAL_PRICES.cost(cached=self.cached_tokens, fresh=self.fresh_tokens, output=self.summary_tokens)

    def __add__(self, other: Score) -> Score:
        return Score(*map(add, vars(self).values(), vars(other).values(), strict=True))


def as_measured(run: Run) -> Run:
    """The run less what differs from one setup to the next: demonstrations, reasoning and the harness's schemas.

    Reasoning was paid for as output, so each reply's whole length is kept in `reply_usage`.
    """
    usages = run.reply_usage | {event.at: event.usage for event in run.events if isinstance(event, Call)}
    reported = {id(run.history[at]): usages[at].completion_tokens for at in run.replies if at in usages}
    run = without_memory(run)
    kept = [message for at, message in enumerate(run.history) if at not in run.demos]
    return replace(
        run,
        history=[{key: message[key] for key in _MEASURED_FIELDS if key in message} for message in kept],
        head=run.head - len(run.demos),
        demos=frozenset(),
        tools=[],
        reply_usage={
            at: Usage(completion_tokens=reported.get(id(message)) or count_message(message))
            for at, message in enumerate(kept)
            if message["role"] == "assistant"
        },
    )


class Scorer:
    """Scores any policy's prompts for one run, whose own messages it reads once."""

    def __init__(self, run: Run, budget: int, prices: Prices = USUAL_PRICES) -> None:
        self._budget, self.prices = budget, prices
        self._history = run.history  # An id stands for a message only while that message lives.
        self._sizes = {id(message): count_message(message) for message in run.history}
        self.history_tokens = sum(map(self.size_of, run.history))
        self.steps = [
            (run.reply_usage.get(at, Usage()).completion_tokens or self.size_of(run.history[at]), used)
            for at, used in evidence_used(run).items()
        ]
        """Each reply's length, and the evidence that it used."""
        self._finder = Finder(set().union(*(used for _, used in self.steps)))
        self._held = {id(message): self._finder.held_by(message) for message in run.history}

    def size_of(self, message: Message) -> int:
        return self._sizes.get(id(message)) or count_message(message)

    def evidence_of(self, message: Message) -> set[str]:
        return held if (held := self._held.get(id(message))) is not None else self._finder.held_by(message)

    def score(self, prompts: Iterable[Prompt]) -> Score:
        tally = Tally(self)
        for prompt in prompts:
            tally.add(prompt)
        return tally.score(self._budget)


class Tally:
    """One policy's prompts, scored as they come. It reads only the messages in which a prompt differs from the last."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer, self._bill = scorer, Bill(scorer.prices, scorer.size_of)
        self._steps = iter(scorer.steps)
        self._visible: set[str] = set()
        self._brought: list[set[str]] = []
        """For each message of the prompt, the evidence that no earlier one holds."""
        self._blind, self._summary_tokens, self._reply_cost = 0, 0, 0.0

    def add(self, prompt: Prompt) -> None:
        shared = self._bill.add(prompt.messages, prompt.tools, prompt.summary_tokens)
        while len(self._brought) > shared:
            self._visible -= self._brought.pop()
        for message in prompt.messages[shared:]:
            self._brought.append(self._scorer.evidence_of(message) - self._visible)
            self._visible |= self._brought[-1]
        self._summary_tokens += prompt.summary_tokens
        if not prompt.summary_tokens:
            reply_tokens, used = next(self._steps)
            self._reply_cost += reply_tokens * self._scorer.prices.at(self._bill.latest).output
            self._blind += not used <= self._visible

    def score(self, budget: int) -> Score:
        return Score(
            runs=1,
            steps=len(self._scorer.steps),
            cached_tokens=self._bill.cached_tokens,
            fresh_tokens=self._bill.fresh_tokens,
            summary_tokens=self._summary_tokens,
            runs_over=int(self._bill.peak > budget),
            blind_steps=self._blind,
            cost=self._bill.cost,
            reply_cost=self._reply_cost,
        )
