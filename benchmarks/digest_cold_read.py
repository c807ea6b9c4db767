"""The files for a cold read: can a fresh model take over from the prompt just after a compression?

    python -m benchmarks.digest_cold_read CORPUS DIFFS.json.xz FOLDER NUMBER...

The numbers pick runs of DIFFS. For each, one model reads `history.txt` and writes six questions with their answers:
what is changed, an exact current line, the latest checks, a finding, a dead end, the scratch files. A second answers
from `digest.txt` alone, and a third grades each answer as right, missing or misled. For `background`, a model answers
`own_request.txt`, and the reader gets that summary and `changes.txt` in the digest's place.
"""

import sys
from pathlib import Path

from benchmarks.changes import RecordedWorkspace, diff_after, recorded_runs
from benchmarks.digest_truth import SETTINGS, prompts
from swemem_plugin.memory.core.messages import full_text
from swemem_plugin.memory.providers.prompts import render_prompt
from swemem_plugin.memory.settings import Settings

WHEN = 0.75
"""The compression nearest to this share of the run is taken."""
SUMMARY_WORDS = 1_000
WHEN_FULL = Settings(mode="digest", budget=SETTINGS.budget, digest={"patience": 1_000})
"""No model wrote the earlier summaries of `background`, so digests stand in for them."""


def transcript(messages, head=None):
    """With step numbers, if the length of the head is given."""
    step, parts = 0, []
    for at, message in enumerate(messages):
        step += (begins := head is not None and at >= head and message["role"] == "assistant")
        parts.append(f"===== {f'step {step}: ' * begins}{message['role']} =====\n{full_text(message)}\n\n")
    return "".join(parts)


def write_pack(folder, run, diffs):
    folds = (each for each in prompts(run, RecordedWorkspace(diffs)) if each[2])
    step, prompt, [*_, fold] = min(folds, key=lambda each: abs(each[0] / len(run.replies) - WHEN))
    full = next(prompt for at, prompt, _ in prompts(run, RecordedWorkspace(diffs), WHEN_FULL) if at == step)
    request = render_prompt("own_summary", words=SUMMARY_WORDS, instructions="", changes=True)
    diff = f"===== the true diff of tracked files after step {step} =====\n{diff_after(diffs, step)}"
    files = {
        "history": transcript(run.history[: run.replies[step]], run.head) + diff,
        "digest": transcript(prompt),
        "own_request": transcript([*full, {"role": "user", "content": request}]),
        "changes": fold.changes,
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / f"{name}.txt").write_text(text, encoding="utf-8")
    print(f"{folder.name}: steps {fold.first}-{fold.last} folded after step {step} of {len(run.replies)}")


if __name__ == "__main__":
    runs = recorded_runs(*map(Path, sys.argv[1:3]))
    for number in map(int, sys.argv[4:]):
        write_pack(Path(sys.argv[3], f"{number:02}-{runs[number][0].instance_id}"), *runs[number])
