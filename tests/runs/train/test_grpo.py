import json
import subprocess
import sys

import pytest

pytest.importorskip("torch")

import torch
from transformers import AutoModelForCausalLM

from tests.runs.train.rollouts import PLAIN_DESCENT, sample_rollouts, token_logprobs, train, weights
from tests.support.tiny_models import save_tiny_model


def naive_loss(model, rollouts):
    """Eq. 3 and 4, token by token."""
    total = 0
    for rollout in rollouts:
        advantage, objectives = rollout["advantage"], []
        for segment in rollout["segments"]:
            for new, old in zip(token_logprobs(model, segment), segment["old_logprobs"], strict=True):
                ratio = (new - old).exp()
                objectives.append(min(ratio * advantage, ratio.clamp(1 - 0.2, 1 + 0.27) * advantage))
        if objectives:
            total += sum(objectives) / len(objectives)
    return -total / len(rollouts)


def largest_error(model_folder, out, rollouts, steps=1, rate=1):
    """Between the trainer's weights and those after plain descent on the naive loss."""
    model = AutoModelForCausalLM.from_pretrained(model_folder)
    optimizer = torch.optim.SGD(model.parameters(), lr=rate)
    for _ in range(steps):
        optimizer.zero_grad()
        naive_loss(model, rollouts).backward()
        optimizer.step()
    before, after, expected = weights(model_folder), weights(out), model.state_dict()
    assert max((before[name] - after[name]).abs().max() for name in after) > 1e-3
    return max((expected[name] - after[name]).abs().max().item() for name in after)


@pytest.mark.parametrize("rows_per_pass", [1, 4])
def test_gradient_is_that_of_eq_3_and_4(tiny_model, tmp_path, rows_per_pass):
    rollouts = sample_rollouts(tiny_model, noise=0.3)
    report = train(tiny_model, tmp_path, rollouts, {**PLAIN_DESCENT, "rows_per_pass": rows_per_pass})

    assert largest_error(tiny_model, tmp_path, rollouts) < 1e-5
    step = report.stages["grpo"].history[0]
    assert step["clip/low"] > 0.03 and step["clip/high"] > 0.03
    assert step["loss"] == pytest.approx(naive_loss(AutoModelForCausalLM.from_pretrained(tiny_model), rollouts).item())


def test_gradient_and_first_pass_in_two_processes(tiny_model, tmp_path):
    """Eleven rows leave one process idle in the last pass."""
    sampled, bare = sample_rollouts(tiny_model, noise=0.3), sample_rollouts(tiny_model, noise=None)
    jobs = [
        (tiny_model, str(tmp_path / "sampled"), sampled, PLAIN_DESCENT),
        (tiny_model, str(tmp_path / "bare"), bare, {**PLAIN_DESCENT, "grpo.epochs": 2}),
    ]
    (tmp_path / "jobs.json").write_text(json.dumps(jobs))
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    subprocess.run([sys.executable, *torchrun, "-m", "tests.runs.train.rollouts", tmp_path / "jobs.json"], check=True)

    assert largest_error(tiny_model, tmp_path / "sampled", sampled) < 1e-5
    assert largest_error(tiny_model, tmp_path / "bare", sample_rollouts(tiny_model, noise=0), steps=2) < 1e-5


def test_gradient_of_a_model_that_scales_its_logits(tmp_path):
    model = save_tiny_model(tmp_path / "granite", kind="granite", logits_scaling=4.0)
    rollouts = sample_rollouts(model, noise=0.3)
    train(model, tmp_path / "out", rollouts, PLAIN_DESCENT)
    assert largest_error(model, tmp_path / "out", rollouts) < 1e-5


def test_without_saved_logprobs_the_old_policy_is_the_starting_model(tiny_model, tmp_path):
    report = train(tiny_model, tmp_path, sample_rollouts(tiny_model, noise=None), {**PLAIN_DESCENT, "grpo.epochs": 3})

    assert largest_error(tiny_model, tmp_path, sample_rollouts(tiny_model, noise=0), steps=3) < 1e-5
    first, _, third = report.stages["grpo"].history[:3]
    assert first["ratio/outside"] == 0 and third["clip/high"] > 0


def test_plain_grpo_averages_each_segment_as_a_sample(tiny_model, tmp_path):
    rollouts = sample_rollouts(tiny_model, noise=0.3)
    train(tiny_model, tmp_path, rollouts, {**PLAIN_DESCENT, "grpo.average": "segment"})
    apart = [{**rollout, "segments": [segment]} for rollout in rollouts for segment in rollout["segments"]]
    assert largest_error(tiny_model, tmp_path, apart) < 1e-5


@pytest.mark.parametrize(
    ("noise", "values", "warning"),
    [(0.01, {}, None), (0.5, {}, "before any update"), (0.01, {**PLAIN_DESCENT, "grpo.epochs": 4}, "updates. Roll")],
)
def test_says_when_rollouts_are_stale(tiny_model, tmp_path, noise, values, warning):
    notes = train(tiny_model, tmp_path, sample_rollouts(tiny_model, noise), values).notes
    assert [warning in note for note in notes if "too stale" in note] == ([True] if warning else [])


def test_validation_objective_rises_on_rollouts_like_the_trained_ones(tiny_model, tmp_path):
    rollouts = sample_rollouts(tiny_model, noise=None)
    copies = [{**rollout, "instance": f"copy-{number}"} for number in range(10) for rollout in rollouts]
    report = train(tiny_model, tmp_path, copies, {"grpo.learning_rate": 1e-3})

    (_, before), (_, after) = report.stages["grpo"].curve
    assert before == pytest.approx((1.3 - 0.7 - 1.1 + 0.4 - 0.8) / 6)
    assert after > before + 0.01
