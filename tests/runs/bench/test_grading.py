import pytest

from swemem_plugin.runs.bench import grading
from swemem_plugin.runs.bench.config import parse_config
from swemem_plugin.runs.bench.instances import load_instances
from swemem_plugin.runs.bench.launch.sandbox import sandbox
from swemem_plugin.runs.bench.launching import Launcher
from swemem_plugin.runs.bench.rows import SwebenchRow
from tests.support.bench import FIXES, needs_sandbox, needs_swebench
from tests.support.docker_engine import docker_engine, swebench_row

LOCAL = parse_config({"dataset": "local"})
TASKS = {task.instance_id: task for task in load_instances(LOCAL)}


def grade(patches, instances, config, work):
    with Launcher(config.python, work / "harness.log") as launcher:
        return grading.Grader(config, instances, launcher, work).grade(patches, "stock")


def verdict_on(command, name, work):
    with sandbox(TASKS[name].files) as box:
        patch = box.run(f"{command} && git add -A && git diff --cached").stdout
    return grade({name: patch}, TASKS, LOCAL, work)[name]


@needs_sandbox
@pytest.mark.parametrize("name", TASKS)
def test_a_local_task_fails_until_it_is_fixed(name, tmp_path):
    assert verdict_on("echo note > NOTES", name, tmp_path) == "unresolved"
    assert "Ran 2 tests" in next(tmp_path.rglob("*.log")).read_text()
    assert verdict_on(FIXES[name][1], name, tmp_path) == "resolved"


@needs_sandbox
def test_patches_that_resolve_nothing(tmp_path, monkeypatch):
    assert verdict_on("true", "durations", tmp_path) == "empty_patch"
    assert verdict_on("mkdir tests && touch tests/test_durations.py unittest.py", "durations", tmp_path) == "unresolved"
    assert grade({"durations": "I fixed it. \ud800"}, TASKS, LOCAL, tmp_path) == {"durations": "unresolved"}
    monkeypatch.setattr(grading, "LOCAL_TEST_SECONDS", 0.5)
    assert verdict_on("echo 'import time; time.sleep(60)' > jobs/__init__.py", "durations", tmp_path) == "unresolved"


@needs_swebench
def test_the_real_swebench_grades_against_a_stand_in_engine(tmp_path, monkeypatch):
    patches = {"good": "passes", "bad": "fails", "stale": "conflicts", "missing": "passes", "empty": "\n"}
    rows = {name: SwebenchRow(**swebench_row(name)) for name in patches}
    with docker_engine(tmp_path, monkeypatch):
        verdicts = grade(patches, rows, parse_config({"workers": 1}), tmp_path)
    assert verdicts == {
        "good": "resolved",
        "bad": "unresolved",
        "stale": "unresolved",
        "missing": "error",
        "empty": "empty_patch",
    }
