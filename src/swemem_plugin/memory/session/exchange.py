"""One turn with the agent's model, tried again with a smaller prompt when the provider has no room for it."""

from collections.abc import Callable, Sequence
from typing import Any

from swemem_plugin.memory.core.budget import reply_room
from swemem_plugin.memory.core.cache_marks import with_cache_marks
from swemem_plugin.memory.core.events import Spend
from swemem_plugin.memory.core.messages import Message, ToolCall, calls_of, text_of
from swemem_plugin.memory.core.text_calls import parse_call
from swemem_plugin.memory.core.view import Summary, Turn
from swemem_plugin.memory.providers.errors import Refusal, classify
from swemem_plugin.memory.providers.models import cost_of
from swemem_plugin.memory.providers.replies import Reply, drop_token_ids, read_reply
from swemem_plugin.memory.session import Session
from swemem_plugin.memory.session.safety_net import ContextExhausted

MAX_TRIES = 6


class PromptRefused(RuntimeError):
    """Passes through the harness's own retry loop, which would only send the same prompt again."""

    def __init__(self, refusal: Refusal, reply: Reply | None = None) -> None:
        super().__init__(f"the provider refused the prompt ({refusal})")
        self.refusal: Refusal = refusal
        self.reply = reply


class Stuck(Exception):
    """The model does nothing but call `compress`. Adapters report it as a malformed reply."""


class Exchange:
    def __init__(self, session: Session, cache_marks: int = 0) -> None:
        """`cache_marks` is how many of the newest results the harness would mark for Anthropic's cache."""
        self.session = session
        self._cache_marks = cache_marks
        self._reply_cap = session.profile.reply_tokens
        self._cut_at: int | None = None

    def converse[T](self, act: Callable[[list[Message]], T], requery: Sequence[Message] = ()) -> T:
        """`act` takes the prompt through the harness, whose provider call must go through `send`."""
        self._cut_at = None
        for _ in range(MAX_TRIES):
            try:
                return act(self.marked(self.session.prompt(requery)))
            except PromptRefused as refused:
                if not self.session.recover(refused.refusal, refused.reply):
                    raise refused.__cause__ or refused from None
        raise ContextExhausted(f"The provider refused {MAX_TRIES} ever smaller prompts for lack of room.")

    def marked(self, prompt: list[Message]) -> list[Message]:
        return with_cache_marks(prompt, self._cache_anchor(), self._cache_marks) if self._cache_marks else prompt

    def _cache_anchor(self) -> int:
        """The place in the prompt of the last message that the next compression is likely to leave as it is."""
        place, anchor = -1, 0
        for item in self.session.context.view.items:
            place += isinstance(item, Turn)
            if item.step == 0 or isinstance(item, Summary):
                anchor = place
        return anchor

    def send[T](self, call: Callable[..., T], options: dict[str, Any]) -> T:
        if self.session.settings.save_token_ids:
            extra_body = {**(options.get("extra_body") or {}), "return_token_ids": True}
            options = {**options, "extra_body": extra_body, "logprobs": True}
        try:
            response = call(**options)
        except Exception as error:
            if refusal := classify(error):
                raise PromptRefused(refusal) from error
            raise
        reply = read_reply(response)
        if self.session.settings.save_token_ids:
            drop_token_ids(response)
        if self._ran_out_of_window(reply):
            model = (self.session.profile.endpoint and self.session.profile.endpoint.model) or ""
            at, cost = self.session.context.at, cost_of(response)
            self.session.recorder.commit(
                Spend(at=at, purpose="cut-off reply", model=model, usage=reply.usage, cost=cost)
            )
            raise PromptRefused("overflow", reply)
        self.session.record(reply)
        return response

    def _ran_out_of_window(self, reply: Reply) -> bool:
        """Some providers report a full window by cutting the reply short."""
        prompt, written = reply.usage.prompt_tokens, reply.usage.completion_tokens
        if reply.finish_reason != "length" or not prompt or written is None:
            return False
        if written == self._cut_at:
            # A smaller prompt was cut at the same length: it is the server's cap on replies, not its window.
            self._reply_cap = written
            self.session.undo_recovery()
        self._cut_at = written
        # Caps on replies are round numbers. A window mistaken for one is met again in the next turn.
        if written and not (written % 128 and written % 100):
            return False
        enough = reply_room(prompt + written)
        return written < min(self._reply_cap or enough, enough) and self.session.context.view.latest_step > 0

    def own_calls(self, message: Message) -> list[ToolCall]:
        """The calls in a reply that are ours to answer."""
        names = self.session.memory_tools
        if self.session.profile.as_text:
            return [call] if (call := parse_call(text_of(message), names.values())) else []
        return [call for call in calls_of(message) if call.name in names]

    def own_results(self, reply: Message) -> dict[int, Message]:
        """The results of our calls in a reply, each under its call's place among the reply's calls."""
        order = [call["id"] for call in reply.get("tool_calls", ())]
        results = {}
        for call in self.own_calls(reply):
            content = self.session.answer(call, alone=len(order) <= 1)
            role = {"role": "user"} if self.session.profile.as_text else {"role": "tool", "tool_call_id": call.id}
            results[order.index(call.id) if call.id in order else 0] = {**role, "content": content}
        return results

    def check_progress(self, calls: Sequence[ToolCall]) -> None:
        for call in calls:
            if self.session.policy.is_stuck(self.session.context, call):
                raise Stuck(f"{call.name} is unavailable until you take a step on the task")
