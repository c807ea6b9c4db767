import json
import os
import shutil
import signal
import subprocess
import threading
from collections import Counter

import pytest

from swemem_plugin import SwememError
from swemem_plugin.cli.demo.provider import Provider, Rejected
from swemem_plugin.memory.providers.tokens import count_message
from swemem_plugin.runs.bench.folder import spent
from swemem_plugin.runs.readers import read_file
from tests.support.bench import (
    SWEAGENT,
    SWEMEM,
    each_harness,
    labels,
    needs_sandbox,
    needs_swebench,
    solver,
    swemem,
    task_of,
    write_config,
)
from tests.support.docker_engine import docker_engine, swebench_row
from tests.support.models import as_reply, bash

SUBMIT_NOTHING = bash(
    "if test -e /root/tools; then touch /root/model.patch; echo '<<SWE_AGENT_SUBMISSION>>'; "
    "else echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT; fi"
)


def at_once(request):
    """Submits nothing, in one call."""
    if not task_of(request):
        return solver()(request)
    return as_reply(SUBMIT_NOTHING)


@needs_sandbox
@pytest.mark.parametrize("harness", each_harness)
def test_the_cost_limit_holds_across_arms_and_resumes_and_leaves_pairs(harness, tmp_path):
    out = tmp_path / "out"
    with Provider(at_once, window=131_072) as provider:
        settings = {"arms": {"stock": {}, "twin": {}}, "round_size": 1, "instance_cost_limit": 0, **harness}
        config = write_config(tmp_path, provider.url, "openai/own", price={"input": 0, "output": 1e6}, **settings)
        command = ["bench", config, "--out", out]
        call = count_message({"role": "assistant"} | as_reply(SUBMIT_NOTHING))
        first = swemem(*command, "--cost-limit", 2.5 * call)
        calls = len(provider.received)
        again = swemem(*command, "--cost-limit", 2.5 * call, "--accept-faults")
    assert (first.exit_code, again.exit_code, len(provider.received)) == (1, 1, calls)
    assert "The cost limit is reached" in again.output
    assert spent(out) == pytest.approx(3 * call) and calls == 2 + 3
    assert labels(out) == labels(out, "twin/rollout-1") == {"empty_patch": ["build-order"]}


@needs_sandbox
def test_a_providers_fault_is_not_the_agents_failure_but_an_overflow_is(tmp_path):
    tries = Counter()

    def model(request):
        tries[task := task_of(request)] += len(request.messages) == 2
        if task == "durations" and len(request.messages) > 2:
            raise Rejected("The prompt is longer than the maximum model length of 9.")
        if task == "lru-cache" and (tries[task] > 1 or len(request.messages) > 2):
            raise Rejected("You have reached your usage limit.")
        if task is None and tries["lru-cache"]:  # A reply in words still shows that the server is up.
            return {"content": "Hello."}
        if task == "layered-settings" and tries[task] == 1:
            raise Rejected("Overloaded.", 503)
        return solver()(request)

    with Provider(model, window=131_072) as provider:
        config = write_config(tmp_path, provider.url, "openai/unpriced", arms=["stock"], slice="1:", workers=2)
        first = swemem("bench", config, "--out", out := tmp_path / "out")
        assert swemem("bench", config, "--out", out, "--accept-faults").exit_code == 0
    assert first.exit_code == 1 and "BadRequestError: 1" in first.output and "no price" in first.output
    assert tries["layered-settings"] == 2 and len(list(out.glob(".work/stock/*/lru-cache.*"))) == 3
    assert labels(out) == {
        "resolved": ["layered-settings"],
        "empty_patch": ["durations"],
        "infra_failure": ["lru-cache"],
    }
    [arm] = json.loads(swemem("report", out, "--json").stdout)["arms"]
    assert (arm["runs"], arm["resolved"]) == (2, 1)


@needs_sandbox
def test_an_outage_stops_the_bench_and_counts_against_no_run(tmp_path):
    def model(request):
        if task_of(request) == "durations":
            down.set()
        if down.is_set():
            raise Rejected("Overloaded.", 503)
        return solver()(request)

    down, out = threading.Event(), tmp_path / "out"
    with Provider(model) as provider:
        command = ["bench", write_config(tmp_path, provider.url, arms=["stock"], slice=":2"), "--out", out]
        with pytest.raises(SwememError, match=r"agent's model.*Overloaded"):
            swemem(*command, "--accept-faults")
        assert [path.parent.name for path in out.rglob("*.traj.json")] == ["build-order"]
        provider.model = solver()
        assert swemem(*command, "--accept-faults").exit_code == 0
    assert labels(out) == {"resolved": ["build-order", "durations"]}


@needs_sandbox
def test_a_run_whose_environment_died_is_a_fault(tmp_path):
    def model(request):
        for box in (tmp_path / "out").glob(".work/scratch/*/swemem-*/testbed"):
            shutil.rmtree(box)
        return solver()(request)

    with Provider(model) as provider, pytest.raises(SwememError, match=r"No run .* \(EnvironmentLost: 1\)"):
        config = write_config(tmp_path, provider.url, arms=["stock"], slice=":1", step_limit=2, retries=0)
        swemem("bench", config, "--out", tmp_path / "out", "--accept-faults")


@pytest.mark.parametrize("harness", [SWEAGENT])
def test_a_stock_sweagent_run_that_overflows_is_final_and_timed(harness, tmp_path):
    def model(request):
        if "It is broken." in str(request.messages):
            raise Rejected("The prompt is longer than the maximum context length of 9.")
        return solver()(request)

    (rows := tmp_path / "rows.json").write_text(json.dumps([swebench_row("a__b-1")]))
    overrides = {"instances": {"deployment": {"type": "dummy"}}, "agent": {"model": {"retry": {"retries": 1}}}}
    settings = {"dataset": str(rows), "evaluation": "none", "arms": ["stock"], "overrides": overrides}
    with Provider(model) as provider:
        config = write_config(tmp_path, provider.url, **settings, **harness)
        assert swemem("bench", config, "--out", tmp_path / "out").exit_code == 0
    [arm] = json.loads(swemem("report", tmp_path / "out", "--json").stdout)["arms"]
    assert arm["exit_statuses"] == {"exit_context": 1}
    assert arm["per_run"]["seconds"]["value"] > 0


@needs_sandbox
@pytest.mark.parametrize("harness", each_harness)
def test_a_policys_import_path_is_an_arm(harness, tmp_path, monkeypatch):
    policy = "from swemem_plugin import Policy\n\nclass Idle(Policy):\n    pass\n"
    (tmp_path / "my_idea.py").write_text(policy)
    with Provider(at_once) as provider:
        config = write_config(tmp_path, provider.url, slice=":1", **harness)
        command = ["bench", config, "--arms", "my_idea.Idle", "--out", tmp_path / "out"]
        with pytest.raises(SwememError, match=r"cannot import my_idea\.Idle"):
            swemem(*command)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
        assert swemem(*command).exit_code == 0
    [arm] = json.loads(swemem("report", tmp_path / "out", "--json").stdout)["arms"]
    assert (arm["name"], arm["runs"]) == ("my_idea.Idle", 1)


@needs_sandbox
def test_minis_managers_act_at_the_plugins_budget_and_stock_only_at_the_window(tmp_path):
    def model(request):
        if request.body.get("tool_choice") == "none":
            return {"content": "I have only printed numbers."}
        return as_reply(bash("seq 1000 1300"))

    with Provider(model) as provider:
        settings = {"arms": ["stock", "compact", "truncate"], "swemem": {"budget": 4096}, "slice": ":1"}
        result = swemem(
            "bench", write_config(tmp_path, provider.url, step_limit=7, **settings), "--out", tmp_path / "o"
        )
    assert "(stock): mini-swe-agent's `compact`, in a window of 128,000" in result.output
    assert "(truncate): mini-swe-agent's `truncate`, in a window of 4,096" in result.output
    sent = {
        path.parts[-4]: [len(request.messages) for request in read_file(path)[0].requests()]
        for path in tmp_path.glob("o/*/*/*/*.traj.json")
    }
    assert sent["stock"] == list(range(2, 16, 2))
    assert max(sent["truncate"]) < 14 and 3 in sent["compact"]


@needs_sandbox
def test_nothing_runs_while_a_second_model_is_down(tmp_path):
    def locked_out(request):
        raise Rejected("Who are you?", 401)

    with Provider(solver()) as agent, Provider(locked_out) as second:
        summarizer = {"model": "openai/small", "api_base": second.url}
        config = write_config(tmp_path, agent.url, arms=["stock", "background"], swemem={"summarizer": summarizer})
        with pytest.raises(SwememError, match=r"second model \(background\): openai/small has no key"):
            swemem("bench", config, "--out", tmp_path / "out")
    assert not any(map(task_of, agent.received))


@needs_sandbox
def test_ctrl_c_keeps_the_running_instance_and_starts_no_other(tmp_path):
    interrupted = threading.Event()

    def model(request):
        if task_of(request) and not interrupted.is_set():
            interrupted.set()
            os.killpg(bench.pid, signal.SIGINT)
        return solver()(request)

    with Provider(model) as provider:
        command = [*SWEMEM, "bench", write_config(tmp_path, provider.url), "--out", tmp_path / "out"]
        heeding = ["env", "--default-signal=INT"]  # A suite that a shell began in the background ignores it.
        with subprocess.Popen([*heeding, *command], start_new_session=True, stderr=subprocess.PIPE) as bench:
            assert b"Traceback" not in bench.communicate()[1]
    assert bench.returncode == 130
    assert json.loads((tmp_path / "out/stock/rollout-1/preds.json").read_text()).keys() == {"build-order"}
    assert set(map(task_of, provider.received)) == {None, "build-order"}


@needs_sandbox
def test_a_dry_run_asks_no_model_and_writes_nothing(tmp_path):
    with Provider(solver()) as provider:
        config = write_config(tmp_path, provider.url, rollouts=2)
        result = swemem("bench", config, "--out", tmp_path / "out", "--dry-run")
    assert "24 of 24 runs to go" in result.output and "accepts every arm" in result.output
    assert "context (stock): mini-swe-agent's `compact`, in a window of 128,000 tokens" in result.output
    assert provider.received == [] and not (tmp_path / "out").exists()


@needs_sandbox
def test_a_cost_limit_that_cannot_hold_is_refused(tmp_path):
    with Provider(solver()) as provider, pytest.raises(SwememError, match="no price for openai/own, so cost_limit"):
        swemem("bench", write_config(tmp_path, provider.url, "openai/own", cost_limit=1), "--out", tmp_path / "out")


@needs_swebench
def test_a_swebench_row_goes_from_its_image_to_its_label(tmp_path, monkeypatch):
    (rows := tmp_path / "rows.json").write_text(json.dumps([swebench_row("a__b-1", image="own/image:1")]))
    with Provider(lambda request: as_reply(bash("finish"))) as provider:
        command = ["bench", write_config(tmp_path, provider.url, dataset=str(rows), arms=["digest"]), "--out"]
        with pytest.raises(SwememError, match="Docker: No engine answers"):
            swemem(*command, tmp_path / "out")
        with docker_engine(tmp_path, monkeypatch) as calls:
            assert swemem(*command, tmp_path / "out").exit_code == 0
    assert " own/image:1 " in calls.read_text().splitlines()[0]
    assert labels(tmp_path / "out", "digest/rollout-1") == {"resolved": ["a__b-1"]}


@pytest.mark.parametrize("harness", [SWEAGENT])
def test_sweagent_takes_swebench_rows_on_another_back_end(harness, tmp_path):
    (rows := tmp_path / "rows.json").write_text(json.dumps([swebench_row("a__b-1")]))
    settings = {"dataset": str(rows), "evaluation": "none", "arms": ["last_n_observations"], "step_limit": 1}
    overrides = {"instances": {"deployment": {"type": "dummy"}}}
    with Provider(lambda request: as_reply(bash("ls"))) as provider:
        config = write_config(tmp_path, provider.url, overrides=overrides, **settings, **harness)
        assert swemem("bench", config, "--out", tmp_path / "out").exit_code == 0
    folder = tmp_path / "out/last_n_observations/rollout-1"
    assert json.loads((folder / "preds.json").read_text()).keys() == {"a__b-1"}
    assert "abc123" in (folder / "a__b-1/a__b-1.config.yaml").read_text()
    assert not (folder / "evaluation.json").exists()


@needs_sandbox
@pytest.mark.parametrize("harness", each_harness)
def test_a_run_that_reaches_its_step_limit_is_final_and_graded(harness, tmp_path):
    with Provider(solver()) as provider:
        config = write_config(tmp_path, provider.url, arms=["stock"], filter="durations", step_limit=1, **harness)
        assert swemem("bench", config, "--out", tmp_path / "out").exit_code == 0
    assert labels(tmp_path / "out") == {"empty_patch": ["durations"]}
