"""The files for a cold read: can a fresh model take over from the prompt just after a compression?

python -m benchmarks.digest_cold_read CORPUS DIFFS.json.xz FOLDER [ROUND]

Each round takes ten other runs. For each, one model reads `history.md` and writes six questions with their answers:
what is changed, an exact current line, the latest checks, a finding, a dead end, the scratch files. A second answers
from `prompt.md` alone, and a third grades each answer as right, missing or misled.
"""

import random
import sys
from pathlib import Path

from benchmarks.changes import RecordedWorkspace, recorded_runs
from benchmarks.digest_stale import diffs_until, folds
from swemem_plugin.memory.core.messages import full_text

RUNS = 10
WHEN = 0.75
"""The compression nearest to this share of the run is taken."""


def transcript(messages, head=None):
    """With step numbers, if the length of the head is given."""
    step = 0
    for at, message in enumerate(messages):
        step += (begins := head is not None and at >= head and message["role"] == "assistant")
        yield f"===== {f'step {step}: ' * begins}{message['role']} =====\n{full_text(message)}\n\n"


def write_pack(folder, run, diffs):
    _, step, prompt = min(folds(run, RecordedWorkspace(diffs)), key=lambda fold: abs(fold[1] / len(run.replies) - WHEN))
    history = "".join(transcript(run.history[: run.replies[step]], run.head))
    diff = f"===== the true diff of tracked files after step {step} =====\n{diffs_until(diffs, step)[-1]}"
    folder.mkdir(parents=True)
    (folder / "history.md").write_text(history + diff, encoding="utf-8")
    (folder / "prompt.md").write_text("".join(transcript(prompt)), encoding="utf-8")


if __name__ == "__main__":
    runs, first = recorded_runs(*map(Path, sys.argv[1:3])), RUNS * int(sys.argv[4] if sys.argv[4:] else 0)
    random.Random(0).shuffle(runs)
    for number, (run, diffs) in enumerate(runs[first : first + RUNS], first + 1):
        write_pack(Path(sys.argv[3], f"{number:02}-{run.instance_id}"), run, diffs)
