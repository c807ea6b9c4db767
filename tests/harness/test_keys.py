"""No key reaches a file that we write, or have a harness write, and no misplaced setting passes in silence."""

import json
import subprocess
import sys

import pytest
import yaml

from swemem_plugin import SwememError
from swemem_plugin.bundled import config_path
from swemem_plugin.cli.demo.provider import Rejected
from swemem_plugin.memory.settings.layers import given, read_yaml
from swemem_plugin.memory.settings.secrets import secrets_in, without_secrets
from tests.support.harnesses import AGENT_KEY, all_three, needs_sweagent, play, sweagent_config
from tests.support.models import Script, bash, emit
from tests.support.provider import StrictProvider

OPTIONS = {
    "extra_headers": {"x-gateway-pass": "hidden-1"},
    "extra_query": {"code": "hidden-2"},
    "extra_body": {"tenant": {"pin": "hidden-3"}, "callback_url": "http://me:hidden-4@127.0.0.1/x?c=hidden-5"},
}


def leaks(folder):
    texts = {file.name: file.read_text(errors="replace") for file in folder.rglob("*") if file.is_file()}
    assert texts
    return [name for name, text in texts.items() if "hidden-" in text or AGENT_KEY in text]


def test_only_harmless_options_are_kept():
    plain = {"temperature": 0.2, "max_tokens": 9, "thinking": {"type": "adaptive"}, "api_base": "http://127.0.0.1/v1"}

    assert without_secrets(plain) == plain
    assert secrets_in({"model_kwargs": OPTIONS | plain}) == {f"hidden-{number}" for number in range(1, 6)}


@all_three
def test_a_key_under_any_name_or_quoted_by_the_provider_is_not_saved(harness, tmp_path, monkeypatch):
    monkeypatch.setenv("GATEWAY_API_KEY", "hidden-0")

    def quoting(request):
        raise Rejected(f"Wrong key {AGENT_KEY} or hidden-0, or pass hidden-1.", 401)

    play(harness, tmp_path, [emit(20), quoting], {}, options=OPTIONS)

    assert not leaks(tmp_path)


def test_minis_log_does_not_keep_the_keys_of_its_command_line(tmp_path):
    (tmp_path / "tasks").mkdir()
    (tmp_path / "tasks/test.jsonl").write_text(json.dumps({"instance_id": "a__b-1", "problem_statement": "Count."}))
    with StrictProvider(Script([bash("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")])) as server:
        specs = ["swebench.yaml", config_path("mini/tool"), f"environment.cwd={tmp_path}"]
        (tmp_path / "shell.yaml").write_text("environment: {env: {GH_TOKEN: hidden-3}}")
        specs += ["shell.yaml"]
        specs += [f"model.model_kwargs.api_base={server.url}", f"model.model_kwargs.api_key={AGENT_KEY}"]
        specs += ["model.swemem.summarizer.api_key=hidden-1", "model.model_kwargs.extra_headers.pass=hidden-2"]
        command = [sys.executable, "-m", "minisweagent.run.benchmarks.swebench", "--subset", "tasks", "--split", "test"]
        command += ["-o", "out", "--environment-class", "local", "-m", "gpt-4o", *(f"--config={s}" for s in specs)]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)

    assert "summarizer.api_key=********" in (tmp_path / "out/minisweagent.log").read_text()
    assert not leaks(tmp_path / "out")


@needs_sweagent
@pytest.mark.parametrize("retries", [False, True])
def test_sweagents_batch_and_retry_configs_hold_no_key(retries, tmp_path):
    from sweagent.run.run_batch import RunBatchConfig

    def saved(swemem):
        agent = sweagent_config("sweagent", "http://me:hidden-6@127.0.0.1/v1", swemem, options=OPTIONS)
        chooser = {"model": agent["model"], "system_template": "", "instance_template": "", "submission_template": ""}
        loop = {"type": "chooser", "chooser": chooser, "max_attempts": 2, "cost_limit": 1}
        agent = {"type": "retry", "agent_configs": [agent], "retry_loop": loop} if retries else agent
        return RunBatchConfig(agent=agent, instances={"type": "file", "path": tmp_path}).model_dump_json()

    assert "hidden-" not in saved({})
    assert "You are a programmer." in saved({})
    assert "hidden-1" in saved(False)


@pytest.mark.parametrize("key", ["model.swemem", "agent.swemem", "swemem"])
def test_a_key_that_mini_would_ignore_is_refused(key, tmp_path):
    command = [sys.executable, "-m", "minisweagent.run.mini", "-c", "mini.yaml", "-c", f"{key}.mode=digest"]
    command += ["-c", "model.model_class=deterministic", "-c", "model.outputs=[]", "-m", "any", "-t", "Count.", "-y"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, stdin=subprocess.DEVNULL)

    assert done.returncode
    assert f"would ignore {key}," in " ".join(done.stderr.split())


@pytest.mark.parametrize(
    "stray", [{"swe_mem": {}}, {"swemen": {}}, {"model_kwargs": {"swemem": {}}}, {"budget": 8_000}]
)
def test_a_misspelt_or_misplaced_key_beside_minis_model_class_is_refused(stray):
    from minisweagent.models import get_model

    with pytest.raises(SwememError, match=rf"model\.{next(iter(stray))}\b"):
        get_model("gpt-4o", {"model_class": "swemem_plugin.harness.mini.Model", **stray})


def test_aliases_that_expand_without_end_are_refused(tmp_path):
    levels = ["a0: &a0 [x]", *(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 30))]
    for text in ("\n".join(levels), "a: &a [*a]"):
        (tmp_path / "config.yaml").write_text(text)
        with pytest.raises(SwememError, match="aliases"):
            read_yaml(tmp_path / "config.yaml")
    with pytest.raises(SwememError, match="aliases"):
        given({}, ["x=&a [*a]"])
    (tmp_path / "config.yaml").write_text(plain := "a: &a {b: 1}\nc: {<<: *a}")
    assert read_yaml(tmp_path / "config.yaml") == yaml.safe_load(plain)


@needs_sweagent
def test_sweagents_tool_variables_keep_all_but_their_secrets(tmp_path):
    variables = {"HF_TOKEN": "hf-tool-secret", "PYTHONPATH": "/repo/lib"}
    saved = play("sweagent", tmp_path, [], {}, agent={"tools": {"env_variables": variables}}).path.read_text()

    assert "hf-tool-secret" not in saved
    assert "/repo/lib" in saved
