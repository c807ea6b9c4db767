"""Every exported prompt is the request that the provider received."""

import re

import pytest

from swemem_plugin.cli.demo.provider import Provider
from swemem_plugin.memory.core.events import Call, Compress, Tag
from swemem_plugin.memory.core.messages import calls_of, full_text
from swemem_plugin.runs.dataset.tool_mode import compress_call
from tests.support.datasets import LENIENT, read_rows, record, swemem, targets, trained
from tests.support.harnesses import both_harnesses, essence, harnesses
from tests.support.models import FINISH, bash, compress, emit, recall
from tests.support.second_model import reach, second_model

STEPS = [emit(230, seed) for seed in range(24)]
NO_MASKS = [f"--set=rules.{key}={value}" for key, value in LENIENT.model_dump().items()]


def exported(outcome):
    out = outcome.path.with_name("rows.jsonl")
    swemem("export", outcome.path, "--out", out, "--unlabelled", *NO_MASKS)
    return read_rows(out)


def tokens_left(text):
    return [int(count) for count in re.findall(r"(\d+) tokens left", text)]


def assert_sent(rows, requests):
    assert [essence(prompt) for prompt, _, _ in targets(rows)] == [essence(one.messages) for one in requests]
    assert [tools for _, tools, _ in targets(rows)] == [one.tools for one in requests]


@harnesses()
def test_tool_mode(harness, tmp_path):
    turns = [*STEPS[:5], compress(2, 4), recall(step_number=3), emit(3_000), compress(1, 6), *STEPS[5:]]
    outcome = record(tmp_path, turns, {"budget": 4_000}, harness=harness)
    triggers = [event.trigger for event in outcome.events(Compress)]
    assert triggers[:3] == ["agent", "agent", "forced"]
    rows = exported(outcome)
    assert_sent(rows, outcome.provider.received)
    assert len(rows) == len(triggers) + 1


@both_harnesses
@pytest.mark.parametrize("mode", ["digest", "background"])
def test_automatic_summaries_are_context_and_never_targets(harness, mode, tmp_path):
    with Provider(second_model) as small:
        settings = {"mode": mode, "budget": 3_000, "summarizer": reach(small), "background": {"lag": 1}}
        outcome = record(tmp_path, STEPS, settings, harness=harness)
    assert mode in {event.trigger for event in outcome.events(Compress)}
    rows = exported(outcome)
    assert_sent(rows, outcome.provider.received)
    assert [calls_of(reply)[0].arguments for _, _, reply in targets(rows)] == [s.arguments for s in [*STEPS, FINISH]]


@harnesses("mini", "mini-text", "sweagent", "sweagent-thought")
@pytest.mark.parametrize("ratio", [1.0, 1.3])
def test_a_monitors_run_equals_the_same_run_made_in_tool_mode(harness, ratio, tmp_path):
    agent = {"templates": {"system_template": "Commands:\n{{command_docs}}"}} if "sweagent" in harness else None
    common = {"harness": harness, "ratio": ratio, "agent": agent}
    with Provider(second_model) as small:
        monitor = {"pressure_from": 0.24, "pressure_certain": 0.24}
        settings = {"mode": "monitor", "budget": 4_000, "summarizer": reach(small), "monitor": monitor}
        monitored = record(tmp_path / "monitor", [bash("echo 1 > made.py"), *STEPS], settings, **common)
    made = {event.at: event for event in monitored.events(Compress)}
    assert len(made) >= 2
    assert all(event.changes for event in made.values())

    run, turns = monitored.run, []
    for at in run.replies:
        turns += [compress_call(made[at], as_text=run.as_text)] if at in made else []
        turns.append(run.history[at])
    live = record(tmp_path / "tool", turns, {"mode": "tool", "budget": 4_000}, **common)
    assert {event.trigger for event in live.events(Compress)} == {"agent"}
    assert any(tag.reminder for tag in live.events(Tag))
    rows = exported(monitored)
    if ratio == 1:
        assert_sent(rows, live.provider.received)
    else:  # The provider never counted these prompts, so its way of counting is taken from those that it did.
        ours, theirs = (
            str([prompt for prompt, _, _ in targets(rows)]),
            str([r.messages for r in live.provider.received]),
        )
        assert tokens_left(ours) == pytest.approx(tokens_left(theirs), abs=3)
    assert [full_text(reply) for _, _, reply in targets(rows)] == list(map(full_text, turns))


def test_a_monitors_call_past_the_budget_is_not_trained(tmp_path):
    with Provider(second_model) as small:
        monitor = {"pressure_from": 0, "pressure_certain": 0}
        settings = {"mode": "monitor", "budget": 3_000, "summarizer": reach(small), "monitor": monitor}
        outcome = record(tmp_path, STEPS[:13], settings)
    one, tally = trained(outcome.path)
    assert tally.masked["over_budget"] == len(outcome.events(Compress)) > 0
    assert all(decision.left >= 0 for decision in one.decisions)


@both_harnesses
def test_requests_after_a_malformed_reply_or_an_overflow(harness, tmp_path):
    turns = [*STEPS[:2], {"content": "No call."}, *STEPS[2:]]
    outcome = record(tmp_path, turns, {"mode": "digest"}, harness=harness, window=3_000, tell_window=False)
    assert any(call.refused for call in outcome.events(Call))
    answered = outcome.provider.answered
    assert_sent(exported(outcome), answered[:2] + answered[3:])


def test_a_clipped_reply_is_trained_as_it_was_written(tmp_path):
    script = "\n".join(f"echo {n * 7919 % 1000} {n * n}" for n in range(600))
    outcome = record(tmp_path, [bash(script)], {"budget": 4_000})
    rows = exported(outcome)
    assert_sent(rows, outcome.provider.received)
    assert calls_of(targets(rows)[0][2])[0].arguments == {"command": script}
    assert "clipped" in full_text(rows[1]["messages"][2])


@both_harnesses
def test_a_run_without_the_plugin_is_one_row(harness, tmp_path):
    outcome = record(tmp_path, STEPS[:4], harness=harness)
    [row] = exported(outcome)
    assert [essence(prompt) for prompt, _, _ in targets([row])] == [
        essence(r.messages) for r in outcome.provider.received
    ]
