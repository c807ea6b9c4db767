"""Driving a `Session` over a recorded run, as a harness would."""

from collections.abc import Iterator
from dataclasses import replace

from swemem_plugin.memory.core.events import Compress
from swemem_plugin.memory.core.messages import Message
from swemem_plugin.memory.core.text_calls import PARAMETERS
from swemem_plugin.memory.policies.base import AgentProfile, Policy
from swemem_plugin.memory.session import Session
from swemem_plugin.memory.settings import Settings
from swemem_plugin.runs.run import Run


def without_memory(run: Run) -> Run:
    """The run less its journal, our tools and its accepted `compress` calls, which were never steps."""
    if not run.journal:
        return run
    turns = {event.turn for event in run.journal.events if isinstance(event, Compress)}
    history = [message for at, message in enumerate(run.history) if at not in turns and at - 1 not in turns]
    tools = [tool for tool in run.tools if tool.get("function", tool).get("name") not in PARAMETERS]
    return replace(run, history=history, tools=tools, journal=None, reply_usage={})


def profile_of(run: Run) -> AgentProfile:
    """It has no endpoint, since none is ever taken from a trajectory: settings must name any second model."""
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


def replayed(run: Run, settings: Settings, *, profile: AgentProfile | None = None, policy: Policy | None = None) -> Run:
    """The run as it would have been saved under `settings`, had the model acted the same."""
    session = Session(settings, profile or profile_of(run), policy=policy)
    for _ in play(run, session):
        pass
    return replace(run, history=session.history, tools=session.tools, journal=session.journal)
