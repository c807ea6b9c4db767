"""A seam around SWE-agent's use of litellm.

SWE-agent keeps the usage to itself, retries an unknown 400 for minutes, and tokenizes the whole prompt at each step.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from sweagent.agent import models

from swemem_plugin.memory.core.messages import Message, copied
from swemem_plugin.memory.core.prefix import PrefixFold
from swemem_plugin.memory.providers.models import load_litellm
from swemem_plugin.memory.session.exchange import Exchange

litellm = load_litellm()
_route: ContextVar[Route | None] = ContextVar("swemem_route", default=None)


class Route:
    """One agent's way to litellm."""

    def __init__(self, exchange: Exchange) -> None:
        self.exchange = exchange
        self._counter: PrefixFold[int] | None = None

    @contextmanager
    def taken(self) -> Iterator[None]:
        if not isinstance(models.litellm, _Routed):
            models.litellm = _Routed(litellm, "completion", utils=_Routed(litellm.utils, "token_counter"))
        token = _route.set(self)
        try:
            yield
        finally:
            _route.reset(token)

    def completion(self, **options: Any) -> Any:
        if "tools" in options:
            options["tools"] = copied(self.exchange.session.tools)
        return self.exchange.send(litellm.completion, options)

    def token_counter(self, messages: list[Message], **tokenizer: Any) -> int:
        """litellm's own count, taken once for each message."""
        if self._counter is None:
            empty = litellm.utils.token_counter(messages=[], **tokenizer)
            self._counter = PrefixFold(
                empty, lambda total, new: total + litellm.utils.token_counter(messages=[new], **tokenizer) - empty
            )
        return self._counter(messages)


class _Routed:
    """A module, with one function that takes the current thread's route while a prompt of ours is out."""

    def __init__(self, module: Any, function: str, **submodules: Any) -> None:
        def routed(*arguments: Any, **options: Any) -> Any:
            route = _route.get()
            # Once the reply is in, SWE-agent counts its text, and an action sampler sends prompts of its own.
            ours = route and route.exchange.session.awaits_reply
            return getattr(route if ours else module, function)(*arguments, **options)

        vars(self).update(submodules, _module=module, **{function: routed})

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)
