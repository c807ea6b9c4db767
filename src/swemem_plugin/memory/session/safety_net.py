"""The last word on a request's size, in every mode. Each resort loses more than the one before."""

import math
from collections.abc import Iterator

from swemem_plugin import SwememError
from swemem_plugin.memory.core.budget import reply_room
from swemem_plugin.memory.core.events import Budget, Compress, Event
from swemem_plugin.memory.core.view import newest_note, render
from swemem_plugin.memory.policies.clipping import clip_turns
from swemem_plugin.memory.policies.context import Context
from swemem_plugin.memory.policies.spans import compression_problem
from swemem_plugin.memory.providers.meter import MARGIN
from swemem_plugin.memory.providers.tokens import clip_text

_LEAST_ROOM = 256
_LEAST_SHARE = 1 / 16
"""With less than these beside the task, a step or two, the task fills the budget."""
_ROOM_AFTER_RAISE = 2_048
_DROPPED = "\n(The rest of these steps was dropped for lack of room.)"


class ContextExhausted(SwememError):
    """No prompt that holds the task fits the model's window."""


def raise_budget_for_task(context: Context, window: int | None) -> Iterator[Event]:
    """The task is never cut, so a budget that it fills gives way, as far as the window allows."""
    least = max(_LEAST_ROOM, context.budget * _LEAST_SHARE)
    if context.room >= least and context.excess <= 0:
        return
    head = render(context.view.turns(0))
    size, ceiling = context.meter.estimate(head), context.meter.ceiling(head)
    if context.budget >= max(ceiling, size + least):
        return
    wanted = ceiling + max(context.budget // 2, _ROOM_AFTER_RAISE)
    if window is not None:
        # Once a step is taken, the provider has shown that the task fits.
        if size + _LEAST_ROOM > window and not context.view.latest_step:
            raise ContextExhausted(
                f"The system prompt, tools and task take about {size:,} tokens, "
                f"which leaves no room in the model's window of {window:,}."
            )
        wanted = min(
            wanted, max(window - reply_room(window, context.profile.reply_tokens), (size + _LEAST_ROOM + window) // 2)
        )
    if wanted > context.budget:
        yield Budget(at=context.at, tokens=wanted, reason=f"the task alone takes about {size:,} tokens")


def squeeze(context: Context) -> Iterator[Event]:
    """For when a digest was not enough: clip the steps that are left, and failing that drop them all."""
    view = context.view
    for step in sorted(view.raw_steps(), key=lambda step: step == view.latest_step):
        # The excess errs high, so a step is at most halved at a time.
        size = math.inf
        while context.excess > 0 and size > (size := _clippable(context, step)):
            limit = max(size - context.excess, size // 2)
            yield from clip_turns(context, view.turns(step), int(limit / MARGIN))
    if context.excess > 0 and view.latest_step and not compression_problem(context, event := _drop_all_steps(context)):
        yield event
    if context.excess > 0 and view.latest_step and newest_note(view.items):  # The note itself is too long.
        yield context.compression(1, view.latest_step, _drop_all_steps(context).content, "forced", "")


def _clippable(context: Context, step: int) -> int:
    turns = context.view.turns(step)
    return max(0, context.tokens(turns) - context.unclippable(turns))


def _drop_all_steps(context: Context) -> Compress:
    """This lands on the task, so it keeps only what a model wrote and quotes no output."""
    view = context.view
    share = int((context.budget - context.meter.estimate(render(view.turns(0)))) / context.meter.ratio / 8)
    carrier = min(view.raw_steps(), default=view.latest_step + 1)
    written = [item.source.content for item in view.summaries() if item.step < carrier or item.source.note]
    content = clip_text("\n".join(written).replace(_DROPPED, ""), 2 * share) + _DROPPED
    return context.compression(1, view.latest_step, content, "forced")
