"""Trained tokens a second: our trainers, against stock TRL on the same rows and on a row for each step.

    python -m benchmarks.train_speed CORPUS

The data is the middle run, by steps, of each of mini-swe-agent's folders under CORPUS/long, replayed in digest mode at
a budget of 32,768. The weights are random: a LoRA on the shape of Qwen3-4B where there is a GPU, and otherwise one
small layer, timed in CPU seconds. Only the training loop is timed. A row for each step is timed on every tenth row.
"""

import io
import sys
import tempfile
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import huggingface_hub.constants
import torch
from accelerate.utils import release_memory
from datasets import Dataset
from transformers import Trainer
from trl import SFTConfig, SFTTrainer

from benchmarks.train_memory import save_shape
from swemem_plugin.memory.core.messages import full_text
from swemem_plugin.memory.settings import Settings
from swemem_plugin.runs.dataset.decisions import read_decisions
from swemem_plugin.runs.dataset.segments import split
from swemem_plugin.runs.dataset.tokens import token_rows
from swemem_plugin.runs.readers import find_trajectories, read_runs
from swemem_plugin.runs.replay.playback import replayed
from swemem_plugin.runs.train.grpo import grpo_stages, rollout_entry
from swemem_plugin.runs.train.job import TrainingJob, run
from swemem_plugin.runs.train.models import load_model
from swemem_plugin.runs.train.objective import trained_tokens
from swemem_plugin.runs.train.settings import GrpoSettings, SftSettings
from swemem_plugin.runs.train.sft import row_entry, sft_stages
from tests.support.tiny_models import byte_tokenizer, save_tiny_model

huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True
GPU = torch.cuda.is_available()
EVERY = 10
SFT = SftSettings.load(values=[("lora", 16 if GPU else None), ("stage1.epochs", 1)])
GRPO = GrpoSettings.load(values=[("lora", SFT.lora)])


def has_no_runaway_reply(one):
    """Some recorded replies run to 280,000 characters, and make a row that is too long to train."""
    return all(len(full_text(one.history[at])) < 30_000 for at in one.replies)


def middle_runs(corpus):
    for folder in sorted((corpus / "long").glob("mini*")):
        runs = filter(has_no_runaway_reply, read_runs(find_trajectories([folder]), print))
        runs = sorted(runs, key=lambda one: len(one.replies))
        yield replayed(runs[len(runs) // 2], Settings(mode="digest", budget=32_768))


def our_sft(model, out, rows):
    run(
        TrainingJob(model, out, SFT),
        sft_stages(SFT),
        lambda *_: [row_entry("stage1", "one", "corpus", row) for row in rows],
    )


def our_grpo(model, out, rows):
    segments = [
        {"input_ids": row.input_ids, "labels": row.labels, "old_logprobs": [-8.0] * trained_tokens(row.labels)}
        for row in rows
    ]
    rollout = {"advantage": 1.0, "segments": segments}
    run(TrainingJob(model, out, GRPO), grpo_stages(GRPO), lambda *_: [rollout_entry("one", "corpus", rollout)])


def stock(model, out, rows):
    """TRL's defaults, but for whole rows, one at a time, on weights loaded as ours are."""
    batch = {"per_device_train_batch_size": 1, "gradient_accumulation_steps": len(rows), "num_train_epochs": 1}
    args = SFTConfig(str(out), max_length=None, bf16=GPU, use_cpu=not GPU, save_strategy="no", **batch)
    table = Dataset.from_list([{"input_ids": row.input_ids, "labels": row.labels} for row in rows])
    SFTTrainer(load_model(model, SFT, bf16=GPU), args, train_dataset=table).train()


def seconds(trainer, model, rows):
    clock, train, taken = time.perf_counter if GPU else time.process_time, Trainer.train, []

    def timed(*arguments, **options):
        began = clock()
        train(*arguments, **options)
        taken.append(clock() - began)

    with tempfile.TemporaryDirectory() as out, patch.object(Trainer, "train", timed):
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            trainer(model, Path(out), rows)
        release_memory()
    return sum(taken)


def main(corpus, folder):
    runs = [read_decisions(one) for one in middle_runs(corpus)]
    texts = [full_text(message) for one, _ in runs for message in one.history]
    tokenizer = byte_tokenizer().train_new_from_iterator(texts, 4_096, show_progress=False)
    by_segment = [row for one, decisions in runs for row in token_rows(split(decisions), tokenizer)]
    steps = [split([decision]) for one, decisions in runs for decision in decisions]
    by_step = [row for segments in steps[EVERY // 2 :: EVERY] for row in token_rows(segments, tokenizer)]
    trained = sum(trained_tokens(row.labels) for row in by_segment)
    lengths = [len(row.input_ids) for row in by_segment]
    assert max(lengths) <= 65_536, "our trainers would leave a row out, and seem faster"
    print(
        f"{len(steps)} steps in {len(lengths)} rows of {min(lengths):,} to {max(lengths):,} tokens; {trained:,} trained"
    )

    small = {"num_hidden_layers": 1, "num_attention_heads": 1}
    model = save_shape(folder, "Qwen3-4B", tokenizer) if GPU else save_tiny_model(folder, tokenizer, **small)
    for trainer in (stock, our_sft, our_grpo):
        seconds(trainer, model, by_step[:1])  # Kernels are compiled at first use.
    per_step = trained / (seconds(stock, model, by_step) * len(steps) / len(by_step))
    same_rows = trained / seconds(stock, model, by_segment)
    print(f"stock TRL: {per_step:,.0f} with a row for each step, {same_rows:,.0f} on our rows", flush=True)
    for name, trainer in {"sft": our_sft, "grpo": our_grpo}.items():
        rate = trained / seconds(trainer, model, by_segment)
        print(f"{name}: {rate:,.0f}, which is {rate / per_step:.1f} and {rate / same_rows:.2f} times those", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
