"""How much of a run's true change its prompts lack, with a real workspace and with one inferred from the history.

    python -m benchmarks.changes CORPUS DIFFS [MODE]

DIFFS (diffs.json.xz) holds, for some runs of CORPUS, the true diff of tracked files after each step that changed it.
"""

import json
import lzma
import sys
import time
from collections import Counter
from pathlib import Path

from swemem_plugin.memory.core.events import Start
from swemem_plugin.memory.core.view import View
from swemem_plugin.memory.workspace import Workspace
from swemem_plugin.memory.workspace.hunks import read_patch
from swemem_plugin.memory.workspace.look import Look
from swemem_plugin.runs.readers import read_file
from swemem_plugin.runs.replay.scores import as_measured

BUDGET = 32_768
SHORTEST_LINE = 12


def recorded_runs(corpus, diffs):
    """Each run that has true diffs, with them by step."""
    with lzma.open(diffs) as file:
        recorded = json.load(file)
    return [
        (as_measured(read_file(Path(corpus) / name)[0]), {int(step): diff for step, diff in entry["diffs"].items()})
        for name, entry in recorded.items()
    ]


def diff_after(diffs, step):
    return diffs.get(max((at for at in diffs if at <= step), default=None), "")


def true_lines(diff, sign):
    """The diff's added or removed lines that are long enough to tell, stripped."""
    return telling(line for file in read_patch(diff.split("\n")) for hunk in file.hunks for line in hunk.side(sign))


def telling(lines):
    return {text for line in lines if len(text := line.strip()) >= SHORTEST_LINE}


class RecordedWorkspace(Workspace):
    """A workspace whose looks give a run's true diffs. They hold no new files, so those come from the history."""

    def __init__(self, diffs):
        super().__init__()
        self._diffs, self._step = diffs, 0

    def changes(self, view):
        self._step = view.latest_step
        return super().changes(view)

    def _look(self, base):
        patches = {file.old_path: file for file in read_patch(diff_after(self._diffs, self._step).split("\n"))}
        files = self._inference.tree.files
        written = {path for path, file in files.items() if file.current and not file.original and path[0] != "/"}
        root = self._inference.names.root or "/testbed"
        return Look(root, root, "", "", "", patches, dict.fromkeys(written - patches.keys(), ""))

    def begin(self):
        super().begin()
        self._inference.names.root, self._inference.names.directory = None, ""


def views_of(run):
    """The run's view after each step."""
    view = View(run.history, Start(at=run.head, budget=BUDGET, guidance=""))
    for at in [*run.replies[1:], len(run.history)]:
        view.admit(at)
        yield view


def inference_against_truth(runs):
    """After each step of each run's second half, what the history implies against the true diff."""
    total = Counter()
    for run, diffs in runs:
        workspace = Workspace()
        for view in views_of(run):
            began = time.process_time()
            workspace.edits(view)
            total.update(seconds=time.process_time() - began, steps=1)
            if view.latest_step * 2 < len(run.replies):
                continue
            changes, diff = workspace.changes(view), diff_after(diffs, view.latest_step)
            truth, paths = true_lines(diff, "+"), {file.path for file in read_patch(diff.split("\n"))}
            files = [file for file in changes.files if file.status == "modified" and not file.path.startswith("/")]
            stated = telling(line for file in files for line in file.added)
            sure = telling(line for file in files if not file.doubts for line in file.added)
            meant = telling(line for file in files for line in file.unconfirmed)
            held = telling(line[1:] for line in diff.split("\n") if line[:1] in "+ ")
            total.update(true=len(truth), stated=len(truth & stated), meant=len(truth & (stated | meant)))
            total.update(
                sure=len(sure), wrong=len(sure - held), doubted=len(stated - sure), amiss=len(stated - sure - held)
            )
            total.update(files=len(paths), named=sum(changes.file(path) is not None for path in paths))
    print(f"Inferred: names {total['named'] / total['files']:.1%} of the changed files")
    print(
        f"  true added lines in its hunks: {total['stated'] / total['true']:.1%}; "
        f"with unconfirmed lines: {total['meant'] / total['true']:.1%}"
    )
    print(
        f"  added lines that are not in the true diff: {total['wrong'] / total['sure']:.1%} "
        f"of {total['sure']:,} in files with no doubt,"
    )
    print(f"  {total['amiss'] / total['doubted']:.1%} of {total['doubted']:,} in files marked as doubtful")
    print(f"  {total['seconds'] / total['steps'] * 1000:.2f} ms of CPU to follow a step")


if __name__ == "__main__":
    inference_against_truth(recorded_runs(*sys.argv[1:3]))
