"""Driving a `Session` over a recorded run, as a harness would."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from swemem_plugin.memory.core.events import Compress, Event, Rewrite
from swemem_plugin.memory.core.messages import Message, Tool
from swemem_plugin.memory.core.text_calls import PARAMETERS
from swemem_plugin.memory.policies.base import Policy
from swemem_plugin.memory.policies.context import AgentProfile
from swemem_plugin.memory.session import Session
from swemem_plugin.memory.settings import Settings
from swemem_plugin.runs.run import Cut, Run


@dataclass(frozen=True)
class Prompt:
    """What one request sends."""

    messages: list[Message]
    tools: Sequence[Tool] = ()
    summary_tokens: int = 0
    """If set, the request is for a summary of this length, and is not a step of the run."""


def without_memory(run: Run) -> Run:
    """The run less its journal, our tools, and what was never a step: `compress` calls and mini's summaries."""
    if not run.events:
        return run
    turns = {event.turn for event in run.events if isinstance(event, Compress) and event.turn is not None}
    dropped = turns | {turn + 1 for turn in turns}
    dropped |= {event.kept_from for event in run.events if isinstance(event, Cut) and event.trigger == "compact"}
    history = [message for at, message in enumerate(run.history) if at not in dropped]
    tools = [tool for tool in run.tools if tool.get("function", tool).get("name") not in PARAMETERS]
    return replace(run, history=history, tools=tools, journal=None, harness_edits=[], requeries={}, reply_usage={})


def count_rewritten(events: Iterable[Event]) -> int:
    """How many messages were clipped, masked or rewritten by a policy."""
    return len({event.index for event in events if isinstance(event, Rewrite) and event.reason != "clean"})


def profile_of(run: Run) -> AgentProfile:
    """The recorded agent. No endpoint is ever taken from a trajectory, so settings must name any second model."""
    return AgentProfile(tools=without_memory(run).tools, as_text=run.as_text)


def play(run: Run, session: Session) -> Iterator[tuple[list[Message], Message]]:
    """Each step's prompt, with the recorded reply. The session is closed at the end."""
    run, seen = without_memory(run), 0
    try:
        for at in run.replies:
            session.observe(run.history[seen:at])
            prompt, seen = session.prompt(), at
            yield prompt, run.history[at]
            session.record()
            # Our own count stands in for the provider's report, but is not saved as one.
            meter = session.context.meter
            meter.calibrate(prompt, meter.estimate(prompt))
        session.observe(run.history[seen:])
    finally:
        session.close()


def prompts_of(run: Run, session: Session) -> Iterator[Prompt]:
    """Each step's prompt, with the tools that the session offered at that moment."""
    return (Prompt(messages, list(session.tools)) for messages, _ in play(run, session))


def replayed(run: Run, settings: Settings, *, profile: AgentProfile | None = None, policy: Policy | None = None) -> Run:
    """The run as it would have been saved under `settings`, had the model acted the same."""
    session = Session(settings, profile or profile_of(run), policy=policy)
    for _ in play(run, session):
        pass
    return replace(run, history=session.history, tools=session.tools, journal=session.journal)
