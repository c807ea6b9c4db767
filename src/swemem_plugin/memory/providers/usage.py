"""What a provider's `prompt_tokens` stands for: the whole prompt, the part that was not cached, or what it kept."""

import math
from collections.abc import Sequence
from typing import Literal

from swemem_plugin.memory.core.events import Usage
from swemem_plugin.memory.core.messages import Message
from swemem_plugin.memory.core.prefix import PrefixFold, shared_length
from swemem_plugin.memory.providers.tokens import least_tokens

type Coverage = Literal["whole", "new", "unclear"]
"""What a count covers: the whole prompt, only what the last request did not hold, or neither."""

SMALLEST_WINDOW = 2_000
_NOISE = 50
_CACHE_BLOCK = 1_024
"""A provider may cache in blocks this large, and so count that much of the last request again."""


def whole_count(usage: Usage, expected: float) -> int:
    """`prompt_tokens`, with the cached tokens that some gateways give only beside it."""
    reported, cached = usage.prompt_tokens or 0, usage.cached_tokens or 0
    apart = cached > reported or (reported < 0.85 * expected and reported + cached / 2 < expected)
    return reported + cached * apart


def fills_a_window(usage: Usage) -> bool:
    """Whether a prompt and its cut-off reply come to a round number, as they do where a server clamps the reply."""
    total = (usage.prompt_tokens or 0) + (usage.completion_tokens or 0)
    return any((total + 1) % size <= 2 for size in (500, 512))


class UsageReader:
    """Judges each report against the ones before it."""

    def __init__(self) -> None:
        self._least = PrefixFold(0, lambda total, message: total + least_tokens(message))
        self._sent: list[Message] = []
        self._last = 0
        self._shortfall = 0.0
        """How far the reports lag behind the prompt's growth. It adds up, or short steps would hide a stall."""
        self._share = 0.4
        """The least share of our own count that a whole prompt is reported at."""
        self._lowest_ratio = math.inf
        """Of a whole prompt's report to our own count. After a report that looks cut, the next must be near it."""
        self._has_counted_repeats = self._has_counted_only_new = False
        self._has_varied = False
        """Until then, the report may be a stub's fixed number."""
        self.peak = 0
        self.cuts = 0
        """How many reports in a row look as if the server had dropped part of the prompt."""

    def read(self, messages: Sequence[Message], reported: int, new: float, expected: float) -> Coverage:
        """`new` and `expected` are our estimates of what the last request did not hold, and of the whole."""
        least, shared = self._least(messages), shared_length(self._sent, messages)
        extends = 0 < shared == len(self._sent)
        shortfall = self._shortfall + 0.4 * (least - self._least.running[shared]) - (reported - self._last)
        grew = not extends or shortfall <= _NOISE
        only_new = bool(shared) and abs(reported - new) <= min(new / 4 + 140, abs(reported - expected))
        share = max(self._share, 0.9 * min(self._lowest_ratio, 2)) if self.cuts and extends else self._share
        whole = grew and not only_new and reported >= share * least

        # A cut prompt is reported at a large part of the window, and stays there or falls back there.
        stalled = abs(reported - self._last) <= reported / 50
        lacks_steps = not self._has_counted_only_new and least - reported > self._head(messages) + 2 * _CACHE_BLOCK
        looks_cut = (
            not (whole or only_new)
            and max(self.peak, reported) >= (SMALLEST_WINDOW // 2 if self._has_varied else SMALLEST_WINDOW)
            and reported >= self.peak / 4
            and (stalled or reported > new + _CACHE_BLOCK)
            and (not grew or self._has_counted_repeats or bool(self.cuts) or lacks_steps)
        )
        self.cuts = self.cuts + 1 if looks_cut and extends else 0
        self._shortfall = min(max(shortfall, 0), _NOISE) if extends and (whole or self.cuts) else 0
        if whole and not self._sent:
            self._share = 0.8 * min(1, reported / max(1, least))
        if whole:
            self._lowest_ratio = min(self._lowest_ratio, reported / max(1, least))
        self._has_varied |= self._last not in (0, reported)
        self._has_counted_only_new |= only_new
        self._has_counted_repeats |= whole and extends and self._last > _CACHE_BLOCK
        self._sent, self._last, self.peak = list(messages), reported, max(self.peak, reported)
        return "whole" if whole else "new" if only_new else "unclear"

    def _head(self, messages: Sequence[Message]) -> int:
        """The system prompt and task, which a gateway may cache alone and leave out of every count."""
        return self._least.running[next((at for at, m in enumerate(messages) if m["role"] == "assistant"), 0)]
