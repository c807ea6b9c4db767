"""The order of work: round by round, each arm is run by its harness and then graded."""

import shutil
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

from rich.console import Console
from rich.table import Table
from rich.text import Text

from swemem_plugin import SwememError
from swemem_plugin.files import write_json
from swemem_plugin.runs.bench import folder
from swemem_plugin.runs.bench.config import BenchConfig
from swemem_plugin.runs.bench.grading import grade
from swemem_plugin.runs.bench.instances import load_instances, task_files
from swemem_plugin.runs.bench.launch.job import Finding
from swemem_plugin.runs.bench.launching import Launcher, check_arms, job_for
from swemem_plugin.runs.bench.needs import HARNESS_NAMES, check_needs
from swemem_plugin.runs.bench.rollout import WORK, RolloutFolder
from swemem_plugin.terminal import printable


class Bench:
    def __init__(self, config: BenchConfig, out: Path, console: Console, accept_faults: bool = False) -> None:
        self.config, self.out, self.console, self.accept_faults = config, out.absolute(), console, accept_faults
        if not config.model.model:
            raise SwememError("Name the model with --model, or under `model` in the config.")
        self.instances = {instance.instance_id: instance for instance in load_instances(config)}
        self.ids = list(self.instances)
        self.rollouts: list[RolloutFolder] = []
        self.launcher = Launcher(config.python, self.out / WORK / "harness.log")

    def dry_run(self) -> None:
        """Say what would run, and have the harness check each arm. No model is asked for a reply."""
        folder.manifest_for(self.out, self.config, self.ids)
        self._read_progress()
        self._describe()
        self._print_table()
        check_needs(self.config)
        self._heed(check_arms(self.config, ask_models=False))
        self._say(f"{HARNESS_NAMES[self.config.harness]} accepts every arm. Nothing was run or written.")

    def run(self) -> bool:
        """True if every run has finished and has its verdict."""
        folder.manifest_for(self.out, self.config, self.ids)  # Refuse a wrong folder before anything is put in it.
        check_needs(self.config)
        with folder.locked(self.out), self.launcher:
            write_json(self.out / folder.MANIFEST, folder.manifest_for(self.out, self.config, self.ids))
            shutil.rmtree(self.out / WORK / "scratch", ignore_errors=True)
            (self.out / WORK / "scratch").mkdir(exist_ok=True)
            self._read_progress()
            self._describe()
            if any(rollout.unfinished(self.ids) for rollout in self.rollouts) and self._cost_left() != 0:
                with self.console.status("Starting the harness"):
                    self._heed(self.launcher.check(self.config, ask_models=True))
            try:
                for start in range(0, len(self.ids), self.config.round_size):
                    ids = self.ids[start : start + self.config.round_size]
                    for rollout in self.rollouts:
                        self._run_batch(rollout, ids)
                        self._grade(rollout, rollout.ungraded(ids))
            except KeyboardInterrupt:
                self._say("Interrupted. The same command goes on from here.")
                raise
            finally:
                self._print_table()
        return self._say_what_is_left()

    def _heed(self, findings: list[Finding]) -> None:
        for finding in findings:
            if finding.level == "fail":
                raise SwememError(f"{finding.subject}: {finding.text}")
            if finding.level == "note":
                self._say(f"Note on {finding.subject}: {finding.text}")

    def _read_progress(self) -> None:
        numbers = range(1, self.config.rollouts + 1)
        self.rollouts = [
            RolloutFolder(self.out, self.config.harness, arm, n) for n in numbers for arm in self.config.arms
        ]
        for rollout in self.rollouts:
            rollout.read(self.ids, self.accept_faults)

    def _cost_left(self) -> float | None:
        return None if self.config.cost_limit is None else max(self.config.cost_limit - folder.spent(self.out), 0)

    def _run_batch(self, rollout: RolloutFolder, round_ids: list[str]) -> None:
        ids = rollout.unfinished(round_ids)
        if not ids or (cost_left := self._cost_left()) == 0:
            return
        rollout.set_aside(ids)
        with tempfile.TemporaryDirectory(dir=self.out / WORK / "scratch") as scratch, self.console.status("") as status:

            def show_progress(stopping: bool) -> None:
                ended = sum(map(rollout.has_ended, ids))
                winding_down = ". Letting the harness wind down; Ctrl-C again ends it now" if stopping else ""
                status.update(f"{rollout.name}: {ended} of {len(ids)}, ${folder.spent(self.out):.2f}{winding_down}")

            job = replace(
                job_for(self.config, rollout.arm),
                instances=[self.instances[name].for_the_agent() for name in ids],
                cost_left=cost_left,
                folder=str(rollout.folder),
                scratch=scratch,
                cost_file=str(rollout.work / f"{uuid4().hex[:8]}.cost"),
            )
            try:
                self._heed(self.launcher.run(job, show_progress))
            finally:
                rollout.read(ids)
                rollout.save()
        finished = len(ids) - len(rollout.unfinished(ids))
        self._say(f"{rollout.name}: {finished} of {len(ids)} finished")
        # A wrong key or a dead server would fail every later batch too.
        if rollout.unfinished(round_ids) == round_ids and self._cost_left() != 0:
            raise SwememError(f"No run of {rollout.name} finished ({_statuses(rollout, ids)}): see {self.launcher.log}")

    def _grade(self, rollout: RolloutFolder, patches: dict[str, str]) -> None:
        if patches and self._grades:
            with self.console.status(f"{rollout.name}: grading {len(patches)}"):
                rollout.label(grade(patches, self.instances, self.config, self.out / WORK))
        elif patches:
            rollout.save()

    @property
    def _grades(self) -> bool:
        return self.config.evaluation != "none"

    def _describe(self) -> None:
        config = self.config
        to_run = sum(len(rollout.unfinished(self.ids)) for rollout in self.rollouts)
        self._say(
            f"{config.model.model} in {HARNESS_NAMES[config.harness]}, on {config.dataset} "
            f"(instances: {len(self.ids)}): {to_run} of {len(self.ids) * len(self.rollouts)} runs to go."
        )
        total = f"${config.cost_limit:g} in all" if config.cost_limit else "none in all"
        each = f"${config.instance_cost_limit:g}" if config.instance_cost_limit else "none"
        self._say(f"Cost limits: {each} a run, {total}. Spent so far: ${folder.spent(self.out):.2f}.")
        if task_files(config.dataset):
            self._say("The model's commands run on this machine, in a sandbox with no network and none of your files.")

    def _print_table(self) -> None:
        table = Table("arm", box=None, pad_edge=False)
        for heading in ("finished", "graded", "resolved"):
            table.add_column(heading, justify="right")
        for arm in self.config.arms:
            own = [rollout for rollout in self.rollouts if rollout.arm == arm]
            verdicts = Counter(one.finished[name].verdict for one in own for name in self.ids if name in one.finished)
            graded = verdicts.total() - verdicts[None] - verdicts["error"]
            table.add_row(arm, f"{verdicts.total()}/{len(self.ids) * len(own)}", str(graded), str(verdicts["resolved"]))
        self.console.print(table)

    def _say_what_is_left(self) -> bool:
        unfinished = [rollout for rollout in self.rollouts if rollout.unfinished(self.ids)]
        ungraded = sum(len(rollout.ungraded(self.ids)) for rollout in self.rollouts) if self._grades else 0
        self._say(f"Spent ${folder.spent(self.out):.2f}.")
        if unfinished and self._cost_left() == 0:
            self._say("The cost limit is reached. Raise it, and the same command goes on from here.")
        elif unfinished:
            for rollout in unfinished:
                self._say(f"{rollout.name} is unfinished ({_statuses(rollout, self.ids)}): see {self.launcher.log}")
            self._say("The same command runs those again. With --accept-faults, saved ones are graded as they are.")
        if ungraded:
            self._say(f"The grader broke on {ungraded}: see {self.out / WORK / 'swebench'}. The same command retries.")
        return not unfinished and not ungraded

    def _say(self, line: str) -> None:
        self.console.print(Text(printable(line)), soft_wrap=True)


def _statuses(rollout: RolloutFolder, ids: list[str]) -> str:
    counts = Counter(rollout.faults.get(name, "no saved status") for name in rollout.unfinished(ids))
    return ", ".join(f"{status}: {count}" for status, count in counts.most_common())
