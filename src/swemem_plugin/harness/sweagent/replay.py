"""`sweagent run-replay`: the saved journal's edits are applied as they were, and no model is called."""

from collections import deque
from collections.abc import Sequence

from swemem_plugin.memory.core.events import Call, Compress, Offer, Spend, Start
from swemem_plugin.memory.core.journal import Journal
from swemem_plugin.memory.core.messages import Message, ToolCall
from swemem_plugin.memory.policies.context import AgentProfile
from swemem_plugin.memory.policies.digest import Digest
from swemem_plugin.memory.policies.tool import CompressTool
from swemem_plugin.memory.providers.replies import Reply
from swemem_plugin.memory.session import Session
from swemem_plugin.memory.session.recorder import Log
from swemem_plugin.memory.settings import Settings


class ReplayedSession(Session):
    """Past the journal's end, or without one, the digest stands in for a second model or a user's policy."""

    def __init__(self, settings: Settings, profile: AgentProfile, saved: Journal | None, log: Log) -> None:
        # The settings come from a trajectory, so an import path in them is never followed.
        stand_in = CompressTool if settings.mode == "tool" else Digest
        super().__init__(settings, profile, log=log, policy=stand_in(settings, profile))
        events = saved.events if saved else []
        for offer in (event for event in events if isinstance(event, Start | Offer)):
            self.memory_tools |= {tool["function"]["name"]: tool for tool in offer.tools[len(profile.tools) :]}
        self._saved_calls = {event.at: event for event in events if isinstance(event, Call) and not event.refused}
        self._edits = deque(event for event in events if not isinstance(event, Call | Spend))

    def _start_event(self, offer: Offer) -> Start:
        if self._edits and isinstance(start := self._edits.popleft(), Start) and start.at == len(self.history):
            return start
        self._leave_journal()
        return super()._start_event(offer)

    def _edit(self, requery: Sequence[Message]) -> None:
        # A requery means that the environment answered differently, and the steps no longer line up.
        if requery or len(self.history) not in self._saved_calls:
            self._leave_journal()
            super()._edit(requery)
            return
        self._admitted = len(self.history)
        self.context.view.admit(self._admitted)
        with self.recorder.surviving("the saved journal"):
            while self._edits and self._edits[0].at <= self._admitted and not self._agent_compression():
                self.recorder.commit(self._edits.popleft())

    def _agent_compression(self) -> Compress | None:
        event = self._edits[0] if self._edits else None
        return event if isinstance(event, Compress) and event.turn == self.context.at else None

    def _leave_journal(self) -> None:
        self._edits.clear()
        self._saved_calls.clear()

    def record(self, reply: Reply = Reply()) -> bool:
        """The saved usage calibrates the meter, so that refusals and pages read as they did."""
        call = self._saved_calls.get(self.context.at)
        super().record(reply)
        if call:
            self.context.meter.calibrate(self.context.messages + call.requery, call.usage)
        return True

    def answer(self, call: ToolCall, *, alone: bool = True) -> str:
        if event := self._agent_compression():
            self.recorder.commit(self._edits.popleft())
            return event.status
        events = len(self.journal.events)
        result = super().answer(call, alone=alone)
        if len(self.journal.events) > events:
            self._leave_journal()
        return result
