"""Loads what is trained: full weights, a new LoRA adapter, or an earlier adapter to go on with."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, PeftConfig, PeftModel, get_peft_model
from peft.utils import CONFIG_NAME
from torch.utils.checkpoint import checkpoint as recomputed
from transformers import AutoConfig, AutoModelForCausalLM

from swemem_plugin import SwememError
from swemem_plugin.runs.dataset.tokens import load_tokenizer
from swemem_plugin.runs.train.settings import TrainSettings

MLP_TOKENS = 8_192
"""How many tokens pass through an MLP at once, under `low_memory`."""


def load_model(source: str, settings: TrainSettings, bf16: bool, checkpoint: str | None = None) -> Any:
    """The model to train. Trained weights stay in fp32: bf16 would round away updates at a rate like 2e-6."""
    adapter = adapter_of(source)
    if adapter and settings.lora not in (None, adapter.r):
        raise SwememError(f"{source} is an adapter of rank {adapter.r}, not {settings.lora}.")
    is_frozen = bool(adapter or settings.lora)
    # `Trainer` restores a checkpoint by key. Experts are saved under other keys, so it would leave them untrained.
    weights = checkpoint if checkpoint and (Path(checkpoint) / "config.json").is_file() else _base(source)
    model = AutoModelForCausalLM.from_pretrained(
        weights,
        dtype=torch.bfloat16 if bf16 and is_frozen else torch.float32,
        attn_implementation=settings.attention,
    )
    model.config.name_or_path = _base(source)  # TRL loads its KL reference from here.
    if adapter:
        return PeftModel.from_pretrained(model, source, is_trainable=True, torch_device="cpu")
    if settings.lora:
        lora = LoraConfig(
            task_type="CAUSAL_LM",
            r=settings.lora,
            lora_alpha=2 * settings.lora,
            target_modules=list(settings.lora_modules or lora_modules(model)) or None,  # Else PEFT's own choice.
        )
        return get_peft_model(model, lora)
    return model


def empty_model(source: str, settings: TrainSettings) -> Any:
    """The base model's modules with no weights. Only its config is downloaded."""
    config = AutoConfig.from_pretrained(_base(source))
    with torch.device("meta"):
        # Another kernel may be missing where a dry run is made, and none holds the scores that eager attention does.
        model = AutoModelForCausalLM.from_config(config)
    model.config._attn_implementation = settings.attention or model.config._attn_implementation
    return model


def tile_mlps(model: Any) -> None:
    """Makes each dense MLP take a long row in pieces. Its wide activations are most of a layer's memory."""
    if not has_experts(model.config):  # A router's balancing loss is taken over the whole row.
        for module in _blocks(model, "MLP"):
            module.forward = partial(_in_pieces, module.forward)


def _blocks(model: Any, *kinds: str) -> list[Any]:
    """Modules by the ending of their class's name, which architectures agree on. Their attributes' names differ."""
    return [module for module in model.modules() if type(module).__name__.endswith(kinds)]


def _in_pieces(forward: Callable[[torch.Tensor], torch.Tensor], hidden: torch.Tensor) -> torch.Tensor:
    pieces = hidden.split(max(1, MLP_TOKENS // len(hidden)), dim=-2)
    if len(pieces) == 1:
        return forward(hidden)
    return torch.cat([recomputed(forward, piece, use_reentrant=False) for piece in pieces], dim=-2)


def tokenizer_of(source: str, settings: TrainSettings) -> Any:
    has_its_own = (Path(source) / "tokenizer_config.json").is_file()
    tokenizer = load_tokenizer(source if has_its_own else _base(source), settings.chat_template)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return tokenizer


def row_limit(source: str, settings: TrainSettings) -> int:
    """The longest row that is trained: the setting, or the model's window where that is smaller."""
    config = AutoConfig.from_pretrained(_base(source)).get_text_config()
    limit = settings.max_row_tokens
    return min(limit, getattr(config, "max_position_embeddings", limit))


def has_experts(config: Any) -> bool:
    return bool(getattr(config.get_text_config(), "num_experts_per_tok", None))


def lora_modules(model: Any) -> tuple[str, ...]:
    """The modules that an adapter covers. Not experts: vLLM does not reliably load PEFT's layout for them."""
    blocks = _blocks(model, "Attention") if has_experts(model.config) else _blocks(model, "Attention", "MLP")
    names = {name for block in blocks for name, one in block.named_children() if isinstance(one, torch.nn.Linear)}
    return tuple(sorted(names))


def adapter_of(source: str) -> Any:
    return PeftConfig.from_pretrained(source) if (Path(source) / CONFIG_NAME).is_file() else None


def _base(source: str) -> str:
    """The name of the base weights. A folder's is absolute, because an adapter records it."""
    if adapter := adapter_of(source):
        return str(adapter.base_model_name_or_path)
    return str(Path(source).resolve()) if Path(source).is_dir() else source
