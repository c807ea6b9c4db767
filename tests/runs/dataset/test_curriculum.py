import pytest

from swemem_plugin import SwememError
from swemem_plugin.cli.demo.provider import Provider, Rejected
from swemem_plugin.memory.settings.second_model import SummarizerSettings
from swemem_plugin.runs.dataset.curriculum import stage_two
from swemem_plugin.runs.dataset.source import Source, Tally
from tests.support.datasets import LENIENT, record
from tests.support.models import bash, compress, emit
from tests.support.second_model import asked, reach, steps_in

STEPS = [emit(100, seed) for seed in range(30)]


def add(folder, instance, *, proactive):
    def when_reminded(request):
        return compress(1, 10, instance) if "running low" in request.messages[-1]["content"] else next(steps)

    steps = iter(STEPS)
    turns = [*STEPS[:4], compress(1, 3, instance), bash("ls")] if proactive else [when_reminded] * 20
    record(folder, turns, {"budget": 3_000}, instance=instance, reward=1)


def judge(request):
    verdict = "**Verdict:** fail" if "poor" in asked(request) else "Verdict: pass"
    return {"content": "Hmm." if "baffling" in asked(request) else f"It may pass or fail.\n{verdict}"}


def chosen(folder, provider, tally):
    return [
        one.instance_id for one in stage_two(Source([folder]), LENIENT, SummarizerSettings(**reach(provider)), tally)
    ]


def test_proactive_runs_are_matched_by_as_many_budget_driven_problems(tmp_path):
    for instance in ("early-1", "early-2", "early-poor", "early-baffling"):
        add(tmp_path, instance, proactive=True)
    for instance in ("late-1", "late-2", "late-3", "late-poor-1", "late-poor-2", "late-poor-3"):
        add(tmp_path, instance, proactive=False)
    record(tmp_path, [], {}, instance="never", reward=1)
    tally = Tally()
    with Provider(judge) as provider:
        first = chosen(tmp_path, provider, tally)
        calls = len(provider.received)
        assert (chosen(tmp_path, provider, Tally()), len(provider.received)) == (first, calls)
    assert first[:2] == ["early-1", "early-2"]
    assert len(first) == 4 and set(first[2:]) < {"late-1", "late-2", "late-3"}
    assert tally.lines()[0] == "Runs: 4 kept of 11"
    assert tally.left_out["that failed the proactive rubric (model-labelled by openai/small)"] == 1
    assert any("reuse rubric" in reason for reason in tally.left_out)
    for request in provider.received:
        assert steps_in(request) == [1, 2, 3, 4] if "early" in asked(request) else min(steps_in(request)) > 10


def test_a_judge_that_is_down_fails_no_run(tmp_path):
    def down(request):
        raise Rejected("down", 503)

    add(tmp_path, "early", proactive=True)
    with Provider(down) as provider, pytest.raises(SwememError, match="The judge gave no answer"):
        chosen(tmp_path, provider, Tally())
