"""Reading the workspace with git, and comparing one such look with another."""

import base64
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files

from swemem_plugin.memory.workspace.changes import FileChange
from swemem_plugin.memory.workspace.hunks import FilePatch, FileStatus, Hunk, hunks_between, read_patch

Runner = Callable[[str], str]
"""Runs a shell command in the agent's environment and starting directory, in a process of its own."""

MOST_SECONDS = 15
MOST_BYTES = 8_000_000
_MARKER = "swemem-look"
_SECTION_END = "\0//"


class LookFailed(Exception):
    """Says why."""


@dataclass(frozen=True)
class Look:
    """The work tree at one moment, as its difference from the commit at which the run began."""

    root: str
    directory: str
    base: str
    head: str
    branch: str
    patches: dict[str, FilePatch]
    """By each file's path in that commit."""
    others: dict[str, str]
    """The files that the commit lacks, each with its size and time. Their content is never printed."""
    filtered: frozenset[str] = frozenset()
    """Changed files that git stores through a filter, which may be what encrypts them."""
    unread: frozenset[str] = frozenset()
    """Ignored files and folders, and submodules."""

    def covers(self, path: str) -> bool:
        """Whether git compares this file's lines."""
        names = [path, *(path[: at + 1] for at, character in enumerate(path) if character == "/")]
        return not (path.startswith(("/", "../", "~")) or any(n in self.others or n in self.unread for n in names))


def look(run: Runner, base: str = "") -> Look:
    """The output is base64 behind a line of ours, so no harness can mistake it for a submission or mangle it."""
    script = re.sub(r"(?m)^#.*\n", "", files(__package__).joinpath("look.sh").read_text(encoding="utf-8"))
    wrapper = (
        f"echo {_MARKER}; command -v timeout >/dev/null && limit='timeout {MOST_SECONDS}' || limit=; "
        f'$limit sh -c "$0" look "$1" 2>/dev/null </dev/null | head -c {MOST_BYTES} | base64; echo {_MARKER}'
    )
    try:
        _, encoded, _ = run(shlex.join(["sh", "-c", wrapper, script, base])).split(_MARKER)
        output = base64.b64decode(encoded).decode(errors="replace")
    except Exception as error:
        raise LookFailed(f"the command failed ({type(error).__name__}: {str(error)[-200:]})") from error
    if not output:
        raise LookFailed("there is no git repository, or no git")
    if not output.endswith(f"{_SECTION_END}done"):
        raise LookFailed(f"git failed, took over {MOST_SECONDS} s or printed over {MOST_BYTES // 10**6} MB")
    try:
        return _read(output)
    except ValueError as error:
        raise LookFailed("git's output has an unknown form") from error


def _read(output: str) -> Look:
    facts, patch, others, stats, attributes, unread, _ = output.split(_SECTION_END)
    root, directory, base, head, branch, _ = facts.split("\0")
    patches: dict[str, FilePatch] = {}
    for file in read_patch(patch.split("\n")):
        # A file that became a link, or the reverse, is written as deleted and then as new.
        patches[file.old_path] = FilePatch(file.path, file.path, blob=file.blob) if file.status == "new" else file
    names, stamps, fields = others.split("\0")[:-1], stats.splitlines(), attributes.split("\0")
    stamped = dict(zip(names, stamps, strict=True)) if len(names) == len(stamps) else dict.fromkeys(names, "")
    filtered = frozenset(path for path, value in zip(fields[::3], fields[2::3], strict=False) if value != "unspecified")
    return Look(root, directory, base, head, branch, patches, stamped, filtered, frozenset(unread.split("\0")[:-1]))


def compare(found: Look, now: Look) -> Iterator[FileChange]:
    """What has changed between two looks. What the user had changed before the first is no part of it."""
    for key in sorted(found.patches.keys() | now.patches.keys()):
        before, after = (each.patches.get(key, FilePatch(key, key)) for each in (found, now))
        if after.status == "renamed" and after.path in found.others:  # The user's own file only resembles it.
            after = FilePatch(key, key, "deleted")
        if (before.path, before.blob, before.new_mode) != (after.path, after.blob, after.new_mode) or (
            (before.status == "deleted") != (after.status == "deleted")
        ):
            yield _change(before, after, found, now)
    tracked = {name for each in (found, now) for key, file in each.patches.items() for name in (key, file.path)}
    for path in sorted((found.others.keys() | now.others.keys()) - tracked):
        if path not in found.others:
            # One that was ignored at first is the user's, and has only come into view.
            if found.covers(path):
                yield FileChange(path, "new", looked=True)
        elif path not in now.others:
            if now.covers(path):
                yield FileChange(path, "deleted", looked=True)
        elif found.others[path] != now.others[path] and found.others[path] and now.others[path]:
            yield FileChange(path, "modified", doubts=("Not in git, so its lines were not compared.",), looked=True)


def _change(before: FilePatch, after: FilePatch, found: Look, now: Look) -> FileChange:
    if after.status == "deleted":
        if before.path in now.others:
            return FileChange(
                before.path, "modified", doubts=("No longer in git, so it was not compared.",), looked=True
            )
        return FileChange(before.path, "deleted", looked=True)
    if before.status == "deleted":
        return FileChange(after.path, "new", looked=True)
    hunks: Sequence[Hunk] = ()
    doubts = [f"Its mode is now {after.new_mode or 'as committed'}."] * (before.new_mode != after.new_mode)
    if before.blob == after.blob:
        pass
    elif before.is_binary or after.is_binary:
        doubts.append("Binary, or too large to compare.")
    elif before.path in found.filtered or after.path in now.filtered:
        doubts.append("git stores it through a filter, so its lines were not compared.")
    elif before.is_cut or (after.is_cut and before.hunks):
        doubts.append("The change is too large to tell apart from what was there before the run.")
    else:
        hunks = _between(before.hunks, after.hunks) if before.hunks else after.hunks
        doubts += ["The change is too large to read whole."] * after.is_cut
    old_path = before.path if before.path != after.path else None
    status: FileStatus = "renamed" if old_path else "modified"
    return FileChange(after.path, status, tuple(hunks), doubts=tuple(doubts), old_path=old_path, looked=True)


def _between(before: Sequence[Hunk], after: Sequence[Hunk]) -> list[Hunk]:
    """Both change the same committed text, and between them show all of it that matters. Numbers stand for the rest."""
    shown = {at: line for hunk in (*before, *after) for at, line in enumerate(hunk.side(" -"), hunk.old_start or 1)}
    committed = [shown.get(at, at) for at in range(1, max(shown, default=0) + 1)]
    versions = [list(committed), list(committed)]
    for lines, hunks in zip(versions, (before, after), strict=True):
        for hunk in reversed(hunks):
            start = (hunk.old_start or 1) - 1
            lines[start : start + len(hunk.side(" -"))] = hunk.side(" +")
    return list(hunks_between(versions[0], versions[1], (1, 1)))
