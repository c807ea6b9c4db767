"""How true the prompt is to the workspace: missing changes and stale summaries.

    python -m benchmarks.digest_truth CORPUS DIFFS.json.xz [CLONE ...]

Missing: in a run's second half, the share of the true diff's added lines that are nowhere in the prompt.
Stale: the share of summaries that show, as source, a line that the run has removed and that no changed file holds.
Give a git clone of each project. Without one, files are known only by their hunks, and too many lines count as stale.
"""

import json
import lzma
import subprocess
import sys
from collections import Counter
from functools import cache
from pathlib import Path

from benchmarks.changes import RecordedWorkspace, diff_after, recorded_runs, telling, true_lines
from swemem_plugin.memory.actions import readable_text
from swemem_plugin.memory.core.events import Compress
from swemem_plugin.memory.session import Session
from swemem_plugin.memory.settings import Settings
from swemem_plugin.memory.workspace import Workspace
from swemem_plugin.memory.workspace.hunks import read_patch
from swemem_plugin.runs.replay.playback import play, profile_of

SETTINGS = Settings(mode="digest", budget=32_768)


def prompts(run, workspace, settings=SETTINGS):
    """After each step: its number, the prompt, and the compressions just made."""
    session, seen = Session(settings, profile_of(run), workspace=workspace), 0
    for step, (prompt, _) in enumerate(play(run, session)):
        events, seen = session.journal.events[seen:], len(session.journal.events)
        yield step, prompt, [event for event in events if isinstance(event, Compress)]


@cache
def committed_lines(clones, base, path):
    shown = (subprocess.run(["git", "-C", clone, "show", f"{base}:{path}"], capture_output=True) for clone in clones)
    return next((each.stdout.decode(errors="replace").splitlines() for each in shown if not each.returncode), [])


def gone_lines(diffs, step, base, clones):
    earlier, now = [diff for at, diff in diffs.items() if at <= step], diff_after(diffs, step)
    patches = {file.old_path: file.hunks for file in read_patch(now.split("\n"))}
    held = telling(line for hunks in patches.values() for hunk in hunks for line in hunk.side(" +"))
    for path in {file.old_path for diff in earlier for file in read_patch(diff.split("\n"))}:
        removed = Counter(line for hunk in patches.get(path, ()) for line in hunk.side("-"))
        held |= telling(Counter(committed_lines(clones, base, path)) - removed)
    return set().union(*(true_lines(diff, sign) for diff in earlier for sign in "+-")) - held


def stale_lines(event, gone):
    """In the summary, and in the changes beside it."""
    beside = (line[1:] for line in event.changes.splitlines() if line.startswith(("+", " ")))
    return gone & telling(event.content.splitlines()), gone & telling(beside)


def measure(runs, bases, clones, workspace_for):
    count = Counter()
    for (run, diffs), base in zip(runs, bases, strict=True):
        for step, prompt, folds in prompts(run, workspace_for(diffs)):
            for event in folds:
                in_summary, beside = stale_lines(event, gone_lines(diffs, step, base, clones))
                count.update(folds=1, stale=bool(in_summary), either=bool(in_summary or beside))
            if 2 * step >= len(run.replies):
                text, added = "\n".join(map(readable_text, prompt)), true_lines(diff_after(diffs, step), "+")
                count.update(added=len(added), missing=sum(line not in text for line in added))
    shares = (count["missing"] / count["added"], count["stale"] / count["folds"], count["either"] / count["folds"])
    return [*(f"{share:.1%}" for share in shares), str(count["folds"])]


if __name__ == "__main__":
    corpus, diffs_file, *clones = sys.argv[1:]
    runs = recorded_runs(Path(corpus), Path(diffs_file))
    bases = [entry["base"] for entry in json.loads(lzma.decompress(Path(diffs_file).read_bytes())).values()]
    print("| Workspace | Missing | Stale | Stale, with the changes beside it | Summaries |\n" + "|---" * 5 + "|")
    for name, workspace_for in (("Read", RecordedWorkspace), ("Inferred", lambda diffs: Workspace())):
        print(f"| {name} | {' | '.join(measure(runs, bases, tuple(clones), workspace_for))} |", flush=True)
