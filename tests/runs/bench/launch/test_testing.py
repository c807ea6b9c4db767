"""The steps of a test, through SWE-agent's kind of shell and through a plain one."""

from contextlib import contextmanager

import pytest

from swemem_plugin.runs.bench.launch.sandbox import sandbox
from swemem_plugin.runs.bench.launch.testing import run_tests
from tests.support.bench import needs_sandbox
from tests.support.harnesses import needs_sweagent

pytestmark = needs_sandbox


@contextmanager
def plain(instance):
    with sandbox({"file": "text\n"}) as box:
        yield lambda command, seconds: box.run(command, seconds).stdout


@contextmanager
def swerex(instance):
    from swerex.deployment.remote import RemoteDeployment

    from swemem_plugin.runs.bench.launch import sweagent

    with sweagent._served({"files": {"file": "text\n"}, "instance_id": "a", "problem_statement": ""}, None) as served:
        settings = {key: value for key, value in served["env"]["deployment"].items() if key != "type"}
        with sweagent.deployed(RemoteDeployment(**settings)) as shell:
            yield shell


@pytest.mark.parametrize("shell_for", [plain, pytest.param(swerex, marks=needs_sweagent)])
def test_each_ending_leaves_its_own_log(shell_for, tmp_path):
    plan = {"prepare": "true", "apply": 'cat "$patch" >> file', "script": "cat file; exit 1", "seconds": 60}
    changes = {
        "tested": {},
        "stale": {"apply": "false"},
        "endless": {"script": "sleep 60", "seconds": 1},
        "unprepared": {"prepare": "git checkout HEAD~1"},
    }
    cases = [{"patch": "é\n", "plan": plan | change, "folder": tmp_path / name} for name, change in changes.items()]
    run_tests(cases, shell_for, workers=2)

    assert [(path.parent.name, path.read_text()) for path in tmp_path.glob("*/test_output.txt")] == [
        ("tested", "text\né\n")
    ]
    logs = {name: (tmp_path / name / "run_instance.log").read_text() for name in changes}
    assert logs["stale"].startswith(">>>>> Patch Apply Failed") and logs["endless"].startswith("Test timed out")
    assert logs["unprepared"].startswith("Traceback")
