"""`background` mode with no second model, replayed without a call: its schedule is real, and its summaries assumed."""

from collections.abc import Coroutine, Iterator
from concurrent.futures import Future
from typing import Any

from swemem_plugin.memory.core.events import Event
from swemem_plugin.memory.core.messages import Message
from swemem_plugin.memory.policies.background import Background
from swemem_plugin.memory.policies.context import AgentProfile, Context
from swemem_plugin.memory.policies.own_model import OwnModel
from swemem_plugin.memory.providers.replies import Continuation
from swemem_plugin.memory.providers.summarizer import Answer, Summarizer
from swemem_plugin.memory.settings import Settings
from swemem_plugin.memory.settings.base import Endpoint
from swemem_plugin.runs.replay.playback import Prompt


def uses_own_model(settings: Settings) -> bool:
    """Whether a live run would have the agent's model write each summary, continuing its cached request."""
    return settings.mode == "background" and settings.continues_the_agent


class AssumedSummaries(Background):
    """Each summary is filler of the greatest length that was asked for."""

    def __init__(self, settings: Settings, profile: AgentProfile) -> None:
        self._writer = _FillerWriter(settings.summarizer, Endpoint(model="the agent's model"))
        super().__init__(settings, profile, self._writer)
        self._own_model = OwnModel(self._writer)

    def propose(self, context: Context) -> Iterator[Event]:
        context.continuation = Continuation(_not_sent, context.answered, {"tools": context.view.tools})
        return super().propose(context)

    def take_requests(self) -> list[Prompt]:
        """The requests for summaries since the last time."""
        requests, self._writer.requests = self._writer.requests, []
        return requests


class _FillerWriter(Summarizer):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.requests: list[Prompt] = []

    def start[T](self, work: Coroutine[Any, Any, T]) -> Future[T]:
        future = super().start(work)
        future.exception()  # Waits, so that even a summary begun at the last step is paid for.
        return future

    async def continue_request(
        self, continuation: Continuation, messages: list[Message], max_tokens: int, changes: dict[str, Any]
    ) -> Answer:
        self.requests.append(Prompt([*continuation.prompt, *messages], continuation.options["tools"], max_tokens))
        return Answer({"role": "assistant", "content": " the" * max_tokens})


def _not_sent(*arguments: Any, **options: Any) -> Any:
    raise AssertionError("a replay sends nothing to the agent's model")
