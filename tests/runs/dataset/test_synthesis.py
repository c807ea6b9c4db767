import json
import threading
from itertools import count

import pytest

from swemem_plugin import SwememError
from swemem_plugin.cli.demo.provider import Provider, Rejected
from swemem_plugin.memory.core.events import Compress
from swemem_plugin.memory.core.messages import calls_of
from swemem_plugin.runs.dataset.comem import ExampleSettings, comem_examples
from swemem_plugin.runs.dataset.source import Source, Tally
from swemem_plugin.runs.labels import Labels
from swemem_plugin.runs.readers import read_file, read_runs
from tests.support.datasets import record, swemem, trained
from tests.support.harnesses import AGENT_KEY, harnesses
from tests.support.models import bash, emit, filler
from tests.support.recordings import messages_of, step
from tests.support.saved_formats import (
    agent_step,
    atif,
    harbor_trial,
    messages_row,
    openhands_row,
    openhands_step,
    write_rows,
)
from tests.support.second_model import PATIENCE, asked, second_model

STEPS = [emit(230, seed) for seed in range(24)]
KEY = "sk-second-secret"


def synthesize(folder, provider, *more, model="openai/small"):
    early = ["--set=monitor.pressure_from=0.4", "--set=monitor.pressure_certain=0.4", "--set=summarizer.retries=0"]
    reach = ["--model", model, "--api-base", provider.url, f"--set=summarizer.api_key={KEY}"]
    return swemem("synthesize", folder / "runs", "--out", folder / "new", "--budget", 4_000, *reach, *early, *more)


def written(folder):
    return sorted((folder / "new").rglob("*.traj*"))


@harnesses("mini", "mini-text", "mini-responses", "sweagent", "sweagent-thought")
def test_a_recorded_run_gains_compress_calls_and_keeps_its_label(harness, tmp_path):
    original = record(tmp_path / "runs" / "r1", STEPS, harness=harness, reward=1)
    record(tmp_path / "runs" / "r2", [], harness=harness, reward=0)
    before = original.path.read_bytes()
    with Provider(second_model) as small:
        synthesize(tmp_path, small)
    [path] = written(tmp_path)
    [run] = read_file(path)
    assert path == tmp_path / "new" / "r1" / original.path.name
    assert (run.retrofitted, run.harness, run.history) == (True, original.run.harness, original.run.history)
    assert Labels([tmp_path / "new"]).reward(run) == 1
    assert original.path.read_bytes() == before
    assert sum(bool(decision.compression) for decision in trained(path)[0].decisions) >= 2
    saved = "".join(file.read_text() for file in (tmp_path / "new").rglob("*") if file.is_file())
    assert not any(secret in saved for secret in (AGENT_KEY, KEY, small.url))


@pytest.mark.parametrize("kind", ["messages", "harbor", "openhands"])
def test_each_row_or_trial_gets_a_file_with_its_own_label(kind, tmp_path):
    outputs = {f"cat {number}": filler(230, number) for number in range(12)}
    rollouts = [("a-1", True), ("a-1", False), ("a-2", True)]
    if kind == "harbor":
        steps = [agent_step(number, *one) for number, one in enumerate(outputs.items(), 1)]
        for number, (task, passed) in enumerate(rollouts):  # With no schemas, as Claude Code's.
            harbor_trial(tmp_path / "runs" / str(number), task, int(passed), atif(steps, agent={"name": "claude-code"}))
    elif kind == "openhands":
        events = [event for command in outputs for event in openhands_step(f"reply to {command}", command)]
        events = [event | {"content": filler(230)} if "observation" in event else event for event in events]
        rows = [openhands_row(task, events, report={"resolved": passed}) for task, passed in rollouts]
        write_rows(tmp_path / "runs" / "output.jsonl", rows)
    else:
        messages = messages_of([step(*one) for one in outputs.items()])
        rows = [{"instance_id": task, "messages": messages, "resolved": passed} for task, passed in rollouts]
        write_rows(tmp_path / "runs" / "train.jsonl", rows)
    with Provider(second_model) as small:
        assert "Wrote 2 runs" in synthesize(tmp_path, small)
        printed = synthesize(tmp_path, small, "--failed")
    assert "2 written before" in printed
    assert "Wrote 1 run " in printed
    labels, runs = Labels([tmp_path / "new"]), list(read_runs(tmp_path / "new"))
    assert [(run.instance_id, labels.reward(run)) for run in runs] == rollouts
    one, tally = trained(runs[0].path)
    assert one.run.as_text == next(read_runs(tmp_path / "runs")).as_text
    assert any(decision.compression for decision in one.decisions)
    assert "invalid" not in tally.masked


def test_the_rows_hold_nothing_that_the_paper_s_do_not(tmp_path):
    record(tmp_path / "runs", [bash("echo 1 > made.py"), *STEPS], reward=1)
    with Provider(second_model) as small:
        synthesize(tmp_path, small)
    swemem("export", tmp_path / "new", "--out", out := tmp_path / "rows.jsonl")
    assert "<memory_summary" in out.read_text()
    assert not any(ours in out.read_text() for ours in ("recall", "workspace_changes", '"keep"'))


def test_an_export_s_rows_keep_their_weights_and_are_not_compressed_twice(tmp_path):
    record(tmp_path / "old", STEPS[:2], {"budget": 4_000}, reward=1)
    swemem("export", tmp_path / "old", "--out", tmp_path / "runs" / "ours.jsonl")
    row = messages_row()
    row["messages"][2]["weight"] = 0
    write_rows(tmp_path / "runs" / "plain.jsonl", [row])
    with Provider(second_model) as small:
        assert "1 made with the plugin" in synthesize(tmp_path, small)
    assert trained(tmp_path / "new")[1].masked == {"only_context": 1}


def test_a_retrofitted_run_does_not_pass_for_a_live_one(tmp_path):
    record(tmp_path / "runs", STEPS[:2], reward=1)
    with Provider(second_model) as small:
        synthesize(tmp_path, small)
    assert "added after the run" in swemem("show", tmp_path / "new")
    report = json.loads(swemem("report", tmp_path / "runs", tmp_path / "new", "--json"))
    assert [arm["mode"] for arm in report["arms"]] == [None]
    assert "Synthesized runs are left out" in report["warnings"][0]


def test_an_action_whose_evidence_the_summary_lost_is_masked(tmp_path):
    turns = [bash("ls"), *STEPS, bash("grep secret_helper_name .")]
    record(tmp_path / "runs", turns, outputs={"ls": "secret_helper_name"})
    with Provider(second_model) as small:
        synthesize(tmp_path, small)
    assert trained(tmp_path / "new")[1].masked == {"blind": 1}


def test_useless_answers_are_counted_and_the_digest_takes_over(tmp_path):
    record(tmp_path / "runs", STEPS)
    with Provider(lambda request: {"content": "No."}) as small:
        printed = synthesize(tmp_path, small)
    assert "Wrote 1 run with 0 compressions" in printed
    assert printed.count("Answers that were of no use") == 1


def test_a_failing_server_leaves_the_run_for_next_time_and_nothing_is_asked_twice(tmp_path):
    def fails_once(request):
        if next(calls) == 1:
            raise Rejected("down", 503)
        return second_model(request)

    calls = count()
    record(tmp_path / "runs", STEPS)
    with Provider(fails_once) as small:
        with pytest.raises(SwememError, match="1 run unfinished"):
            synthesize(tmp_path, small)
        assert not written(tmp_path)
        synthesize(tmp_path, small)
        assert "1 written before" in synthesize(tmp_path, small)
    prompts = list(map(asked, small.answered))
    assert len(prompts) == len(set(prompts)) >= 2
    events = read_file(*written(tmp_path))[0].journal.events
    assert {event.trigger for event in events if isinstance(event, Compress)} == {"pressure"}


def test_the_cost_limit_stops_it_within_a_call_and_a_second_start_finishes(tmp_path):
    for instance in "abc":
        record(tmp_path / "runs", STEPS, instance=instance)
    with Provider(second_model) as small:
        with pytest.raises(SwememError, match="3 runs unfinished"):
            synthesize(tmp_path, small, "--cost-limit=1e-9", "--set=summarizer.concurrency=1", model="openai/gpt-4o")
        assert len(small.received) == 1
        synthesize(tmp_path, small, model="openai/gpt-4o")
    assert len(written(tmp_path)) == 3


def test_runs_are_worked_on_at_once(tmp_path):
    def together(request):
        barrier.wait(PATIENCE)
        return second_model(request)

    barrier = threading.Barrier(3)
    for instance in "abc":
        record(tmp_path / "runs", STEPS[:12], instance=instance)
    with Provider(together) as small:
        assert "Wrote 3 runs with 3 compressions" in synthesize(tmp_path, small)


def test_nothing_is_mixed_or_overwritten(tmp_path):
    record(tmp_path / "runs", STEPS[:2])
    with Provider(second_model) as small:
        synthesize(tmp_path, small)
        with pytest.raises(SwememError, match="other runs or settings"):
            synthesize(tmp_path, small, "--mode=background")
        with pytest.raises(SwememError, match="among the recorded runs"):
            synthesize(tmp_path, small, "--out", tmp_path / "runs" / "new")
        with pytest.raises(SwememError, match="not an empty folder"):
            synthesize(tmp_path, small, "--out", tmp_path)


def test_teacher_summaries_come_with_the_prompts_that_the_teacher_was_sent(tmp_path):
    record(tmp_path / "runs", STEPS)
    with Provider(second_model) as small:
        synthesize(tmp_path, small, "--mode=background")
    examples = list(comem_examples(Source([tmp_path / "new"], unlabelled=True), ExampleSettings(), Tally()))
    assert len(examples) >= 2
    for example, request in zip(examples, small.received, strict=False):
        assert (example.prompt, example.teacher) == (request.messages, second_model(request)["content"])
        assert calls_of(example.reference)[0].name == "bash"

    out = tmp_path / "warm.jsonl"
    swemem("export", tmp_path / "new", "--data=summarizer", "--unlabelled", "--out", out)
    replies = [json.loads(line)["messages"][-1] for line in out.read_text().splitlines()]
    assert replies == [{"role": "assistant", "content": example.teacher, "weight": 1} for example in examples]
