"""Shortening a step that is too large, keeping the start and the end of each long text."""

from collections.abc import Iterator, Sequence
from typing import Literal

from swemem_plugin.memory.core.events import Rewrite
from swemem_plugin.memory.core.messages import Message, is_from_the_user, with_texts_mapped
from swemem_plugin.memory.core.view import Turn
from swemem_plugin.memory.policies.context import Context
from swemem_plugin.memory.providers.tokens import clip_text, count_message, count_text, unclippable_tokens

CARRIER_TOKENS = 100
"""What is left of the step that holds a summary which tells of it too."""
_SHORTEST_TEXT = 48


def step_limit(context: Context) -> int:
    """The most tokens that a new step may take."""
    return min(context.settings.max_step_tokens or context.budget // 4, context.room * 2 // 3)


def clip_turns(context: Context, turns: Sequence[Turn], limit: int) -> Iterator[Rewrite]:
    """Bring one step's turns within `limit` tokens, or as near as their texts allow."""
    step = turns[0].step
    remedy = (
        f"recall step {step} to read it" if context.settings.recall and step else "ask for a smaller part to see it"
    )
    messages = clip_messages(
        context, [turn.message for turn in turns], limit, f"\n[... middle clipped: {remedy} ...]\n"
    )
    for turn, message in zip(turns, messages, strict=True):
        yield from rewritten(context, turn, message, "clip")


def clip_carrier(context: Context, step: int) -> Iterator[Rewrite]:
    """Shorten the step that a summary is about to join. It is billed afresh anyway, and stays to the end."""
    turns = [turn for turn in context.view.turns(step) if not is_from_the_user(turn.message)]
    if context.tokens(turns) > 2 * CARRIER_TOKENS:
        yield from clip_turns(context, turns, CARRIER_TOKENS)


def rewritten(context: Context, turn: Turn, message: Message, reason: Literal["clean", "clip"]) -> Iterator[Rewrite]:
    if changes := {key: value for key, value in message.items() if value != turn.message.get(key)}:
        yield Rewrite(at=context.at, index=turn.index, reason=reason, changes=changes)


def clip_messages(context: Context, messages: Sequence[Message], limit: int, notice: str) -> list[Message]:
    """Images and signed thinking do not count toward `limit`: a short result would be cut for their sake."""
    excess = sum(count_message(m) - unclippable_tokens(m) for m in messages) - int(limit / context.meter.ratio)
    if excess <= 0:
        return list(messages)
    sizes: list[int] = []

    def measure(text: str) -> str:
        sizes.append(count_text(text))
        return text

    for message in messages:
        with_texts_mapped(message, measure)
    cap = max(_fair_share(sizes, sum(sizes) - excess), _SHORTEST_TEXT)
    return [with_texts_mapped(message, lambda text: clip_text(text, cap, notice)) for message in messages]


def _fair_share(sizes: list[int], room: int) -> int:
    """The cap under which all texts fit in `room`. Short ones stay whole, and long ones share the rest."""
    for place, size in enumerate(sorted(sizes)):
        share = room // (len(sizes) - place)
        if size > share:
            return share
        room -= size
    return room
