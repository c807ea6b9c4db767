import re
import subprocess
import venv

import pytest
import yaml

from swemem_plugin import SwememError
from swemem_plugin.cli.demo.provider import Provider, Rejected
from swemem_plugin.runs.bench import needs
from swemem_plugin.runs.bench.launch.job import MINI_MODEL_CLASS
from tests.support.bench import SWEAGENT, needs_swebench, solver, swemem
from tests.support.docker_engine import docker_engine
from tests.support.forked import fork_server, forked_harness  # noqa: F401
from tests.support.harnesses import AGENT_KEY


@pytest.fixture(autouse=True)
def no_real_engine(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no-engine")


def doctor(*arguments):
    """The exit code, and each subject's level and text."""
    result = swemem("doctor", *arguments)
    assert AGENT_KEY not in result.output
    lines = (re.split(r" {2,}", line, maxsplit=2) for line in result.stdout.splitlines())
    return result.exit_code, {subject: f"{level}: {text}" for level, subject, text in lines}


def saved(folder, config):
    (path := folder / "mine.yaml").write_text(yaml.safe_dump(config), "utf-8-sig", newline="\r\n")
    return path


@needs_swebench
def test_docker_is_a_note_until_a_config_needs_it(tmp_path, monkeypatch):
    code, found = doctor()
    assert code == 0 and found["mini-swe-agent"].startswith("ok: 3.")
    assert found["Docker"].startswith("note: No engine answers. Start Docker")

    code, found = doctor("bench/verified", "--python", tmp_path / "no-python")
    assert code == 1 and found["Docker"].startswith("fail: No engine") and "--python" in found["plugin"]
    with docker_engine(tmp_path, monkeypatch):
        assert needs.docker_engine() == "engine 29.0.0 on amd64"


def test_a_mini_config_is_tried_with_its_model(tmp_path):
    with Provider(solver(), window=131_072) as server:
        kwargs = {"api_base": server.url, "api_key": AGENT_KEY}
        mine = saved(tmp_path, {"model": {"model_name": "openai/own", "model_kwargs": kwargs}})
        unpriced = doctor(mine, "mini/digest")
        mine.write_text(mine.read_text("utf-8-sig") + "  cost_tracking: ignore_errors\n")
        code, found = doctor(mine, "mini/digest")
    assert unpriced[0] == 1 and "ignore_errors" in unpriced[1]["agent's model"]
    assert code == 0 and found["config"] == "ok: for mini-swe-agent, with the plugin in digest mode"
    assert found["agent's model"] == "ok: openai/own answers and calls tools; its window is 131,072 tokens"


def test_an_option_that_the_run_would_not_drop_is_not_dropped(tmp_path):
    with Provider(solver()) as server:
        model = {"model_name": "gpt-4o", "model_kwargs": {"api_base": server.url, "api_key": "none"}}
        model["model_kwargs"]["reasoning_effort"] = "high"
        mine = saved(tmp_path, {"agent": {"system_template": "Hi.", "instance_template": "Go."}, "model": model})
        code, found = doctor(mine, "mini/tool")
    assert code == 1 and "UnsupportedParamsError" in found["agent's model"] and not server.received


@pytest.mark.parametrize("harness", [SWEAGENT])
def test_sweagents_request_is_the_runs_own(harness, tmp_path):
    def model(request):
        if "top_p" in request.body and "temperature" in request.body:
            raise Rejected("temperature and top_p cannot both be specified.")
        return solver()(request)

    with Provider(model) as server:
        own = {"name": "openai/gpt-4o", "api_base": server.url, "api_key": AGENT_KEY}
        tried = [
            doctor(saved(tmp_path, {"agent": {"model": own | more}}), "sweagent/tool", "--python", harness["python"])
            for more in ({}, {"top_p": None})
        ]
    assert [code for code, _ in tried] == [1, 0] and "cannot both" in tried[0][1]["agent's model"]
    assert {"bash", "compress"} <= {tool["function"]["name"] for tool in server.received[-1].tools}


@pytest.mark.parametrize("harness", [SWEAGENT])
def test_a_whole_sweagent_config_gets_nothing_more_and_its_second_model_no_sampling(harness, tmp_path):
    with Provider(solver()) as server:
        model = {"name": "openai/gpt-4o", "api_base": server.url, "api_key": AGENT_KEY}
        agent = {"model": model, "templates": {"system_template": "Hi.", "instance_template": "Go."}}
        code, _ = doctor(saved(tmp_path, {"agent": agent}), "sweagent/monitor", "--python", harness["python"])
    first, second = server.received
    assert code == 0 and [tool["function"]["name"] for tool in first.tools if "edit" in str(tool)] == []
    assert "top_p" in first.body and "top_p" not in second.body


def test_a_stock_config_that_would_find_no_window_fails(tmp_path):
    with Provider(solver(), window=131_072) as server:
        model = {"model_name": "openai/own", "model_kwargs": {"api_base": server.url, "api_key": AGENT_KEY}}
        code, found = doctor("mini.yaml", saved(tmp_path, {"model": model}))
    assert code == 1 and "Please set `model.context_window`" in found["config"]


def test_mini_2_fails():
    with pytest.raises(SwememError, match=r"2\.4\.0 is too old"):
        needs.harness_version("mini", {"mini": "2.4.0"})


def test_an_invalid_config_fails(tmp_path):
    code, found = doctor(saved(tmp_path, {"model": {"model_class": MINI_MODEL_CLASS, "swemem": {"budget": 3}}}))
    assert code == 1 and found["config"].startswith("fail: swemem.budget")


def test_a_python_without_the_plugin(tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    code, found = doctor("--python", tmp_path / "bare/bin/python")
    assert code == 1 and "pip install ." in found["plugin"]


@pytest.mark.parametrize("harness", [SWEAGENT])
def test_sweagent_itself_judges_its_config(harness, tmp_path):
    mine = saved(tmp_path, {"agent": {"model": {"temprature": 1}}})
    code, found = doctor(mine, "sweagent/tool", "--python", harness["python"])
    assert found["start-up hook"] == "ok: SWE-agent takes the swemem key"
    assert code == 1 and found["config"].startswith("fail: The harness refuses it. agent.model.temprature: Extra")


@pytest.mark.parametrize("harness", [SWEAGENT])
def test_a_hook_that_did_not_run_is_found(harness, tmp_path):
    """-S skips .pth files, as a --target install does."""
    root = "importlib.util.find_spec('sweagent').submodule_search_locations[0] + '/..'"
    script = f"import importlib.util, sys; print(*sys.path, {root}, sep=':', end='')"
    path = subprocess.check_output([harness["python"], "-Pc", script], text=True)
    (python := tmp_path / "python").write_text(f"#!/bin/sh\nPYTHONPATH='{path}' exec '{harness['python']}' -S \"$@\"\n")
    python.chmod(0o755)
    code, found = doctor("--python", python)
    assert code == 1 and "Reinstall the plugin" in found["start-up hook"]


def test_minis_own_configs_are_found_by_name():
    code, found = doctor("mini.yaml", "mini/digest")
    assert (code, found["config"]) == (0, "ok: for mini-swe-agent, with the plugin in digest mode")
