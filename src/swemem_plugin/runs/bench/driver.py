"""The order of work: round by round, each arm is run by its harness and then graded."""

import shutil
import tempfile
from collections import Counter
from dataclasses import replace
from itertools import batched
from pathlib import Path
from uuid import uuid4

from rich.console import Console
from rich.table import Table
from rich.text import Text

from swemem_plugin import SwememError
from swemem_plugin.files import write_json
from swemem_plugin.runs.bench import folder
from swemem_plugin.runs.bench.config import BenchConfig
from swemem_plugin.runs.bench.grading import Grader
from swemem_plugin.runs.bench.instances import load_instances
from swemem_plugin.runs.bench.launch.job import Finding, unpacked_image
from swemem_plugin.runs.bench.launching import Launcher, check_arms, job_for
from swemem_plugin.runs.bench.needs import HARNESS_NAMES, check_needs
from swemem_plugin.runs.bench.rollout import WORK, RolloutFolder
from swemem_plugin.terminal import printable


class Bench:
    """One `swemem bench` command. With `accept_faults`, runs that are left out do not make it fail."""

    def __init__(self, config: BenchConfig, out: Path, console: Console, accept_faults: bool = False) -> None:
        self.config, self.out, self.console, self.accept_faults = config, out.absolute(), console, accept_faults
        if not config.model.model:
            raise SwememError("Name the model with --model, or under `model` in the config.")
        self.instances = {instance.instance_id: instance for instance in load_instances(config, self._say)}
        self.ids = list(self.instances)
        self.rollouts: list[RolloutFolder] = []
        self.launcher = Launcher(config.python, self.out / WORK / "harness.log")
        self.grader = Grader(config, self.instances, self.launcher, self.out / WORK)

    def dry_run(self) -> None:
        """Say what would run, and have the harness check each arm. No model is asked for a reply."""
        folder.manifest_for(self.out, self.config, self.ids)
        self._read_progress()
        self._describe()
        self._print_table()
        with self.grader:
            self._check_needs()
        self._heed(check_arms(self.config, ask_models=False))
        self._say(f"{HARNESS_NAMES[self.config.harness]} accepts every arm. Nothing was run or written.")

    def run(self) -> bool:
        """True if every run has its verdict, or is left out with the user's leave."""
        folder.manifest_for(self.out, self.config, self.ids)  # Refuse a wrong folder before anything is put in it.
        with self.grader:
            self._check_needs()
            with folder.locked(self.out), self.launcher:
                self._begin()
                self._run_rounds()
        return self._say_what_is_left()

    def _begin(self) -> None:
        write_json(self.out / folder.MANIFEST, folder.manifest_for(self.out, self.config, self.ids))
        shutil.rmtree(self.out / WORK / "scratch", ignore_errors=True)
        (self.out / WORK / "scratch").mkdir(exist_ok=True)
        self._read_progress()
        self._describe()
        if any(self._to_run(rollout, self.ids) for rollout in self.rollouts) and self._cost_left() != 0:
            with self.console.status("Starting the harness"):
                self._heed(self.launcher.check(self.config, ask_models=True))

    def _run_rounds(self) -> None:
        try:
            for ids in map(list, batched(self.ids, self.config.round_size, strict=False)):
                for rollout in self.rollouts:
                    self._run_round(rollout, ids)
                    self._grade(rollout, ids)
        except KeyboardInterrupt:
            self._say("Interrupted. The same command goes on from here.")
            raise
        finally:
            self._print_table()

    def _check_needs(self) -> None:
        check_needs(self.config, self.grader.maker)
        if causes := self.grader.ungradable():
            name, cause = next(iter(causes.items()))
            problem = f"The data set's rules cannot grade {len(causes)} of its rows, such as {name} ({cause})."
            if not self.accept_faults or len(causes) == len(self.ids):
                raise SwememError(f"{problem} With --accept-faults, any others run.")
            self._say(f"{problem} They are left out.")
            self.ids = [name for name in self.ids if name not in causes]
        if self.config.images and self.grader.maker:
            for name in {self.instances[one].for_the_agent()["image_name"] for one in self.ids}:
                if not (root := unpacked_image(self.config.images, name)).is_dir():
                    raise SwememError(f"images: unpack {name} into {root}.")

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
            rollout.read(self.ids)

    def _cost_left(self) -> float | None:
        return None if self.config.cost_limit is None else max(self.config.cost_limit - folder.spent(self.out), 0)

    def _to_run(self, rollout: RolloutFolder, ids: list[str]) -> list[str]:
        return [name for name in rollout.unfinished(ids) if not (self.accept_faults and name in rollout.left_out)]

    def _run_round(self, rollout: RolloutFolder, round_ids: list[str]) -> None:
        """A run that a fault ends is tried again, and then left out. It is never graded."""
        for _ in range(1 + self.config.retries):
            if not (ids := self._to_run(rollout, round_ids)) or self._cost_left() == 0:
                return
            self._run_batch(rollout, ids)
            if not (faulted := rollout.unfinished(ids)) or self._cost_left() == 0:
                return
            is_anyone_there = replace(job_for(self.config, rollout.arm), ask_models=True, expects_calls=False)
            for finding in self.launcher.run(is_anyone_there):
                if finding.level == "fail":
                    raise SwememError(f"{finding.subject}: {finding.text} The same command goes on from here.")
        # A container engine that is down would fail every later round too.
        others = [one for one in self.rollouts if one.arm == rollout.arm] if len(round_ids) == 1 else []
        if rollout.unfinished(round_ids) == round_ids and not any(one.finished for one in others):
            raise SwememError(f"No run of {rollout.name} finished ({_statuses(rollout, ids)}): see {self.launcher.log}")
        rollout.leave_out(faulted)

    def _run_batch(self, rollout: RolloutFolder, ids: list[str]) -> None:
        rollout.set_aside(ids)
        with tempfile.TemporaryDirectory(dir=self.out / WORK / "scratch") as scratch, self.console.status("") as status:

            def show_progress(stopping: bool) -> None:
                ended = sum(map(rollout.has_ended, ids))
                winding_down = ". Letting the harness wind down; Ctrl-C again ends it now" if stopping else ""
                status.update(f"{rollout.name}: {ended} of {len(ids)}, ${folder.spent(self.out):.2f}{winding_down}")

            job = replace(
                job_for(self.config, rollout.arm),
                instances=[self.instances[name].for_the_agent() for name in ids],
                cost_left=self._cost_left(),
                folder=str(rollout.folder),
                scratch=scratch,
                cost_file=str(rollout.work / f"{uuid4().hex[:8]}.cost"),
            )
            try:
                self._heed(self.launcher.run(job, show_progress))
            finally:
                rollout.read(ids)
                rollout.set_aside(list(rollout.faults))  # Or `report` and the trainers would take them for failures.
        finished = len(ids) - len(rollout.unfinished(ids))
        self._say(f"{rollout.name}: {finished} of {len(ids)} finished")

    def _grade(self, rollout: RolloutFolder, ids: list[str]) -> None:
        if not self._grades:
            rollout.save()
            return
        for _ in range(1 + self.config.retries):
            if patches := rollout.ungraded(ids):
                with self.console.status(f"{rollout.name}: grading {len(patches)}"):
                    rollout.label(self.grader.grade(patches, rollout.arm))

    @property
    def _grades(self) -> bool:
        return self.config.evaluation != "none"

    def _describe(self) -> None:
        config = self.config
        to_run = sum(len(self._to_run(rollout, self.ids)) for rollout in self.rollouts)
        self._say(
            f"{config.model.model} in {HARNESS_NAMES[config.harness]}, on {config.dataset} "
            f"(instances: {len(self.ids)}): {to_run} of {len(self.ids) * len(self.rollouts)} runs to go."
        )
        total = f"${config.cost_limit:g} in all" if config.cost_limit else "none in all"
        each = f"${config.instance_cost_limit:g}" if config.instance_cost_limit else "none"
        self._say(f"Cost limits: {each} a run, {total}. Spent so far: ${folder.spent(self.out):.2f}.")
        if not self.grader.maker:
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
            return False
        for rollout in unfinished:
            self._say(f"Left out of {rollout.name} ({_statuses(rollout, self.ids)}): see {self.launcher.log}")
        if ungraded:
            self._say(f"The grader broke on {ungraded}: see the .error folders in {self.out / WORK}")
        if (unfinished or ungraded) and not self.accept_faults:
            self._say("The same command tries those again. With --accept-faults, it goes on without them.")
            return False
        graded = (one.verdict not in (None, "error") for rollout in self.rollouts for one in rollout.finished.values())
        return not ungraded or any(graded)

    def _say(self, line: str) -> None:
        self.console.print(Text(printable(line)), soft_wrap=True)


def _statuses(rollout: RolloutFolder, ids: list[str]) -> str:
    counts = Counter(map(rollout.status_of, rollout.unfinished(ids)))
    return ", ".join(f"{status}: {count}" for status, count in counts.most_common())
