"""The trainers' settings. The papers' values are in the bundled configs, not here."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, FilePath, PositiveFloat, PositiveInt

from swemem_plugin.bundled import config_path
from swemem_plugin.memory.settings import layers
from swemem_plugin.memory.settings.base import Strict
from swemem_plugin.memory.settings.second_model import SummarizerSettings
from swemem_plugin.runs.dataset.comem import ExampleSettings
from swemem_plugin.runs.dataset.quality import Rules

_RESERVED = {
    "output_dir": "--out",
    "max_steps": "--max-steps",
    "num_train_epochs": "epochs",
    "gradient_accumulation_steps": "batch_size",
    "per_device_train_batch_size": "rows_per_pass",
    "max_length": "max_row_tokens",
    "hub_token": "the HF_TOKEN variable",
}
_EXPONENT = re.compile(r"\d+(\.\d*)?e[-+]?\d+")


def _trainer_arguments(given: dict[str, Any]) -> dict[str, Any]:
    for name in given.keys() & _RESERVED.keys():
        raise ValueError(f"in place of {name}, use {_RESERVED[name]}")
    # YAML 1.1 reads 1e-8 as text.
    return {name: float(value) if _EXPONENT.fullmatch(str(value)) else value for name, value in given.items()}


TrainerArguments = Annotated[dict[str, Any], AfterValidator(_trainer_arguments)]


class StageSettings(Strict):
    epochs: PositiveInt
    learning_rate: PositiveFloat
    batch_size: PositiveInt
    """Rows, rollouts or examples in an optimizer step, over all processes."""
    trainer: TrainerArguments = Field(default={})
    """More arguments for this stage's `TrainingArguments`, `SFTConfig` or `GRPOConfig`."""


class GrpoStage(StageSettings):
    clip_low: float = Field(gt=0, lt=1)
    clip_high: PositiveFloat
    credit_masks: bool
    average: Literal["rollout", "segment"]
    """What the tokens are averaged within, before the batch is. Eq. 3 has the rollout."""
    stale_share: float = Field(default=0.1, gt=0, le=1)
    """The rollouts are called stale when more than this share of a step's ratios is outside the clip range."""


class ComemStage(StageSettings):
    group_size: int = Field(ge=2)
    kl: float = Field(ge=0)


class TrainSettings(Strict):
    name: ClassVar[str]

    lora: PositiveInt | None = None
    """The rank of a LoRA adapter to train in place of the full weights."""
    lora_modules: tuple[str, ...] = ()
    """By default the attention projections, and the MLP's unless it is a mixture of experts."""
    max_steps: PositiveInt | None = None
    """The most optimizer steps in each stage."""
    max_row_tokens: PositiveInt = 73_728
    """Longer rows are reported and left out. This is the default budget, and room for a reply."""
    rows_per_pass: PositiveInt = 1
    gradient_checkpointing: bool = True
    low_memory: bool | None = None
    """Keeps each layer's input in host memory, and runs MLPs on pieces of a row. By default, on where it is needed."""
    gpu_gib: PositiveFloat | None = None
    """The memory of one GPU to plan for, in place of this machine's."""
    attention: str | None = None
    """An `attn_implementation` of transformers, such as flash_attention_2."""
    chat_template: FilePath | None = None
    """A Jinja file that replaces the model's template, and is saved with the result."""
    validation: float = Field(default=0.05, ge=0, lt=1)
    """The share of instances that is held out."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    checkpoint_every: PositiveInt = 10
    report_to: tuple[str, ...] = ()
    trainer: TrainerArguments = Field(default={})
    """More arguments for every stage's trainer."""

    @classmethod
    def load(cls, files: Iterable[Path] = (), values: Iterable[tuple[str, Any]] = ()) -> Self:
        """The bundled config, then each file, then each dotted key with its value."""
        return layers.load(cls, map(layers.read_yaml, (config_path(f"train/{cls.name}"), *files)), values)


class SftSettings(TrainSettings):
    name = "sft"
    stage1: StageSettings
    stage2: StageSettings | None
    """None for plain SFT, with no curriculum."""
    rules: Rules = Rules()
    judge: SummarizerSettings = SummarizerSettings()
    """The model whose verdicts choose the runs of stage 2."""


class GrpoSettings(TrainSettings):
    name = "grpo"
    grpo: GrpoStage
    rules: Rules = Rules()


class ComemSettings(TrainSettings):
    name = "summarizer"
    warm_start: StageSettings
    grpo: ComemStage
    examples: ExampleSettings = ExampleSettings()
    agent: SummarizerSettings = SummarizerSettings()
    """The frozen agent, whose actions decide the reward."""
