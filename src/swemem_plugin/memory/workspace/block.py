"""The changes as a block of the prompt, within a number of tokens."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from swemem_plugin.memory.providers.tokens import count_text
from swemem_plugin.memory.workspace.hunks import Hunk

if TYPE_CHECKING:
    from swemem_plugin.memory.workspace.changes import Changes, FileChange

_LONGEST_LINE = 400
_MOST_DATED = 10
"""A longer list of files does without their steps."""
_DETAILS = ((3, None), (1, None), (0, 6), (0, 0))
"""From the fullest form down: the lines of context, and how many removed lines in a row are shown."""
_MOST_TOKENS = 2_500
"""On 29 public runs, this held the true diff nine times in ten."""


def block_limit(room: int) -> float:
    """The most tokens that the block takes, where the budget leaves `room` beside the task."""
    return min(_MOST_TOKENS, room / 10)


def block_of(changes: Changes, max_tokens: int) -> str:
    if not (changes.files or changes.notes):
        return f"No file differs from when the run began (read after step {changes.step})." if changes.looked else ""
    edited = [file for file in changes.files if file.status in ("modified", "renamed")]
    heading = (
        f"## Changes in the workspace since the run began, read after step {changes.step}"
        if changes.looked
        else f"## Changes up to step {changes.step}, inferred from your commands and their output (no file was read)"
    )

    def block(bodies: Sequence[list[str]], most_names: int, *, explains: bool = True) -> str:
        lines = [heading, *["No file that was there before is edited now."] * (changes.looked and not edited)]
        for file, body in zip(edited[:most_names], bodies, strict=False):
            lines += [
                _title(file, changes, is_bare=not body),
                *(f"! {doubt}" for doubt in file.doubts * explains),
                *body,
            ]
        if len(edited) > most_names:
            lines.append(f"… and {len(edited) - most_names:,} more changed files")
        return "\n".join([*lines, *_lists(changes, most_names), *changes.notes])

    # Names that would fill the block by themselves, as a build's output does, give way to a count.
    nothing: list[list[str]] = [[] for _ in edited]
    names = min(len(changes.files), max_tokens // 3)
    while (room := max_tokens - count_text(block(nothing, names))) < 0:
        if count_text(bare := block(nothing, names, explains=False)) <= max_tokens or not names:
            return bare
        names = names * 3 // 4
    if names < len(changes.files) and len(edited) <= names // 4:
        names //= 4
        room = max_tokens - count_text(block(nothing, names))
    for detail in _DETAILS:
        bodies = [list(_body(file, *detail)) for file in edited[:names]]
        if sum(map(len, bodies)) < max_tokens and count_text(text := block(bodies, names)) <= max_tokens:
            return text
    while count_text(text := block(_shared(bodies, room), names)) > max_tokens and room > 0:
        room = room * 9 // 10
    return text if room > 0 else block(nothing, names)


def _title(file: FileChange, changes: Changes, *, is_bare: bool) -> str:
    facts = [f"renamed from {_name(file.old_path)}"] if file.old_path else []
    facts += [f"+{len(file.added)} -{len(file.removed)} lines, not shown"] * bool(is_bare and file.hunks)
    facts += ["inferred from your commands"] * (changes.looked and not file.looked)
    return f"--- {_name(file.path)}{_in_brackets([*facts, *_steps(file)])}"


def _lists(changes: Changes, most_names: int) -> Iterator[str]:
    lists = {
        ("new", True): "New files",
        ("new", False): "Files you wrote that no output had shown before",
        ("deleted", True): "Deleted",
        ("deleted", False): "Deleted by your commands",
    }
    for key, title in lists.items():
        if files := [file for file in changes.files if (file.status, file.looked) == key]:
            files.sort(key=lambda file: not file.steps)
            names = [
                _name(file.path) + _in_brackets(_steps(file)) * (len(files) <= _MOST_DATED)
                for file in files[:most_names]
            ]
            names += [f"… {len(files) - most_names:,} more"] * (len(files) > most_names)
            yield f"{title}: {', '.join(names)}"


def _steps(file: FileChange) -> list[str]:
    steps = ["…"] * (len(file.steps) > 4) + [str(step) for step in file.steps[-4:]]
    return [f"step{'s' * (len(steps) > 1)} {', '.join(steps)}"] if steps else []


def _in_brackets(facts: list[str]) -> str:
    return f" ({'; '.join(facts)})" if facts else ""


def _name(path: str) -> str:
    return path if path.isprintable() and ", " not in path else json.dumps(path, ensure_ascii=False)


def _body(file: FileChange, context: int, most_removed: int | None) -> Iterator[str]:
    for hunk in file.hunks:
        yield from map(_shortened, _hunk_lines(hunk, context, most_removed))
    if file.unconfirmed:
        yield "@@ meant to be written, but not seen in the file @@"
        yield from (_shortened(f"?{line}") for line in file.unconfirmed)


def _hunk_lines(hunk: Hunk, context: int, most_removed: int | None) -> Iterator[str]:
    """A long stretch of context within a hunk gives way to another header."""
    runs = [(sign, list(lines)) for sign, lines in groupby(hunk.lines, key=lambda line: line[0])]
    number, heading, is_open = hunk.new_start, hunk.heading, False
    for place, (sign, lines) in enumerate(runs):
        before: list[str] = []
        if sign == " " and (not is_open or place == len(runs) - 1 or len(lines) > 2 * context + 2):
            yield from lines[:context] * is_open
            is_open = False
        else:
            if not is_open:
                before = runs[place - 1][1][-context:] if place and context else []
                yield f"@@ {f'line {number - len(before)} ' if number else ''}@@ {heading}".rstrip()
                is_open, heading = True, ""
            is_counted = sign == "-" and most_removed is not None and len(lines) > max(most_removed, 1)
            yield from [*before, f"-[{len(lines)} lines]"] if is_counted else [*before, *lines]
        number = number and number + len(lines) * (sign != "-")


def _shortened(line: str) -> str:
    return line if len(line) <= _LONGEST_LINE else line[:_LONGEST_LINE] + "…"


def _shared(bodies: list[list[str]], tokens: int) -> list[list[str]]:
    """Small changes stay whole, and the large ones share what is left."""
    kept = list(bodies)
    for done, place in enumerate(sorted(range(len(bodies)), key=lambda place: len(bodies[place]))):
        body, share, spent = bodies[place], tokens // (len(bodies) - done), 0
        for at, line in enumerate(body):
            if spent + (cost := count_text(line) + 1) > share:
                kept[place] = [*body[:at], f"… {len(body) - at:,} more lines of this change"] if at > 1 else []
                break
            spent += cost
        tokens -= spent
    return kept
