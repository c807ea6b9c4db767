"""The bundled FSDP2 config on two CPU processes, stopped and resumed, against one process that runs through."""

import json
import socket
import subprocess
import sys

import pytest

pytest.importorskip("torch")

import torch
from peft import AutoPeftModelForCausalLM
from transformers import AutoModelForCausalLM
from trl import GRPOTrainer

from swemem_plugin.bundled import config_path
from tests.runs.train import trainers
from tests.runs.train.sharded import scripted_samples
from tests.support.tiny_models import save_tiny_model

CASES = [(name, lora) for name in ("train_sft", "train_grpo", "train_summarizer") for lora in (None, 4)]


def values(name, lora):
    """With so large an epsilon and no clipping, Adam does not hide a gradient of the wrong scale."""
    plain = {"lora": lora, "checkpoint_every": 1, "trainer.adam_epsilon": 1, "trainer.max_grad_norm": 0}
    return plain | {"train_sft": {"stage1.batch_size": 2}, "train_summarizer": {"grpo.kl": 1}}.get(name, {})


def vector(folder):
    if (folder / "adapter_config.json").exists():
        model = AutoPeftModelForCausalLM.from_pretrained(folder).merge_and_unload()
    else:
        model = AutoModelForCausalLM.from_pretrained(folder)
    return torch.nn.utils.parameters_to_vector(model.parameters()).detach()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sharded")
    model = save_tiny_model(folder / "model", num_hidden_layers=1, tie_word_embeddings=True)
    jobs = [(name, model, str(folder / f"{name}-{lora}"), values(name, lora)) for name, lora in CASES]
    (folder / "jobs.json").write_text(json.dumps(jobs))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = [sys.executable, "-m", "accelerate.commands.launch", f"--config_file={config_path('train/fsdp2')}"]
    launch += ["--num_processes=2", "--mixed_precision=no", f"--main_process_port={port}"]
    subprocess.run([*launch, "--module", "tests.runs.train.sharded", folder / "jobs.json"], check=True, timeout=600)
    return folder


@pytest.mark.parametrize(("name", "lora"), CASES)
def test_two_shards_reach_the_weights_of_one_process(folder, name, lora, tmp_path, monkeypatch):
    monkeypatch.setattr(GRPOTrainer, "_generate_single_turn", scripted_samples)
    getattr(trainers, name)(str(folder / "model"), tmp_path, values(name, lora))

    start = tmp_path / "warm_start" if name == "train_summarizer" else folder / "model"
    moved = (vector(tmp_path) - vector(start)).norm()
    assert (vector(folder / f"{name}-{lora}") - vector(tmp_path)).norm() < 0.01 * moved
