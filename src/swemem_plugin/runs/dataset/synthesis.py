"""A second model's compressions, added to runs that were recorded without the plugin."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from swemem_plugin import SwememError
from swemem_plugin.files import write_json
from swemem_plugin.memory.core.events import Compress, Incident
from swemem_plugin.memory.policies.background import Background
from swemem_plugin.memory.policies.monitor import Monitor
from swemem_plugin.memory.session import Session
from swemem_plugin.memory.settings import Settings
from swemem_plugin.runs.dataset.answers import Account, CachedSummarizer, concurrently
from swemem_plugin.runs.dataset.origin import ELIDED, is_elided, used_the_plugin
from swemem_plugin.runs.dataset.source import Source, Tally
from swemem_plugin.runs.readers.finding import TRAJECTORY_ENDINGS
from swemem_plugin.runs.replay.playback import play, profile_of
from swemem_plugin.runs.run import Run

DEFAULTS = {"mode": "monitor", "recall": False, "workspace": False, "background": {"lag": 2, "swap": "at_once"}}
"""The papers' prompts, with none of our additions. A recorded run takes no time, so the teacher is waited for, and no
summary that was paid for is held back."""
_WRITTEN_BEFORE = "written before"


class Synthesis:
    """Writes one file under `out` for each run. Started again, it does the rest, and asks nothing twice."""

    def __init__(self, paths: Sequence[Path], out: Path, settings: Settings, account: Account, tally: Tally) -> None:
        folders = [path.resolve() if path.is_dir() else path.resolve().parent for path in paths]
        if any(out.resolve().is_relative_to(path.resolve()) for path in paths) or out.resolve() in folders:
            raise SwememError(f"{out} is among the recorded runs. Name a folder outside them.")
        self._root = Path(os.path.commonpath(folders))
        self._out, self._settings, self._account, self._tally = out, settings, account, tally
        self._incidents: list[str] = []
        self.written = 0
        self.compressions = 0
        self.unfinished = 0

    @property
    def written_before(self) -> int:
        return self._tally.left_out[_WRITTEN_BEFORE]

    def run(self, source: Source, *, failed_too: bool) -> Iterator[None]:
        """Yields after each run, for a progress bar."""
        self._claim_folder()
        tally = self._tally
        # A finished file is not even opened. A data set's finished rows are passed over as they come.
        files = [file for file in source.files if not self._target(file).exists()]
        if done := len(source.files) - len(files):
            tally.read += done
            tally.left_out[_WRITTEN_BEFORE] += done
        runs = filter(self._is_wanted, (source.runs if failed_too else source.passing)(tally, files))
        for outcome in concurrently(self._retrofit, runs, self._settings.summarizer.concurrency, self._account):
            if isinstance(outcome, str):
                self.unfinished += 1
                tally.left_out[f"unfinished: {outcome}"] += 1
            else:
                self.written += 1
                self.compressions += outcome
            yield
        if self._incidents:
            tally.warn(f"Answers that were of no use: {len(self._incidents):,}. The first is in {self._incidents[0]}")
        if self._account.calls and not self._account.cost:
            tally.warn(f"litellm has no price for {self._settings.summarizer.model}, so the cost limit did not apply.")

    def _claim_folder(self) -> None:
        """Records how the folder is made, and refuses one made otherwise: the two must not pass for one data set."""
        pacing = {"summarizer": {"concurrency", "timeout", "retries"}}
        job = {"runs": str(self._root), "settings": self._settings.model_dump(mode="json", exclude=pacing)}
        record = self._out / ".synthesis"
        if self._out.is_file() or any(self._out.glob("[!.]*")):
            if not record.exists():
                raise SwememError(f"{self._out} is not an empty folder, and not one that synthesize began.")
            if json.loads(record.read_bytes()) != job:
                raise SwememError(f"{self._out} was begun with other runs or settings (see {record}). Name another.")
        write_json(record, job)

    def _target(self, file: Path, row: int | None = None) -> Path:
        """Named as the run is, with an ending that marks a trajectory in any folder."""
        name = f"{file.name}#{row}" if row else file.name
        ending = "" if name.lower().endswith(TRAJECTORY_ENDINGS) else ".traj.json"
        return self._out / (file.parent.resolve() / f"{name}{ending}").relative_to(self._root)

    def _is_wanted(self, labelled: tuple[Run, float | None]) -> bool:
        run = labelled[0]
        reasons = {
            _WRITTEN_BEFORE: self._target(run.path, run.row).exists(),
            "made with the plugin": used_the_plugin(run),
            "that are retry attempts, and not the one submitted": not run.chosen,
            "made without the full history": self._settings.mode == "background" and is_elided(run),
            "with no step": not run.replies,
        }
        if reason := next((reason for reason, holds in reasons.items() if holds), None):
            self._tally.left_out[reason] += 1
        return reason is None

    def _retrofit(self, labelled: tuple[Run, float | None]) -> int | str:
        """How many compressions the second model made, or why the run is left for next time."""
        run, reward = labelled
        if self._account.spent:
            return "the cost limit is reached"
        target, profile = self._target(run.path, run.row), profile_of(run)
        answers = self._out / ".answers" / hashlib.sha256(os.fsencode(target.relative_to(self._out))).hexdigest()[:16]
        summarizer = CachedSummarizer(self._settings.summarizer, answers, self._account)
        policy = Monitor if self._settings.mode == "monitor" else Background
        session = Session(self._settings, profile, policy=policy(self._settings, profile, summarizer))
        session.journal.settings[ELIDED] = is_elided(run)
        for _ in play(run, session):
            if summarizer.failure or self._account.closed:
                return str(summarizer.failure or "stopped")

        events = session.journal.events
        self._incidents.extend([f"{target}: {event.text}" for event in events if isinstance(event, Incident)])
        write_json(target, _trajectory(run, reward, session), indent=None)
        shutil.rmtree(answers, ignore_errors=True)
        return sum(isinstance(event, Compress) and event.trigger != "forced" for event in events)


def _trajectory(run: Run, reward: float | None, session: Session) -> dict[str, Any]:
    """The new file, in our own format. The old config can hold a key, so only the model's name is copied."""
    info = {
        "harness": run.harness,
        "model": run.model,
        "exit_status": run.exit_status,
        "submission": run.submission,
        "reward": reward,
        "demos": sorted(run.demos),
        "untrained": sorted(run.untrained),
        "retrofitted": True,
        "swemem": session.journal.dump(),
    }
    return {"trajectory_format": "swemem-1", "instance_id": run.instance_id, "messages": session.history, "info": info}
