"""One run's memory: the core under `Memory`, both harnesses' adapters, and replay."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from typing import cast

from swemem_plugin.memory.core import markers
from swemem_plugin.memory.core.budget import initial_budget, reply_room
from swemem_plugin.memory.core.events import Budget, Event, Spend, Start, StripThinking
from swemem_plugin.memory.core.journal import Journal
from swemem_plugin.memory.core.messages import Message, ToolCall, has_thinking, with_texts_mapped
from swemem_plugin.memory.core.narration import closing_summary
from swemem_plugin.memory.core.prefix import shared_length
from swemem_plugin.memory.core.view import Turn, View
from swemem_plugin.memory.policies import load_policy
from swemem_plugin.memory.policies.base import Policy
from swemem_plugin.memory.policies.clipping import clip_messages, step_limit
from swemem_plugin.memory.policies.context import AgentProfile, Context
from swemem_plugin.memory.policies.digest import Digest
from swemem_plugin.memory.providers.errors import Refusal
from swemem_plugin.memory.providers.meter import Meter
from swemem_plugin.memory.providers.replies import Reply
from swemem_plugin.memory.session import admission, safety_net
from swemem_plugin.memory.session.answers import answer
from swemem_plugin.memory.session.calls import Calls
from swemem_plugin.memory.session.recorder import Log, Recorder
from swemem_plugin.memory.settings import Settings


class Session:
    """Drive it with `observe`, `prompt`, `record` (or `recover`) and `answer`, and `close` it at the end."""

    context: Context
    recorder: Recorder
    _calls: Calls
    """These three are made at the first prompt, when the head is known."""

    def __init__(
        self, settings: Settings, profile: AgentProfile, *, log: Log | None = None, policy: Policy | None = None
    ) -> None:
        self.settings = settings
        self.profile = profile
        self.policy = policy or load_policy(settings.mode)(settings, profile)
        self.history: list[Message] = []
        self.journal = Journal(settings.model_dump(mode="json", exclude_none=True))
        self.memory_tools = {tool["function"]["name"]: tool for tool in self.policy.tools()}
        self.tools = [] if profile.as_text else [*profile.tools, *self.memory_tools.values()]
        self.window = settings.window or profile.window
        self.closed = False
        self._log = log or (lambda level, line: None)
        self._digest = self.policy if isinstance(self.policy, Digest) else Digest(settings, profile)
        self._admitted = 0
        self._prompted_for: tuple[int, Sequence[Message]] = 0, []
        self._answered: list[Message] = []
        self._before_recovery: tuple[int | None, int]

    def observe(self, messages: Iterable[Message]) -> None:
        """Add the harness's newest messages. Those seen before the first prompt are the head."""
        self.history.extend(messages)

    def prompt(self, requery: Sequence[Message] = ()) -> list[Message]:
        """The next request. Asking again, with nothing new observed, gives the same one."""
        requery = list(requery)
        if not self.journal.events:
            self._begin(self._start_event())
        if not self.awaits_reply or self._prompted_for != (len(self.history), requery):
            self._edit(requery)
        self._prompted_for = len(self.history), requery
        return self._calls.begin()

    def _start_event(self) -> Start:
        budget = initial_budget(self.settings.budget, self.window, self.profile.reply_tokens)
        guidance = (text := self.policy.guidance()) and f"\n{text}"
        return Start(at=len(self.history), budget=budget, guidance=guidance, tools=self.tools, window=self.window)

    def _begin(self, start: Start) -> None:
        self.context = Context(self.settings, View(self.history, start), Meter(start.tools))
        self.recorder = Recorder(self.context, self.journal, self._log)
        self._calls = Calls(self.recorder)
        self.recorder.commit(start)
        if (asked := self.settings.budget or 0) > start.budget:
            self._log(logging.WARNING, f"the budget of {asked:,} tokens was cut, to leave the reply room in the window")

    def _edit(self, requery: Sequence[Message]) -> None:
        context, view, consult = self.context, self.context.view, self.recorder.consult
        context.requery = []
        previous_step = view.latest_step
        if self._answered:  # The provider's count of the task is in, and decides how much of a step is clipped.
            self._raise_budget_for_task()
        view.admit(len(self.history))
        if self._admitted < view.seen:
            consult(self._admit, trusted=True)
        self._raise_budget_for_task()
        if view.latest_step > previous_step:
            consult(self.policy.propose)

        if requery:
            cleaned = [with_texts_mapped(message, markers.neutralised) for message in requery]
            context.requery = clip_messages(context, cleaned, step_limit(context) // 2, "\n[... clipped ...]\n")
        if context.excess > 0 or self.policy.needs_room(context):
            consult(self._digest.make_room, trusted=True)
        if context.excess > 0:
            consult(safety_net.squeeze, trusted=True)
        if self.profile.binds_thinking:
            self._strip_thinking(shared_length(self._answered, context.messages), len(self._answered))

    def _raise_budget_for_task(self) -> None:
        self.recorder.commit(*safety_net.raise_budget_for_task(self.context, self.window, self.profile.reply_tokens))

    def _admit(self, context: Context) -> Iterator[Event]:
        since, self._admitted = self._admitted, context.at
        return admission.admit(context, self.policy, since)

    def _strip_thinking(self, start: int, answered: int) -> bool:
        """Drop the thinking from message `start` on, if the `answered` prompt has been edited there."""
        turns = [item for item in self.context.view.items if isinstance(item, Turn)][start:] if start < answered else []
        if indices := [turn.index for turn in turns if has_thinking(turn.message)]:
            self.recorder.commit(StripThinking(at=self.context.at, indices=indices))
        return bool(indices)

    @property
    def awaits_reply(self) -> bool:
        return bool(self.journal.events) and self._calls.pending is not None

    def record(self, reply: Reply = Reply()) -> None:
        """The last prompt was answered. Does nothing if that is on record already."""
        if self.awaits_reply:
            self._answered = cast(list[Message], self._calls.pending)
            self._calls.end(reply)
            self.context.meter.calibrate(self._answered, reply.usage.prompt_tokens)

    def recover(self, refusal: Refusal, reply: Reply | None = None) -> bool:
        """The provider refused the last prompt, or cut `reply` off for lack of room. True if the next will differ."""
        context, size = self.context, self.context.size
        self._calls.end(reply or Reply(), refused=refusal)
        if refusal == "thinking":
            return self._strip_thinking(0, 1)
        self._before_recovery = self.window, context.budget
        if reply and reply.usage.prompt_tokens:
            self.window = reply.usage.prompt_tokens + (reply.usage.completion_tokens or 0)
            context.meter.calibrate(context.messages, reply.usage.prompt_tokens)
            budget = self.window - reply_room(self.window)
        else:
            self.window, budget = size - 1, size * 3 // 4
        reason = "the provider ran out of room"
        self.recorder.commit(Budget(at=context.at, tokens=min(budget, context.budget), reason=reason))
        return True

    def undo_recovery(self) -> None:
        """The last overflow turned out not to be one."""
        self.window, budget = self._before_recovery
        reason = "replies are capped, and the window was not full"
        self.recorder.commit(Budget(at=self.context.at, tokens=budget, reason=reason))

    def answer(self, call: ToolCall, *, alone: bool = True) -> str:
        """The result of a call to one of the policy's tools, made in the reply to the last prompt."""
        return answer(self.recorder, self.policy, call, alone=alone)

    def take_charges(self) -> list[Spend]:
        """Our own model calls that the harness's totals do not hold yet."""
        if not self.journal.events:
            return []
        charges, self.recorder.uncharged = self.recorder.uncharged, []
        return charges

    def close(self) -> None:
        if self.journal.events and not self.closed:
            self.closed = True
            self.recorder.consult(self.policy.close)
            self._log(logging.INFO, closing_summary(self.journal.events))
