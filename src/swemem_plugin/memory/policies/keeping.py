"""`compress`'s `keep` argument: output that the model names, and so need not retype."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from swemem_plugin.memory.core import markers
from swemem_plugin.memory.core.events import Compress
from swemem_plugin.memory.policies.arguments import Refused
from swemem_plugin.memory.policies.context import Context
from swemem_plugin.memory.policies.digest.quoting import quote
from swemem_plugin.memory.policies.spans import compression_problem

_MOST_REFERENCES = 16
_REFERENCE = re.compile(r"(?:step ?)?(\d{1,9})(?: ?: ?(.{1,200}))?", re.IGNORECASE)


def with_kept_output(context: Context, event: Compress, references: object) -> Compress:
    """The compression, with what it names after the latest step. A bad reference is told of, and costs only itself."""
    latest = context.view.latest_step
    if latest not in context.view.raw_steps():
        return event
    # The latest step carries the quotes. Without it they could land on the task, and pass for the user's words.
    room = min(context.room // 5, (event.left_after - event.left_before) // 2)
    kept = markers.kept("\n".join(_quotes(context, _split(references), room)))
    words = event.content, event.trigger, event.remaining_work
    keeping = context.compression(event.first, min(event.last, latest - 1), *words, kept, analysis=event.analysis)
    return event if compression_problem(context, keeping) else keeping


def _split(references: object) -> Iterator[str]:
    """Models send a list, a list in a string, or the plain text that was asked for."""
    with suppress(TypeError, ValueError):
        references = json.loads(references)  # type: ignore[arg-type]
    text = ",".join(map(str, references)) if isinstance(references, list) else str(references)
    return islice(dict.fromkeys(filter(None, map(str.strip, re.split(r"[,;\n]", text)))), _MOST_REFERENCES)


def _quotes(context: Context, references: Iterator[str], room: int) -> Iterator[str]:
    for reference in references:
        try:
            if not (parts := _REFERENCE.fullmatch(reference)):
                raise Refused("write STEP, STEP:NAME or STEP:FIRST-LAST")
            text = quote(context, int(parts[1]), parts[2] or "")
            if (size := context.text_tokens(text)) > room:
                raise Refused("there is no room for it. `recall` has it")
        except Refused as refusal:
            yield f"Not kept: {reference[:60]} ({refusal})."
        else:
            room -= size
            yield text
