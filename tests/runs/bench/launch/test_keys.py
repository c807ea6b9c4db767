"""Keys in every place that a bench's config has for them, and a server that quotes them all back."""

import json
import subprocess

import pytest

from swemem_plugin import SwememError
from swemem_plugin.cli.demo.provider import Provider, Rejected
from swemem_plugin.memory.settings.secrets import MASK, config_without_secrets, secrets_in
from tests.support.bench import each_harness, needs_sandbox, solver, swemem, task_of, write_config
from tests.support.docker_engine import swebench_row
from tests.support.models import as_reply, bash

KEYS = {place: f"hush-{place}-7f3a" for place in ("variable", "header", "query", "override", "shell", "second")}


def quoting(request):
    return Rejected(f"Unknown caller: {request.headers} {request.body.get('tenant')}", 401)


def config_with_keys(folder, url, harness):
    kwargs = {"max_retries": 0, "extra_headers": {"X-Pass": KEYS["header"]}, "extra_query": {"code": KEYS["query"]}}
    body, shell = {"extra_body": {"tenant": KEYS["override"]}}, {"GH_PAT": KEYS["shell"], "PAGER": "cat"}
    overrides = {
        "mini": {"model": {"model_kwargs": body}, "environment": {"env": shell}},
        "sweagent": {"agent": {"model": {"completion_kwargs": body}, "tools": {"env_variables": shell}}},
    }
    return write_config(
        folder,
        url,
        model={"model": "openai/gpt-4o", "api_base": url, "kwargs": kwargs},
        overrides=overrides[harness["harness"]],
        swemem={"summarizer": {"model": "openai/small", "api_base": url, "api_key": KEYS["second"]}},
        arms=["stock", "background"],
        slice=":2",
        retries=0,
        **harness,
    )


@needs_sandbox
@pytest.mark.parametrize("harness", each_harness)
def test_no_file_of_any_arm_holds_a_key(harness, tmp_path, monkeypatch):
    def model(request):
        if task_of(request) == "durations":
            raise quoting(request)
        return solver()(request)

    monkeypatch.setenv("OPENAI_API_KEY", KEYS["variable"])
    with Provider(model) as server:
        result = swemem("bench", config_with_keys(tmp_path, server.url, harness), "--out", out := tmp_path / "out")

    files = {str(path.relative_to(out)): path.read_text() for path in out.rglob("*") if path.is_file()}
    files["the terminal"] = result.output
    assert [(name, key) for name, text in files.items() for key in KEYS.values() if key in text] == []
    assert sum("Unknown caller" in text for name, text in files.items() if name.endswith(".unfinished")) == 2
    sent = json.dumps([[request.headers, request.body] for request in server.received])
    assert all(KEYS[place] in sent for place in ("variable", "header", "override", "second"))
    saved = next(text for name, text in files.items() if name.startswith("stock/") and ".traj" in name)
    assert harness["harness"] == "mini" or '\\"PAGER\\": \\"cat\\"' in saved


@needs_sandbox
def test_a_command_that_times_out_quotes_no_variable(tmp_path):
    subprocess.run(["git", "init", "-q", repository := tmp_path / "repository"], check=True)
    (rows := tmp_path / "rows.json").write_text(json.dumps([swebench_row("a__b-1")]))
    place = {"environment_class": "bubblewrap", "cwd": str(repository), "timeout": 1, "env": {"GH_PAT": KEYS["shell"]}}
    settings = {"dataset": str(rows), "arms": ["stock"], "evaluation": "none", "step_limit": 1}
    with Provider(lambda request: as_reply(bash("sleep 9"))) as server:
        config = write_config(tmp_path, server.url, overrides={"environment": place}, **settings)
        assert swemem("bench", config, "--out", tmp_path / "out").exit_code == 0
    saved = next(tmp_path.glob("out/stock/*/*/*.traj.json")).read_text()
    assert "'GH_PAT', '****" in saved and KEYS["shell"] not in saved


@needs_sandbox
def test_the_first_requests_error_holds_no_key(tmp_path, monkeypatch):
    def model(request):
        raise Rejected(f"Odd: {request.headers['x-pass']} {request.headers['authorization']}", 500)

    monkeypatch.setenv("OPENAI_API_KEY", KEYS["variable"])
    with Provider(model) as server, pytest.raises(SwememError, match=r"Odd: \*+ Bearer \*+$"):
        swemem("bench", config_with_keys(tmp_path, server.url, {"harness": "mini"}), "--out", tmp_path / "out")


def test_a_variable_among_a_containers_arguments_is_a_secret():
    config = {"environment": {"run_args": ["--rm", "--memory=4g", "-e", "HF=hush-one", "--env=GH_PAT=hush-two"]}}
    saved = config_without_secrets(config)["environment"]["run_args"]
    assert saved == ["--rm", "--memory=4g", "-e", f"HF={MASK}", f"--env=GH_PAT={MASK}"]
    assert secrets_in(config) == {"hush-one", "hush-two"}
