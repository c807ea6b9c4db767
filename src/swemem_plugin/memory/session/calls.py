"""The record of the requests made to the agent's model."""

import time
from typing import Literal

from swemem_plugin.memory.core.events import Call, Sample
from swemem_plugin.memory.core.messages import Message
from swemem_plugin.memory.core.prefix import PromptHasher, shared_length
from swemem_plugin.memory.providers.replies import Reply
from swemem_plugin.memory.session.recorder import Recorder


class Calls:
    """Holds the prompt that is out, and writes its `Call` event when the provider answers or refuses."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._context = recorder, recorder.context
        self._hash = PromptHasher()
        self.pending: list[Message] | None = None
        self._pending_since = 0.0
        self._sampled_ids: list[int] = []

    def begin(self) -> list[Message]:
        self.pending, self._pending_since = self._context.messages, time.monotonic()
        return list(self.pending)

    def end(self, reply: Reply, size: int, refused: Literal["overflow", "thinking"] | None = None) -> None:
        context = self._context
        if self.pending is not None:
            call = Call(
                at=context.at,
                hash=self._hash(context.view.tools, self.pending),
                size=size,
                usage=reply.usage,
                finish_reason=reply.finish_reason,
                seconds=round(time.monotonic() - self._pending_since, 3),
                requery=context.requery,
                sample=None if refused else self._sample(reply),
                refused=refused,
            )
            self._recorder.commit(call)
        self.pending, context.requery = None, []

    def _sample(self, reply: Reply) -> Sample | None:
        if not (self._context.settings.save_token_ids and reply.prompt_ids and reply.completion_ids):
            return None
        shared = shared_length(self._sampled_ids, reply.prompt_ids)
        self._sampled_ids = reply.prompt_ids + reply.completion_ids
        return Sample(shared, reply.prompt_ids[shared:], reply.completion_ids, reply.logprobs)
