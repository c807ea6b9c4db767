"""Verdicts on patches: from `swebench` in Docker, from a data set's rules in the harness's environment, or local."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any, Self

from swemem_plugin import SwememError
from swemem_plugin.files import write_json
from swemem_plugin.runs.bench.config import BenchConfig
from swemem_plugin.runs.bench.instances import Instance, LocalTask
from swemem_plugin.runs.bench.launch.job import PATCH_FAILED, TIMED_OUT
from swemem_plugin.runs.bench.launch.sandbox import sandbox
from swemem_plugin.runs.bench.launching import Launcher, job_for
from swemem_plugin.runs.bench.rollout import Verdict, prediction
from swemem_plugin.runs.bench.rulebook import Rulebook

LOCAL_TEST_SECONDS = 120
_LOG_BYTES = 100_000


class Grader:
    """Grades patches for a bench's instances. Every log goes under `work`."""

    def __init__(self, config: BenchConfig, instances: dict[str, Instance], launcher: Launcher, work: Path) -> None:
        self._config, self._instances, self._launcher, self._work = config, instances, launcher, work
        first = next(iter(instances.values()))
        self.maker = None if isinstance(first, LocalTask) else first.maker
        self._rules = Rulebook(config, self.maker or "swebench")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._rules.__exit__()

    def ungradable(self) -> dict[str, str]:
        """The rows that their maker's rules cannot test, each with the cause. Ask before any run is paid for."""
        if not self.maker or self._config.evaluation == "none" or self._uses_docker:
            return {}
        plans = zip(self._instances, self._plans(self._instances), strict=True)
        return {name: plan["error"] for name, plan in plans if "error" in plan}

    @property
    def _uses_docker(self) -> bool:
        return self.maker == "swebench" and self._config.grades_in_docker

    def grade(self, patches: dict[str, str], arm: str) -> dict[str, Verdict]:
        verdicts: dict[str, Verdict] = {}
        for name, patch in patches.items():
            if not patch.strip():
                verdicts[name] = "empty_patch"
            elif isinstance(task := self._instances[name], LocalTask):
                verdicts[name] = grade_locally(task, patch, self._work / "tests" / f"{name}.{_hash(patch)}.log")
        if rest := {name: patch for name, patch in patches.items() if name not in verdicts}:
            folders = self._test_in_docker(rest) if self._uses_docker else self._test_in_environment(rest, arm)
            verdicts |= {name: _read_verdict(folder) for name, folder in folders.items()}
        return verdicts

    def _test_in_docker(self, patches: dict[str, str]) -> dict[str, Path]:
        # swebench reuses any report filed under the same author, so the author is the patch itself.
        # It also removes any container of the same run id, so that id is this folder's alone.
        work = self._work / "swebench"
        run_id = f"swemem-{_hash(str(work))}"
        write_json(work / "dataset.json", [self._instances[name].model_dump() for name in patches])
        write_json(work / "preds.json", [prediction(name, patch, _hash(patch)) for name, patch in patches.items()])
        argv = [sys.executable, "-m", "swebench.harness.run_evaluation", "--dataset_name=dataset.json"]
        argv += ["--predictions_path=preds.json", f"--run_id={run_id}", f"--max_workers={self._config.workers}"]
        with (work / "evaluation.log").open("ab") as log:
            if subprocess.run(argv, cwd=work, stdin=subprocess.DEVNULL, stdout=log, stderr=log).returncode:
                raise SwememError(f"swebench's evaluation failed: see {log.name}. The same command goes on from here.")
        return {name: work / "logs/run_evaluation" / run_id / _hash(patch) / name for name, patch in patches.items()}

    def _test_in_environment(self, patches: dict[str, str], arm: str) -> dict[str, Path]:
        # SWE-Gym's grader finds the repository in the folder's name, in lower case.
        folders = {name: self._work / "tests" / _hash(name + patch) / name.lower() for name, patch in patches.items()}
        new = [name for name, folder in folders.items() if not (folder / "report.json").exists()]
        if not new:
            return folders
        instances = []
        for name, plan in zip(new, self._plans(new), strict=True):
            shutil.rmtree(folders[name], ignore_errors=True)
            test = {"patch": patches[name], "plan": plan, "folder": str(folders[name])}
            instances.append(self._instances[name].for_the_agent() | test)
        for failure in self._launcher.run(replace(job_for(self._config, arm), instances=instances, grades=True)):
            raise SwememError(f"{failure.subject}: {failure.text}")
        logs = {name: log for name in new if (log := folders[name] / "test_output.txt").exists()}
        rows = [self._instances[name].model_dump() | {"log": str(log)} for name, log in logs.items()]
        for log, report in zip(logs.values(), self._rules.ask("judge", rows), strict=True):
            write_json(log.with_name("report.json"), {log.parent.name: report})
        return folders

    def _plans(self, names: Iterable[str]) -> Iterator[dict[str, Any]]:
        """One row at a time, since SWE-smith's lists of tests come to gigabytes."""
        for name in names:
            yield from self._rules.ask("plan", [self._instances[name].model_dump()])


def grade_locally(task: LocalTask, patch: str, log: Path) -> Verdict:
    hidden = {f"tests/{path}": text for path, text in task.tests.items()}
    script = (
        "(git apply /tmp/model.patch || patch --batch --forward --fuzz=5 -p1 -i /tmp/model.patch) "
        f"&& mkdir -p /tmp/tests && cp -r --remove-destination /tmp/tests/. . || exit\n{task.command}"
    )
    with sandbox(task.files, hidden | {"model.patch": patch}) as box:
        try:
            tested = box.run(f"set -o pipefail; ({script}\n) 2>&1 | tail -c {_LOG_BYTES}", LOCAL_TEST_SECONDS)
            passed, output = tested.returncode == 0, tested.stdout
        except subprocess.TimeoutExpired:
            passed, output = False, f"The tests ran past {LOCAL_TEST_SECONDS} seconds.\n"
    log.parent.mkdir(parents=True, exist_ok=True)
    log.write_text(output, encoding="utf-8")
    return "resolved" if passed else "unresolved"


def _read_verdict(folder: Path) -> Verdict:
    """From the report and the log, as swebench leaves them. An error is the grader's, and never the patch's."""
    try:
        report = json.loads((folder / "report.json").read_bytes())[folder.name]
        if not report.get("infra_failure"):
            return "resolved" if report["resolved"] else "unresolved"
    except OSError, ValueError, KeyError:
        log = folder / "run_instance.log"
        if log.exists() and any(sign in log.read_text(errors="replace") for sign in (PATCH_FAILED, TIMED_OUT)):
            return "unresolved"
    if folder.exists():  # No grader tries again while a report is there.
        shutil.rmtree(kept := folder.with_name(f"{folder.name}.error"), ignore_errors=True)
        folder.rename(kept)
    return "error"


def _hash(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:16]
