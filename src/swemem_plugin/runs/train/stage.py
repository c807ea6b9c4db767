"""One stage of training, and the arguments that all stages give their trainers."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from transformers import Trainer, TrainerCallback, TrainingArguments

from swemem_plugin import SwememError
from swemem_plugin.runs.train.report import StageReport
from swemem_plugin.runs.train.settings import StageSettings, TrainSettings


@dataclass(frozen=True)
class Stage:
    name: str
    settings: StageSettings
    columns: Mapping[str, Any]
    """The features of its table."""
    figure: str
    """The validation figure, as the trainer logs it."""
    build: Callable[..., Trainer]
    """Takes `warn`, the stage's `memory` plan, and `Trainer`'s own arguments by name."""
    config: type[TrainingArguments] = TrainingArguments
    arguments: Mapping[str, Any] = field(default_factory=dict)
    rows_per_step: int | None = None
    """None where the trainer accumulates gradients by itself."""
    if_empty: str | None = None
    """What to say when the stage is skipped for lack of data. Without it, the stage is required."""
    summaries: int = 0
    """How many each process samples between passes."""
    has_reference: bool = False
    """Whether a KL term needs the weights that the stage started from."""

    def steps(self, records: int, settings: TrainSettings) -> int:
        batch: float = self.settings.batch_size
        if self.rows_per_step:  # A step is rounded up to whole passes.
            batch = self.settings.batch_size * self._passes(settings) * rows_at_once(settings) / self.rows_per_step
        steps = self.settings.epochs * math.ceil(records / batch)
        return min(steps, settings.max_steps or steps)

    def check(self, settings: TrainSettings, folder: Path) -> None:
        """Refuse a wrong argument now, and not when an earlier stage has run for hours."""
        known = {argument.name for argument in fields(self.config)}
        if unknown := sorted({*settings.trainer, *self.settings.trainer} - known):
            raise SwememError(f"trainer.{unknown[0]}: {self.config.__name__} ({self.name}) has no such argument.")
        try:
            self.training_arguments(settings, StageReport(steps=1), folder)
        except (TypeError, ValueError) as error:
            raise SwememError(f"trainer: {self.config.__name__} ({self.name}) refuses a value: {error}") from None

    def training_arguments(self, settings: TrainSettings, report: StageReport, folder: Path) -> TrainingArguments:
        ours = {
            "output_dir": str(folder),
            "max_steps": report.steps,
            "learning_rate": self.settings.learning_rate,
            "per_device_train_batch_size": settings.rows_per_pass,
            "per_device_eval_batch_size": settings.rows_per_pass,
            "gradient_accumulation_steps": self._passes(settings),
            # Otherwise FSDP keeps whole gradients on every GPU between passes.
            "accelerator_config": {"gradient_accumulation_kwargs": {"sync_each_batch": True}},
            "activation_checkpointing": settings.gradient_checkpointing,
            "activation_checkpointing_kwargs": {"use_reentrant": False, "offload": report.memory.low_memory},
            "use_cpu": not torch.accelerator.is_available(),
            "bf16": has_bf16(),
            "dataloader_pin_memory": False,
            "ddp_find_unused_parameters": False,
            "seed": settings.seed,
            "report_to": list(settings.report_to),
            "run_name": f"{folder.resolve().parents[1].name}-{self.name}",
            "logging_steps": 1,
            "save_steps": settings.checkpoint_every,
            "save_total_limit": 2,
        }
        given = {"eval_strategy": "epoch", "eval_on_start": True, **settings.trainer, **self.settings.trainer}
        if not report.validation.records:
            given |= {"eval_strategy": "no", "eval_on_start": False}
        return self.config(**{**ours, **self.arguments, **given})

    def _passes(self, settings: TrainSettings) -> int:
        return math.ceil((self.rows_per_step or 1) / rows_at_once(settings))


class NoFinalCheckpoint(TrainerCallback):
    """Skips the last step's checkpoint: the model is saved next, and resuming from it would take a step too many."""

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        control.should_save &= state.global_step < state.max_steps


def has_bf16() -> bool:
    return bool(torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False))


def rows_at_once(settings: TrainSettings) -> int:
    """How many rows one pass of all the processes takes."""
    return settings.rows_per_pass * processes().num_processes


def processes() -> PartialState:
    """Joins the group that torchrun or accelerate started, if any. The others wait while one prepares the data."""
    return PartialState(cpu=not torch.accelerator.is_available(), timeout=timedelta(days=1))
