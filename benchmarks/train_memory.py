"""Peak memory and time for a row of 32,768 tokens, all of them trained, with Qwen3's vocabulary and random weights.

    python -m benchmarks.train_memory

On a GPU, which must have 80 GB, the model has the shape of Qwen3-4B and takes two steps, so that the optimizer's state
is included. On a CPU it has one small layer, and the figure is the whole process's peak so far.
"""

import random
import resource
import shutil
import tempfile
from pathlib import Path

import torch

from swemem_plugin.runs.dataset.tokens import IGNORED, TokenRow
from swemem_plugin.runs.train.grpo import grpo_stages, rollout_entry
from swemem_plugin.runs.train.job import TrainingJob, run
from swemem_plugin.runs.train.settings import GrpoSettings, SftSettings
from swemem_plugin.runs.train.sft import row_entry, sft_stages
from tests.support.tiny_models import save_qwen3_4b_shape, save_tiny_model

GPU = torch.cuda.is_available()
LENGTH, VOCABULARY, STEPS = 32_768, 151_936, 2 if GPU else 1
IDS = random.Random(0).choices(range(VOCABULARY), k=LENGTH)
SEGMENT = {"input_ids": IDS, "labels": [IGNORED, *IDS[1:]], "old_logprobs": [-12.0] * (LENGTH - 1)}
TRAINERS = {
    "stage1": (SftSettings, sft_stages, row_entry("stage1", "one", "random", TokenRow(IDS, IDS))),
    "grpo": (GrpoSettings, grpo_stages, rollout_entry("one", "random", {"advantage": 1.0, "segments": [SEGMENT]})),
}


def take_peak():
    if not GPU:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    peak = torch.cuda.max_memory_allocated() / 2**30
    torch.cuda.reset_peak_memory_stats()
    return peak


def measure(model, out, stage, lora):
    kind, stages, record = TRAINERS[stage]
    settings = kind.load(values=[("lora", lora), (f"{stage}.epochs", STEPS)])
    take_peak()
    report = run(TrainingJob(model, out, settings, say=lambda line: None), stages(settings), lambda *_: [record])
    shutil.rmtree(out)
    seconds, weights = report.stages[stage].history[-1]["train_runtime"] / STEPS, f"LoRA {lora}" if lora else "full"
    return f"{settings.name}, {weights}: {take_peak():.1f} GiB, {seconds:.1f} s a row"


def main(folder):
    small = {"vocab_size": VOCABULARY, "num_hidden_layers": 1, "num_attention_heads": 1}
    model = save_qwen3_4b_shape(folder / "model") if GPU else save_tiny_model(folder / "model", **small)
    print(f"This row's logits would take {LENGTH * VOCABULARY * 4 / 2**30:.1f} GiB")
    for lora in (16, None) if GPU else (None,):
        for stage in TRAINERS:
            print(measure(model, folder / "out", stage, lora), flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
