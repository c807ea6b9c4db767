"""The workspace's changes, put beside each compression."""

from dataclasses import replace

from swemem_plugin.memory.core import markers
from swemem_plugin.memory.core.events import Compress
from swemem_plugin.memory.policies.context import Context
from swemem_plugin.memory.providers.tokens import clip_text
from swemem_plugin.memory.workspace.block import block_limit

_FEWEST_TOKENS = 40


def with_changes(context: Context, event: Compress) -> Compress:
    """The compression, with as much of the changes as the room that it frees can hold."""
    spare = event.left_after - event.left_before - context.excess
    tokens = int(min(block_limit(context.room), spare / 2) / context.meter.ratio)
    if not context.settings.workspace or tokens < _FEWEST_TOKENS:
        return event
    if not (text := context.workspace.changes(context.view).text(tokens)):
        return event
    changes = markers.changes(clip_text(text, int(spare * 0.75 / context.meter.ratio)))
    left = max(0, event.left_after - context.text_tokens(changes))
    return replace(event, changes=changes, left_after=left, status=markers.status(event.first, event.last, left))
