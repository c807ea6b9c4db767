"""The `recall` tool: a step's original text by page, or a search of one step or of the whole run."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from swemem_plugin.memory.actions import readable_text
from swemem_plugin.memory.core.messages import Tool
from swemem_plugin.memory.policies.arguments import Refused, whole_number
from swemem_plugin.memory.policies.context import Context
from swemem_plugin.memory.providers.tokens import count_text

RECALL_TOOL: Tool = {
    "type": "function",
    "function": {
        "name": "recall",
        "description": "Reread a step, or search one or all steps for pattern.",
        "parameters": {
            "type": "object",
            "properties": {
                "step_number": {"type": "integer"},
                "page": {"type": "integer"},
                "pattern": {"type": "string"},
            },
        },
    },
}
_AROUND_MATCH = 200
"""In characters, within a long line."""
_CONTEXT_LINES = 2
_MOST_MATCHES = 500
_SHORTEST_MARKED = 8
_OUTDATED = "  [outdated]"


def recall(context: Context, arguments: dict[str, Any] | None, page_tokens: int) -> str:
    """Raises `Refused`. Models that must fill every argument send null, 0 or "" for those that they do not use."""
    values = {name: str(value).strip("\r\n") for name, value in (arguments or {}).items() if value is not None}
    given = {name: value for name, value in values.items() if value.strip()}
    step, page = (whole_number(given, name) if name in given else 0 for name in ("step_number", "page"))
    latest, pattern = context.view.latest_step, given.get("pattern")
    if not 0 <= step <= latest:
        raise Refused(f"there is no step {step}: the latest is {latest}")
    if pattern:
        text = _search(context, [step] if step else range(latest, 0, -1), pattern)
    elif step:
        text = "\n".join(_marked(context, step, _text(context, step).split("\n")))
    else:
        raise Refused("give step_number, or a pattern to search every step for")

    pages = _pages(text, math.ceil(count_text(text) / page_tokens))
    if not 0 <= page <= len(pages):
        raise Refused(f"page must be from 1 to {len(pages)}")
    title = f"Step {step}{_edited_since(context, step)}" if step else "All steps, the newest first"
    return f"{title}, page {page or 1} of {len(pages)}:\n{pages[(page or 1) - 1]}"


def _text(context: Context, step: int) -> str:
    return "\n".join(map(readable_text, context.view.original(step)))


def _pages(text: str, count: int) -> list[str]:
    """Pages of about equal length, which end with a line where one ends nearby."""
    length = math.ceil(len(text) / max(1, count))
    ends = [text.rfind("\n", at - length // 8, at) + 1 or at for at in range(length, len(text), length or 1)]
    return [text[start:end] for start, end in zip([0, *ends], [*ends, len(text)], strict=True)]


def _search(context: Context, steps: Sequence[int], pattern: str) -> str:
    """Plain text, in any case: a model's regular expression could run for ever. Failing that, any part between `|`."""
    texts = {step: _text(context, step) for step in steps if len(steps) == 1 or not _is_recall(context, step)}
    for needles in ([pattern.lower()], pattern.lower().replace("\\|", "|").split("|")):
        if found := list(_matches(context, texts, [needle for needle in needles if needle.strip()])):
            return "\n".join(found)
    return "No line contains that text. The pattern is plain text, not a regular expression."


def _is_recall(context: Context, step: int) -> bool:
    reply = context.view.original(step)[0]
    calls = context.workspace.step(context.view, step).calls if "recall" in str(reply) else ()
    return bool(calls) and all(call.kinds == {"recall"} for call, _ in calls)


def _matches(context: Context, texts: dict[int, str], needles: Sequence[str]) -> Iterator[str]:
    """Each matching line among its neighbours. What a later step showed again is given once."""
    given: set[str] = set()
    for step, text in texts.items():
        lines = text.split("\n") if any(map(text.lower().__contains__, needles)) else []
        columns = {at: max(map(line.lower().find, needles)) for at, line in enumerate(lines)}
        hits = [at for at, column in columns.items() if column >= 0 and lines[at] not in given]
        if len(given) >= _MOST_MATCHES:
            yield "(Earlier steps were not searched: give a longer pattern, or a step.)"
            return
        given.update(lines[at] for at in hits)
        near = {at + offset for at in hits for offset in range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)}
        if shown := sorted(near & columns.keys()):
            if len(texts) > 1:
                yield f"Step {step}{_edited_since(context, step)}:"
            reach = _AROUND_MATCH + max(map(len, needles))
            excerpts = [lines[at][max(0, columns[at] - _AROUND_MATCH) : columns[at] + reach] for at in shown]
            for at, excerpt in zip(shown, _marked(context, step, excerpts), strict=True):
                yield excerpt if at - 1 in near or at == shown[0] else f"…\n{excerpt}"


def _files_of(context: Context, step: int) -> dict[str, list[str]]:
    """The lines that a step showed or wrote of each file."""
    files: dict[str, list[str]] = {}
    for _, result in context.workspace.step(context.view, step).calls:
        for line in result.lines:
            if line.path:
                files.setdefault(line.path, []).append(line.text)
    for edit in context.workspace.edits(context.view):
        if edit.step == step:
            files.setdefault(edit.path, []).extend(edit.added)
    return files


def _edited_since(context: Context, step: int) -> str:
    files = _files_of(context, step)
    later = {e.path: e.step for e in context.workspace.edits(context.view) if e.step > step and e.path in files}
    notes = [f"{path} was changed at step {at}" for path, at in list(later.items())[-3:]]
    return f" (since then, {'; '.join(notes)})" if notes else ""


def _marked(context: Context, step: int, lines: Sequence[str]) -> list[str]:
    """The lines, with a mark on those that their file no longer holds."""
    if not (files := _files_of(context, step)):
        return list(lines)
    changes = context.workspace.changes(context.view)
    gone = tuple({text.strip() for path, texts in files.items() for text in texts if changes.is_gone(path, text)})
    gone = tuple(text for text in gone if len(text) >= _SHORTEST_MARKED)
    return [line + _OUTDATED * line.rstrip().endswith(gone) for line in lines]
