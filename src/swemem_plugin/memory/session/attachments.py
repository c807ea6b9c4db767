"""Making room among what cannot be clipped: images, and reasoning that is signed or hidden."""

from collections.abc import Iterator, Sequence

from swemem_plugin.memory.core.events import Event, StripThinking
from swemem_plugin.memory.core.messages import has_thinking, images_in, is_image
from swemem_plugin.memory.core.view import Turn
from swemem_plugin.memory.policies.clipping import rewritten, step_limit
from swemem_plugin.memory.policies.context import Context
from swemem_plugin.memory.policies.transcript import Step
from swemem_plugin.memory.providers.tokens import IMAGE_TOKENS

_NO_IMAGE = {"type": "text", "text": "[An image was removed to make room.]"}


def keep_newest_images(context: Context, turns: Sequence[Turn], most: int) -> Iterator[Event]:
    """Drop the oldest images among `turns`, until `most` are left."""
    surplus = images_in(turn.message for turn in turns) - most
    for turn in turns:
        if surplus > 0 and images_in([turn.message]):
            blocks = []
            for block in turn.message["content"]:
                blocks.append(_NO_IMAGE if is_image(block) and surplus > 0 else block)
                surplus -= is_image(block)
            yield from rewritten(context, turn, turn.message | {"content": blocks}, "clip")


def obey_image_limit(context: Context, limit: int) -> Iterator[Event]:
    """Go well under the limit, since each drop breaks the cache. The task's own images stay."""
    if images_in(context.messages) > limit:
        view, room = context.view, limit - images_in(context.view.original(0))
        newest = images_in(turn.message for turn in view.turns(view.latest_step))
        turns = [item for item in view.items if isinstance(item, Turn) and item.step]
        yield from keep_newest_images(context, turns, min(room, max(room // 2, newest)))


def strip_thinking(context: Context, turns: Sequence[Turn]) -> Iterator[Event]:
    if indices := [turn.index for turn in turns if has_thinking(turn.message)]:
        yield StripThinking(at=context.at, indices=indices)


def lighten(context: Context) -> Iterator[Event]:
    """Before a forced fold, lighten the two steps that it leaves, or the digest would have to shrink for them."""
    view, latest = context.view, context.view.latest_step
    raw = view.raw_steps()
    if raw and raw[0] < latest and context.unclippable(view.turns(raw[0])) > context.room / 16:
        yield from keep_newest_images(context, view.turns(raw[0]), 0)
        yield from strip_thinking(context, view.turns(raw[0]))
    if latest not in raw or context.unclippable(view.turns(latest)) <= context.room / 2:
        return
    yield from keep_newest_images(
        context, view.turns(latest), int(context.room / 2 / context.meter.ratio / IMAGE_TOKENS)
    )
    if context.unclippable(view.turns(latest)) > context.room / 2 and raw[0] < latest:
        # Providers want a call's reasoning back with it, so the step can only lose that by becoming plain text.
        step = Step(latest, [turn.message for turn in view.turns(latest)])
        yield context.compression(latest, latest, step.text(step_limit(context)), "forced")
