"""One run's memory, and the only writer of its journal."""

import logging
import time
import traceback
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from swemem_plugin.memory.core import markers
from swemem_plugin.memory.core.budget import initial_budget, reply_room
from swemem_plugin.memory.core.events import (
    Budget,
    Call,
    Compress,
    Event,
    Incident,
    Sample,
    Spend,
    Start,
    StripThinking,
    Tag,
)
from swemem_plugin.memory.core.journal import Journal
from swemem_plugin.memory.core.messages import Message, ToolCall, has_thinking, with_texts_mapped
from swemem_plugin.memory.core.narration import closing_summary, describe
from swemem_plugin.memory.core.prefix import prompt_hasher, shared_length
from swemem_plugin.memory.core.view import Summary, Turn, View
from swemem_plugin.memory.policies import admission, safety_net
from swemem_plugin.memory.policies.background import Background
from swemem_plugin.memory.policies.base import AgentProfile, Context, Policy
from swemem_plugin.memory.policies.clipping import clip_messages, step_limit
from swemem_plugin.memory.policies.digest import Digest
from swemem_plugin.memory.policies.monitor import Monitor
from swemem_plugin.memory.policies.recall import recall
from swemem_plugin.memory.policies.tool import Refused, read_compress
from swemem_plugin.memory.policies.toolset import guidance, memory_tools
from swemem_plugin.memory.providers.errors import Refusal
from swemem_plugin.memory.providers.meter import Meter
from swemem_plugin.memory.providers.replies import Reply
from swemem_plugin.memory.settings import Settings

Log = Callable[[int, str], None]
"""Takes a level of `logging`, and a line."""

MAX_COMPRESS_STREAK = 3
"""How many `compress` calls in a row are heard."""
STUCK_STREAK = 8
"""From this many, the harness's own limit on malformed replies takes over."""


class Session:
    """Drive it with `observe`, `prompt`, `record` (or `recover`) and `answer`, and `close` it at the end."""

    context: Context

    def __init__(
        self, settings: Settings, profile: AgentProfile, *, log: Log | None = None, policy: Policy | None = None
    ) -> None:
        self.settings = settings
        self.profile = profile
        self.history: list[Message] = []
        self.journal = Journal(settings.model_dump(mode="json", exclude_none=True))
        self.memory_tools = memory_tools(settings)
        self.tools = [] if profile.as_text else [*profile.tools, *self.memory_tools.values()]
        self.window = settings.window or profile.window
        self.closed = False
        self._log = log
        self._digest = Digest()
        self._policy = policy or self._policy_for_mode()
        self._hash = prompt_hasher(self.tools)
        self._admitted = 0
        self._pending: list[Message] | None = None
        self._pending_for: tuple[int, Sequence[Message]] = 0, []
        self._pending_since = 0.0
        self._answered: list[Message] = []
        self._sampled_ids: list[int] = []
        self._reminder_waiting = False
        self._streak = 0
        self._streak_end = 0
        self._uncharged: list[Spend] = []
        self._before_recovery: tuple[int | None, int]

    def _policy_for_mode(self) -> Policy | None:
        match self.settings.mode:
            case "background":
                return Background(self.settings, self.profile)
            case "monitor":
                return Monitor(self.settings, self.profile)
            case "digest":
                return self._digest
        return None

    def observe(self, messages: Iterable[Message]) -> None:
        """Add the harness's newest messages. Those seen before the first prompt are the head."""
        self.history.extend(messages)

    def prompt(self, requery: Sequence[Message] = ()) -> list[Message]:
        """The next request. Asking again, with nothing new observed, gives the same one."""
        requery = list(requery)
        if not self.journal.events:
            self._begin(self._start_event())
        if self._pending is None or self._pending_for != (len(self.history), requery):
            self._edit(requery)
        self._pending, self._pending_since = self.context.messages, time.monotonic()
        self._pending_for = len(self.history), requery
        return list(self._pending)

    def _start_event(self) -> Start:
        return Start(
            at=len(self.history),
            budget=initial_budget(self.settings.budget, self.window, self.profile.reply_tokens),
            guidance=guidance(self.settings, as_text=self.profile.as_text),
            tools=self.tools,
            window=self.window,
        )

    def _begin(self, start: Start) -> None:
        self.context = Context(self.settings, View(self.history, start), Meter(start.tools))
        self._commit(start)
        if self._log and (asked := self.settings.budget or 0) > start.budget:
            self._log(logging.WARNING, f"the budget of {asked:,} tokens was cut, to leave the reply room in the window")

    def _edit(self, requery: Sequence[Message]) -> None:
        context, view = self.context, self.context.view
        context.requery = []
        previous_step = view.latest_step
        if self._answered:  # The provider's count of the task is in, and decides how much of a step is clipped.
            self._raise_budget_for_task()
        view.admit(len(self.history))
        if self._admitted < view.seen:
            self._consult(self._admit)
        self._raise_budget_for_task()
        if self._policy and view.latest_step > previous_step:
            self._consult(self._policy.propose)

        if requery:
            cleaned = [with_texts_mapped(message, markers.neutralised) for message in requery]
            context.requery = clip_messages(context, cleaned, step_limit(context) // 2, "\n[... clipped ...]\n")
        # An agent that cannot write a valid call would otherwise be reminded for ever.
        if context.excess > 0 or (context.reminded and self.compress_streak >= MAX_COMPRESS_STREAK):
            self._consult(self._digest.make_room)
        if context.excess > 0:
            self._consult(safety_net.squeeze)
        if self.profile.binds_thinking and (kept := shared_length(self._answered, context.messages)) < len(
            self._answered
        ):
            self._strip_thinking(kept)

    def _raise_budget_for_task(self) -> None:
        self._commit_all(safety_net.raise_budget_for_task(self.context, self.window, self.profile.reply_tokens))

    def _admit(self, context: Context) -> Iterable[Event]:
        since, self._admitted = self._admitted, context.at
        return admission.admit(context, self.profile, since, remind=self.settings.mode == "tool")

    def _consult(self, propose: Callable[[Context], Iterable[Event]]) -> None:
        try:
            self._commit_all(propose(self.context))
        except Exception as error:
            self._report_fault(propose.__qualname__, error)

    def _report_fault(self, name: str, error: Exception) -> None:
        """No fault of ours may end a run. The error's text is left out: it could hold a key."""
        frame = traceback.extract_tb(error.__traceback__)[-1]
        self.report(f"{name} failed: {type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}")

    def _strip_thinking(self, start: int) -> bool:
        """Drop the thinking of the prompt's messages from `start` on, which an edit before them has invalidated."""
        turns = [item for item in self.context.view.items if isinstance(item, Turn)][start:]
        if indices := [turn.index for turn in turns if has_thinking(turn.message)]:
            self._commit(StripThinking(at=self.context.at, indices=indices))
        return bool(indices)

    def record(self, reply: Reply | None = None) -> None:
        """The last prompt was answered. Does nothing if that is on record already."""
        if self._pending is None:
            return
        reply, messages = reply or Reply(), self._pending
        self._commit_call(reply, sample=self._sample(reply))
        self.context.meter.calibrate(messages, reply.usage.prompt_tokens)
        self.context.reminded |= self._reminder_waiting
        self._answered = messages

    def recover(self, refusal: Refusal, reply: Reply | None = None) -> bool:
        """The provider refused the last prompt, or cut `reply` off for lack of room. True if the next will differ."""
        context, size = self.context, self.context.size
        self._commit_call(reply or Reply(), refused=refusal)
        if refusal == "thinking":
            return self._strip_thinking(0)
        self._before_recovery = self.window, context.budget
        if reply and reply.usage.prompt_tokens:
            self.window = reply.usage.prompt_tokens + (reply.usage.completion_tokens or 0)
            context.meter.calibrate(context.messages, reply.usage.prompt_tokens)
            budget = self.window - reply_room(self.window)
        else:
            self.window, budget = size - 1, size * 3 // 4
        self._commit(Budget(at=context.at, tokens=min(budget, context.budget), reason="the provider ran out of room"))
        return True

    def undo_recovery(self) -> None:
        """The last overflow turned out not to be one."""
        self.window, budget = self._before_recovery
        self._commit(
            Budget(at=self.context.at, tokens=budget, reason="replies are capped, and the window was not full")
        )

    def _commit_call(self, reply: Reply, **more: Any) -> None:
        if self._pending is not None:
            call = Call(
                at=self.context.at,
                hash=self._hash(self._pending),
                size=self.context.meter.estimate(self._pending),
                usage=reply.usage,
                finish_reason=reply.finish_reason,
                seconds=round(time.monotonic() - self._pending_since, 3),
                requery=self.context.requery,
                **more,
            )
            self._commit(call)
        self._pending, self.context.requery = None, []

    def _sample(self, reply: Reply) -> Sample | None:
        if not (self.settings.save_token_ids and reply.prompt_ids and reply.completion_ids):
            return None
        shared = shared_length(self._sampled_ids, reply.prompt_ids)
        self._sampled_ids = reply.prompt_ids + reply.completion_ids
        return Sample(shared, reply.prompt_ids[shared:], reply.completion_ids, reply.logprobs)

    def answer(self, call: ToolCall, *, alone: bool = True) -> str:
        """The result of a call to one of our tools, made in the reply to the last prompt."""
        try:
            if call.name == "recall":
                page_tokens = min(2_000, step_limit(self.context) / self.context.meter.ratio * 0.6)
                return recall(self.context.view, call.arguments, max(32, int(page_tokens)))
            if not alone:
                raise Refused("it must be the only call in its turn. The other calls ran; now call compress alone")
            self._streak, self._streak_end = self.compress_streak + 1, self.context.at + 2
            if self._streak > MAX_COMPRESS_STREAK:
                raise Refused("there were too many calls in a row. Room is made for you: go on with the task")
            event = self._read_compress(call)
        except Refused as refusal:
            return f"{call.name} refused: {refusal}."
        except Exception as error:
            self._report_fault(call.name, error)
            return f"{call.name} refused: it failed. Go on with the task."
        self._commit(event)
        return event.status

    def _read_compress(self, call: ToolCall) -> Compress:
        return read_compress(self.context, call.arguments, "agent", turn=self.context.at)

    @property
    def awaits_reply(self) -> bool:
        return self._pending is not None

    @property
    def compress_streak(self) -> int:
        """How many of the latest turns were all `compress` calls."""
        turns_since = (message["role"] == "assistant" for message in self.history[self._streak_end :])
        return 0 if not self._streak or any(turns_since) else self._streak

    @property
    def cache_anchor(self) -> int:
        """The place in the prompt of the last message that the next compression is likely to leave as it is."""
        place, anchor = -1, 0
        for item in self.context.view.items:
            place += isinstance(item, Turn)
            if item.step == 0 or isinstance(item, Summary):
                anchor = place
        return anchor

    def report(self, text: str) -> None:
        self._commit(Incident(at=self.context.at, text=text))

    def spend(self, spend: Spend) -> None:
        self._commit(spend)

    def take_charges(self) -> list[Spend]:
        """Our own model calls that the harness's totals do not hold yet."""
        charges, self._uncharged = self._uncharged, []
        return charges

    def close(self) -> None:
        if self.closed or not self.journal.events:
            return
        self.closed = True
        if self._policy:
            self._consult(self._policy.close)
        if self._log:
            self._log(logging.INFO, closing_summary(self.journal.events))

    def _commit_all(self, events: Iterable[Event]) -> None:
        for event in events:
            self._commit(event)

    def _commit(self, event: Event) -> None:
        self.context.view.apply(event)
        self.journal.append(event)
        match event:
            case Tag():
                self._reminder_waiting = event.reminder
            case Compress():
                self.context.reminded = self._reminder_waiting = False
            case Spend():
                self._uncharged.append(event)
        if self._log and (line := describe(event)):
            self._log(logging.WARNING if isinstance(event, Incident | Budget) else logging.INFO, line)
