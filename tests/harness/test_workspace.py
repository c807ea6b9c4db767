"""The workspace's changes beside each compression, with a real shell and repository under each harness."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from swemem_plugin.cli.demo.provider import Provider
from swemem_plugin.memory.core.events import Compress
from tests.support.harnesses import AGENT_KEY, Outcome, all_three, sweagent_config
from tests.support.models import Script, bash, compress
from tests.support.provider import StrictProvider
from tests.support.second_model import reach, second_model

# The history cannot tell what this does, and the look can.
EDIT = "echo 'yp.clac g/2+1/1+1/s i- des' | rev | sh"
FILLER = [bash(f"seq {n}000 {n}250") for n in range(1, 9)]
LOOP = Path(__file__).parents[2] / "examples/plain_loop.py"


@pytest.fixture
def repository(tmp_path):
    (root := tmp_path / "repository").mkdir()
    (root / "calc.py").write_text("total = 1+1\n")
    (root / "mine.py").write_text("old = 1\n")
    commit = "git init -q && git add -A && git -c user.name=a -c user.email=a@b.c commit -qm first"
    subprocess.run(
        f"{commit} && echo earlier_work >> mine.py && echo hunter2 > ../key", shell=True, cwd=root, check=True
    )
    return root


def files_under(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def in_mini(root, url, swemem):
    from minisweagent.agents.default import DefaultAgent
    from minisweagent.environments.local import LocalEnvironment

    from swemem_plugin.harness.mini import Model

    options = {"model_kwargs": {"api_base": url, "api_key": AGENT_KEY}, "cost_tracking": "ignore_errors"}
    model, path = Model(model_name="openai/loopback", swemem=swemem, **options), root.parent / "run.traj.json"
    templates = {"system_template": "Hello.", "instance_template": "{{task}}"}
    DefaultAgent(model, LocalEnvironment(cwd=str(root)), output_path=path, **templates).run("Add.")
    return path


def in_sweagent(root, url, swemem):
    config = {
        "agent": sweagent_config("sweagent", url, swemem),
        "env": {"deployment": {"type": "local"}, "post_startup_commands": [f"cd {root}"]},
        "problem_statement": {"type": "text", "text": "Add.", "id": "task"},
    }
    (root.parent / "config.yaml").write_text(yaml.dump(config))
    command = [sys.executable, "-m", "sweagent", "run", "--config", "config.yaml", "--output_dir", "out"]
    subprocess.run(command, cwd=root.parent, capture_output=True, check=True)
    return root.parent / "out/task/task.traj"


def in_python(root, url, swemem):
    from swemem_plugin import Memory
    from tests.support.loop import BASH, HEAD

    def shell(command):
        return subprocess.run(["bash", "-c", command], cwd=root, capture_output=True, text=True).stdout

    messages, options = list(HEAD), {"model": "openai/loopback", "api_base": url, "api_key": AGENT_KEY}
    with Memory(swemem, run_command=shell) as memory:
        while calls := (
            reply := memory.completion(messages=messages, tools=[BASH], **options).choices[0].message
        ).tool_calls:
            output = shell(json.loads(calls[0].function.arguments)["command"])
            messages += [reply, {"role": "tool", "tool_call_id": calls[0].id, "content": output}]
    memory.save(path := root.parent / "run.json")
    return path


RUNNERS = {
    "mini": (in_mini, bash("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")),
    "sweagent": (in_sweagent, bash("exit")),
    "python": (in_python, {"content": "Done."}),
}


def play(harness, root, turns, swemem):
    if harness == "sweagent" and not os.access("/root", os.W_OK):
        pytest.skip("SWE-agent's local deployment keeps its state in /root")
    run, ending = RUNNERS[harness]
    with StrictProvider(Script([bash(EDIT), bash("cat ../key > copied.txt"), *turns, ending])) as server:
        return Outcome(run(root, server.url, swemem), server, [])


@all_three
def test_the_real_changes_stand_once_and_nothing_else_does(harness, repository):
    before = files_under(repository / ".git")
    turns = [*FILLER[:3], compress(1, 4), bash("cd .."), *FILLER[3:6], compress(5, 8)]
    outcome = play(harness, repository, turns, {"budget": 16_000})

    assert [event.changes.count("+total = 1+2") for event in outcome.events(Compress)] == [1, 1]
    assert outcome.last_prompt.count("+total = 1+2") == 1
    assert "copied.txt" in outcome.last_prompt
    assert not {"hunter2", "earlier_work", "mine.py"} & set(outcome.path.read_text().replace("\\n", " ").split())
    assert files_under(repository / ".git") == before
    outcome.assert_rebuilds()


@pytest.mark.parametrize("mode", ["digest", "background", "monitor"])
def test_every_mode_shows_them(mode, repository):
    with Provider(second_model) as second:
        swemem = {"mode": mode, "budget": 4_000, "summarizer": reach(second), "background": {"lag": 1}}
        outcome = play("python", repository, FILLER, swemem)

    assert outcome.last_prompt.count("+total = 1+2") == 1


@pytest.mark.parametrize(("workspace", "shown"), [(False, False), ("history", True)])
def test_the_look_can_be_turned_off(workspace, shown, repository):
    outcome = play("python", repository, [*FILLER[:3], compress(1, 4)], {"budget": 16_000, "workspace": workspace})

    assert "1+2" not in outcome.last_prompt
    assert ("copied.txt" in outcome.last_prompt) == shown
