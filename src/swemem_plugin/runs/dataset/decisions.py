"""A run as the decisions that its agent made: each reply, with the exact prompt that it answered."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from swemem_plugin.memory.core.events import Call, Compress
from swemem_plugin.memory.core.messages import Message, Tool
from swemem_plugin.memory.core.view import View
from swemem_plugin.memory.policies.context import Context
from swemem_plugin.memory.providers.meter import Meter
from swemem_plugin.memory.settings import Settings
from swemem_plugin.runs.dataset.origin import mode_of
from swemem_plugin.runs.dataset.tool_mode import MONITOR_TRIGGERS, compress_call, in_tool_mode
from swemem_plugin.runs.run import Run


@dataclass(frozen=True)
class Sampled:
    """The server's own token ids for one call."""

    prompt_ids: list[int]
    completion_ids: list[int]
    logprobs: list[float] | None


@dataclass(frozen=True)
class Decision:
    prompt: list[Message]
    tools: list[Tool]
    reply: Message | None
    """None if the harness threw a malformed reply away."""
    call: Call
    step: int
    budget: int
    """0 in a run without the plugin."""
    earlier: list[Compress]
    """The compressions since the decision before."""
    compression: Compress | None
    """What the reply did, if it was an accepted `compress` call."""
    sampled: Sampled | None

    @property
    def left(self) -> int:
        return self.budget - self.call.size

    @property
    def proactive(self) -> bool:
        made = self.compression
        return made is not None and not made.reminded and made.trigger != "pressure"


def read_decisions(run: Run) -> tuple[Run, list[Decision]]:
    """The run as it is trained on, and its decisions. A monitor's run is first shown as `tool` mode would show it."""
    run = in_tool_mode(run) if mode_of(run) == "monitor" else run
    return run, list(_decisions(run))


def _decisions(run: Run) -> Iterator[Decision]:
    made = _compressions_by_call(run)
    ids: list[int] = []
    earlier: list[Compress] = []
    for request in run.requests():
        call, sampled = request.call, None
        earlier += [edit for edit in request.edits if isinstance(edit, Compress)]
        if call.sample:
            prompt_ids = ids[: call.sample.shared] + call.sample.prompt_ids
            sampled = Sampled(prompt_ids, call.sample.completion_ids, call.sample.logprobs)
            ids = prompt_ids + sampled.completion_ids
        if call.refused:
            continue
        event = made.get(id(call))
        decision = Decision(
            request.messages, request.tools, request.reply, call, request.step, request.budget, earlier, event, sampled
        )
        if event and event.trigger in MONITOR_TRIGGERS:
            decision = replace(decision, reply=compress_call(event, as_text=run.as_text))
        yield decision
        earlier = []


def _compressions_by_call(run: Run) -> dict[int, Compress]:
    """The compression that each call made, by the call's id. Digests and background summaries answer no call."""
    made, call = {}, None
    for event in run.events:
        if isinstance(event, Call):
            call = event
        elif isinstance(event, Compress) and event.trigger in ("agent", *MONITOR_TRIGGERS):
            made[id(call)] = event
    return made


def before_compressions(run: Run) -> Iterator[tuple[Context, Compress]]:
    """Each compression, with the run's state just before it. That state moves on with the loop."""
    if not run.journal or not run.journal.events:
        return
    context = Context(Settings(), View(run.history, run.journal.start), Meter(run.tools))
    for event in run.journal.events:
        if isinstance(event, Compress):
            context.view.admit(event.at)
            yield context, event
        context.view.apply(event)
