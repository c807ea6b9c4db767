"""Real patches, tested in real bubblewrap through mini-swe-agent's environment."""

import json
import os
import shlex
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from swemem_plugin import SwememError
from swemem_plugin.cli.demo.provider import Provider
from swemem_plugin.runs.bench.config import parse_config
from swemem_plugin.runs.bench.grading import Grader
from swemem_plugin.runs.bench.instances import load_instances
from swemem_plugin.runs.bench.launch.sandbox import sandbox
from swemem_plugin.runs.bench.launching import Launcher
from tests.support.bench import labels, needs_sandbox, needs_swebench, swemem, write_config
from tests.support.harnesses import AGENT_KEY
from tests.support.images import PATCHES, VERDICTS, gym_task, rebench_task, smith_task, swebench_task, unpack_image
from tests.support.models import as_reply, bash

pytestmark = [needs_sandbox, needs_swebench]


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return unpack_image(tmp_path_factory.mktemp("images é") / "calc")


@pytest.fixture(scope="module")
def launcher(tmp_path_factory):
    with Launcher(parse_config({}).python, tmp_path_factory.mktemp("log") / "harness.log") as launcher:
        yield launcher


@pytest.fixture
def grader_for(launcher, tmp_path):
    def grader(rows, **settings):
        (path := tmp_path / "rows.json").write_text(json.dumps(rows))
        config = parse_config({"dataset": str(path), "workers": 2} | settings)
        instances = {row.instance_id: row for row in load_instances(config)}
        return graders.enter_context(Grader(config, instances, launcher, tmp_path))

    with ExitStack() as graders:
        yield grader


def officially(name, image, monkeypatch):
    """swebench's own `run_instance`, with a sandbox for its container."""
    from swebench.harness import run_evaluation, utils

    files = {path: (image / "testbed" / path).read_text() for path in ("calc.sh", "tests/old.sh")}
    with sandbox(files) as box:

        def exec_run(command, **_):
            done = box.run(command if isinstance(command, str) else shlex.join(command))
            return SimpleNamespace(exit_code=done.returncode, output=done.stdout.encode())

        stand_ins = {
            "create_container": lambda *_: SimpleNamespace(start=lambda: None, id="box", exec_run=exec_run),
            "cleanup_container": lambda *_: None,
            "copy_to_container": lambda _, file, to: file.copy(box.folder / "tmp" / to.name),
            "exec_run_with_timeout": lambda *_: (box.run("bash /tmp/eval.sh").stdout, False, 0),
        }
        for function, stand_in in stand_ins.items():
            monkeypatch.setattr(run_evaluation, function, stand_in)
        prediction = {"instance_id": name, "model_patch": PATCHES[name]}
        done = run_evaluation.run_instance(utils.make_test_spec(swebench_task(name)), prediction, None, "run")
    return bool(done and done[1][name]["resolved"])


@pytest.mark.parametrize("files", ["an image", "a folder"])
def test_the_verdicts_are_the_official_graders(files, image, grader_for, tmp_path, monkeypatch):
    environment = {"environment_class": "bubblewrap", "cwd": str(image / "testbed")}
    settings = {"images": str(image.parent)} if files == "an image" else {"overrides": {"environment": environment}}
    verdicts = grader_for(list(map(swebench_task, PATCHES)), **settings).grade(PATCHES, "stock")

    assert verdicts == VERDICTS
    assert "Patch Apply Failed" in next(tmp_path.glob("tests/*/stale/run_instance.log")).read_text()
    monkeypatch.chdir(tmp_path)
    assert {name: officially(name, image, monkeypatch) for name in PATCHES} == {
        name: verdict == "resolved" for name, verdict in verdicts.items()
    }


def test_rebench_rows_bring_their_own_rules(image, grader_for):
    grader = grader_for(list(map(rebench_task, PATCHES)), images=str(image.parent))
    assert grader.grade(PATCHES, "stock") == VERDICTS


def test_a_later_rebench_image_has_conda_elsewhere_and_is_not_rebuilt(image, grader_for, tmp_path):
    later = image.copy(tmp_path / "calc", follow_symlinks=False, preserve_metadata=True)
    (later / "opt/own").rename(later / "opt/env")
    (later / "opt/conda/etc/profile.d").mkdir(parents=True)
    (later / "opt/conda/etc/profile.d/conda.sh").write_text("conda() { PATH=/opt/env/bin:$PATH; }\n")
    config = {"install": "exit", "test_cmd": ["pytest", "-rA"], "log_parser": "parse_log_pytest_v2"}
    grader = grader_for([rebench_task("right") | {"install_config": config}], images=str(tmp_path))
    assert grader.grade({"right": PATCHES["right"]}, "stock") == {"right": "resolved"}


@pytest.mark.parametrize(("task", "variable"), [(smith_task, "SWESMITH_PYTHON"), (gym_task, "SWEGYM_PYTHON")])
def test_smith_and_gym_are_graded_by_their_own_packages(task, variable, image, grader_for, tmp_path):
    python = os.environ.get(variable) or pytest.skip(f"{variable} does not name a Python that holds the package")
    rows = {name: task(name) for name in PATCHES}
    (images := tmp_path / "images").mkdir()
    for name in ("calc", *(f"sweb.eval.x86_64.facebookresearch_s_hydra-{name}" for name in rows)):
        (images / name).symlink_to(image)
    grader = grader_for(list(rows.values()), images=str(images), grader_python=python)
    verdicts = grader.grade({rows[name]["instance_id"]: patch for name, patch in PATCHES.items()}, "stock")
    assert {name: verdicts[row["instance_id"]] for name, row in rows.items()} == VERDICTS


def test_a_broken_environment_is_never_the_patchs_fault(image, grader_for):
    offline = swebench_task("offline") | {"eval_script": "echo 'Could not resolve host: example.invalid'"}
    rows = [swebench_task("lost") | {"image": "owner/not-unpacked"}, offline]
    grader = grader_for(rows, images=str(image.parent))
    assert set(grader.grade(dict.fromkeys(["lost", "offline"], PATCHES["right"]), "stock").values()) == {"error"}


def test_a_bench_runs_and_grades_with_only_bubblewrap(image, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", AGENT_KEY)
    monkeypatch.setenv("TMPDIR", str(copies := tmp_path / "tmp"))
    copies.mkdir()
    odd = rebench_task("odd") | {"install_config": {"test_cmd": "pytest", "log_parser": "parse_log_odd"}}
    (rows := tmp_path / "rows.json").write_text(json.dumps([rebench_task("a__b-1"), odd]))
    steps = [
        "cat calc.sh /proc/*/environ; sed -i 's/ - / + /' calc.sh",
        "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT; git diff",
    ]
    with Provider(lambda request: as_reply(bash(steps[len(request.messages) > 2]))) as provider:
        settings = {"dataset": str(rows), "arms": ["stock", "tool"]}
        command = ["bench", write_config(tmp_path, provider.url, **settings), "--out", tmp_path / "out", "--set"]
        with pytest.raises(SwememError, match=r"cannot grade 1 .* odd .*no parser named parse_log_odd"):
            swemem(*command, f"images={image.parent}")
        with pytest.raises(SwememError, match="unpack owner/calc into"):
            swemem(*command, f"images={tmp_path}", "--accept-faults")
        assert not provider.received
        assert swemem(*command, f"images={image.parent}", "--accept-faults").exit_code == 0
    assert labels(tmp_path / "out") == labels(tmp_path / "out", "tool/rollout-1") == {"resolved": ["a__b-1"]}
    seen = provider.received[-1].messages[-1]["content"]
    assert "$1 - $2" in seen and "PATH=" in seen and AGENT_KEY not in seen
    assert list(copies.glob("minisweagent-*")) == []


def test_bubblewrap_with_no_repository_costs_no_run(tmp_path):
    (rows := tmp_path / "rows.json").write_text(json.dumps([swebench_task("a__b-1")]))
    overrides = {"environment": {"environment_class": "bubblewrap", "cwd": str(tmp_path / "nowhere")}}
    settings = {"dataset": str(rows), "arms": ["stock"], "overrides": overrides, "evaluation": "none", "retries": 0}
    with Provider(lambda request: as_reply(bash("ls"))) as provider, pytest.raises(SwememError, match="No run of"):
        swemem("bench", write_config(tmp_path, provider.url, **settings), "--out", tmp_path / "out")
    assert "add subtracts" not in str([request.messages for request in provider.received])
    assert "not a git repository" in (tmp_path / "out/stock/rollout-1/minisweagent.log").read_text()
