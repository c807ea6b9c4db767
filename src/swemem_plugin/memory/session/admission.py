"""What happens to a message once, before it is first sent: it is cleaned, clipped and tagged."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from swemem_plugin.memory.core import markers
from swemem_plugin.memory.core.events import Event, Tag
from swemem_plugin.memory.core.messages import with_texts_mapped
from swemem_plugin.memory.core.view import Turn
from swemem_plugin.memory.policies.base import Policy
from swemem_plugin.memory.policies.clipping import clip_turns, rewritten, step_limit
from swemem_plugin.memory.policies.context import Context
from swemem_plugin.memory.providers.tokens import count_text

_TAG_TOKENS = 12


def admit(context: Context, policy: Policy, since: int) -> Iterator[Event]:
    """Events for the history messages from `since` on."""
    prepare = policy.profile.prepare
    for turn in _new_turns(context, since):
        message = prepare(turn.message) if prepare else turn.message
        is_output = turn.step > 0 and message["role"] != "assistant"
        message = with_texts_mapped(message, markers.neutralised if is_output else markers.encodable)
        yield from rewritten(context, turn, message, "clean")

    for step, group in groupby(_new_turns(context, max(since, context.view.start.at)), lambda turn: turn.step):
        turns = list(group)
        yield from clip_turns(context, turns, step_limit(context))
        if turns[0].message["role"] == "assistant" and len(turns) > 1:
            yield tag(context, step, turns[-1].index, policy.reminder(context))


def _new_turns(context: Context, since: int) -> Sequence[Turn]:
    return [item for item in context.view.items if isinstance(item, Turn) and item.index >= since]


def tag(context: Context, step: int, index: int, reminder: str) -> Tag:
    reminder_tokens = count_text(reminder)
    # With no room left the safety net acts at once, and a reminder would be stale when read.
    if reminder and context.excess + 2 * reminder_tokens > 0:
        reminder, reminder_tokens = "", 0
    left = max(0, context.left - _TAG_TOKENS - reminder_tokens)
    text = markers.step_tag(step, left, reminder)
    return Tag(at=context.at, index=index, step=step, left=left, text=text, reminder=bool(reminder))
