"""Consecutive prompts share a prefix, so work on one need not be done again for the next."""

import hashlib
import json
import operator
from collections.abc import Callable, Sequence
from itertools import compress, count

from swemem_plugin.memory.core.messages import Message, Tool


def shared_length(earlier: Sequence[object], later: Sequence[object]) -> int:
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
        del self.running[shared + 1 :]
        for message in messages[shared:]:
            self.running.append(self._step(self.running[-1], message))
        self._messages = list(messages)
        return self.running[-1]


def prompt_hasher(tools: Sequence[Tool]) -> PrefixFold[str]:
    """A hash chain over the tools and then each message. Saved journals depend on this exact recipe."""
    return PrefixFold(_link("", list(tools)), _link)


def _link(previous: str, value: object) -> str:
    return hashlib.sha256((previous + json.dumps(value, sort_keys=True)).encode()).hexdigest()[:16]
