import pytest

from swemem_plugin import SwememError
from swemem_plugin.cli.demo.provider import Provider
from swemem_plugin.memory.core.events import Compress
from swemem_plugin.runs.dataset.grpo import group_advantages, rollouts
from swemem_plugin.runs.dataset.source import Source, Tally
from tests.support.datasets import LENIENT, record
from tests.support.harnesses import essence, harnesses
from tests.support.models import FINISH, bash, compress, emit
from tests.support.saved_formats import harbor_trial, messages_row, openhands_row, write_rows
from tests.support.second_model import reach, second_model

BUDGET = 3_000
RULES = LENIENT.model_copy(update={"tau": 0.12, "min_span_steps": 3})
STEPS = [emit(100, seed) for seed in range(30)]
FLAWED = [*STEPS[:6], compress(2, 2), compress(9, 1), bash("ls"), bash("ls")]


def beside_a_plain_rollout(folder, turns, reward, other, **more):
    outcome = record(folder / "a", turns, {"budget": BUDGET}, reward=reward)
    record(folder / "b", [], {"budget": BUDGET}, reward=other)
    tally = Tally()
    return outcome, next(iter(rollouts(Source([folder]), RULES, tally, **more))), tally


def test_advantages_are_standardized_within_the_group():
    assert group_advantages([1, 0, 0, 0]) == pytest.approx([1.5, -0.5, -0.5, -0.5], abs=1e-4)


def test_a_pass_gives_no_credit_to_poor_invalid_or_repeated_steps(tmp_path):
    _, rollout, tally = beside_a_plain_rollout(tmp_path, FLAWED, 1, 0)
    assert tally.masked == {"short_range": 1, "invalid": 1, "repetitive": 1}
    assert rollout.advantage == pytest.approx(0.7071, abs=1e-3)
    assert sum(len(segment.targets) for segment in rollout.segments) == len(FLAWED) + 1 - 3


def test_a_pass_gives_no_credit_to_a_late_compression(tmp_path):
    def when_late(request):
        return compress(1, 10) if BUDGET - request.tokens < RULES.tau * BUDGET else next(steps)

    steps = iter(STEPS)
    _, _, tally = beside_a_plain_rollout(tmp_path, [when_late] * 22, 1, 0)
    assert tally.masked == {"late_compression": 1}


@pytest.mark.parametrize(("reward", "more"), [(0, {}), (1, {"credit_masks": False})])
def test_a_failure_and_plain_grpo_mask_nothing(tmp_path, reward, more):
    _, rollout, tally = beside_a_plain_rollout(tmp_path, FLAWED, reward, 1 - reward, **more)
    assert not tally.masked
    assert len(rollout.decisions) == len(FLAWED) + 1


def test_a_digest_after_an_ignored_reminder_is_an_overflow(tmp_path):
    outcome, rollout, _ = beside_a_plain_rollout(tmp_path, [*STEPS[:5], compress(1, 4), *STEPS[5:]], 1, 1)
    cut = next(event for event in outcome.events(Compress) if event.trigger == "forced")
    late = [r.call.at for r in outcome.run.requests() if r.call.at < cut.at and BUDGET - r.call.size < 0.12 * BUDGET]
    assert (rollout.reward, rollout.advantage < 0) == (0, True)
    assert [decision.call.at for decision in rollout.decisions] == late != []


def test_a_digest_after_one_sudden_output_is_only_a_boundary(tmp_path):
    def until_a_flood(request):
        if "emit 5000" in str(request.messages):
            return FINISH
        return next(steps) if BUDGET - request.tokens > 0.27 * BUDGET else emit(5_000)

    steps, turns = iter(STEPS), [until_a_flood] * 30
    outcome, rollout, tally = beside_a_plain_rollout(tmp_path, turns, 1, 0)
    assert [(event.trigger, event.reminded) for event in outcome.events(Compress)] == [("forced", False)]
    assert (rollout.reward, len(rollout.segments)) == (1, 2)
    assert not tally.masked


def test_uniform_groups_and_monitor_runs_are_left_out(tmp_path):
    for folder, rewards in {"a": (1, 0, 1), "b": (1, 0, 0)}.items():
        for instance, reward in zip(("easy", "hard", "mixed"), rewards, strict=True):
            record(tmp_path / folder, [], {}, instance=instance, reward=reward)
    with Provider(second_model) as small:
        record(tmp_path / "c", [], {"mode": "monitor", "summarizer": reach(small)}, instance="hard", reward=1)
    record(tmp_path / "d", [], {"mode": "digest"}, instance="easy", reward=0)
    record(tmp_path / "e", [], {"budget": BUDGET}, instance="easy", reward=0)
    tally = Tally()
    assert [one.instance_id for one in rollouts(Source([tmp_path]), RULES, tally)] == ["mixed", "mixed"]
    assert sorted(tally.left_out.values()) == [1, 6]
    with pytest.raises(SwememError, match="--unlabelled"):
        list(rollouts(Source([tmp_path], unlabelled=True), RULES, tally))


@harnesses("sweagent")
def test_rollouts_whose_outputs_the_harness_masked_are_trained_as_they_were_seen(harness, tmp_path):
    processors = {"history_processors": [{"type": "last_n_observations", "n": 1}]}
    sent = record(tmp_path / "0", STEPS[:3], harness=harness, reward=0, agent=processors).provider.received
    record(tmp_path / "1", STEPS[:3], harness=harness, reward=1, agent=processors)
    failed = next(rollouts(Source([tmp_path]), RULES, Tally()))
    prompts = [segment.messages[:place] for segment in failed.segments for place in segment.targets]
    assert len(failed.segments) > 1 and [*map(essence, prompts)] == [essence(request.messages) for request in sent]


@pytest.mark.parametrize("form", ["messages", "openhands", "harbor"])
def test_each_rollout_is_taken_once_however_many_share_its_file(tmp_path, form):
    results = [("a", 1), ("b", 0), ("easy", 1), ("a", 0), ("b", 1), ("easy", 1), ("a", 0)]
    if form == "harbor":
        for job, (instance, reward) in enumerate(results):
            harbor_trial(tmp_path / str(job), instance, reward)
    elif form == "openhands":
        rows = [openhands_row(instance, report={"resolved": bool(reward)}) for instance, reward in results]
        write_rows(tmp_path / "output.jsonl", [*rows, "{cut"])
    else:
        rows = [messages_row(instance, reward=reward) for instance, reward in results]
        write_rows(tmp_path / "runs.jsonl", [*rows, "{cut"])
    tally = Tally()
    found = [(one.instance_id, round(one.advantage, 2)) for one in rollouts(Source([tmp_path]), RULES, tally)]
    assert sorted(found) == [("a", -0.58), ("a", -0.58), ("a", 1.15), ("b", -0.71), ("b", 0.71)]
    assert (tally.read, tally.unreadable) == (7, form != "harbor")
