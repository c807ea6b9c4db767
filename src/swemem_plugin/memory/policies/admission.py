"""What happens to a message once, before it is first sent: it is cleaned, clipped and tagged."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from swemem_plugin.memory.core import markers
from swemem_plugin.memory.core.budget import REMINDER_SHARE
from swemem_plugin.memory.core.events import Event, Tag
from swemem_plugin.memory.core.messages import with_texts_mapped
from swemem_plugin.memory.core.view import Turn
from swemem_plugin.memory.policies.base import AgentProfile, Context
from swemem_plugin.memory.policies.clipping import clip_turns, rewritten, step_limit

_TAG_TOKENS = 12
_REMINDER_TOKENS = 24


def admit(context: Context, profile: AgentProfile, since: int, *, remind: bool) -> Iterator[Event]:
    """Events for the history messages from `since` on."""
    for turn in _new_turns(context, since):
        message = profile.prepare(turn.message) if profile.prepare else turn.message
        is_output = turn.step > 0 and message["role"] != "assistant"
        message = with_texts_mapped(message, markers.neutralised if is_output else markers.encodable)
        yield from rewritten(context, turn, message, "clean")

    for step, group in groupby(_new_turns(context, max(since, context.view.start.at)), lambda turn: turn.step):
        turns = list(group)
        yield from clip_turns(context, turns, step_limit(context))
        if turns[0].message["role"] == "assistant" and len(turns) > 1:
            yield tag(context, step, turns[-1].index, remind)


def _new_turns(context: Context, since: int) -> Sequence[Turn]:
    return [item for item in context.view.items if isinstance(item, Turn) and item.index >= since]


def tag(context: Context, step: int, index: int, remind: bool) -> Tag:
    left = max(0, context.left - _TAG_TOKENS)
    # With no room left the safety net acts at once, and a reminder would be stale when read.
    reminder = remind and left < context.budget * REMINDER_SHARE and context.excess + 2 * _REMINDER_TOKENS <= 0
    left = max(0, left - reminder * _REMINDER_TOKENS)
    text = markers.step_tag(step, left, reminder=reminder)
    return Tag(at=context.at, index=index, step=step, left=left, text=text, reminder=reminder)
