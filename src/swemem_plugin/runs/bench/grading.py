"""Verdicts on patches: from the official `swebench` evaluation, or from a local task's own tests."""

import json
import shutil
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

from swemem_plugin import SwememError
from swemem_plugin.files import write_json
from swemem_plugin.runs.bench.config import BenchConfig
from swemem_plugin.runs.bench.instances import Instance, LocalTask
from swemem_plugin.runs.bench.launch.sandbox import sandbox
from swemem_plugin.runs.bench.rollout import Verdict, prediction

LOCAL_TEST_SECONDS = 120
_LOG_BYTES = 100_000
# swebench files these under its errors, with no report. They are the patch's doing, so they count against it.
_PATCH_AT_FAULT = (">>>>> Patch Apply Failed", "Test timed out after")


def grade(
    patches: dict[str, str], instances: dict[str, Instance], config: BenchConfig, work: Path
) -> dict[str, Verdict]:
    verdicts: dict[str, Verdict] = {}
    for name, patch in patches.items():
        if not patch.strip():
            verdicts[name] = "empty_patch"
        elif isinstance(task := instances[name], LocalTask):
            verdicts[name] = grade_locally(task, patch, work / "tests" / f"{name}.{_hash(patch)}.log")
    if rest := {name: patch for name, patch in patches.items() if name not in verdicts}:
        verdicts |= _grade_with_swebench(rest, instances, config, work / "swebench")
    return verdicts


def grade_locally(task: LocalTask, patch: str, log: Path) -> Verdict:
    hidden = {f"tests/{path}": text for path, text in task.tests.items()}
    script = (
        "(git apply /tmp/model.patch || patch --batch --forward --fuzz=5 -p1 -i /tmp/model.patch) "
        f"&& cp -r --remove-destination /tmp/tests/. . || exit\n{task.command}"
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


def _grade_with_swebench(
    patches: dict[str, str], instances: dict[str, Instance], config: BenchConfig, work: Path
) -> dict[str, Verdict]:
    # swebench reuses any report filed under the same author, so the author is the patch itself.
    # It also removes any container of the same run id, so that id is this folder's alone.
    run_id = f"swemem-{_hash(str(work))}"
    write_json(work / "dataset.json", [instances[name].model_dump() for name in patches])
    write_json(work / "preds.json", [prediction(name, patch, _hash(patch)) for name, patch in patches.items()])
    options = {
        "dataset_name": "dataset.json",
        "predictions_path": "preds.json",
        "run_id": run_id,
        "max_workers": config.workers,
    }
    argv = [sys.executable, "-m", "swebench.harness.run_evaluation", *(f"--{k}={v}" for k, v in options.items())]
    with (work / "evaluation.log").open("ab") as log:
        if subprocess.run(argv, cwd=work, stdin=subprocess.DEVNULL, stdout=log, stderr=log).returncode:
            raise SwememError(f"swebench's evaluation failed: see {log.name}. The same command goes on from here.")
    logs = work / "logs" / "run_evaluation" / run_id
    return {name: _read_verdict(logs / _hash(patch) / name) for name, patch in patches.items()}


def _read_verdict(folder: Path) -> Verdict:
    report, log = folder / "report.json", folder / "run_instance.log"
    try:
        return "resolved" if json.loads(report.read_bytes())[folder.name]["resolved"] else "unresolved"
    except OSError, ValueError:
        text = log.read_text(errors="replace") if log.exists() else ""
    if any(sign in text for sign in _PATCH_AT_FAULT):
        return "unresolved"
    if folder.exists():  # swebench would not try again while a broken report is there.
        shutil.rmtree(kept := folder.with_name(f"{folder.name}.error"), ignore_errors=True)
        folder.rename(kept)
    return "error"


def _hash(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:16]
