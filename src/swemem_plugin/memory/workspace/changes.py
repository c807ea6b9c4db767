"""What a run has changed, file by file, and the edits that led there."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from swemem_plugin.memory.workspace.block import block_of
from swemem_plugin.memory.workspace.hunks import FileStatus, Hunk
from swemem_plugin.memory.workspace.paths import same_file


@dataclass(frozen=True)
class FileEdit:
    """One write to one file that the history shows. Refused and failed ones are none."""

    step: int
    call: int
    """The place of its call among the step's."""
    path: str
    kind: Literal["edit", "create", "delete", "undo"]
    removed: tuple[str, ...] = ()
    added: tuple[str, ...] = ()
    certain: bool = True
    """False if the history does not tell what came of it. `added` is then the text that it meant to write."""


@dataclass(frozen=True)
class Excerpt:
    """Consecutive lines of a file."""

    first: int | None
    lines: tuple[str, ...]
    ends_file: bool = False


@dataclass(frozen=True)
class FileChange:
    path: str
    status: FileStatus
    hunks: tuple[Hunk, ...] = ()
    """None for a new file: the agent may have copied a secret into it that it never printed."""
    steps: tuple[int, ...] = ()
    """Those that are known to have written it."""
    doubts: tuple[str, ...] = ()
    """Why the hunks may not be the whole change."""
    unconfirmed: tuple[str, ...] = ()
    """Lines that an edit meant to write, and that no output has shown since."""
    old_path: str | None = None
    looked: bool = False
    """Read from the workspace, not inferred from the history."""

    @property
    def added(self) -> list[str]:
        return [line for hunk in self.hunks for line in hunk.side("+")]

    @property
    def removed(self) -> list[str]:
        return [line for hunk in self.hunks for line in hunk.side("-")]


@dataclass(frozen=True)
class Changes:
    """How the workspace after `step` differs from the one that the run found."""

    step: int
    looked: bool
    files: tuple[FileChange, ...] = ()
    notes: tuple[str, ...] = ()
    """What concerns no single file, such as a stash."""
    gone: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """For each file, the stripped lines that it held at some time in the run and is not known to hold now."""
    _gone_from: dict[str | None, frozenset[str]] = field(default_factory=dict, init=False, compare=False)
    _texts: dict[int, str] = field(default_factory=dict, init=False, compare=False)

    def file(self, path: str) -> FileChange | None:
        exact = (file for file in self.files if file.path == path)
        return next(exact, None) or next((file for file in self.files if same_file(file.path, path)), None)

    def gone_from(self, path: str | None) -> frozenset[str]:
        """The stripped lines that the run has taken out of this file, or out of any file if `path` is None."""
        if path not in self._gone_from:
            files = (lines for file, lines in self.gone.items() if path is None or same_file(path, file))
            self._gone_from[path] = frozenset().union(*files)
        return self._gone_from[path]

    def is_gone(self, path: str | None, line: str) -> bool:
        return line.strip() in self.gone_from(path)

    def text(self, max_tokens: int) -> str:
        """The block for the prompt. Names come before hunks, and a hunk's added lines before the rest of it."""
        if max_tokens not in self._texts:
            self._texts[max_tokens] = block_of(self, max_tokens)
        return self._texts[max_tokens]
