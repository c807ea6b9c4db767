"""Does Memory-aware GRPO learn? A small-scale check on a random two-layer model, with shuffled rewards as the control.

    python -m benchmarks.learning.grpo

A log holds one fact among noise. The model writes a one-token note, the log is replaced by that note, and the model
must then state the fact. Only the answer is rewarded, so the note improves only if credit reaches the first segment.
With a useless note, the best reward is 0.25.
Each round samples fresh rollouts from the last round's saved model, and trains on them once.
"""

import random
import statistics
import tempfile
from pathlib import Path

import torch
from tokenizers import Tokenizer, models
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast

from benchmarks.learning.shared import draw, quietly
from swemem_plugin.runs.dataset.grpo import group_advantages
from swemem_plugin.runs.dataset.tokens import IGNORED
from swemem_plugin.runs.train.grpo import grpo_stages, rollout_entry
from swemem_plugin.runs.train.job import TrainingJob, run
from swemem_plugin.runs.train.settings import GrpoSettings
from tests.support.tiny_models import save_tiny_model

FACTS, NOISE, (WRITE_NOTE, ANSWER, PAD) = range(4), range(4, 8), (8, 9, 10)
LOG_LENGTH, PROBLEMS, GROUP, ROUNDS, SEEDS = 6, 64, 8, 24, 3
SHAPE = {"initializer_range": 0.1}
SETTINGS = {
    "grpo.learning_rate": 3e-3,
    "grpo.batch_size": 128,
    "rows_per_pass": 128,
    "gradient_checkpointing": False,
    "checkpoint_every": 100,
    "validation": 0,
}


@torch.no_grad()
def sample(model, prompts):
    """One segment for each prompt: a sampled token, with the sampler's log-prob."""
    policy = torch.distributions.Categorical(logits=model(torch.tensor(prompts)).logits[:, -1])
    tokens = policy.sample()
    return [
        {"input_ids": [*prompt, token], "labels": [IGNORED] * len(prompt) + [token], "old_logprobs": [logprob]}
        for prompt, token, logprob in zip(prompts, tokens.tolist(), policy.log_prob(tokens).tolist(), strict=True)
    ]


def roll_out(folder, rng):
    """Each rollout's two segments, and its reward. A problem's rollouts are adjacent."""
    model, facts, logs = AutoModelForCausalLM.from_pretrained(folder), [], []
    for _ in range(PROBLEMS):
        fact, log = rng.choice(FACTS), rng.choices(NOISE, k=LOG_LENGTH)
        log[rng.randrange(LOG_LENGTH)] = fact
        facts += [fact] * GROUP
        logs += [[*log, WRITE_NOTE]] * GROUP
    notes = sample(model, logs)
    answers = sample(model, [[note["input_ids"][-1], ANSWER] for note in notes])
    rewards = [float(answer["input_ids"][-1] == fact) for answer, fact in zip(answers, facts, strict=True)]
    return list(zip(notes, answers, strict=True)), rewards


def records(rollouts, rewards):
    for start in range(0, len(rewards), GROUP):
        group = rewards[start : start + GROUP]
        if len(set(group)) > 1:
            for segments, advantage in zip(rollouts[start:], group_advantages(group), strict=False):
                yield rollout_entry(str(start), "memory task", {"advantage": advantage, "segments": list(segments)})


def learn(folder, seed, *, shuffled):
    """The mean reward of each round's fresh rollouts."""
    vocabulary = Tokenizer(models.WordLevel({str(token): token for token in range(PAD + 1)}))
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=vocabulary, pad_token=str(PAD))
    model, rng, curve = save_tiny_model(folder / "0", tokenizer, seed=seed, **SHAPE), random.Random(seed), []
    settings = GrpoSettings.load(values=SETTINGS.items())
    for finished in range(ROUNDS + 1):
        torch.manual_seed(rng.randrange(2**32))
        rollouts, rewards = roll_out(model, rng)
        curve.append((finished, statistics.fmean(rewards)))
        if shuffled:
            rng.shuffle(rewards)
        if finished < ROUNDS and (batch := list(records(rollouts, rewards))):
            out = folder / str(finished + 1)
            run(TrainingJob(model, out, settings), grpo_stages(settings), lambda *_, batch=batch: batch)
            model = str(out)
    return curve


def main():
    curves = {"true rewards": [], "shuffled rewards": []}
    for label, runs in curves.items():
        for seed in range(SEEDS):
            with tempfile.TemporaryDirectory() as folder, quietly():
                runs.append(learn(Path(folder), seed, shuffled=label.startswith("shuffled")))
            rewards = " ".join(f"{reward:.2f}" for _, reward in runs[-1][::4])
            print(f"{label}, seed {seed}: mean reward at every fourth round {rewards}", flush=True)
    draw("grpo", "round", "mean reward of fresh rollouts", curves)


if __name__ == "__main__":
    main()
