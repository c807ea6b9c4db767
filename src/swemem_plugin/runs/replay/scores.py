"""Tokens, cache-priced cost, overflows and blind steps of a run's prompts."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass, replace

from swemem_plugin.memory.actions import readable_text
from swemem_plugin.memory.core.messages import Message
from swemem_plugin.memory.core.prefix import shared_length
from swemem_plugin.memory.policies.evidence import Sources
from swemem_plugin.memory.providers.prices import USUAL_PRICES, Prices
from swemem_plugin.memory.providers.tokens import count_message, count_tools
from swemem_plugin.runs.replay.playback import Prompt, without_memory
from swemem_plugin.runs.run import Run

_MEASURED_FIELDS = ("role", "content", "tool_calls", "tool_call_id")


@dataclass(frozen=True)
class Score:
    """Sums over prompts, so that scores add up over runs."""

    runs: int = 0
    steps: int = 0
    cached_tokens: int = 0
    """In leading messages that were the same in the request before."""
    fresh_tokens: int = 0
    runs_over: int = 0
    blind_steps: int = 0
    cost: float = 0.0
    """Of the prompts and of writing summaries: what a policy changes."""
    reply_cost: float = 0.0

    @property
    def tokens(self) -> int:
        return self.cached_tokens + self.fresh_tokens

    def __add__(self, other: Score) -> Score:
        return Score(*map(sum, zip(astuple(self), astuple(other), strict=True)))


def as_measured(run: Run) -> Run:
    """The run less what differs from one setup to the next: demonstrations, reasoning and the harness's schemas."""
    run = without_memory(run)
    history = [
        {key: message[key] for key in _MEASURED_FIELDS if key in message}
        for at, message in enumerate(run.history)
        if at not in run.demos
    ]
    return replace(run, history=history, head=run.head - len(run.demos), demos=frozenset(), tools=[])


class Scorer:
    """Scores any policy's prompts for one run."""

    def __init__(self, run: Run, budget: int, prices: Prices = USUAL_PRICES) -> None:
        self._budget, self._prices = budget, prices
        self._recorded = {id(message): _measure(message) for message in run.history}
        sources = Sources(run.history, run.head)
        self._replies = [(self._recorded[id(run.history[at])][0], sources.used_by(at)) for at in run.replies]
        self._run = run  # An id stands for a message only while that message lives.

    def score(self, prompts: Iterable[Prompt]) -> Score:
        previous, replies = Prompt([]), iter(self._replies)
        sizes: list[int] = []
        texts: list[str] = []
        all_cached = total = largest = blind = 0
        cost = reply_cost = 0.0
        for prompt in prompts:
            schemas, shared = count_tools(prompt.tools), shared_length(previous.messages, prompt.messages)
            del sizes[shared:], texts[shared:]
            cached = schemas + sum(sizes) if previous.messages and prompt.tools == previous.tools else 0
            for message in prompt.messages[shared:]:
                size, text = self._recorded.get(id(message)) or _measure(message)
                sizes.append(size)
                texts.append(text)
            size, previous = schemas + sum(sizes), prompt
            all_cached, total, largest = all_cached + cached, total + size, max(largest, size)
            cost += self._prices.cost(cached=cached, fresh=size - cached, output=prompt.summary_tokens)
            if not prompt.summary_tokens:
                reply_tokens, evidence = next(replies)
                reply_cost += reply_tokens * self._prices.at(size).output
                blind += not all(any(piece in text for text in reversed(texts)) for piece in evidence)
        over = int(largest > self._budget)
        return Score(1, len(self._replies), all_cached, total - all_cached, over, blind, cost, reply_cost)


def _measure(message: Message) -> tuple[int, str]:
    return count_message(message), readable_text(message)
