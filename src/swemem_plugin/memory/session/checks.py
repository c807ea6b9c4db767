"""The checks on a policy's events: none may make a request invalid, or a trajectory unreadable."""

from dataclasses import replace

from swemem_plugin import SwememError
from swemem_plugin.memory.core.events import Compress, Event, Incident, Rewrite, Spend
from swemem_plugin.memory.core.journal import as_reloaded
from swemem_plugin.memory.core.markers import encodable
from swemem_plugin.memory.core.messages import REASONING_FIELDS, Tool, calls_of, full_text, with_texts_mapped
from swemem_plugin.memory.core.view import Turn
from swemem_plugin.memory.policies.arguments import Refused
from swemem_plugin.memory.policies.base import Policy
from swemem_plugin.memory.policies.context import Context
from swemem_plugin.memory.policies.spans import compression_problem


def tools_by_name(policy: Policy) -> dict[str, Tool]:
    tools = policy.tools()
    try:
        return {tool["function"]["name"]: tool for tool in tools}
    except KeyError, TypeError:
        shape = '{"type": "function", "function": {"name": ...}}'
        raise SwememError(f"{policy.tools.__qualname__} must return a list of {shape}.") from None


def checked(context: Context, proposed: object) -> Event:
    """The event to commit for a proposal. Raises `Refused`."""
    if not isinstance(proposed, Compress | Rewrite | Spend | Incident):
        kind = type(proposed).__name__
        raise Refused(f"a policy cannot propose a {kind}: use context.compression(...) or context.rewrite(...)")
    try:
        event = as_reloaded(replace(proposed, at=context.at))
        if isinstance(event, Rewrite):
            _check_rewrite(context, event)
    except ValueError, TypeError, LookupError, AttributeError:
        raise Refused("a field has the wrong type, or cannot be saved as JSON") from None
    return _remade(context, event) if isinstance(event, Compress) else event


def _remade(context: Context, event: Compress) -> Compress:
    """The compression made again from its span and words, so that its markers and sizes can be relied on."""
    words = event.content, event.trigger, event.remaining_work, encodable(event.kept)
    event = context.compression(event.first, event.last, *words, analysis=event.analysis, detail=event.detail)
    if problem := compression_problem(context, event):
        raise Refused(problem)
    return event


def _check_rewrite(context: Context, event: Rewrite) -> None:
    steps = context.view.span(1, context.view.latest_step)
    old = next((turn.message for turn in steps if isinstance(turn, Turn) and turn.index == event.index), None)
    if old is None:
        raise Refused(f"message {event.index} is not in a step of the prompt")
    new = old | event.changes
    if event.changes.keys() - {"content", "tool_calls", *REASONING_FIELDS}:
        raise Refused("only a message's text and its calls' arguments may change")
    if [(call.id, call.name) for call in calls_of(new)] != [(call.id, call.name) for call in calls_of(old)]:
        raise Refused("every call must keep its id and name")
    if not (full_text(new) or new.get("tool_calls")) or with_texts_mapped(new, encodable) != new:
        raise Refused("providers would refuse the message: it is empty, or its text or arguments are malformed")
