"""Loads what is trained: full weights, a new LoRA adapter, or an earlier adapter to go on with."""

from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, PeftConfig, PeftModel, get_peft_model
from peft.utils import CONFIG_NAME
from transformers import AutoConfig, AutoModelForCausalLM

from swemem_plugin import SwememError
from swemem_plugin.runs.dataset.tokens import load_tokenizer
from swemem_plugin.runs.train.settings import TrainSettings

_ATTENTION = ("q_proj", "k_proj", "v_proj", "o_proj")
_MLP = ("gate_proj", "up_proj", "down_proj")


def load_model(source: str, settings: TrainSettings, bf16: bool, checkpoint: str | None = None) -> Any:
    """The model to train. Trained weights stay in fp32: bf16 would round away updates at a rate like 2e-6."""
    adapter = _adapter(source)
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
            target_modules=list(settings.lora_modules or _usual_modules(model.config)),
        )
        return get_peft_model(model, lora)
    return model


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


def _usual_modules(config: Any) -> tuple[str, ...]:
    """The modules that an adapter covers. Not experts: vLLM does not reliably load PEFT's layout for them."""
    has_experts = getattr(config.get_text_config(), "num_experts_per_tok", None)
    return _ATTENTION if has_experts else _ATTENTION + _MLP


def _adapter(source: str) -> Any:
    return PeftConfig.from_pretrained(source) if (Path(source) / CONFIG_NAME).is_file() else None


def _base(source: str) -> str:
    """The name of the base weights. A folder's is absolute, because an adapter records it."""
    if adapter := _adapter(source):
        return str(adapter.base_model_name_or_path)
    return str(Path(source).resolve()) if Path(source).is_dir() else source
