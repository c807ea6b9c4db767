"""A summary by the agent's own model, as a continuation of the request that its provider has just cached."""

import re
from collections.abc import Coroutine
from typing import Any

from swemem_plugin.memory.core.messages import Message
from swemem_plugin.memory.policies.context import Context
from swemem_plugin.memory.policies.summaries import fault_of
from swemem_plugin.memory.providers.prompts import render_prompt
from swemem_plugin.memory.providers.replies import Continuation
from swemem_plugin.memory.providers.summarizer import Summarizer, SummarizerError

_TAKES_A_USER_AFTER_A_RESULT = re.compile(r"claude|gpt|gemini|\bo\d", re.IGNORECASE)
_LONGEST = 2
"""The model is asked for a length, and cannot be held to it. A summary of up to this many times that is taken."""


class OwnModel:
    """Tools and options stay as the agent's request had them, since a change to either can miss the cache."""

    def __init__(self, summarizer: Summarizer) -> None:
        self._summarizer = summarizer
        # Some models distrust an instruction in a tool's result. Other servers refuse a user's message after one.
        self._asks_as_user = bool(_TAKES_A_USER_AFTER_A_RESULT.search(summarizer.model))
        self._options: dict[str, Any] = {}

    def summarize(self, context: Context, max_tokens: int) -> Coroutine[Any, Any, str]:
        """The work of writing a summary of all that the last request held. It raises `SummarizerError`."""
        assert context.continuation
        instructions, shows_changes = context.settings.background.instructions, bool(context.settings.workspace)
        request = render_prompt("own_summary", words=max_tokens // 2, instructions=instructions, changes=shows_changes)
        return self._ask(context.continuation, self._asking(context, request), max_tokens)

    def _asking(self, context: Context, request: str) -> list[Message]:
        """What follows the last request: a user's message, or the reply with this in place of its results."""
        as_user = {"role": "user", "content": request}
        turns = context.view.turns(context.view.latest_step)
        if not turns or (self._asks_as_user and context.answered[-1]["role"] == "tool"):
            return [as_user]
        reply = turns[0].message
        results = [{"role": "tool", "tool_call_id": c["id"], "content": "..."} for c in reply.get("tool_calls", ())]
        return [reply, *results[:-1], results[-1] | {"content": request}] if results else [reply, as_user]

    async def _ask(self, continuation: Continuation, messages: list[Message], max_tokens: int) -> str:
        try:
            answer = await self._summarizer.continue_request(continuation, messages, max_tokens, self._options)
        except SummarizerError as error:
            self._asks_as_user ^= error.status == 400
            raise
        if fault := fault_of(answer, max_tokens * _LONGEST):
            if answer.message.get("tool_calls"):  # Anthropic's cache misses for this, so it is a last resort.
                self._options = {"tool_choice": "none"}
            raise SummarizerError(f"{self._summarizer.model} answered with {fault}")
        return answer.text
