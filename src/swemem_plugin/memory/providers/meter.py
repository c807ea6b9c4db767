"""A prompt's size as this run's provider will count it."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from swemem_plugin.memory.core.events import Usage
from swemem_plugin.memory.core.messages import Message, Tool, has_opaque_reasoning, text_of
from swemem_plugin.memory.core.prefix import PrefixFold, shared_length
from swemem_plugin.memory.providers.tokens import count_message, count_tools, digit_surplus
from swemem_plugin.memory.providers.usage import UsageReader, whole_count

MARGIN = 1.2
"""Claude counts up to a fifth more than cl100k, and the first prompt has no report to learn that from."""
_UNREPORTED_MARGIN = 1.45
"""For a provider that reports no usage. Qwen's tokenizer counted 1.38 times cl100k on the worst run measured."""
_WORST_RATIO = 3.0
_DENSEST = 2.5
"""No tokenizer counts a whole prompt at more than this many times cl100k."""
_TELLING_GROWTH = 200
_OPENING = 200


class Meter:
    """Starts from the last reported `prompt_tokens`, and estimates only what has changed since.

    Counts are in cl100k, and sizes in the provider's tokens.
    """

    def __init__(self, tools: Sequence[Tool]) -> None:
        self._count = PrefixFold(0, lambda total, message: total + count_message(message))
        self._digits = PrefixFold(0, lambda total, message: total + digit_surplus(message))
        self._tools = count_tools(tools)
        self._preamble = 0
        """What the provider adds to every prompt, such as Claude's tool instructions. It is counted with the tools."""
        self.usage = UsageReader()
        self.ratio = 1.0
        """The provider's tokens for each of ours."""
        self._worst_ratio = 1.0
        self._worst_surprise = 0.0
        self._sent: list[Message] = []
        self._reported: list[Message] = []
        self._reported_count = 0
        self._hidden: dict[str, int] = {}
        """For each reply with opaque reasoning, the size of what the provider reads in it and we cannot."""
        self._last_written = self._last_read = 0
        """The last reply's tokens: as the provider reported them, and as we count its text before any clip."""

    def offer(self, tools: Sequence[Tool]) -> None:
        """From now on, requests hold these schemas."""
        added = count_tools(tools) + self._preamble - self._tools
        self._tools, self._reported_count = self._tools + added, self._reported_count + added

    def hidden(self, messages: Iterable[Message]) -> int:
        """The size of the reasoning in these messages that we cannot read."""
        return sum(self._hidden.get(_key(m), 0) for m in messages if has_opaque_reasoning(m)) if self._hidden else 0

    def estimate(self, messages: Sequence[Message]) -> int:
        return round((self._tools + self._count(messages)) * self.ratio) + self.hidden(messages)

    def estimate_part(self, messages: Sequence[Message], length: int) -> int:
        """The tool schemas and the first `length` messages."""
        self._count(messages)
        return round((self._tools + self._count.running[length]) * self.ratio)

    def ceiling(self, messages: Sequence[Message]) -> int:
        """An estimate that errs high on the text that the provider has not counted yet."""
        count, shared = self._tools + self._count(messages), shared_length(self._reported, messages)
        known = self._tools + self._count.running[shared] if self._reported else 0
        # Open models' tokenizers take digits one by one, where cl100k takes three.
        digits = self._digits(messages) - self._digits.running[shared]
        ceiling = known * self.ratio + self._with_margin(count - known, digits)
        if shared < len(self._reported):
            # The steps that follow an edit were counted too, and what it removed may have been cheap.
            counted = _by_opening(self._reported[shared:]) & _by_opening(messages[shared:])
            known += counted.total()
            removed = (self._reported_count - known) / MARGIN
            digits = sum(digit_surplus(m) for m in messages[shared:] if text_of(m)[:_OPENING] not in counted)
            ceiling = min(
                ceiling, (self._reported_count - removed) * self.ratio + self._with_margin(count - known, digits)
            )
        return math.ceil(ceiling) + self.hidden(messages) + self.unmeasured_reasoning(messages)

    def _with_margin(self, count: int, digits: int) -> float:
        """The most that text not yet reported is taken to cost. One dense line is no sign that all will be."""
        if self._sent and not self._reported:
            return max(count * _UNREPORTED_MARGIN, (count + digits) * 1.05)
        surprise = min(count * max(0, self._worst_ratio - self.ratio), 2 * self._worst_surprise)
        return max((count * max(1, self.ratio) + surprise) * MARGIN, count + digits if self._sent else 0)

    def unmeasured_reasoning(self, messages: Sequence[Message]) -> int:
        """The most that the newest reply's opaque reasoning can take, until a report shows it."""
        reply = self._unmeasured_reply(messages)
        read = reply and max(self._last_read, count_message(reply))
        return max(0, self._last_written - round(read * self.ratio)) if read else 0

    def read_reply(self, reply: Message) -> None:
        """Count the newest reply while it is whole, or what a clip removes would pass for hidden reasoning."""
        self._last_read = count_message(reply) if has_opaque_reasoning(reply) else 0

    def _unmeasured_reply(self, messages: Sequence[Message]) -> Message | None:
        reply = next((message for message in reversed(messages) if message["role"] == "assistant"), None)
        return reply if reply and has_opaque_reasoning(reply) and _key(reply) not in self._hidden else None

    def calibrate(self, messages: Sequence[Message], usage: Usage | int | None) -> None:
        """Learn from the provider's report on a prompt: its usage, or just its count of tokens."""
        usage = usage if isinstance(usage, Usage) else Usage(usage)
        expected, shared = self.estimate(messages), shared_length(self._sent, messages)
        new = (self._count(messages) - self._count.running[shared]) * max(1, self.ratio)
        if reported := whole_count(usage, expected):
            coverage = self.usage.read(messages, reported, new, expected)
            if coverage == "new" and self._reported == self._sent == messages[:shared]:
                self._learn(messages, max(expected, self.estimate_part(messages, shared) + reported), new)
            elif coverage == "whole":
                self._learn(messages, reported, new)
        self._sent, self._last_written = list(messages), usage.completion_tokens or 0

    def _learn(self, messages: Sequence[Message], size: int, new: float) -> None:
        if reply := self._unmeasured_reply(messages):
            surplus = size - self.estimate(messages)
            most = max(self.unmeasured_reasoning(messages), surplus - new / 2)
            self._hidden[_key(reply)] = round(max(0, min(surplus, most)))
        count = self._tools + self._count(messages)
        if not self._sent and size > count * _DENSEST:
            self._preamble = size - count
            self._tools, count = self._tools + self._preamble, size
        # A server may stop reading old reasoning, and then there is less hidden than we knew.
        if (visible := size - self.hidden(messages)) < 0.8 * count * min(1, self.ratio):
            self._hidden, visible = dict.fromkeys(self._hidden, 0), size
        growth = count - self._reported_count
        if growth >= _TELLING_GROWTH and 0 < len(self._reported) == shared_length(self._reported, messages):
            ratio = (visible - self._reported_count * self.ratio) / growth
            self._worst_ratio = min(max(self._worst_ratio, ratio), _WORST_RATIO)
            self._worst_surprise = max(self._worst_surprise, visible - count * self.ratio)
        self.ratio = visible / count
        self._reported, self._reported_count = list(messages), count


def _key(reply: Message) -> str:
    """What tells a reply from the others in a prompt, and stays the same when it is clipped."""
    return next((str(call.get("id")) for call in reply.get("tool_calls") or ()), text_of(reply)[:_OPENING])


def _by_opening(messages: Sequence[Message]) -> Counter[str]:
    """Tokens by how each message begins, which stays the same when it is clipped or comes to carry a summary."""
    sizes: Counter[str] = Counter()
    for message in messages:
        sizes[text_of(message)[:_OPENING]] += count_message(message)
    return sizes
