"""Stale summaries: the share of digests that show, as source, a line that the run has removed.

python -m benchmarks.digest_stale CORPUS DIFFS.json.xz

A line counts if it has 12 or more characters, a true diff so far removed it or once added it, and the latest does not
hold it. Files are known only by their hunks, so a line that still stands elsewhere in its file counts as well.
"""

import sys
from collections import Counter
from pathlib import Path

from benchmarks.changes import RecordedWorkspace, recorded_runs
from swemem_plugin.memory.core.events import Compress
from swemem_plugin.memory.session import Session
from swemem_plugin.memory.settings import Settings
from swemem_plugin.memory.workspace import Workspace
from swemem_plugin.runs.replay.playback import play, profile_of

SETTINGS = Settings(mode="digest", budget=32_768)
SHORTEST_LINE = 12


def folds(run, workspace):
    """Each compression, with the latest step and the prompt that followed it."""
    session, seen = Session(SETTINGS, profile_of(run), workspace=workspace), 0
    for step, (prompt, _) in enumerate(play(run, session)):
        events, seen = session.journal.events[seen:], len(session.journal.events)
        yield from ((event, step, prompt) for event in events if isinstance(event, Compress))


def diffs_until(diffs, step):
    return ["", *(diffs[at] for at in sorted(diffs) if at <= step)]


def lines_with(signs, diff):
    lines = (line for line in diff.splitlines() if line[:1] in signs and not line.startswith(("+++ ", "--- ")))
    return {text for line in lines if len(text := line[1:].strip()) >= SHORTEST_LINE}


def gone_lines(diffs):
    return set().union(*(lines_with("+-", diff) for diff in diffs)) - lines_with("+ ", diffs[-1])


def stale_lines(event, gone):
    """In the summary, and in the changes beside it."""
    return gone.intersection(map(str.strip, event.content.splitlines())), gone & lines_with("+ ", event.changes)


if __name__ == "__main__":
    runs = recorded_runs(*map(Path, sys.argv[1:3]))
    print("| Workspace | Digests | Stale | Stale, with the changes beside them |\n|---|---|---|---|")
    for name, workspace_for in (("True diff", RecordedWorkspace), ("Inferred", lambda diffs: Workspace())):
        count = Counter()
        for run, diffs in runs:
            for event, step, _ in folds(run, workspace_for(diffs)):
                in_summary, in_changes = stale_lines(event, gone_lines(diffs_until(diffs, step)))
                count.update(all=1, summary=bool(in_summary), either=bool(in_summary or in_changes))
        shares = (f"{count[key] / count['all']:.1%}" for key in ("summary", "either"))
        print(f"| {name} | {count['all']} | {' | '.join(shares)} |")
