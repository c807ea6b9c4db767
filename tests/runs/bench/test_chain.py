"""From `swemem bench` to a trained model, through the real harnesses, with a kill on the way."""

import json
import subprocess
import threading
import time

import pytest

from swemem_plugin.cli.demo.provider import Provider
from swemem_plugin.memory.core.events import Compress
from swemem_plugin.runs.bench.folder import spent
from swemem_plugin.runs.readers import read_file
from tests.support.bench import SWEMEM, each_harness, needs_sandbox, solver, swemem, task_of, write_config
from tests.support.harnesses import AGENT_KEY

pytestmark = needs_sandbox


def wait_for_the_end_of(pid):
    """Of a process that is not our child. Fails after a minute."""
    deadline = time.monotonic() + 60
    while subprocess.run(["ps", "-o", "state=", "-p", str(pid)], capture_output=True).stdout.strip() not in (b"", b"Z"):
        assert time.monotonic() < deadline, "the harness outlived the bench"
        time.sleep(0.05)


@pytest.fixture(scope="module", params=each_harness)
def chain(request, tmp_path_factory):
    """The stock arm botches the task and finishes. The tool arm is killed two steps in, and resumed."""
    folder = tmp_path_factory.mktemp("chain é")
    out, midway, killed = folder / "out", threading.Event(), threading.Event()

    def model(request):
        has_memory = any(tool["function"]["name"] == "compress" for tool in request.tools)
        if has_memory and len(request.messages) > 4 and not killed.is_set():
            midway.set()
            killed.wait(120)
        return solver(botched=() if has_memory else ["durations"])(request)

    with Provider(model) as provider:
        config = write_config(folder, provider.url, arms=["stock", "tool"], filter="durations", **request.param)
        with subprocess.Popen([*SWEMEM, "bench", config, "--out", out]) as first:
            while first.poll() is None and not midway.wait(0.1):
                pass
            assert midway.is_set()
            harness = int(subprocess.check_output(["pgrep", "-P", str(first.pid)]))
            first.kill()
        wait_for_the_end_of(harness)
        before = len(provider.received)
        killed.set()
        resumed = swemem("bench", config, "--out", out)
        after = len(provider.received)
        again = swemem("bench", config, "--out", out)
    assert (resumed.exit_code, again.exit_code, len(provider.received)) == (0, 0, after)
    return out, provider.received[:before], provider.received[before:], resumed.output


def test_only_the_killed_run_is_repeated(chain):
    out, _, later, output = chain
    assert "1 of 2 runs to go" in output
    steps = [request for request in later if task_of(request)]
    assert [len(request.messages) for request in steps].count(2) == 1
    [run] = read_file(next(out.glob("tool/rollout-1/durations/*.traj*")))
    assert len(list(run.requests())) == len(steps)
    assert [type(event) for event in run.journal.events].count(Compress) == 1


def test_the_killed_run_counts_toward_the_cost(chain):
    out, *_ = chain
    saved = sum(run.cost for path in out.glob("*/rollout-1/*/*.traj*") for run in read_file(path))
    assert saved < spent(out) < 1.5 * saved


def test_no_file_holds_the_key(chain):
    out, earlier, *_ = chain
    assert earlier[-1].headers["authorization"] == f"Bearer {AGENT_KEY}"
    assert [path for path in out.rglob("*") if path.is_file() and AGENT_KEY.encode() in path.read_bytes()] == []


def test_report_tells_the_arms_apart(chain):
    arms = json.loads(swemem("report", chain[0], "--json").stdout)["arms"]
    assert [(arm["name"], arm["runs"], arm["resolved"]) for arm in arms] == [("stock", 1, 0), ("tool", 1, 1)]


def test_export_takes_the_passing_run_split_at_its_compression(chain, tmp_path):
    assert swemem("export", chain[0], "--out", tmp_path / "sft.jsonl", "--provenance").exit_code == 0
    rows = (tmp_path / "sft.jsonl").read_text().splitlines()
    assert ["</memory_summary>" in json.dumps(json.loads(row)["messages"][2:]) for row in rows] == [False, True]
    assert all("tool/rollout-1" in row for row in rows)


def test_a_tiny_model_trains_on_it(chain, tmp_path):
    pytest.importorskip("torch", reason="the train extra is not installed")
    from tests.support.tiny_models import save_tiny_model

    model = save_tiny_model(tmp_path / "tiny", hidden_size=8, intermediate_size=8, num_hidden_layers=1)
    trained = swemem("train", "sft", chain[0], "--model", model, "--out", tmp_path / "sft", "--max-steps", 1)
    assert trained.exit_code == 0
    assert (tmp_path / "sft/model.safetensors").read_bytes() != (tmp_path / "tiny/model.safetensors").read_bytes()
