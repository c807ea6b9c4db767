"""What a run's requests cost, where each reads from the cache what it shares with the one before."""

from collections.abc import Callable, Sequence

from swemem_plugin.memory.core.messages import Message, Tool
from swemem_plugin.memory.core.prefix import shared_length
from swemem_plugin.memory.providers.prices import Prices
from swemem_plugin.memory.providers.tokens import count_message, count_tools


class Bill:
    """Sums over the requests added so far."""

    def __init__(self, prices: Prices, count: Callable[[Message], int] = count_message) -> None:
        self._prices, self._count = prices, count
        self._messages: Sequence[Message] = []
        self._tools: Sequence[Tool] = []
        self._schema_tokens = 0
        self._running = [0]
        """The tokens of each leading part of the last prompt, the empty one first."""
        self.cached_tokens = self.fresh_tokens = 0
        self.latest = self.peak = 0
        """The tokens of the last prompt, and of the largest."""
        self.cost = 0.0

    def add(self, messages: Sequence[Message], tools: Sequence[Tool] = (), output: int = 0) -> int:
        """Charge for one request, and return how many leading messages it shares with the last."""
        shared = shared_length(self._messages, messages)
        del self._running[shared + 1 :]
        cached = self._schema_tokens + self._running[-1]
        if list(tools) != self._tools:  # They precede the messages, so a change misses the whole cache.
            self._tools, self._schema_tokens, cached = list(tools), count_tools(tools), 0
        for message in messages[shared:]:
            self._running.append(self._running[-1] + self._count(message))
        self._messages, size = messages, self._schema_tokens + self._running[-1]
        self.cached_tokens += cached
        self.fresh_tokens += size - cached
        self.latest, self.peak = size, max(self.peak, size)
        self.cost += self._prices.cost(cached=cached, fresh=size - cached, output=output)
        return shared
