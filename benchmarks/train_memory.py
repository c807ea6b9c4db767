"""The memory that `swemem train` estimates, against the peak that it then reaches.

    python -m benchmarks.train_memory [CASE...]

A case is TRAINER,MODEL,TOKENS and then any settings, as in `sft,Qwen3-4B,32768,lora=16`. With `gpu_gib`, torch's
allocator is held to that size, less CUDA's own share. `layers` cuts the model short. A GPU's cases need 80 GB.
Without one, the cases are small, and the peak is the process's resident memory.
The weights are random, in the shape of the real model, and every token is trained. Each case takes two steps of two
rows, so that gradients and Adam's state are there when a row is.
"""

import json
import os
import random
import resource
import subprocess
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from unittest.mock import patch

import torch
import yaml
from transformers import DynamicCache, Trainer

from swemem_plugin.cli.demo.provider import Provider
from swemem_plugin.memory.core import markers
from swemem_plugin.runs.dataset.comem import Example
from swemem_plugin.runs.dataset.tokens import IGNORED, TokenRow
from swemem_plugin.runs.train.estimate import GIB
from swemem_plugin.runs.train.grpo import grpo_stages, rollout_entry
from swemem_plugin.runs.train.job import TrainingJob, run
from swemem_plugin.runs.train.settings import ComemSettings, GrpoSettings, SftSettings
from swemem_plugin.runs.train.sft import row_entry, sft_stages
from swemem_plugin.runs.train.summarizer import SummarizerGRPO, example_entry, summarizer_stages
from tests.support.models import as_reply, bash
from tests.support.second_model import reach
from tests.support.tiny_models import byte_tokenizer, save_tiny_model

SIZES = "hidden_size intermediate_size num_hidden_layers num_attention_heads num_key_value_heads vocab_size".split()  # noqa: SIM905
TIED = {"tie_word_embeddings": True}
EXPERTS = {"kind": "qwen3_moe", "num_experts": 128, "num_experts_per_tok": 8, "moe_intermediate_size": 768}
SHAPES = {
    "SmolLM2-135M": ((576, 1536, 30, 9, 3, 49_152), {"kind": "llama", "head_dim": 64, **TIED}),
    "Qwen3-0.6B": ((1024, 3072, 28, 16, 8, 151_936), TIED),
    "Qwen3-1.7B": ((2048, 6144, 28, 16, 8, 151_936), TIED),
    "Qwen3-4B": ((2560, 9728, 36, 32, 8, 151_936), TIED),
    "Llama-3.1-8B": ((4096, 14_336, 32, 32, 8, 128_256), {"kind": "llama"}),
    "Qwen3-30B-A3B": ((2048, 6144, 48, 32, 4, 151_936), EXPERTS),
}
GPU = torch.cuda.is_available()
CPU_CASES = [
    "sft,SmolLM2-135M,256",
    "sft,Qwen3-0.6B,256,layers=2",
    "summarizer,Qwen3-0.6B,512,layers=1,lora=16,max_steps=1",
    "grpo,SmolLM2-135M,4096,layers=2,lora=16,max_steps=1",
]
GPU_CASES = [
    "sft,Qwen3-0.6B,16384",
    "grpo,Qwen3-1.7B,32768",
    "sft,Qwen3-4B,73728,gpu_gib=79",
    "sft,Qwen3-4B,73728,lora=16,gpu_gib=22",
    "grpo,Llama-3.1-8B,16384,lora=16",
    "summarizer,Qwen3-4B,32768,lora=16",
    "summarizer,Qwen3-1.7B,32768",
]
CUDA_GIB, SUMMARY_TOKENS = 0.75, 32


def save_shape(folder, name, tokenizer=None, layers=None):
    sizes, others = SHAPES[name]
    shape = (
        {"head_dim": 128}
        | dict(zip(SIZES, sizes, strict=True))
        | others
        | ({"num_hidden_layers": layers} if layers else {})
    )
    with torch.device("cuda" if GPU else "cpu"):
        return save_tiny_model(folder, tokenizer, dtype="bfloat16", max_position_embeddings=262_144, **shape)


def job_parts(trainer, tokens, values, agent):
    """The settings, stages and records."""
    ids = random.Random(0).choices(range(256), k=tokens)
    if trainer == "sft":
        settings = SftSettings.load(values=[("stage1.epochs", 2), ("stage1.batch_size", 2), *values])
        return settings, sft_stages(settings), [row_entry("stage1", "one", "random", TokenRow(ids, ids))] * 2
    if trainer == "grpo":
        settings = GrpoSettings.load(values=[("grpo.epochs", 2), *values])
        segment = {"input_ids": ids, "labels": [IGNORED, *ids[1:]], "old_logprobs": [-12.0] * (tokens - 1)}
        rollout = {"advantage": 1.0, "segments": [segment] * 2}
        return settings, grpo_stages(settings), [rollout_entry("one", "random", rollout)]
    # The second step samples its second group beside gradients and Adam's state.
    stage = {"epochs": 2, "batch_size": 2, "group_size": 2}
    usual = [("grpo", stage), ("examples.max_tokens", SUMMARY_TOKENS), ("agent", reach(agent))]
    settings = ComemSettings.load(values=[*usual, *values])
    prompt = [{"role": "user", "content": "x" * (tokens - 2 * SUMMARY_TOKENS)}]
    seen = [{"role": "user", "content": markers.summary(2, 3, "(the summary)")}]
    example = Example("one", "random", prompt, SUMMARY_TOKENS, None, seen, [], as_reply(bash("ls")))
    return settings, summarizer_stages(settings), [example_entry(example, byte_tokenizer(), SUMMARY_TOKENS)] * 2


def measure(case, folder):
    trainer, name, tokens, *assignments = case.split(",")
    values = {key: yaml.safe_load(value) for key, value in (one.split("=") for one in assignments)}
    model = save_shape(folder / "model", name, layers=values.pop("layers", None))
    if GPU:
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    if gib := values.get("gpu_gib"):
        torch.cuda.set_per_process_memory_fraction((gib - CUDA_GIB) * GIB / torch.cuda.mem_get_info()[1])
    caches, update, sample = [0], DynamicCache.update, SummarizerGRPO._generate_single_turn

    def watched(cache, keys, *arguments, **options):
        found = update(cache, keys, *arguments, **options)
        caches.append(sum(tensor.nbytes for tensor in found) * len(cache.layers) / len(keys))
        return found

    def uneven(*arguments):
        """Real summaries differ in length, and a random model's never end."""
        return [ids[: len(ids) - place] for place, ids in enumerate(sample(*arguments)[0])], None, None

    with (
        Provider(lambda request: as_reply(bash("ls" if request.tokens % 2 else "pwd"))) as agent,
        patch.object(DynamicCache, "update", watched),
        patch.object(SummarizerGRPO, "_generate_single_turn", uneven),
        patch.object(Trainer, "save_model", lambda self, path: Path(path).mkdir()),
        redirect_stdout(sys.stderr),
    ):
        settings, stages, records = job_parts(trainer, int(tokens), values.items(), agent)
        report = run(TrainingJob(model, folder / "out", settings), stages, lambda *_: records)
    [stage] = [stage for stage in report.stages.values() if stage.steps]
    figures = {
        **stage.memory.model_dump(exclude={"device_gib"}),
        "tensors_gib": torch.cuda.max_memory_allocated() / GIB,
        "reserved_gib": torch.cuda.max_memory_reserved() / GIB,
        "resident_gib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
        "cache_gib": max(caches) / GIB,
        "seconds": stage.history[-1]["train_runtime"],
    }
    print(case, json.dumps({name: round(value, 2) for name, value in figures.items() if value}), flush=True)


if __name__ == "__main__":
    os.environ.setdefault("PYTORCH_ALLOC_CONF", "expandable_segments:True")  # As the command does.
    if len(cases := sys.argv[1:] or (GPU_CASES if GPU else CPU_CASES)) == 1:
        with tempfile.TemporaryDirectory() as scratch:
            measure(cases[0], Path(scratch))
    else:
        for case in cases:  # A process each, so that nothing is left over from the last.
            subprocess.run([sys.executable, "-m", "benchmarks.train_memory", case], check=False)
