"""One turn with the agent's model, tried again with a smaller prompt when the provider has no room for it."""

import os
import sys
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from swemem_plugin.memory.core.cache_marks import USUAL_MARK, Mark, with_cache_marks
from swemem_plugin.memory.core.events import Spend
from swemem_plugin.memory.core.messages import Message, ToolCall, calls_of, copied, text_of
from swemem_plugin.memory.core.text_calls import parse_call
from swemem_plugin.memory.core.view import Summary, Turn
from swemem_plugin.memory.providers.errors import classify
from swemem_plugin.memory.providers.models import cost_of, load_litellm
from swemem_plugin.memory.providers.replies import Continuation, drop_token_ids, read_reply
from swemem_plugin.memory.providers.worker import in_daemon_thread
from swemem_plugin.memory.session import Session
from swemem_plugin.memory.session.safety_net import ContextExhausted
from swemem_plugin.memory.settings.secrets import scrub_error, secrets_in

MAX_TRIES = 6
_QUOTED = 500


class PromptRefused(RuntimeError):
    """The session has another prompt ready. This passes the harness's retry loop, which would send the same one."""


class Stuck(Exception):
    """The model does nothing but call `compress`. Adapters report it as a malformed reply."""


def _through_litellm(messages: list[Message], **options: Any) -> Awaitable[Any]:
    if options.get("client"):  # The caller's own client cannot be awaited.
        return in_daemon_thread(partial(load_litellm().completion, messages=copied(messages), **copied(options)))
    return load_litellm().acompletion(messages=copied(messages), **copied(options))


class Exchange:
    def __init__(self, session: Session, cache_marks: int = 0, mark: Mark = USUAL_MARK) -> None:
        """`cache_marks` is how many of the newest results the harness would mark for Anthropic's cache."""
        self.session = session
        self._cache_marks, self._mark = cache_marks, mark
        self._prompt: list[Message] = []

    def converse[T](self, act: Callable[[list[Message]], T], requery: Sequence[Message] = ()) -> T:
        """`act` takes the prompt through the harness, whose provider call must go through `send`."""
        refusal = None
        try:
            for _ in range(MAX_TRIES):
                self._prompt = self.marked(self.session.prompt(requery))
                try:
                    return act(self._prompt)
                except PromptRefused as refused:
                    refusal = refused.__cause__ or refusal
            raise ContextExhausted(f"The provider refused {MAX_TRIES} ever smaller prompts for lack of room.")
        except ContextExhausted as error:
            if not refusal:
                raise
            # The cause may be no fault of the prompt's, such as a `max_tokens` that fills the window.
            self.session.limits.go_back("no smaller prompt was accepted")
            raise ContextExhausted(f"{error} The provider said: {str(refusal)[:_QUOTED]}") from None

    def marked(self, prompt: list[Message]) -> list[Message]:
        if not self._cache_marks:
            return prompt
        anchor = None if self.session.context.dormant else self._cache_anchor()
        return with_cache_marks(prompt, anchor, self._cache_marks, self._mark)

    def _cache_anchor(self) -> int:
        """The place in the prompt of the last message that the next compression is likely to leave as it is."""
        place, anchor = -1, 0
        for item in self.session.context.view.items:
            place += isinstance(item, Turn)
            if item.step == 0 or isinstance(item, Summary):
                anchor = place
        return anchor

    def send[T](
        self, call: Callable[..., T], options: dict[str, Any], again: Callable[..., Awaitable[Any]] = _through_litellm
    ) -> T:
        """Make the provider call. `again(messages, **options)` makes one like it, to be awaited."""
        session, context = self.session, self.session.context
        continuation = Continuation(again, self._prompt, {k: v for k, v in options.items() if k != "messages"})
        if session.settings.save_token_ids:
            extra_body = {**(options.get("extra_body") or {}), "return_token_ids": True}
            options = {**options, "extra_body": extra_body, "logprobs": True}
        sent_at, earlier = time.monotonic(), sys.exception()
        try:
            response = call(**options)
        except Exception as error:
            complaint = classify(error, earlier)
            scrub_error(error, secrets_in([{"kwargs": continuation.options | {"tools": None}}, dict(os.environ)]))
            if complaint and session.recover(complaint):
                raise PromptRefused from error
            raise
        reply = read_reply(response)
        if session.settings.save_token_ids:
            drop_token_ids(response)
        if not session.record(reply):
            model, cost = session.profile.model or "", cost_of(response)
            session.recorder.commit(
                Spend(at=context.at, purpose="cut-off reply", model=model, usage=reply.usage, cost=cost)
            )
            raise PromptRefused
        context.sent_at, context.continuation = sent_at, continuation
        return response

    def own_calls(self, message: Message) -> list[ToolCall]:
        """The calls in a reply that are ours to answer."""
        names = self.session.memory_tools
        if self.session.profile.as_text:
            return [call] if (call := parse_call(text_of(message), names.values())) else []
        return [call for call in calls_of(message) if call.name in names]

    def own_results(self, reply: Message) -> dict[int, Message]:
        """The results of our calls in a reply, each under its call's place among the reply's calls."""
        own, results = self.own_calls(reply), {}
        calls = own if self.session.profile.as_text else calls_of(reply)
        for place, call in enumerate(calls):  # Not by id: some servers give every call the same one.
            if call not in own:
                continue
            content = self.session.answer(call, alone=len(calls) == 1)
            role = {"role": "user"} if self.session.profile.as_text else {"role": "tool", "tool_call_id": call.id}
            results[place] = {**role, "content": content}
        return results

    def check_progress(self, calls: Sequence[ToolCall]) -> None:
        for call in calls:
            if self.session.policy.is_stuck(self.session.context, call):
                raise Stuck(f"{call.name} is unavailable until you take a step on the task")
