"""One run's memory: the core under `Memory`, both harnesses' adapters, and replay."""

import logging
from collections.abc import Iterable, Sequence

from swemem_plugin.memory.core import markers
from swemem_plugin.memory.core.budget import initial_budget
from swemem_plugin.memory.core.events import Offer, Spend, Start
from swemem_plugin.memory.core.journal import Journal
from swemem_plugin.memory.core.messages import Message, Tool, ToolCall, has_thinking, images_in, with_texts_mapped
from swemem_plugin.memory.core.narration import closing_summary
from swemem_plugin.memory.core.prefix import shared_length
from swemem_plugin.memory.core.view import Turn, View
from swemem_plugin.memory.policies import load_policy
from swemem_plugin.memory.policies.base import Policy
from swemem_plugin.memory.policies.clipping import clip_messages, step_limit
from swemem_plugin.memory.policies.context import AgentProfile, Context
from swemem_plugin.memory.policies.digest import Digest
from swemem_plugin.memory.providers.errors import Complaint
from swemem_plugin.memory.providers.meter import Meter
from swemem_plugin.memory.providers.replies import Reply
from swemem_plugin.memory.savings import dollars_saved
from swemem_plugin.memory.session import admission, attachments, safety_net
from swemem_plugin.memory.session.answers import answer
from swemem_plugin.memory.session.calls import Calls
from swemem_plugin.memory.session.checks import tools_by_name
from swemem_plugin.memory.session.limits import Limits
from swemem_plugin.memory.session.recorder import Log, Recorder
from swemem_plugin.memory.settings import Settings
from swemem_plugin.memory.workspace import Workspace


class Session:
    """Drive it with `observe`, `prompt`, `record` (or `recover`) and `answer`, and `close` it at the end."""

    context: Context
    recorder: Recorder
    limits: Limits
    _calls: Calls
    """These four are made at the first prompt, when the head is known."""

    def __init__(
        self,
        settings: Settings,
        profile: AgentProfile,
        *,
        log: Log | None = None,
        policy: Policy | None = None,
        workspace: Workspace | None = None,
    ) -> None:
        self.settings = settings
        self.profile = profile
        self.policy = policy or load_policy(settings.mode)(settings, profile)
        self.history: list[Message] = []
        self.journal = Journal(settings.model_dump(mode="json", exclude_none=True))
        self.memory_tools = tools_by_name(self.policy)
        self.closed = False
        self._log = log
        self._workspace = workspace or Workspace(profile.run_command if settings.workspace is True else None)
        self._digest = self.policy if isinstance(self.policy, Digest) else Digest(settings, profile)
        self._binds_thinking = profile.binds_thinking
        self._admitted = 0
        self._prompted_for: tuple[int, Sequence[Message]] = 0, []

    @property
    def tools(self) -> list[Tool]:
        """The schemas that go with the last prompt."""
        if self.journal.events:
            return self.context.view.tools
        return self._schemas(ours=not self.policy.starts_dormant)

    def _schemas(self, *, ours: bool) -> list[Tool]:
        return [] if self.profile.as_text else [*self.profile.tools, *(self.memory_tools.values() if ours else ())]

    def observe(self, messages: Iterable[Message]) -> None:
        """Add the harness's newest messages. Those seen before the first prompt are the head."""
        self.history.extend(messages)

    def prompt(self, requery: Sequence[Message] = ()) -> list[Message]:
        """The next request. Asking again, with nothing new observed, gives the same one."""
        requery = list(requery)
        if not self.journal.events:
            self.begin()
        if not self.awaits_reply or self._prompted_for != (len(self.history), requery):
            with self.recorder.interruptible():
                self._edit(requery)
        self._prompted_for = len(self.history), requery
        return self._calls.begin()

    def begin(self) -> None:
        """Fix the head as what has been observed. The first prompt does this, if nothing has."""
        offer = Offer(at=0, guidance=(text := self.policy.guidance()) and f"\n{text}", tools=self._schemas(ours=True))
        start = self._start_event(offer)
        self._workspace.begin()
        view, meter = View(self.history, start), Meter(start.tools)
        self.context = Context(self.settings, view, meter, self.profile, self._workspace)
        self.recorder = Recorder(self.context, self.journal, self._log or (lambda level, line: None), offer)
        self.limits, self._calls = Limits(self.recorder, start.window), Calls(self.recorder)
        self.recorder.commit(start)
        if self._log and self._workspace.failure:
            self._log(logging.INFO, f"changes will be inferred from the history: {self._workspace.failure}")
        if self._log and (asked := self.settings.budget or 0) > start.budget:
            self._log(logging.WARNING, f"the budget of {asked:,} tokens was cut, to leave the reply room in the window")

    def _start_event(self, offer: Offer) -> Start:
        window, dormant = self.profile.window or self.settings.window, self.policy.starts_dormant
        return Start(
            at=len(self.history),
            budget=initial_budget(self.settings.budget, window, self.profile.reply_tokens),
            guidance="" if dormant else offer.guidance,
            tools=self.tools,
            window=window,
            dormant=dormant,
        )

    def _edit(self, requery: Sequence[Message]) -> None:
        context, view, recorder = self.context, self.context.view, self.recorder
        context.requery = []
        previous_step = view.latest_step
        if context.answered:  # The provider's count of the task is in, and decides how much of a step is clipped.
            self._raise_budget_for_task()
        view.admit(len(self.history))
        if self._admitted < view.seen:
            with recorder.surviving("admission"):
                admission.admit(recorder, self.policy, self._admitted)
            self._admitted = view.seen
        self._raise_budget_for_task()
        if self.limits.images is not None:
            recorder.commit(*attachments.obey_image_limit(context, self.limits.images))
        if view.latest_step > previous_step:
            recorder.consult(self.policy.propose)

        if requery:
            cleaned = [with_texts_mapped(message, markers.neutralised) for message in requery]
            context.requery = clip_messages(context, cleaned, step_limit(context) // 2, "\n[... clipped ...]\n")
        if self.policy.needs_room(context):
            recorder.consult(self._digest.make_room, trusted=True)
        for resort in (attachments.lighten, self._digest.make_room, safety_net.squeeze):
            if context.excess <= 0:
                break
            recorder.consult(resort, trusted=True)
        if self._binds_thinking and (kept := shared_length(context.answered, context.messages)) < len(context.answered):
            turns = [item for item in view.items if isinstance(item, Turn)]
            recorder.commit(*attachments.strip_thinking(context, turns[kept:]))

    def _raise_budget_for_task(self) -> None:
        self.recorder.commit(*safety_net.raise_budget_for_task(self.context, self.limits.window))

    @property
    def awaits_reply(self) -> bool:
        return bool(self.journal.events) and self._calls.pending is not None

    def record(self, reply: Reply = Reply()) -> bool:
        """The last prompt was answered. False if the server had no room for all of it, and it must be asked again."""
        if not self.journal.events or (prompt := self._calls.pending) is None:
            return True
        context, size = self.context, self.context.size
        context.meter.calibrate(prompt, reply.usage)
        if self.limits.was_cut_in_silence() or self.limits.was_cut_by_the_window(reply):
            self._calls.end(reply, size, refused="overflow")
            return False
        self._calls.end(reply, size)
        context.answered = prompt
        self.limits.accepted(context.meter.estimate(prompt), images_in(prompt))
        return True

    def recover(self, complaint: Complaint) -> bool:
        """The provider refused the last prompt. True if the next will differ in a way that may mend that."""
        context = self.context
        turns = [item for item in context.view.items if isinstance(item, Turn)]
        if complaint == "thinking" and any(has_thinking(turn.message) for turn in turns):
            self._calls.end(Reply(), context.size, refused="thinking")
            self._binds_thinking = True
            self.recorder.commit(*attachments.strip_thinking(context, turns))
            return True
        if complaint == "thinking" or not self.limits.is_worth_shrinking(complaint):
            return False
        self.limits.shrink(complaint)
        self._calls.end(Reply(), context.size, refused="overflow")
        return True

    def answer(self, call: ToolCall, *, alone: bool = True) -> str:
        """The result of a call to one of the policy's tools, made in the reply to the last prompt."""
        with self.recorder.interruptible():
            return answer(self.recorder, self.policy, call, alone=alone)

    def take_charges(self) -> list[Spend]:
        """Our own model calls that the harness's totals do not hold yet."""
        if not self.journal.events:
            return []
        charges, self.recorder.uncharged = self.recorder.uncharged, []
        return charges

    def close(self) -> None:
        if not self.journal.events or self.closed:
            return
        self.closed = True
        self.recorder.consult(self.policy.close)
        if self._log:
            with self.recorder.surviving("the closing line"):
                saved = dollars_saved(self.history, self.journal, self.profile.prices, self.memory_tools)
                self._log(logging.INFO, closing_summary(self.journal.events, saved))
