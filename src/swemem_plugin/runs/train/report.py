"""What a training run was asked to do, what its data held, and how it went. It is saved as training.json."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

_LONG_ROWS_SHOWN = 5


class Counts(BaseModel):
    records: int = 0
    """Rows for SFT, rollouts for GRPO, examples for the summarizer's reward."""
    tokens: int = 0
    trained_tokens: int = 0
    longest_row: int = 0

    def __str__(self) -> str:
        return ", ".join(f"{name.replace('_', ' ')} {count:,}" for name, count in self if count)


class MemoryPlan(BaseModel):
    estimate_gib: float = 0
    device_gib: float = 0
    low_memory: bool = False
    summaries: int = 0
    """How many one process samples at once."""

    @property
    def fits(self) -> bool:
        return self.estimate_gib <= self.device_gib


class StageReport(BaseModel):
    train: Counts = Counts()
    validation: Counts = Counts()
    too_long: list[tuple[str, int]] = []
    """The source and length of each record that was left out."""
    steps: int = 0
    memory: MemoryPlan = MemoryPlan()
    figure: str = ""
    """The name, in `history`, of the validation figure."""
    history: list[dict[str, Any]] = []

    @property
    def curve(self) -> list[tuple[int, float]]:
        """The validation figure at each step where it was measured."""
        return [(entry["step"], entry[self.figure]) for entry in self.history if entry.get(self.figure) is not None]


class TrainingReport(BaseModel):
    plan: dict[str, Any]
    """The trainer, model, inputs and settings. A run is resumed only with the same plan."""
    row_limit: int = 0
    stages: dict[str, StageReport] = {}
    held_out: list[str] = []
    """The instances of the validation split."""
    notes: list[str] = []
    finished: bool = False

    def data_lines(self) -> Iterator[str]:
        for name, stage in self.stages.items():
            for split, counts in (("training", stage.train), ("validation", stage.validation)):
                if counts.records:
                    steps = f", steps {stage.steps:,}" if counts is stage.train else ""
                    yield f"{name}, {split}: {counts}{steps}"
            if stage.too_long:
                yield f"{name}: {len(stage.too_long):,} left out for a row longer than {self.row_limit:,} tokens:"
                longest = sorted(stage.too_long, key=lambda row: -row[1])[:_LONG_ROWS_SHOWN]
                yield from (f"  {tokens:,} tokens in {source}" for source, tokens in longest)

    def result_lines(self) -> Iterator[str]:
        for name, stage in self.stages.items():
            if curve := stage.curve:
                figure = stage.figure.removeprefix("eval_")
                yield f"{name}: validation {figure} {curve[0][1]:.4g} before, {curve[-1][1]:.4g} after"
            elif stage.history:
                yield f"{name}: no validation figure, since too few instances have data for it"
