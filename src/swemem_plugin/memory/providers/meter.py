"""A prompt's size as this run's provider will count it."""

import math
from collections import Counter
from collections.abc import Sequence

from swemem_plugin.memory.core.messages import Message, Tool, text_of
from swemem_plugin.memory.core.prefix import PrefixFold, shared_length
from swemem_plugin.memory.providers.tokens import count_message, count_tools

MARGIN = 1.2
"""Claude counts up to a fifth more than cl100k, and the first prompt has no report to learn that from."""
_LEAST_PLAUSIBLE_RATIO = 0.4
_WORST_RATIO = 3.0
_TELLING_GROWTH = 200
_OPENING = 200


class Meter:
    """Starts from the last reported `prompt_tokens`, and estimates only what has changed since."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self._count = PrefixFold(count_tools(tools), lambda total, message: total + count_message(message))
        self.ratio = 1.0
        """The provider's tokens for each of ours."""
        self._worst_ratio = 1.0
        self._worst_surprise = 0.0
        self._reported: list[Message] = []
        self._reported_count = 0

    def estimate(self, messages: Sequence[Message]) -> int:
        return round(self._count(messages) * self.ratio)

    def estimate_part(self, messages: Sequence[Message], length: int) -> int:
        """The tool schemas and the first `length` messages."""
        self._count(messages)
        return round(self._count.running[length] * self.ratio)

    def ceiling(self, messages: Sequence[Message]) -> int:
        """An estimate that errs high on the text that the provider has not counted yet."""
        count, shared = self._count(messages), shared_length(self._reported, messages)
        known = self._count.running[shared] if self._reported else 0
        ceiling = round(known * self.ratio) + self._with_margin(count - known)
        if shared < len(self._reported):
            # The steps that follow an edit were counted too, and what it removed may have been cheap.
            known += (_by_opening(self._reported[shared:]) & _by_opening(messages[shared:])).total()
            removed = (self._reported_count - known) / MARGIN
            ceiling = min(ceiling, (self._reported_count - removed) * self.ratio + self._with_margin(count - known))
        return math.ceil(ceiling)

    def _with_margin(self, count: int) -> float:
        """One dense line, or reasoning that we cannot see, is no sign that a long output will count treble."""
        surprise = min(count * max(0, self._worst_ratio - self.ratio), 2 * self._worst_surprise)
        return (count * self.ratio + surprise) * MARGIN

    def calibrate(self, messages: Sequence[Message], reported: int | None) -> None:
        count = self._count(messages)
        # Some servers report nothing, or only the tokens that they had not cached.
        if not reported or reported < count * _LEAST_PLAUSIBLE_RATIO:
            return
        growth = count - self._reported_count
        if growth >= _TELLING_GROWTH and 0 < len(self._reported) == shared_length(self._reported, messages):
            ratio = (reported - self._reported_count * self.ratio) / growth
            self._worst_ratio = min(max(self._worst_ratio, ratio), _WORST_RATIO)
            self._worst_surprise = max(self._worst_surprise, reported - count * self.ratio)
        self.ratio = reported / count
        self._reported, self._reported_count = list(messages), count


def _by_opening(messages: Sequence[Message]) -> Counter[str]:
    """Tokens by how each message begins, which stays the same when it is clipped or becomes a summary's carrier."""
    sizes: Counter[str] = Counter()
    for message in messages:
        sizes[text_of(message)[:_OPENING]] += count_message(message)
    return sizes
