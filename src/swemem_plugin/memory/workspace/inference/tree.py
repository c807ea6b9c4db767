"""The files that a run has seen or written, and the few things that can happen to one."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from swemem_plugin.memory.workspace.changes import FileChange, FileEdit
from swemem_plugin.memory.workspace.hunks import Hunk
from swemem_plugin.memory.workspace.inference.comparison import UNSEEN, hunks_of, telling, unnumbered
from swemem_plugin.memory.workspace.inference.content import Content, Doubt, Scrap, lines_of
from swemem_plugin.memory.workspace.inference.replacing import is_numbered, replaced

_MOST_DOUBTS = 2


@dataclass
class FileState:
    """Each version is None while the file does not exist."""

    original: Content | None
    current: Content | None
    staged: Content | None
    committed: Content | None
    steps: list[int] = field(default_factory=list)
    earlier: list[Content | None] = field(default_factory=list)
    """The versions before each write, for an editor's undo."""

    def hunks(self) -> list[Hunk]:
        return hunks_of(self.original, self.current) if self.original and self.current else []

    def unconfirmed(self, hunks: Sequence[Hunk]) -> list[str]:
        """What edits of unknown effect meant to write, the latest first, less what the file is known to hold."""
        if not (self.original and self.current) or None not in (self.original.text, self.current.text):
            return []
        told = telling([*self.original.lines(), *(line[1:] for hunk in hunks for line in hunk.lines)])
        lines: list[str] = []
        for doubt in reversed(self.current.doubts):
            if fresh := telling(doubt.typed) - told:
                lines += [line for line in doubt.typed if line.strip() in fresh or (line and not telling([line]))]
                told |= fresh
        return lines


class Tree:
    def __init__(self) -> None:
        self.files: dict[str, FileState] = {}
        self.edits: list[FileEdit] = []
        self.named: set[str] = set()
        """The base names that an output or the task has shown, so that a file of such a name may be no new one."""
        self.step = self.call = 0

    def file(self, path: str, *, may_be_new: bool = False) -> FileState:
        if path not in self.files:
            found = None if may_be_new and posixpath.basename(path) not in self.named else Content()
            self.files[path] = FileState(found, found, found, found)
        return self.files[path]

    def content(self, path: str) -> Content:
        """Of a file that a command has just used, and which therefore exists."""
        return self.file(path).current or Content()

    def matching(self, pattern: str) -> list[str]:
        """The known files that a name, a folder or a glob stands for."""
        return [
            path
            for path in self.files
            if (fnmatchcase(path, pattern) and path.count("/") == pattern.count("/"))
            or path == pattern
            or path.startswith(pattern + "/")
            or (pattern == "." and not path.startswith(("/", "../")))
        ]

    def write(self, path: str, content: Content | None, *, is_undo: bool = False) -> None:
        file = self.file(path, may_be_new=content is not None and not is_undo)
        before, hunks = file.current, file.hunks() if is_undo else []
        if content == before:
            return
        old, new = (each.lines() if each else [] for each in (before, content))
        old += [line for hunk in hunks for line in hunk.side("+")] + (file.unconfirmed(hunks) if is_undo else [])
        doubt = content.doubts[-1] if content and content.doubts and not is_undo else None
        is_certain = not doubt or bool(before and doubt in before.doubts)
        removed, added = (_without(old, new), _without(new, old)) if is_certain else ((), doubt.typed if doubt else ())
        if content is not None and is_undo:
            removed = _without(removed, file.original.lines() if file.original else [])
        kind = "undo" if is_undo else "delete" if content is None else "edit" if before else "create"
        self.edits.append(FileEdit(self.step, self.call, path, kind, removed, added, is_certain))  # type: ignore[arg-type]
        file.earlier = [*file.earlier[-20:], before]
        file.current = content
        file.steps += [self.step] * (self.step not in file.steps[-1:])

    def write_text(self, path: str, text: str) -> None:
        file, content = self.file(path, may_be_new=True), Content.of(text)
        if file.original and file.original.text is None:
            cause = "wrote it whole, and its earlier text was never shown whole"
            content = content.with_doubt(Doubt(self.step, cause, tuple(lines_of(text))))
        self.write(path, content)

    def append(self, path: str, text: str) -> None:
        content = self.content(path)
        if content.sheet.is_complete:
            self.write(path, content.spliced(end := len(content.cells()), end, lines_of(text)))
        else:
            self.write(path, content.with_scrap(Scrap((), tuple(lines_of(text)))))

    def copy(self, source: str, path: str) -> None:
        content, target = self.content(source), self.file(path, may_be_new=True)
        versions = [version for version in (target.original, target.current, *target.earlier) if version]
        if not target.original or any(content.sheet is version.sheet for version in versions):
            self.write(path, content, is_undo=bool(target.steps) and source not in self._written_after_copying())
        elif content.text is not None:
            self.write_text(path, content.text)
        else:
            typed = [*(line for doubt in content.doubts for line in doubt.typed), *content.lines()]
            self.blur(path, f"put {source} in its place", typed if self.file(source).steps else ())

    def _written_after_copying(self) -> set[str]:
        return {path for path, file in self.files.items() if len(file.earlier) > 1}

    def replace(self, path: str, old: str, new: str, *, everywhere: bool = False, near: int = 1) -> None:
        """An edit that is known to have been made, whether or not its place was ever shown."""
        file, content = self.file(path), self.content(path)
        if not is_numbered(content, old):
            if old.count("\n") != new.count("\n") or content.text is not None:
                content = unnumbered(file.original or content, content, is_current=content.text is None)
            if replaced(content, old, new) is None:
                lines = tuple(lines_of(old.removeprefix("\n")))
                content = content.with_scrap(Scrap(lines, lines))
            file.current = content
        self.write(path, replaced(content, old, new, everywhere=everywhere, near=near) or content)

    def blur(self, path: str, cause: str, typed: Sequence[str] = ()) -> None:
        """An edit of unknown effect: no line that was shown before can be trusted."""
        file = self.file(path)
        content = unnumbered(file.original or Content(), file.current or Content(), is_current=False)
        self.write(path, content.with_doubt(Doubt(self.step, cause, tuple(typed))))

    def see(self, path: str, shown: dict[int, str], *, ends: bool = False) -> None:
        file = self.file(path)
        if file.current and file.current.learn(shown, ends=ends):
            return
        if file.current and file.steps and file.original:
            cause = "showed other lines than the edits before it would give"
            content = unnumbered(file.original, file.current, is_current=False).with_doubt(Doubt(self.step, cause))
        else:
            content = Content()
        if not file.steps:
            file.original = file.staged = file.committed = content
        file.current = content
        content.learn(shown, ends=ends)

    def see_diff(self, path: str, base: Content | None, hunks: Sequence[Hunk]) -> None:
        """git has shown how the file differs from `base`, which settles every doubt since."""
        file = self.file(path)
        if base is not None and (content := patched(base, hunks)) is None and base is file.original:
            file.original = file.staged = file.committed = Content()
            content = patched(file.original, hunks)
        if base is not None and content is not None:
            views = file.current.numbered() if file.current else ()
            for view in list(views):
                content.learn(dict(enumerate(view.lines, view.first or 1)))
            file.current = content

    def see_change(self, path: str, hunks: Sequence[Hunk] | None) -> None:
        """A look has shown how the file differs from the one that the run found, or (None) only that it does."""
        file = self.files[path]
        if hunks is None:
            file.current = Content()
            return
        if file.original is None:
            file.original = file.staged = file.committed = Content()
        self.see_diff(path, file.original, hunks)

    def change(self, path: str) -> FileChange | None:
        file = self.files[path]
        steps = tuple(file.steps)
        if file.current is None or file.original is None:
            exists, existed = file.current is not None, file.original is not None
            return None if exists == existed else FileChange(path, "new" if exists else "deleted", steps=steps)
        hunks = file.hunks()
        is_known = None not in (file.original.text, file.current.text)
        doubts = [f"Step {doubt.step} {doubt.cause}." for doubt in file.current.doubts if not is_known]
        doubts = list(dict.fromkeys(doubts))[-_MOST_DOUBTS:]
        if not (hunks or doubts):
            return None
        return FileChange(path, "modified", tuple(hunks), steps, tuple(doubts), tuple(file.unconfirmed(hunks)))


def patched(base: Content, hunks: Sequence[Hunk]) -> Content | None:
    """`base` with exactly numbered hunks applied. None if they contradict what is known of it."""
    shown = {at: line.rstrip() for hunk in hunks for at, line in enumerate(hunk.side(" -"), hunk.old_start or 1)}
    if not base.learn(shown):
        return None
    for hunk in reversed(hunks):
        start = (hunk.old_start or 1) - 1
        base = base.spliced(start, start + len(hunk.side(" -")), [line.rstrip() for line in hunk.side(" +")])
    return base


def _without(lines: Sequence[str], others: Sequence[str]) -> tuple[str, ...]:
    excluded = {*others, UNSEEN}
    return tuple(line for line in dict.fromkeys(lines) if line not in excluded)
