"""The memory estimate, on folders that hold a real model's config and no weights."""

import re

import pytest

pytest.importorskip("torch")

import torch
from accelerate import Accelerator
from transformers import AutoConfig, modeling_utils
from trl import GRPOTrainer

from swemem_plugin import SwememError
from swemem_plugin.bundled import config_path
from swemem_plugin.runs.dataset.tokens import TokenRow
from swemem_plugin.runs.train import models
from swemem_plugin.runs.train.estimate import ModelShape, Workload
from swemem_plugin.runs.train.fitting import Device
from swemem_plugin.runs.train.job import TrainingJob, run
from swemem_plugin.runs.train.settings import SftSettings
from swemem_plugin.runs.train.sft import row_entry, sft_stages
from tests.runs.train.rollouts import weights
from tests.runs.train.sharded import scripted_samples
from tests.runs.train.trainers import train_grpo, train_sft, train_summarizer
from tests.support.tiny_models import byte_tokenizer

LONGEST = SftSettings.load().max_row_tokens


@pytest.fixture(scope="module")
def qwen3_4b(tmp_path_factory):
    folder = tmp_path_factory.mktemp("qwen3-4b")
    shape = {"hidden_size": 2560, "intermediate_size": 9728, "num_hidden_layers": 36, "num_key_value_heads": 8}
    config = AutoConfig.for_model("qwen3", tie_word_embeddings=True, max_position_embeddings=262_144, **shape)
    config.save_pretrained(folder)
    byte_tokenizer().save_pretrained(folder)
    return str(folder)


def plan(model, out, values, tokens=LONGEST, configs=(), dry_run=True):
    settings, lines = SftSettings.load([*map(config_path, configs)], values.items()), []
    rows = [row_entry("stage1", "one", "one", TokenRow([1] * length, [1] * length)) for length in (tokens, 8)]
    job = TrainingJob(model, out, settings, dry_run=dry_run, say=lines.append)
    return run(job, sft_stages(settings), lambda *_: rows).stages["stage1"].memory, "\n".join(lines)


@pytest.mark.parametrize(("gib", "configs"), [(79, []), (22, ["train/sft-lora"])])
def test_the_longest_row_fits_the_card_and_short_rows_lose_no_speed(qwen3_4b, tmp_path, gib, configs):
    memory, printed = plan(qwen3_4b, tmp_path, {"gpu_gib": gib}, configs=configs)
    assert memory.fits and memory.low_memory and f"about {memory.estimate_gib:.1f} GiB" in printed
    assert f"has {gib}.0" in printed and "does not fit" not in printed
    assert not plan(qwen3_4b, tmp_path, {"gpu_gib": gib, "low_memory": False}, configs=configs)[0].fits
    assert not plan(qwen3_4b, tmp_path, {"gpu_gib": gib}, tokens=4_096, configs=configs)[0].low_memory


def test_each_change_that_is_advised_fits(qwen3_4b, tmp_path):
    memory, printed = plan(qwen3_4b, tmp_path, {"gpu_gib": 70})
    assert not memory.fits and "weights and optimizer 59.9" in printed
    assert "--lora 16: " in printed and "2 GPUs" in printed and "rows_per_pass" not in printed
    row = int(re.search(r"  --set max_row_tokens=(\d+)", printed)[1])
    assert plan(qwen3_4b, tmp_path, {"gpu_gib": 70}, tokens=row)[0].fits
    assert not plan(qwen3_4b, tmp_path, {"gpu_gib": 70}, tokens=row + 1_024)[0].fits


def test_rows_are_not_offloaded_to_a_host_that_cannot_hold_them(qwen3_4b, tmp_path, monkeypatch):
    monkeypatch.setattr(Device, "of", lambda _: Device("A card", 23, is_gpu=True, bf16=True, host_gib=15))
    memory, printed = plan(qwen3_4b, tmp_path, {"lora": 16})
    assert not memory.fits and "low_memory would take 18.0 GiB of the host's 15.0" in printed
    row = int(re.search(r"max_row_tokens=(\d+)", printed)[1])
    memory, printed = plan(qwen3_4b, tmp_path, {"lora": 16}, tokens=row)
    assert memory.fits and "9.0 more in host memory" in printed


def test_a_run_that_cannot_fit_stops_before_the_weights_and_leaves_the_folder_free(qwen3_4b, tmp_path):
    with pytest.raises(SwememError, match="no weights were loaded"):
        plan(qwen3_4b, tmp_path, {"gpu_gib": 22}, dry_run=False)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("trainer", "lora"), [(train_sft, None), (train_grpo, 4), (train_summarizer, None)])
def test_low_memory_changes_no_result(trainer, lora, tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr(models, "MLP_TOKENS", 4)
    for low_memory in (False, True):
        trainer(
            tiny_model, tmp_path / str(low_memory), {"lora": lora, "low_memory": low_memory, "trainer.optim": "sgd"}
        )
    start = weights(tiny_model)
    for name, tensor in weights(tmp_path / "False").items():
        assert tensor.allclose(weights(tmp_path / "True")[name], atol=1e-7)
    assert lora or any(not tensor.equal(start[name]) for name, tensor in weights(tmp_path / "True").items())


def test_the_summarizer_offloads_every_pass_and_masks_no_padding(tiny_model, tmp_path, monkeypatch):
    def watch(owner, name):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given, **named: calls.append((name, named)) or real(*given, **named))

    calls = []
    watch(modeling_utils, "save_on_cpu")
    watch(Accelerator, "backward")
    watch(torch.nn.functional, "scaled_dot_product_attention")
    monkeypatch.setattr(GRPOTrainer, "_generate_single_turn", scripted_samples)
    train_summarizer(tiny_model, tmp_path, {"low_memory": True, "max_steps": 1})

    order = [name for name, _ in calls if name != "scaled_dot_product_attention"]
    assert order == ["save_on_cpu", "backward"] * 5  # The warm start, and a group of four.
    assert all(named.get("attn_mask") is None for _, named in calls)


def test_a_group_that_does_not_fit_is_sampled_in_shares(tiny_model, tmp_path, caplog):
    grpo = train_summarizer(tiny_model, tmp_path, {"gpu_gib": 1.6, "max_steps": 1}).stages["grpo"]
    assert grpo.memory.summaries == 1 and grpo.history[0]["num_tokens"] > 4 * (grpo.train.longest_row - 32)
    assert "model_init_kwargs" not in caplog.text


@pytest.mark.parametrize("lora", [None, 4])
def test_the_estimated_cache_is_the_real_one_under_autocast(tiny_model, lora):
    model = models.load_model(tiny_model, SftSettings.load(values=[("lora", lora)]), bf16=True)
    with torch.autocast("cpu", torch.bfloat16):
        layers = model(torch.arange(50)[None], use_cache=True).past_key_values.layers
    held = [tensor for layer in layers for tensor in (layer.keys, layer.values)]
    shape = ModelShape.of(models.empty_model(tiny_model, SftSettings.load()), ())
    load = Workload(shape, row=50, rows_per_pass=1, lora=lora, checkpointing=True, on_gpu=True, bf16=True)
    assert load.cache == sum(tensor.nbytes for tensor in held)
