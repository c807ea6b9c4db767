"""A monitor's run as `tool` mode would have shown it, so that each compression can be the agent's own call."""

import json
from collections.abc import Iterator
from dataclasses import replace

from swemem_plugin.memory.core import markers
from swemem_plugin.memory.core.events import Call, Compress, Event, Start, Tag
from swemem_plugin.memory.core.journal import Journal, Request
from swemem_plugin.memory.core.messages import Message
from swemem_plugin.memory.core.prefix import PromptHasher
from swemem_plugin.memory.core.text_calls import PARAMETERS, format_call
from swemem_plugin.memory.core.view import View
from swemem_plugin.memory.policies.context import AgentProfile, Context
from swemem_plugin.memory.policies.tool import CompressTool
from swemem_plugin.memory.providers.meter import Meter
from swemem_plugin.memory.session.admission import tag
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
    recount = _Recount(Context(settings, View(run.history, start), Meter(tools)), Meter(run.tools), policy)
    journal = Journal(run.journal.settings | {"mode": "tool"})
    journal.events = [start, *(event for request in run.requests() for event in recount.events(request))]
    return replace(run, journal=journal, tools=tools)


class _Recount:
    """Rewrites a monitor's events with the room left counted again: `tool` mode's guidance and schema take more."""

    def __init__(self, context: Context, recorded: Meter, policy: CompressTool) -> None:
        self._context, self._recorded, self._policy = context, recorded, policy
        self._hash = PromptHasher()
        self._ratio = 1.0

    def events(self, request: Request) -> Iterator[Event]:
        context = self._context
        for event in request.edits:
            context.view.admit(event.at)
            match event:
                case Start():
                    continue
                case Tag():
                    event = tag(context, event.step, event.index, self._policy.reminder(context))
                case Compress():
                    if event.trigger in MONITOR_TRIGGERS:
                        yield self._sent(Call(at=event.at, hash="", size=0))
                    event = self._recounted(event)
            context.view.apply(event)
            yield event
        context.view.admit(request.call.at)
        if reported := request.call.usage.prompt_tokens:
            self._ratio = reported / self._recorded.estimate(request.messages)
        yield self._sent(request.call)

    def _recounted(self, old: Compress) -> Compress:
        context = self._context
        new = context.compression(old.first, old.last, old.content, old.trigger, old.remaining_work, old.kept)
        left = max(0, new.left_after - context.text_tokens(old.changes))
        status = old.status and markers.status(old.first, old.last, left)
        return replace(old, status=status, left_before=new.left_before, left_after=left, reminded=new.reminded)

    def _sent(self, call: Call) -> Call:
        context = self._context
        context.requery = call.requery
        messages, meter = context.messages, context.meter
        # Where the safety net would have acted first, the size is one that the budget does not hold.
        size = meter.ceiling(messages) if context.excess > 0 else context.size
        meter.calibrate(messages, round(context.size / meter.ratio * self._ratio))
        context.view.apply(call)
        context.requery = []
        return replace(call, hash=self._hash(context.view.tools, messages), size=size, sample=None)


def compress_call(event: Compress, *, as_text: bool) -> Message:
    """The reply with which an agent would have made this compression."""
    values = (event.analysis, event.first, event.last, event.content, event.remaining_work or "")
    arguments = dict(zip(PARAMETERS["compress"], values, strict=True))
    if as_text:
        return {"role": "assistant", "content": format_call("compress", arguments)}
    function = {"name": "compress", "arguments": json.dumps(arguments, ensure_ascii=False)}
    call = {"id": f"call{event.at:05}", "type": "function", "function": function}  # Mistral wants nine characters.
    return {"role": "assistant", "content": None, "tool_calls": [call]}
