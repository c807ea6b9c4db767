"""A policy from outside the package, named by its import path."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from swemem_plugin import Memory, Policy, SwememError
from swemem_plugin.memory.core.events import Budget, Compress, Incident, Rewrite
from tests.support.harnesses import Shell, harnesses, needs_sweagent, play, scripted_deployment
from tests.support.models import Act, emit

EXAMPLE = {"mode": "keep_commands.KeepCommands", "budget": 6_000}
TURNS = [emit(300, seed) for seed in range(16)]


@pytest.fixture
def examples(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "examples")
    yield
    sys.modules.pop("keep_commands", None)


def named(policy, monkeypatch):
    monkeypatch.setattr(sys, "tried_policy", policy, raising=False)
    return {"mode": "sys:tried_policy", "budget": 4_000}


@harnesses("mini", "sweagent", "python")
def test_the_example_runs_and_its_trajectory_opens_without_it(harness, examples, tmp_path):
    outcome = play(harness, tmp_path, TURNS, EXAMPLE)
    del sys.modules["keep_commands"]

    assert {event.trigger for event in outcome.events(Compress)} == {"policy"}
    assert "emit 300 1" in outcome.last_prompt
    assert "lists only your commands" in outcome.last_prompt
    outcome.assert_rebuilds()
    assert "keep_commands" not in sys.modules


@needs_sweagent
def test_run_replay_never_imports_the_path_in_a_trajectory(examples, tmp_path):
    from sweagent.run.run_replay import RunReplay

    outcome = play("sweagent", tmp_path, TURNS, EXAMPLE)
    del sys.modules["keep_commands"]
    RunReplay(traj_path=outcome.path, deployment=scripted_deployment(Shell()), output_dir=tmp_path / "again").main()

    again = replace(outcome, path=tmp_path / "again/task/task.traj")
    assert again.events(Compress) == outcome.events(Compress)
    assert "keep_commands" not in sys.modules


def latest(context):
    return context.view.turns(context.view.latest_step)


@pytest.mark.parametrize(
    ("proposal", "why"),
    [
        (lambda c: "compress it", "cannot propose a str"),
        (lambda c: Budget(at=c.at, tokens=10**6, reason="more"), "cannot propose a Budget"),
        (lambda c: c.compression(0, 1, "The task."), "is not a range"),
        (lambda c: c.compression(1, 99, "Later."), "is not a range"),
        (lambda c: c.compression(1, c.view.latest_step, "word " * 9_000), "saves nothing"),
        (lambda c: c.compression(1, c.view.latest_step, "All.", detail={"seen": {1}}), "cannot be saved"),
        (lambda c: c.compression(1, c.view.latest_step, "All.", "whim"), "wrong type"),
        (lambda c: c.rewrite(c.view.turns(0)[-1], "Another task."), "not in a step"),
        (lambda c: c.rewrite(latest(c)[-1], ""), "it is empty"),
        (lambda c: Rewrite(at=0, index=latest(c)[0].index, reason="clip", changes={"tool_calls": []}), "keep its id"),
        (lambda c: Rewrite(at=0, index=latest(c)[0].index, reason="clip", changes={"content": 7}), "wrong type"),
        (lambda c: Rewrite(at=0, index=latest(c)[0].index, reason="clip", changes={"role": "user"}), "only a message"),
        (lambda c: c.rewrite(c.view.original(1)[-1], "x"), "and a text) at test_plug_ins.py:"),
    ],
)
def test_a_bad_event_is_refused_and_recorded(proposal, why, monkeypatch, tmp_path):
    class Bad(Policy):
        def propose(self, context):
            yield proposal(context)

    outcome = play("python", tmp_path, TURNS, named(Bad, monkeypatch))

    assert outcome.finished
    assert why in outcome.events(Incident)[0].text
    assert max(request.tokens for request in outcome.provider.received) <= 4_000
    outcome.assert_rebuilds()


@harnesses("mini", "mini-text", "sweagent", "python")
def test_a_policy_owns_its_tools_and_reminders(harness, monkeypatch, tmp_path):
    class Forgetful(Policy):
        def tools(self):
            parameters = {"type": "object", "properties": {"step": {"type": "integer"}}}
            function = {"name": "forget", "description": "Drop a step.", "parameters": parameters}
            return [{"type": "function", "function": function}]

        def answer(self, context, call):
            step = int(call.arguments["step"])
            return context.compression(step, step, "Forgotten.")

        def reminder(self, context):
            return "Forget something." * (context.view.latest_step == 3)

        def propose(self, context):
            if context.view.latest_step == 2:
                yield context.rewrite(context.view.turns(1)[-1], "(hidden)")

    outcome = play(harness, tmp_path, [*TURNS[:3], Act("forget", {"step": 2})], named(Forgetful, monkeypatch))

    assert "(hidden)" in outcome.last_prompt
    assert ">Forgotten.<" in outcome.last_prompt
    assert "tokens left] Forget something." in json.dumps(outcome.provider.received[3].messages)
    outcome.assert_rebuilds()


def test_a_wrong_answer_is_told_to_the_author(monkeypatch, tmp_path):
    class Mute(Policy):
        def answer(self, context, call):
            pass

    outcome = play("python", tmp_path, [TURNS[0], Act("recall", {})], named(Mute, monkeypatch))

    assert "not NoneType" in outcome.events(Incident)[0].text


def test_a_tool_in_another_shape_is_refused_at_start(monkeypatch):
    class Flat(Policy):
        def tools(self):
            return [{"name": "peek"}]

    with pytest.raises(SwememError, match=r"Flat\.tools must return"):
        Memory(named(Flat, monkeypatch)).completion("openai/loopback", [{"role": "user", "content": "Hello."}])


@pytest.mark.parametrize(("mode", "why"), [("no.such.Thing", "cannot import"), ("os.getcwd", "not a subclass")])
def test_a_wrong_path_is_refused_at_start(mode, why):
    with pytest.raises(SwememError, match=f"swemem.mode: .*{why}"):
        Memory({"mode": mode})
