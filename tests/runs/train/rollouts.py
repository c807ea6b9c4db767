"""Token rollouts for the GRPO tests. As a script, it trains on them, for torchrun."""

import json
import random
import sys
from pathlib import Path

import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM

from swemem_plugin.runs.train.grpo import grpo_stages, rollout_entry
from swemem_plugin.runs.train.job import TrainingJob, run
from swemem_plugin.runs.train.settings import GrpoSettings

PLAIN_DESCENT = {"grpo.learning_rate": 1, "trainer.optim": "sgd", "trainer.max_grad_norm": 0}
"""With these, a step subtracts exactly the gradient."""


def token_logprobs(model, segment):
    """Of the trained tokens, from the model's own full logits."""
    ids = segment["input_ids"]
    table = model(torch.tensor([ids])).logits[0].log_softmax(-1)
    return [table[at - 1, ids[at]] for at, label in enumerate(segment["labels"]) if label != -100]


def sample_rollouts(model_folder, noise):
    """Six uneven rollouts, the third fully masked. With `noise`, they carry log-probs that are that far off."""
    rng, model = random.Random(0), AutoModelForCausalLM.from_pretrained(model_folder)
    gauss, rollouts = random.Random(1).gauss, []
    for number, (segment_count, advantage) in enumerate(
        [(1, 1.3), (4, -0.7), (2, 0.9), (3, -1.1), (2, 0.4), (1, -0.8)]
    ):
        segments = []
        for _ in range(segment_count):
            ids = [rng.randrange(256) for _ in range(rng.randint(8, 40))]
            labels = [token if at > 3 and number != 2 and rng.random() < 0.6 else -100 for at, token in enumerate(ids)]
            segment = {"input_ids": ids, "labels": labels}
            exact = token_logprobs(model, segment) if noise is not None else []
            segments.append({**segment, "old_logprobs": [value.item() + gauss(0, noise) for value in exact]})
        rollouts.append({"instance": f"instance-{number // 2}", "advantage": advantage, "segments": segments})
    return rollouts


def train(model_folder, out, rollouts, values, **job):
    settings = GrpoSettings.load(values=values.items())
    records = [rollout_entry(rollout["instance"], "memory", rollout) for rollout in rollouts]
    return run(TrainingJob(model_folder, Path(out), settings, **job), grpo_stages(settings), lambda *_: records)


def weights(folder):
    return load_file(next(Path(folder).glob("*.safetensors")))


if __name__ == "__main__":
    for arguments in json.loads(Path(sys.argv[1]).read_text()):
        train(*arguments)
