"""Architectures whose layers are named unlike Qwen's."""

import pytest

pytest.importorskip("torch")

import torch

from swemem_plugin.runs.train import models
from swemem_plugin.runs.train.settings import SftSettings
from tests.support.tiny_models import EXPERTS, save_tiny_model

GRANITE = {
    "kind": "granitemoehybrid",
    "num_local_experts": 0,
    "mamba_n_heads": 2,
    "num_experts_per_tok": 0,
    "layer_types": ["attention"] * 2,
}
DENSE = [{"kind": "qwen3"}, {"kind": "phi3"}, {"kind": "glm4"}, GRANITE]


def adapted(model):
    return {name.removeprefix("base_model.model.") for name, one in model.named_modules() if hasattr(one, "lora_A")}


@pytest.mark.parametrize("shape", DENSE, ids=lambda shape: shape["kind"])
def test_an_adapter_covers_every_projection_but_the_head(shape, tmp_path):
    folder = save_tiny_model(tmp_path, **shape)
    plain = models.load_model(folder, SftSettings.load(), bf16=False)
    linear = {name for name, one in plain.named_modules() if isinstance(one, torch.nn.Linear)}
    assert adapted(models.load_model(folder, SftSettings.load(values=[("lora", 2)]), bf16=False)) == linear - {
        "lm_head"
    }


def test_an_adapter_on_a_mixture_covers_attention_alone(tmp_path):
    model = models.load_model(save_tiny_model(tmp_path, **EXPERTS), SftSettings.load(values=[("lora", 2)]), bf16=False)
    assert {name.split(".", 3)[-1] for name in adapted(model)} == {f"self_attn.{letter}_proj" for letter in "qkvo"}


@pytest.mark.parametrize("shape", DENSE, ids=lambda shape: shape["kind"])
def test_a_tiled_mlp_takes_a_row_in_pieces(shape, tmp_path, monkeypatch):
    monkeypatch.setattr(models, "MLP_TOKENS", 4)
    model, row = models.load_model(save_tiny_model(tmp_path, **shape), SftSettings.load(), bf16=False), torch.arange(10)
    whole, lengths = model(row[None], use_cache=False).logits, []
    *_, last = (
        one for one in model.model.layers[0].modules() if isinstance(one, torch.nn.Linear) and one.in_features > 32
    )
    last.register_forward_hook(lambda module, given, output: lengths.append(output.shape[1]))
    models.tile_mlps(model)
    assert model(row[None], use_cache=False).logits.allclose(whole, atol=1e-6) and lengths == [4, 4, 2]
