"""One thing that an agent does, in terms that shell commands and editor tools share."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from swemem_plugin.memory.actions.shell import Command

FILE_NAME = re.compile(r"(?<![\w./*$-])(?:[\w.@+-]{0,80}/){0,20}[\w@+-][\w.@+-]{0,100}\.[A-Za-z]\w{0,9}(?![\w(/])")

_NAMES = {
    "read": "cat nl head tail less more awk view read show open goto scroll_up scroll_down filemap",
    "search": "grep egrep fgrep rg ag search",
    "list": "ls tree find fd glob list",
    "edit": "edit multiedit insert str_replace replace append undo_edit",
    "write": "create write touch tee",
    "patch": "patch apply_patch",
    "test": "pytest py.test unittest tox runtests.py",
    "submit": "submit finish",
}
KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
"""The kind of action that each well-known program or tool takes."""
_KEEPS_A_RANGE = re.compile(
    r"(?:sed -n (?P<first>\d{1,9}),(?P<last>\d{1,9})p|tail -n ?\+(?P<from>\d{1,9})|cat|head -(?:n ?)?(?P<most>\d{1,9}))"
    r"(?: [^\s-]\S*)?"
)
_PATCHED = re.compile(r"^(?:\*\*\* (?:Update|Add|Delete) File: |\+\+\+ (?!/dev/null)(?:b/)?)([^\t\r\n]+)", re.M)


@dataclass(frozen=True)
class Action:
    """A shell pipeline, or a call of any other tool."""

    kind: str
    """read, search, list, edit, write, patch, test, run or submit; or else the program, such as `rm` or `git diff`."""
    paths: tuple[str, ...] = ()
    words: tuple[str, ...] = ()
    """Other operands, such as a search pattern."""
    options: tuple[str, ...] = ()
    """The program and its flags."""
    lines: tuple[int, ...] = ()
    text: str = ""
    """What is written or run: an edit's new text, a file's content, a patch, an inline script."""
    old: str = ""
    """The text that an edit replaces."""
    writes: tuple[str, ...] = ()
    """The files that it names and would write, restore or remove."""
    directory: str = ""
    """Where an earlier `cd` of the same call leads. Paths are as typed, so relative to this."""
    pipeline: tuple[Command, ...] = ()
    arguments: Mapping[str, Any] = field(default_factory=dict)
    """A tool's arguments, less its path and its text."""

    @property
    def source(self) -> str:
        """The pipeline as typed, less any here-document."""
        return " | ".join(command.source.strip() for command in self.pipeline)

    @property
    def line_range(self) -> tuple[int, int | None] | None:
        """The first and last line that it prints of one file, unnumbered and unchanged. No last: up to the end."""
        first, lasts = 1, []
        for command in self.pipeline:
            if not (kept := _KEEPS_A_RANGE.fullmatch(" ".join(command.words))):
                return None
            lasts += [first + int(count) - 1 for count in (kept["last"], kept["most"]) if count]
            first += int(kept["first"] or kept["from"] or 1) - 1
        return (first, min(lasts, default=None)) if self.pipeline and self.kind == "read" else None


def patched_files(patch: str) -> tuple[str, ...]:
    """The files named by a unified diff, or by a patch in Codex's format."""
    return tuple(_PATCHED.findall(patch))


def numbers_in(text: str) -> tuple[int, ...]:
    return tuple(sorted(map(int, re.findall(r"\d{1,9}", text))))
