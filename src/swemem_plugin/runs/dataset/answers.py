"""A second model for offline work, behind a cache and a cost limit: no answer is paid for twice."""

import hashlib
import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any
from weakref import WeakSet

from swemem_plugin.files import write_json
from swemem_plugin.memory.core.messages import Message
from swemem_plugin.memory.providers.summarizer import Answer, Summarizer, SummarizerError, SummarizerOverflow
from swemem_plugin.memory.settings.second_model import SummarizerSettings


class Account:
    """What the calls of one command have cost. Those already open at the limit are let finish."""

    def __init__(self, limit: float = math.inf) -> None:
        self.limit = limit
        self.calls = 0
        self.cost = 0.0
        self.closed = False
        self.clients: WeakSet[Summarizer] = WeakSet()

    @property
    def spent(self) -> bool:
        return self.closed or self.cost >= self.limit

    def close(self) -> None:
        self.closed = True
        for client in list(self.clients):
            client.close()


class CachedSummarizer(Summarizer):
    """A summarizer that keeps each answer in `folder`, with the name of the model that wrote it."""

    def __init__(self, settings: SummarizerSettings, folder: Path, account: Account) -> None:
        super().__init__(settings)
        self._folder, self._account = folder, account
        self.failure: SummarizerError | None = None
        """Why a call got no answer at all. The policies go on without one, which offline work must not."""
        account.clients.add(self)

    async def ask(self, messages: Sequence[Message], purpose: str, *, max_tokens: int, **parameters: Any) -> Answer:
        request = json.dumps([self.model, self.endpoint.kwargs, messages, max_tokens, parameters], sort_keys=True)
        file = self._folder / f"{hashlib.sha256(request.encode()).hexdigest()}.answer"
        if file.exists():
            return Answer(**json.loads(file.read_bytes())["answer"])
        try:
            if self._account.spent:
                raise SummarizerError("the cost limit is reached")
            answer = await super().ask(messages, purpose, max_tokens=max_tokens, **parameters)
        except SummarizerError as error:
            if not isinstance(error, SummarizerOverflow):
                self.failure = error
            raise
        self._account.calls += 1
        self._account.cost += answer.cost
        write_json(file, {"model": self.model, "purpose": purpose, "answer": asdict(answer)})
        return answer


def concurrently[T, R](work: Callable[[T], R], items: Iterable[T], workers: int, account: Account) -> Iterator[R]:
    """`map` on threads, with few items in memory. Leaving it early, as Ctrl-C does, hangs up on every open call."""
    with ThreadPoolExecutor(workers) as pool:
        try:
            yield from pool.map(work, items, buffersize=2 * workers)
        except BaseException:
            account.close()
            raise
