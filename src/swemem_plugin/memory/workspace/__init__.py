"""What a run has changed: read from its workspace with git, or else inferred from its history."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from swemem_plugin.memory.core.view import View
from swemem_plugin.memory.workspace.changes import Changes, Excerpt, FileChange, FileEdit
from swemem_plugin.memory.workspace.hunks import Hunk
from swemem_plugin.memory.workspace.inference.history import Inference, ReadStep, read_step
from swemem_plugin.memory.workspace.look import Look, LookFailed, Runner, compare, look
from swemem_plugin.memory.workspace.paths import same_file

__all__ = ["Changes", "Excerpt", "FileChange", "FileEdit", "Hunk", "ReadStep", "Runner", "Workspace", "same_file"]

_KEPT_STEPS = 500
_MOST_FAILURES = 3
"""After so many failed looks in a row, no more time is spent on them."""


class Workspace:
    """The files of one run. Without `run`, or when a look fails, all comes from the history."""

    def __init__(self, run: Runner | None = None) -> None:
        self._run = run
        self.failure: str | None = None
        """Why the latest look failed."""
        self._failures = 0
        self._found: Look | None = None
        self._inference = Inference()
        self._steps: dict[int, ReadStep] = {}
        self._followed = 0, 0, 0
        """The history's length, the step and the number of its calls, as far as they have been followed."""
        self._changes: tuple[int, Changes] | None = None

    def begin(self) -> None:
        """Record the tree as the run finds it. Call it once, before step 1."""
        self._found = self._look("")
        if self._found:
            self._inference.names.root, self._inference.names.directory = self._found.root, self._found.directory

    def changes(self, view: View) -> Changes:
        """How the files differ from those that the run found. It looks once, until the history grows."""
        if self._changes is None or self._changes[0] != view.seen:
            self._follow(view)
            self._changes = view.seen, self._read_changes(view.latest_step)
        return self._changes[1]

    def edits(self, view: View) -> Sequence[FileEdit]:
        """Every write that the history shows, in order."""
        self._follow(view)
        return self._inference.tree.edits

    def step(self, view: View, number: int) -> ReadStep:
        """A step's thought, and each call with its result. Paths are spelled as in `edits`."""
        self._follow(view)
        return self._steps.get(number) or read_step(view.original(number), self._inference.names)

    def name_of(self, path: str, directory: str = "") -> str:
        """The spelling of a path that `changes` and `edits` use."""
        return self._inference.names.of(path, directory)

    def known(self, view: View, path: str, *, original: bool = False) -> list[Excerpt]:
        """The parts of a file that the history shows, as they are now or as the run found them."""
        self._follow(view)
        files = self._inference.tree.files
        file = files.get(path) or files.get(self.name_of(path))
        content = file and (file.original if original else file.current)
        return content.excerpts() if content else []

    def _look(self, base: str) -> Look | None:
        if self._run is None or self._failures >= _MOST_FAILURES:
            return None
        try:
            seen = look(self._run, base)
        except LookFailed as error:
            self.failure, self._failures = str(error), self._failures + 1
            return None
        self.failure, self._failures = None, 0
        return seen

    def _follow(self, view: View) -> None:
        seen, latest, calls = self._followed
        if seen == view.seen:
            return
        # The latest step may have gained results since.
        for number in range(max(latest, 1), view.latest_step + 1):
            if number == latest and view.steps[number][-1] < seen:
                continue
            step = self._steps[number] = read_step(view.original(number), self._inference.names)
            self._steps.pop(number - _KEPT_STEPS, None)
            self._inference.follow(number, step, calls if number == latest else 0)
            calls = len(step.calls)
        self._followed = view.seen, view.latest_step, calls

    def _read_changes(self, step: int) -> Changes:
        now = self._found and self._look(self._found.base)
        if not (self._found and now):
            files, notes = list(self._inference.files()), list(self._inference.notes(looked=False))
        else:
            files, notes = list(self._checked(self._found, now)), list(self._inference.notes(looked=True))
            if (now.head, now.branch) != (self._found.head, self._found.branch):
                notes.append(
                    f"HEAD has moved from {_place(self._found)} to {_place(now)}. What was committed counts above."
                )
            if now.directory != now.root and files:
                notes.append(f"Paths are from {now.root}.")
        return Changes(step, bool(now), tuple(files), tuple(notes), self._gone(files))

    def _checked(self, found: Look, now: Look) -> Iterator[FileChange]:
        """What git sees, which also corrects what the history implied; then what only the history tells."""
        tree = self._inference.tree
        seen = {file.path: file for file in compare(found, now)}
        for path, state in tree.files.items():
            change = seen.get(path)
            if change and change.status == "deleted":
                state.current = None
            elif change and change.status == "modified" and now.covers(path):
                tree.see_change(path, None if change.doubts else change.hunks)
            elif not change and now.covers(path) and path not in {file.old_path for file in seen.values()}:
                state.current = state.original if state.steps else state.current
        inferred = {file.path: file for file in self._inference.files(unless=now.covers)}
        for path, change in seen.items():
            state_steps = tree.files[path].steps if path in tree.files else []
            told = inferred.pop(path, None)
            if change.status == "modified" and told and told.hunks:
                yield told
            else:
                yield replace(change, steps=tuple(state_steps))
        yield from (file for path, file in inferred.items() if path not in now.others or path not in found.others)

    def _gone(self, files: Sequence[FileChange]) -> dict[str, frozenset[str]]:
        tree = self._inference.tree
        once: dict[str, list[str]] = defaultdict(list)
        for edit in tree.edits:
            content = tree.files[edit.path].current
            once[edit.path] += [*edit.removed, *(edit.added if not (content and content.doubts) else ())]
        held = {path: file.current.lines() for path, file in tree.files.items() if file.current and path in once}
        for file in files:
            once[file.path] += file.removed
            held[file.path] = [*held.get(file.path, ()), *(line for hunk in file.hunks for line in hunk.side(" +"))]
        return {
            path: frozenset(map(str.strip, lines)).difference(map(str.strip, held.get(path, ())), [""])
            for path, lines in once.items()
        }


def _place(seen: Look) -> str:
    return " at ".join(filter(None, [seen.branch, seen.head[:8]]))
