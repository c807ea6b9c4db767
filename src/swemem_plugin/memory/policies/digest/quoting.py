"""Keeping part of a step's output by its name, so that a model need not retype it."""

import re
from collections.abc import Sequence

from swemem_plugin.memory.actions.results import Line
from swemem_plugin.memory.policies.arguments import Refused
from swemem_plugin.memory.policies.context import Context
from swemem_plugin.memory.policies.digest.definitions import sources_in
from swemem_plugin.memory.workspace import same_file

_RANGE = re.compile(r"(\d{1,9})(?: ?- ?(\d{1,9}))?")


def quote(context: Context, step: int, name: str = "") -> str:
    """A heading, and whole lines that still hold. Raises `Refused`.

    `name` is a definition or a range of lines, after `path:` if need be. Without it, all of the output is kept.
    """
    view = context.view
    if not 1 <= step <= view.latest_step:
        raise Refused(f"there is no step {step}: the latest is {view.latest_step}")
    lines = [line for _, result in context.workspace.step(view, step).calls for line in result.lines]
    path, _, part = name.strip().replace("::", ":").rpartition(":")
    if not path and any(_is_named(line, part) for line in lines):
        path, part = part, ""
    lines = [line for line in lines if not path or _is_named(line, path)]
    if part and not (numbers := _RANGE.fullmatch(part.strip())):
        return _definition(context, step, lines, part.strip().removesuffix("()"))
    if part and numbers:
        wanted = range(int(numbers[1]), int(numbers[2] or numbers[1]) + 1)
        is_numbered = any(line.number for line in lines)
        lines = [line for at, line in enumerate(lines, 1) if ((line.number or 0) if is_numbered else at) in wanted]
    if not lines:
        raise Refused(f"step {step} shows {f'nothing of {name}' if name else 'no output'}")
    return _unchanged(context, step, lines)


def _is_named(line: Line, path: str) -> bool:
    return bool(line.path and (same_file(line.path, path) or line.path.endswith(f"/{path}")))


def _definition(context: Context, step: int, lines: Sequence[Line], name: str) -> str:
    owner, _, name = name.rpartition(".")
    found = [
        source
        for path in dict.fromkeys(line.path for line in lines if line.path)
        for source in sources_in(path, context.workspace.known(context.view, path))
        if source.definition.is_whole
        and source.definition.name == name
        and (not owner or source.definition.owner in (owner, ""))
    ]
    if not found:
        raise Refused(f"step {step} does not show all of {name}, or an edit has changed it since: read it again")
    numbers = {line.number for line in lines}
    found = [source for source in found if numbers.intersection(source.numbers)] or found
    return "\n".join(line for source in found for line in (f"{source.title}, as it is now:", *source.lines))


def _unchanged(context: Context, step: int, lines: Sequence[Line]) -> str:
    """The lines under a heading for each file, if no later edit has touched them."""
    edited = {edit.path for edit in context.workspace.edits(context.view) if edit.step > step}
    parts = []
    for path in dict.fromkeys(line.path for line in lines):
        own = [line for line in lines if line.path == path]
        text = "\n".join(line.text for line in own)
        known = ("\n".join(excerpt.lines) for excerpt in context.workspace.known(context.view, path or ""))
        if path in edited and not any(text in excerpt for excerpt in known):
            raise Refused(f"{path} has been edited since step {step}: name a function of it, or read it again")
        where = f":{own[0].number}-{own[-1].number}" if own[0].number and own[-1].number else ""
        if text.strip():
            parts.append(f"{path}{where}, as seen at step {step}:\n{text}" if path else f"Step {step} gave:\n{text}")
    return "\n".join(parts)
