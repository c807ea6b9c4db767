"""Hunks: reading them from a patch, and making them from two texts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Literal

FileStatus = Literal["modified", "new", "deleted", "renamed"]
CONTEXT = 3

_HUNK_HEADER = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@ ?(.*)")
_CODEX_HEADER = re.compile(r"\*\*\* (Update|Add|Delete) File: (.+)")
_CODEX_STATUS: dict[str, FileStatus] = {"Update": "modified", "Add": "new", "Delete": "deleted"}


@dataclass(frozen=True)
class Hunk:
    lines: tuple[str, ...]
    """Each begins with `-`, `+` or a space."""
    old_start: int | None = None
    new_start: int | None = None
    """The number of its first line, before and after. None where the history does not tell."""
    heading: str = ""
    """The definition that it lies in."""

    def side(self, signs: str) -> list[str]:
        """The lines with one of these signs, less the sign: `" +"` gives the text as it is now."""
        return [line[1:] for line in self.lines if line[0] in signs]


@dataclass
class FilePatch:
    """One file's part of a patch."""

    old_path: str
    path: str
    status: FileStatus = "modified"
    hunks: list[Hunk] = field(default_factory=list)
    blob: str = ""
    """git's hash of the new content."""
    new_mode: str = ""
    is_binary: bool = False
    is_cut: bool = False
    """A hunk has fewer lines than it announces, or hunks were left out."""


def read_patch(lines: Sequence[str]) -> list[FilePatch]:
    """The files of a unified diff, or of a patch in Codex's format. Any other text is passed over."""
    files: list[FilePatch] = []
    at, in_git_header = 0, False
    while at < len(lines):
        line, at = lines[at], at + 1
        if line.startswith("diff --git "):
            names = line.removeprefix("diff --git ")
            path = _path(names[len(names) // 2 + 1 :])  # The two names differ only in a rename, which repeats them.
            files.append(FilePatch(path, path))
            in_git_header = True
        elif codex := _CODEX_HEADER.match(line):
            files.append(FilePatch(codex[2].strip(), codex[2].strip(), _CODEX_STATUS[codex[1]]))
            at = _read_codex_hunks(lines, at, files[-1])
        elif _opens_a_file(lines, at - 1) and not in_git_header:
            old, new = _path(line[4:]), _path(lines[at][4:])
            status: FileStatus = "new" if old == "/dev/null" else "deleted" if new == "/dev/null" else "modified"
            path = old if status == "deleted" else new
            files.append(FilePatch(path, path, status))
        elif files and (header := _HUNK_HEADER.match(line)):
            at, in_git_header = _read_hunk(lines, at, header, files[-1]), False
        elif files and line == "\\ cut":
            files[-1].is_cut = True
        elif in_git_header:
            _read_git_header(line, files[-1])
    return files


def _opens_a_file(lines: Sequence[str], at: int) -> bool:
    return lines[at].startswith("--- ") and at + 1 < len(lines) and lines[at + 1].startswith("+++ ")


def _read_git_header(line: str, file: FilePatch) -> None:
    match line.split(" ", 2):
        case ["new" | "deleted" as status, "file", _]:
            file.status = "new" if status == "new" else "deleted"
        case ["new", "mode", mode]:
            file.new_mode = mode
        case ["rename", "from", name]:
            file.old_path, file.status = _unquoted(name), "renamed"
        case ["rename", "to", name]:
            file.path = _unquoted(name)
        case ["index", blobs, *_]:
            file.blob = blobs.partition("..")[2]
        case ["Binary", "files", _]:
            file.is_binary = True


def _read_hunk(lines: Sequence[str], at: int, header: re.Match[str], file: FilePatch) -> int:
    old_left, new_left = int(header[2] or 1), int(header[4] or 1)
    # A side with no lines is numbered by the line before it.
    starts = int(header[1]) + (not old_left), int(header[3]) + (not new_left)
    body = []
    while at < len(lines) and (old_left > 0 or new_left > 0) and lines[at][:1] in " +-\\" and lines[at] != "\\ cut":
        line, at = lines[at].removesuffix("\r") or " ", at + 1
        if line[0] != "\\":
            body.append(line)
            old_left, new_left = old_left - (line[0] != "+"), new_left - (line[0] != "-")
    file.is_cut |= bool(old_left or new_left)
    file.hunks.append(Hunk(tuple(body), *starts, header[5]))
    return at


def _read_codex_hunks(lines: Sequence[str], at: int, file: FilePatch) -> int:
    parts: list[tuple[str, list[str]]] = [("", [])]
    while at < len(lines) and not (_CODEX_HEADER.match(lines[at]) or lines[at].startswith("*** End Patch")):
        line, at = lines[at] or " ", at + 1
        if line.startswith("*** Move to: "):
            file.path, file.status = line.removeprefix("*** Move to: ").strip(), "renamed"
        elif line.startswith("@@"):
            parts.append((line[2:].strip(), []))
        elif line[0] in " +-":
            parts[-1][1].append(line)
    file.hunks = [Hunk(tuple(body), heading=heading) for heading, body in parts if body]
    return at


def _path(name: str) -> str:
    return re.sub("^[ab]/", "", _unquoted(name.partition("\t")[0]))


def _unquoted(name: str) -> str:
    """git writes an unusual name as a C string of its bytes."""
    if not re.fullmatch(r'"(?:[ !#-\[\]-~]|\\[0-3][0-7]{2}|\\[abtnvfr"\\])*"', name):
        return name
    return name[1:-1].encode().decode("unicode_escape").encode("latin-1").decode(errors="replace")


def hunks_between(old: Sequence[object], new: Sequence[object], starts: tuple[int, int] | None) -> Iterator[Hunk]:
    """What turns `old` into `new`, whose first lines have the numbers `starts`. An item that is no string is a line
    of unknown text, equal only to itself."""
    same = next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
    skipped = max(same - CONTEXT, 0)
    old, new = old[skipped:], new[skipped:]
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(CONTEXT):
        lines: list[tuple[str, object]] = []
        for tag, i, i_end, j, j_end in group:
            lines += [(" " if tag == "equal" else "-", line) for line in old[i:i_end]]
            lines += [("+", line) for line in new[j:j_end] if tag != "equal"]
        changed = [at for at, (sign, _) in enumerate(lines) if sign != " "]
        unknown = [at for at, (_, line) in enumerate(lines) if not isinstance(line, str)]
        first = max((at + 1 for at in unknown if at < changed[0]), default=0)
        end = min((at for at in unknown if at > changed[-1]), default=len(lines))
        texts = tuple(f"{sign}{line}" for sign, line in lines[first:end])
        offset = skipped + first
        yield Hunk(texts, starts[0] + group[0][1] + offset, starts[1] + group[0][3] + offset) if starts else Hunk(texts)
