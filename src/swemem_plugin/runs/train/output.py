"""The output folder. A kill at any moment leaves it in a state that `--resume` goes on from.

OUT/training.json   the report
OUT/work/           tables and checkpoints, removed at the end
OUT/tensorboard/    that logger's events
OUT/STAGE/          a finished stage's model; the last one's files move up into OUT
"""

import json
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from transformers.trainer import TRAINER_STATE_NAME

from swemem_plugin import SwememError
from swemem_plugin.files import staged
from swemem_plugin.runs.train.report import TrainingReport


class ModelFolder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.work = root / "work"
        self._report = root / "training.json"

    def earlier_run(self, plan: dict[str, Any], *, resume: bool) -> TrainingReport | None:
        """The run to go on with, or None for a new one. Anything else in the way is refused."""
        if not self._report.exists():
            # Only a kill while the data was prepared leaves nothing but tables.
            files = (file for file in self.root.rglob("*") if file != self.work)
            if self.root.is_file() or any(file.parent != self.work or file.suffix != ".arrow" for file in files):
                raise SwememError(f"{self.root} is not empty. Name another folder.")
            return None
        if not resume:
            raise SwememError(f"{self.root} holds a training run. Pass --resume to go on, or name another folder.")
        report = self.load()
        if changed := [key for key in plan if plan[key] != report.plan.get(key)]:
            raise SwememError(f"{self.root} was started with another {', '.join(changed)}: see {self._report}.")
        return report

    def load(self) -> TrainingReport:
        return TrainingReport.model_validate_json(self._report.read_bytes())

    def save(self, report: TrainingReport) -> None:
        with staged(self._report, overwrite=True) as scratch:
            scratch.write_text(report.model_dump_json(indent=1), encoding="utf-8")

    def checkpoint(self, stage: str) -> str | None:
        """The newest whole one. The trainer's state is the last file of a checkpoint to be written."""
        steps = {}
        for state in (self.work / stage).glob(f"checkpoint-*/{TRAINER_STATE_NAME}"):
            with suppress(ValueError):
                steps[json.loads(state.read_bytes())["global_step"]] = str(state.parent)
        return steps[max(steps)] if steps else None

    def publish(self, stage: str, report: TrainingReport) -> None:
        """Moves a stage's model up into the folder. The config moves last, so that only a whole model loads."""
        files = [file for file in (self.root / stage).iterdir() if file.is_file()]
        for file in sorted(files, key=lambda file: file.name in ("config.json", "adapter_config.json")):
            file.replace(self.root / file.name)
        report.finished = True
        self.save(report)
        shutil.rmtree(self.root / stage)
        # Mapped tables cannot be removed on every file system.
        shutil.rmtree(self.work, ignore_errors=True)
