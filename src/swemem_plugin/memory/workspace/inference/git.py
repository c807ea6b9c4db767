"""What git's commands do to the files that a run has written, and what its diffs tell of them."""

import re
from collections.abc import Callable, Sequence

from swemem_plugin.memory.workspace.hunks import read_patch
from swemem_plugin.memory.workspace.inference.content import Content
from swemem_plugin.memory.workspace.inference.tree import Tree

_PLAIN_DIFF = re.compile(r"--|--no-(?:color|pager|ext-diff)|--cached|--staged|-U\d+|--unified=\d+|--binary|--color.*")
_REWRITERS = {"merge", "rebase", "cherry-pick", "revert", "pull", "am"}


class Git:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self.stashes: list[tuple[int, dict[str, Content | None]]] = []
        self.unexplained: dict[str, int] = {}
        """The files in a diff that no command is known to have written, with the step that showed them."""
        self._found_changed: set[str] = set()
        self.unfollowed: list[tuple[int, str]] = []
        """The commands that may have changed any file."""

    def run(self, name: str, words: Sequence[str], named: Callable[[str], str]) -> None:
        flags = {word for word in words if word.startswith("-")}
        operands = [word for word in words if not word.startswith("-")]
        paths = [path for word in operands for path in self._tree.matching(named(word))]
        revision = operands[0] if operands and "--" in words[1:] and words[0] != "--" else None
        match name:
            case "add":
                self._stage(paths if operands else self._tree.matching("."), with_new=not flags & {"-u", "-N"})
            case "commit":
                if any(re.fullmatch("-a|-am|--all", flag) for flag in flags):
                    self._stage(self._tree.matching("."), with_new=False)
                for file in self._tree.files.values():
                    file.committed = file.staged
            case "restore" if flags & {"--staged", "-S"} and not flags & {"--worktree", "-W"}:
                self._unstage(paths)
            case "checkout" | "switch" if flags & {"-b", "-B", "-c", "-C"} and len(operands) < 2:
                pass
            case "checkout" | "restore" if revision in (None, "HEAD") and (paths or name == "restore" or "--" in flags):
                if "HEAD" in operands or flags - {"--", "-q", "-f"}:
                    self._unstage(paths)
                self._restore(paths)
            case "reset" if not any(re.search(r"[~^]|\A[0-9a-f]{7,}\Z|\Aorigin/", word) for word in operands):
                dropped = self._tracked()
                self._unstage(paths if set(operands) - {"HEAD"} else list(self._tree.files))
                for path in dropped * ("--hard" in flags):
                    self._tree.write(path, self._tree.files[path].committed, is_undo=True)
            case "stash":
                self._stash(operands[0] if words and operands[:1] == words[:1] else "push", paths, flags)
            case "clean" if not flags & {"-n", "--dry-run"}:
                for path in paths if operands else self._tree.matching("."):
                    if self._tree.files[path].staged is None:
                        self._tree.write(path, None)
            case _ if name in _REWRITERS or "--hard" in flags or name in ("checkout", "switch"):
                self._unfollowed(name, paths, operands)

    def _unfollowed(self, name: str, paths: list[str], operands: list[str]) -> None:
        """Moving to another commit keeps uncommitted edits, unless it names their files or is a reset."""
        if not paths and any(re.search(r"\.[a-z]\w*$", word) for word in operands):
            return
        for path in paths or self._tracked():
            file = self._tree.files[path]
            if paths or name == "reset" or file.committed is not file.original:
                self._tree.blur(path, f"ran `git {name}`, with a result that no output shows")
        self.unfollowed += [(self._tree.step, f"git {name} {' '.join(operands)}"[:60])] * (
            not paths and name != "checkout"
        )

    def _tracked(self) -> list[str]:
        files = self._tree.files
        return [
            path
            for path in self._tree.matching(".")
            if files[path].steps and (files[path].staged or files[path].committed)
        ]

    def _stage(self, paths: Sequence[str], *, with_new: bool) -> None:
        for file in map(self._tree.file, paths):
            file.staged = file.current if with_new or file.staged else None

    def _unstage(self, paths: Sequence[str]) -> None:
        for file in map(self._tree.file, paths):
            file.staged = file.committed

    def _restore(self, paths: Sequence[str]) -> None:
        for path in paths:
            if (file := self._tree.files[path]).staged and file.steps:
                self._tree.write(path, file.staged, is_undo=True)

    def _stash(self, verb: str, paths: list[str], flags: set[str]) -> None:
        files = self._tree.files
        if verb in ("push", "save"):
            with_new = flags & {"-u", "--include-untracked", "-a", "--all"}
            taken = [path for path in self._tree.matching(".") if files[path].steps] if with_new else self._tracked()
            kept = {
                p: files[p].current
                for p in taken
                if (p in paths or not paths) and files[p].current != files[p].committed
            }
            self.stashes += [(self._tree.step, kept)] * bool(kept)
            self._unstage(list(kept))
            for path in kept:
                self._tree.write(path, files[path].committed, is_undo=True)
        elif self.stashes:
            if verb in ("pop", "apply"):
                for path, content in self.stashes[-1][1].items():
                    if files[path].current == files[path].committed:
                        self._tree.write(path, content)
                    else:
                        self._tree.blur(path, "merged the stash into it")
            if verb in ("pop", "drop", "clear"):
                del self.stashes[0 if verb == "clear" else -1 :]

    def see_diff(
        self, words: Sequence[str], lines: Sequence[str], named: Callable[[str], str], *, is_whole: bool
    ) -> None:
        """`lines` hold the output of `git diff WORDS`, and if `is_whole`, all of it and nothing else."""
        flags = {word for word in words if word.startswith("-")}
        specs = [named(word) for word in words if not word.startswith("-") and word != "HEAD"]
        chosen = [path for spec in specs or ["."] for path in self._tree.matching(spec)]
        if not all(map(_PLAIN_DIFF.fullmatch, flags)) or not all(
            self._tree.matching(spec) or "/" in spec for spec in specs
        ):
            return
        is_staged = bool(flags & {"--cached", "--staged"})
        patches = read_patch(lines)
        shown = {patch.path: patch for patch in patches}
        for path in shown.keys() - {path for path, file in self._tree.files.items() if file.steps}:
            if not self._tree.edits:
                self._found_changed.add(path)
            elif path not in self._found_changed and shown[path].status != "new":
                self.unexplained.setdefault(path, self._tree.step)
        for path in set(chosen) - self._found_changed:
            file, patch = self._tree.files[path], shown.get(path)
            base = file.committed if is_staged or "HEAD" in words else file.staged
            if not (file.steps and file.current) or (is_staged and file.staged != file.current):
                continue
            if patch is None:
                if is_whole and file.current.doubts and base and (patches or not any(lines)):
                    self._tree.see_diff(path, base, ())
            elif (
                patch.status == "modified"
                and patch.hunks
                and not patch.is_cut
                and (is_whole or patch is not patches[-1])
            ):
                if base is None:  # It was taken for a new file.
                    base = file.original = file.staged = file.committed = Content()
                self._tree.see_diff(path, base, patch.hunks)
                file.staged = file.current if is_staged else file.staged
