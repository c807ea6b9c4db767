"""Tokens, cache-priced cost, overflows and blind steps of a run's prompts."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, replace

from swemem_plugin.memory.core.messages import Message, Tool
from swemem_plugin.memory.core.prefix import shared_length
from swemem_plugin.memory.policies.evidence import Sources, readable_text
from swemem_plugin.memory.providers.tokens import count_message, count_tools
from swemem_plugin.runs.replay.playback import without_memory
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
    reply_tokens: int = 0
    runs_over: int = 0
    blind_steps: int = 0
    decode_reads: int = 0
    """Each reply's tokens times its prompt's: what decoding has to read."""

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

    def __init__(self, run: Run, budget: int) -> None:
        self._budget = budget
        self._recorded = {id(message): _measure(message) for message in run.history}
        sources = Sources(run.history, run.head)
        self._replies = [(self._recorded[id(run.history[at])][0], sources.used_by(at)) for at in run.replies]
        self._run = run  # An id stands for a message only while that message lives.

    def score(self, prompts: Iterable[list[Message]], tools: Sequence[Tool] = ()) -> Score:
        schemas = count_tools(tools)
        previous: list[Message] = []
        sizes: list[int] = []
        texts: list[str] = []
        cached = total = largest = blind = reads = 0
        for prompt, (reply_tokens, evidence) in zip(prompts, self._replies, strict=True):
            shared = shared_length(previous, prompt)
            del sizes[shared:], texts[shared:]
            cached += sum(sizes) + schemas * bool(previous)
            for message in prompt[shared:]:
                size, text = self._recorded.get(id(message)) or _measure(message)
                sizes.append(size)
                texts.append(text)
            size = schemas + sum(sizes)
            total, largest, reads = total + size, max(largest, size), reads + size * reply_tokens
            blind += not all(any(piece in text for text in reversed(texts)) for piece in evidence)
            previous = prompt
        return Score(
            runs=1,
            steps=len(self._replies),
            cached_tokens=cached,
            fresh_tokens=total - cached,
            reply_tokens=sum(tokens for tokens, _ in self._replies),
            runs_over=int(largest > self._budget),
            blind_steps=blind,
            decode_reads=reads,
        )


def _measure(message: Message) -> tuple[int, str]:
    return count_message(message), readable_text(message)
