"""The cold read of `background`, on the runs and at the steps of a folder that `digest_cold_read` wrote.

    python -m benchmarks.background_cold_read CORPUS DIFFS.json.xz FOLDER

Each run is replayed until it needs a summary, and that request is written as `request_STEP.txt`. Have a fresh model
answer it in `summary_STEP.txt`, and run this again. The last summary is forced at the digest's step, and the prompt
after it is `background.txt`.
"""

import re
import sys
from pathlib import Path

from benchmarks.changes import RecordedWorkspace, recorded_runs
from benchmarks.digest_cold_read import transcript
from benchmarks.digest_truth import SETTINGS
from swemem_plugin.memory.policies.spans import first_foldable
from swemem_plugin.memory.providers.summarizer import Answer
from swemem_plugin.memory.session import Session
from swemem_plugin.memory.settings import Settings
from swemem_plugin.runs.replay.own_model import AssumedSummaries
from swemem_plugin.runs.replay.playback import play, profile_of

BACKGROUND = Settings(mode="background", budget=SETTINGS.budget, background={"lag": 0, "swap": "at_once"})


class SummariesFromFiles(AssumedSummaries):
    def __init__(self, profile, folder, last_step):
        super().__init__(BACKGROUND, profile)
        self._writer.continue_request = self._read
        self._folder, self._last_step, self.awaited = folder, last_step, None

    def _due_span(self, context):
        self._step = step = context.view.latest_step
        return (first_foldable(context.view), step - 1) if step == self._last_step else super()._due_span(context)

    async def _read(self, continuation, messages, max_tokens, changes):
        if (summary := self._folder / f"summary_{self._step}.txt").exists():
            return Answer({"content": summary.read_text(encoding="utf-8")})
        self.awaited = self._folder / f"request_{self._step}.txt"
        self.awaited.write_text(transcript([*continuation.prompt, *messages]), encoding="utf-8")
        return Answer({"content": "Findings: awaited."})


def advance(folder, run, diffs):
    last_step = int(re.findall(r"files after step (\d+)", (folder / "history.txt").read_text(encoding="utf-8"))[-1])
    policy = SummariesFromFiles(profile_of(run), folder, last_step)
    session = Session(BACKGROUND, profile_of(run), policy=policy, workspace=RecordedWorkspace(diffs))
    for step, (prompt, _) in enumerate(play(run, session)):
        if policy.awaited:
            return f"answer {policy.awaited}"
        if step == last_step:
            (folder / "background.txt").write_text(transcript(prompt), encoding="utf-8")
            return f"{folder.name} is done: {[summary.source.trigger for summary in session.context.view.summaries()]}"
    raise LookupError(f"{folder.name} has no step {last_step}")


if __name__ == "__main__":
    runs = recorded_runs(*map(Path, sys.argv[1:3]))
    for folder in sorted(Path(sys.argv[3]).glob("[0-9]*-*")):
        print(advance(folder, *runs[int(folder.name.partition("-")[0])]))
