"""A monitor's run as `tool` mode would have shown it, so that each compression can be the agent's own call."""

import json
from collections.abc import Iterator
from dataclasses import replace

from swemem_plugin.memory.core import markers
from swemem_plugin.memory.core.events import Call, Compress, Event, Tag
from swemem_plugin.memory.core.journal import Journal
from swemem_plugin.memory.core.messages import Message
from swemem_plugin.memory.core.prefix import PromptHasher
from swemem_plugin.memory.core.text_calls import PARAMETERS, format_call
from swemem_plugin.memory.core.view import View
from swemem_plugin.memory.policies.context import AgentProfile, Context
from swemem_plugin.memory.policies.tool import CompressTool
from swemem_plugin.memory.providers.meter import MARGIN, Meter
from swemem_plugin.memory.providers.tokens import count_text
from swemem_plugin.memory.session.admission import TAG_TOKENS, tag
from swemem_plugin.memory.settings import Settings
from swemem_plugin.runs.replay.playback import without_memory
from swemem_plugin.runs.run import Run

MONITOR_TRIGGERS = ("pressure", "subtask_completion", "low_information", "focus_degradation")


def in_tool_mode(run: Run) -> Run:
    """The same history and edits under `tool` mode's guidance and tools, with a call before each compression.

    The edits are kept and not decided again, since the later actions were chosen in their light.
    """
    assert run.journal
    settings = Settings(mode="tool", recall=run.journal.settings.get("recall", True))
    policy = CompressTool(settings, AgentProfile(as_text=run.as_text))
    tools = [] if run.as_text else [*without_memory(run).tools, *policy.tools()]
    start = replace(run.journal.start, guidance=f"\n{policy.guidance()}", tools=tools)
    recount = _Recount(run, _KnownSize(settings, View(run.history, start), Meter(tools)), policy)
    journal = Journal(run.journal.settings | {"mode": "tool"})
    journal.events = [start, *(new for old in run.journal.events[1:] for new in recount.events(old))]
    return replace(run, journal=journal, tools=tools)


class _KnownSize(Context):
    """A context that is told its prompt's size, and so counts no message."""

    size = 0
    last_sent = 0

    @property
    def excess(self) -> int:
        """With the meter's usual margin on the text that is new since the last request."""
        return self.size + round(max(0, self.size - self.last_sent) * (MARGIN - 1)) - self.budget


class _Recount:
    """Rewrites a monitor's events with the room left counted again: `tool` mode's guidance and schema take more.

    Each size is the recorded one plus the text that differs. Counting the history again would take most of an export.
    """

    def __init__(self, run: Run, context: _KnownSize, policy: CompressTool) -> None:
        assert run.journal
        self._context, self._policy, self._hash = context, policy, PromptHasher()
        head, recorded = View(run.history, run.journal.start).messages, Meter(run.tools)
        self._head = context.meter.estimate(context.messages) - recorded.estimate(head)
        self._markers: list[tuple[int, int, int]] = []
        """For each tag and status line in the prompt: its step, the tokens that it gained, and its reminder's."""
        self._gained = 0
        if first := next((event for event in run.events if isinstance(event, Call)), None):
            recorded.calibrate(head, first.usage)
        self._ratio = recorded.ratio

    def events(self, event: Event) -> Iterator[Event]:
        view = self._context.view
        view.admit(event.at)
        match event:
            case Tag():
                event = self._tag(event)
            case Call():
                event = self._sent(event)
            case Compress():
                if event.trigger in MONITOR_TRIGGERS:
                    yield (call := self._sent(Call(at=event.at, hash="", size=view.budget - event.left_before)))
                    view.apply(call)
                event = self._compression(event)
        view.apply(event)
        yield event

    @property
    def _growth(self) -> int:
        """How much larger the prompt now is than the recorded one."""
        return round((self._head + self._gained) * self._ratio)

    def _mark(self, step: int, old: str, new: str) -> None:
        gained, reminder = (count_text(new) - count_text(other) for other in (old, markers.without_reminder(new)))
        self._markers.append((step, gained, reminder))
        self._gained += gained

    def _tag(self, old: Tag) -> Tag:
        context = self._context
        context.size = context.budget - old.left - TAG_TOKENS + self._growth
        new = tag(context, old.step, old.index, self._policy.reminder(context))
        self._mark(old.step, old.text, new.text)
        return new

    def _compression(self, old: Compress) -> Compress:
        view, left_before = self._context.view, old.left_before - self._growth
        self._markers = [one for one in self._markers if not old.first <= one[0] <= old.last]
        self._gained = sum(gained for _, gained, _ in self._markers)
        left = max(0, old.left_after - self._growth)
        if old.clears_reminders:
            self._gained -= sum(reminder for _, _, reminder in self._markers)
            self._markers = [(step, gained - reminder, 0) for step, gained, reminder in self._markers]
        status = old.status and markers.status(old.first, old.last, left)
        self._mark(view.latest_step, old.status, status)
        return replace(old, status=status, left_before=left_before, left_after=left, reminded=view.reminded)

    def _sent(self, call: Call) -> Call:
        context = self._context
        context.size = call.size + self._growth
        # Where the safety net would have acted first, the size is one that the budget does not hold.
        size = context.budget + context.excess if context.excess > 0 else context.size
        context.last_sent = context.size
        digest = self._hash(context.view.tools, context.view.messages + call.requery)
        return replace(call, hash=digest, size=size, sample=None)


def compress_call(event: Compress, *, as_text: bool) -> Message:
    """The reply with which an agent would have made this compression."""
    values = (event.analysis, event.first, event.last, event.content, event.remaining_work or "")
    arguments = dict(zip(PARAMETERS["compress"], values, strict=True))
    if as_text:
        return {"role": "assistant", "content": format_call("compress", arguments)}
    function = {"name": "compress", "arguments": json.dumps(arguments, ensure_ascii=False)}
    call = {"id": f"call{event.at:05}", "type": "function", "function": function}  # Mistral wants nine characters.
    return {"role": "assistant", "content": None, "tool_calls": [call]}
