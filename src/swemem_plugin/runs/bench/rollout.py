"""One arm's pass over the instances: a folder that the harness fills, and what is known of each instance in it."""

import json
import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal, get_args
from uuid import uuid4

from swemem_plugin.files import write_json
from swemem_plugin.runs.bench.launch.job import HarnessName
from swemem_plugin.runs.readers import UnreadableRun, read_file

WORK = ".work"
Verdict = Literal["resolved", "unresolved", "empty_patch", "error"]

# Endings that are the agent's own doing. Any other comes from the provider, the container or a kill.
_OWN_ENDING = re.compile(
    r"Submitted|LimitsExceeded|TimeExceeded|RepeatedFormatError|ContextWindowExceededError|submitted"
    r"|(submitted \()?exit_(cost|context|format|forfeit|command|command_timeout|total_execution_time)\)?"
)


@dataclass(frozen=True)
class Outcome:
    """What a finished run submitted, and what the grader said of it."""

    patch: str
    verdict: Verdict | None = None


class RolloutFolder:
    def __init__(self, out: Path, harness: HarnessName, arm: str, number: int) -> None:
        self.arm = arm
        self.name = f"{arm}/rollout-{number}"
        self.folder = out / self.name
        self.work = out / WORK / self.name
        self._harness = harness
        # A trajectory can take seconds to read, so a finished one is read once.
        self._record = self.work / "finished.json"
        saved = json.loads(self._record.read_bytes()) if self._record.exists() else {}
        self.finished = {name: Outcome(**one) for name, one in saved.items() if self._trajectory(name).exists()}
        if not (self.folder / "evaluation.json").exists():  # Deleting it asks for new verdicts.
            self.finished = {name: Outcome(one.patch) for name, one in self.finished.items()}
        # Until the bench has graded something, an evaluation.json here is the user's own.
        self._labelled = any(one["verdict"] for one in saved.values())
        self.faults: dict[str, str] = {}
        """The status that each unfinished run last ended with."""
        self._left_out_record = self.work / "left-out.json"
        self.left_out: dict[str, str] = {}
        """The same, for runs that ended in a fault at every try while their models were answering."""
        if self._left_out_record.exists():
            self.left_out = json.loads(self._left_out_record.read_bytes())

    def _trajectory(self, instance_id: str) -> Path:
        return self.folder / instance_id / (instance_id + (".traj.json" if self._harness == "mini" else ".traj"))

    def has_ended(self, instance_id: str) -> bool:
        """Cheap enough to ask while the harness runs. SWE-agent saves its trajectory at every step."""
        trajectory = self._trajectory(instance_id)
        return (trajectory if self._harness == "mini" else trajectory.with_suffix(".pred")).exists()

    def read(self, instance_ids: list[str]) -> None:
        """Judge each instance by the status that it saved, since the harnesses exit with 0 after failures."""
        for name in self.unfinished(instance_ids):
            self.faults.pop(name, None)
            try:
                (run,) = read_file(self._trajectory(name))
            except UnreadableRun:
                continue
            if not run.exit_status:
                continue
            if _OWN_ENDING.fullmatch(run.exit_status):
                self.finished[name] = Outcome(run.submission or "")
                self.left_out.pop(name, None)
            else:
                self.faults[name] = run.exit_status

    def unfinished(self, instance_ids: list[str]) -> list[str]:
        return [name for name in instance_ids if name not in self.finished]

    def ungraded(self, instance_ids: list[str]) -> dict[str, str]:
        """The patches that have no verdict yet, or on which the grader broke."""
        outcomes = ((name, self.finished[name]) for name in instance_ids if name in self.finished)
        return {name: outcome.patch for name, outcome in outcomes if outcome.verdict in (None, "error")}

    def set_aside(self, instance_ids: list[str]) -> None:
        """Keep unfinished attempts, under names that no reader takes for a run."""
        for name in instance_ids:
            trajectory = self._trajectory(name)
            if trajectory.exists():
                trajectory.rename(f"{trajectory}.unfinished")
            if trajectory.parent.exists():
                self.work.mkdir(parents=True, exist_ok=True)
                trajectory.parent.rename(self.work / f"{name}.{uuid4().hex[:8]}")
        self.save()

    def leave_out(self, instance_ids: list[str]) -> None:
        self.left_out |= {name: self.status_of(name) for name in instance_ids}
        self.set_aside(instance_ids)

    def status_of(self, instance_id: str) -> str:
        return self.faults.get(instance_id) or self.left_out.get(instance_id, "no saved status")

    def label(self, verdicts: dict[str, Verdict]) -> None:
        self.finished |= {name: replace(self.finished[name], verdict=verdict) for name, verdict in verdicts.items()}
        self.save()

    def save(self) -> None:
        labels = {
            f"{verdict}_ids": sorted(name for name, outcome in self.finished.items() if outcome.verdict == verdict)
            for verdict in get_args(Verdict)
        }
        self._labelled |= any(labels.values())
        if self._labelled:
            # In swebench's own summary, error_ids alone would be read as patches that do not apply.
            labels["infra_failure_ids"] = sorted([*labels["error_ids"], *self.left_out])
            write_json(self.folder / "evaluation.json", {"submitted_ids": sorted(self.finished), **labels})
        # SWE-agent lists only its last batch here, and mini cannot go on from a file that a kill cut short.
        predictions = {name: prediction(name, one.patch, self.arm) for name, one in self.finished.items()}
        write_json(self.folder / "preds.json", predictions)
        write_json(self._left_out_record, self.left_out)
        write_json(self._record, {name: asdict(outcome) for name, outcome in self.finished.items()})


def prediction(instance_id: str, patch: str, author: str) -> dict[str, str]:
    return {"instance_id": instance_id, "model_name_or_path": author, "model_patch": patch}
