"""Runs the trainers under real FSDP2 on CPU processes. It is a script for `accelerate launch`."""

import json
import sys
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

from accelerate import DistributedType, PartialState
from accelerate.state import AcceleratorState
from torch.distributed.tensor import DTensor
from transformers import Trainer
from trl import GRPOTrainer
from trl.trainer import grpo_trainer

from swemem_plugin.runs.train import models
from tests.runs.train import trainers

_sample, _load_reference = GRPOTrainer._generate_single_turn, grpo_trainer.create_model_from_path
_start, _save, _save_rng_state = AcceleratorState.__init__, Trainer.save_model, Trainer._save_rng_state


def scripted_samples(trainer, prompts, *others):
    """Samples for real, then answers by place in the group: each process draws from its own random numbers."""
    _sample(trainer, prompts, *others)
    first = trainer.args.process_index * len(prompts)
    return [[70 + place] * (1 + 3 * place) for place in range(first, first + len(prompts))], None, None


def with_fsdp(state, *arguments, fsdp_plugin=None, **options):
    """accelerate takes FSDP only on accelerators, and on a CPU would run DDP in silence."""
    _start(state, *arguments, fsdp_plugin=fsdp_plugin, **options)
    if fsdp_plugin:
        state.fsdp_plugin = fsdp_plugin
        state.distributed_type = PartialState._shared_state["distributed_type"] = DistributedType.FSDP


def load_reference(name, **options):
    assert options.get("device_map", "auto") is None
    return _load_reference(name, **options)


def save_sharded(trainer, *arguments, **options):
    for model in filter(None, (trainer.model, getattr(trainer, "ref_model", None))):
        assert any(isinstance(one, DTensor) and one.to_local().numel() < one.numel() for one in model.parameters())
    _save(trainer, *arguments, **options)


def die_at_second_step(trainer, folder):
    if trainer.state.global_step == 2:
        raise KeyboardInterrupt
    _save_rng_state(trainer, folder)


if __name__ == "__main__":
    models.MLP_TOKENS = 32
    AcceleratorState.__init__, Trainer.save_model = with_fsdp, save_sharded
    GRPOTrainer._generate_single_turn, grpo_trainer.create_model_from_path = scripted_samples, load_reference
    for name, model, out, values in json.loads(Path(sys.argv[1]).read_text()):
        values["low_memory"] = True
        with patch.object(Trainer, "_save_rng_state", die_at_second_step), suppress(KeyboardInterrupt):
            getattr(trainers, name)(model, Path(out), values)
        getattr(trainers, name)(model, Path(out), values, resume=True)
