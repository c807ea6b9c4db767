"""The background and monitor modes, in the real harnesses."""

import threading

import pytest
import yaml

from swemem_plugin.bundled import config_path
from swemem_plugin.cli.demo.provider import Provider
from swemem_plugin.memory.core.events import Compress, Incident, Spend
from swemem_plugin.memory.settings import Settings
from swemem_plugin.runs.readers import read_file
from tests.support.harnesses import (
    AGENT_KEY,
    STYLES,
    Outcome,
    Shell,
    both_harnesses,
    harnesses,
    needs_sweagent,
    play,
    run_harness,
    scripted_deployment,
)
from tests.support.models import Script, emit
from tests.support.provider import StrictProvider
from tests.support.second_model import PATIENCE, is_for_memory, reach, second_model, settle

TURNS = [emit(300, seed) for seed in range(18)]
TRIGGERS = {"background": "background", "monitor": "pressure"}
both_modes = pytest.mark.parametrize("mode", TRIGGERS)


def settings(mode, **more):
    return {"mode": mode, "budget": 4_000, "background": {"lag": 1}, **more}


@harnesses()
@both_modes
def test_the_agents_own_model_is_the_default_second_model(harness, mode, tmp_path):
    script, shell = Script(TURNS, STYLES[harness]), Shell()

    def model(request):
        if is_for_memory(request):
            return second_model(request)
        settle()
        return script(request)

    with StrictProvider(model) as server:
        path = run_harness(harness, tmp_path, server.url, {"mode": mode, "budget": 4_000}, shell)
    outcome = Outcome(path, server, shell.commands)
    assert outcome.finished
    assert {event.trigger for event in outcome.events(Compress)} == {TRIGGERS[mode]}
    assert not outcome.events(Incident)
    assert {request.headers["authorization"] for request in server.received} == {f"Bearer {AGENT_KEY}"}

    server.received = [request for request in server.received if not is_for_memory(request)]
    outcome.assert_rebuilds()
    assert max(request.tokens for request in server.received) <= 4_000
    assert "compress" not in [tool["function"]["name"] for tool in server.received[0].tools]


@pytest.mark.parametrize("thinking", [{"type": "adaptive"}, {"type": "enabled", "budget_tokens": 4_000}])
def test_claude_serves_as_its_own_monitor_without_the_agents_thinking(thinking, tmp_path):
    script, shell = Script(TURNS), Shell()
    kind = "bound" if thinking["type"] == "adaptive" else "manual"
    model = "anthropic/claude-opus-5-6" if kind == "bound" else "anthropic/claude-sonnet-4-5"
    with StrictProvider(lambda r: second_model(r) if is_for_memory(r) else script(r), thinking=kind) as server:
        path = run_harness(
            "mini", tmp_path, server.url, settings("monitor"), shell, model=model, options={"thinking": thinking}
        )
    outcome = Outcome(path, server, shell.commands)
    assert outcome.finished
    assert {event.trigger for event in outcome.events(Compress)} == {"pressure"}
    assert server.answered == server.received
    assert all(("thinking" in request.body) != is_for_memory(request) for request in server.received)


@both_harnesses
@both_modes
def test_its_spending_is_in_the_totals_and_its_key_in_no_file(harness, mode, tmp_path):
    with Provider(second_model) as second:
        summarizer = reach(second, model="openai/gpt-4o", api_key="sk-second-secret")
        outcome = play(harness, tmp_path, TURNS, settings(mode, summarizer=summarizer))
    spends, stats = outcome.events(Spend), outcome.saved["info"]["model_stats"]
    assert stats["instance_cost"] == pytest.approx(sum(spend.cost for spend in spends))
    assert stats["instance_cost"] > 0
    if harness == "sweagent":
        alone = play(harness, tmp_path / "digest", TURNS, settings("digest")).saved["info"]["model_stats"]
        written = sum(spend.usage.completion_tokens for spend in spends)
        assert stats["tokens_received"] == alone["tokens_received"] + written
    assert {request.headers["authorization"] for request in second.received} == {"Bearer sk-second-secret"}
    assert not [file for file in tmp_path.rglob("*") if file.is_file() and "-secret" in file.read_text()]


@both_harnesses
@both_modes
def test_its_spending_counts_toward_the_cost_limit(harness, mode, tmp_path):
    limit = {"cost_limit": 0.01} if harness == "mini" else {"model": {"per_instance_cost_limit": 0.01}}
    with Provider(second_model) as second:
        dear = settings(mode, summarizer=reach(second, model="openai/gpt-4"))
        outcome = play(harness, tmp_path, TURNS, dear, model="openai/gpt-4.1-nano", agent=limit)
    assert outcome.run.exit_status in ("LimitsExceeded", "exit_cost", "submitted (exit_cost)")
    assert outcome.run.cost - sum(spend.cost for spend in outcome.events(Spend)) < 0.01 < outcome.run.cost


@both_harnesses
def test_a_run_ends_while_its_summarizer_hangs(harness, tmp_path):
    gate = threading.Event()
    with Provider(lambda request: {"content": str(gate.wait(4 * PATIENCE))}) as second:
        outcome = play(harness, tmp_path, TURNS, settings("background", summarizer=reach(second), background={}))
        settle()
        gate.set()
    assert outcome.finished
    assert {event.trigger for event in outcome.events(Compress)} == {"forced"}


@needs_sweagent
@both_modes
def test_run_replay_gives_the_same_prompts_with_no_model_call(mode, tmp_path):
    from sweagent.run.run_replay import RunReplay

    with Provider(second_model) as second:
        outcome = play("sweagent", tmp_path, TURNS, settings(mode, summarizer=reach(second)))
        second.received.clear()
        RunReplay(traj_path=outcome.path, deployment=scripted_deployment(Shell()), output_dir=tmp_path / "again").main()
    [replayed] = read_file(tmp_path / "again/task/task.traj")
    assert TRIGGERS[mode] in {event.trigger for event in outcome.events(Compress)}
    assert [r.messages for r in replayed.requests()] == [r.messages for r in outcome.run.requests()]
    assert not second.received
    assert not [event for event in replayed.journal.events if isinstance(event, Spend | Incident)]


@pytest.mark.parametrize("name", ["background", "monitor", "comem", "swe-mem", "swe-mem-workflow"])
def test_a_preset_is_the_same_in_both_harnesses(name):
    mini, sweagent = (yaml.safe_load(config_path(f"{folder}/{name}").read_text()) for folder in ("mini", "sweagent"))
    assert Settings.parse(mini["model"]["swemem"]) == Settings.parse(sweagent["agent"]["swemem"])
