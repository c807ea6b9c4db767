"""Consecutive prompts share a prefix, so work on one need not be done again for the next."""

import hashlib
import json
import operator
from collections.abc import Callable, Sequence
from itertools import compress, count

from swemem_plugin.memory.core.messages import Message, Tool


def shared_length(earlier: Sequence[object], later: Sequence[object]) -> int:
    if later[: len(earlier)] == earlier:  # The usual case, and several times faster.
        return len(earlier)
    suspects = compress(count(), map(operator.is_not, earlier, later, strict=False))
    return next((at for at in suspects if earlier[at] != later[at]), min(len(earlier), len(later)))


class PrefixFold[T]:
    """`functools.reduce` over messages, resuming from where this prompt parts from the last one."""

    def __init__(self, initial: T, step: Callable[[T, Message], T]) -> None:
        self._step = step
        self._messages: list[Message] = []
        self.running = [initial]
        """The value after each leading part of the last prompt, the empty one first."""

    def __call__(self, messages: Sequence[Message]) -> T:
        shared = shared_length(self._messages, messages)
        # In this order, Ctrl-C at any line leaves a value for each message that is remembered.
        del self._messages[shared:]
        del self.running[shared + 1 :]
        for message in messages[shared:]:
            self.running.append(self._step(self.running[-1], message))
            self._messages.append(message)
        return self.running[-1]


class PromptHasher:
    """A hash chain over the tools and then each message. Saved journals depend on this exact recipe."""

    _chain: tuple[Sequence[Tool], PrefixFold[str]] | None = None

    def __call__(self, tools: Sequence[Tool], messages: Sequence[Message]) -> str:
        if self._chain is None or self._chain[0] is not tools:
            self._chain = tools, PrefixFold(_link("", list(tools)), _link)
        return self._chain[1](messages)


def _link(previous: str, value: object) -> str:
    return hashlib.sha256((previous + json.dumps(value, sort_keys=True)).encode()).hexdigest()[:16]
