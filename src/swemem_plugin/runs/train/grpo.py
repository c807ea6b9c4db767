"""Memory-aware GRPO on saved rollouts. The equations are in `objective`."""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import batched, chain
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset, List, Value
from torch.utils.data import DataLoader
from transformers import Trainer, TrainerControl, TrainingArguments
from trl.trainer import add_fused_lm_head, disable_dropout_in_model

from swemem_plugin.runs.train.drift import Drift, staleness
from swemem_plugin.runs.train.objective import Term, TokenRollout, clipped_objective, terms, trained_tokens
from swemem_plugin.runs.train.scoring import OldPolicy, logprobs, passes
from swemem_plugin.runs.train.settings import GrpoSettings, GrpoStage
from swemem_plugin.runs.train.sft import ROW
from swemem_plugin.runs.train.stage import Stage
from swemem_plugin.runs.train.tables import TableEntry

_SEGMENT = {**ROW, "old_logprobs": List(Value("float32"))}
_ROLLOUT = {"advantage": Value("float64"), "segments": List(_SEGMENT)}


def grpo_stages(settings: GrpoSettings) -> list[Stage]:
    def build(memory: Any, **inputs: Any) -> Trainer:
        return MemoryAwareGRPO(stage=settings.grpo, **inputs)

    return [Stage("grpo", settings.grpo, _ROLLOUT, "eval_objective", build)]


def rollout_entry(instance: str, source: str, rollout: TokenRollout) -> TableEntry:
    lengths = [len(segment["input_ids"]) for segment in rollout["segments"]]
    trained = sum(trained_tokens(segment["labels"]) for segment in rollout["segments"])
    return TableEntry("grpo", instance, source, rollout, lengths, trained)


class MemoryAwareGRPO(Trainer):
    """Each optimizer step takes `batch_size` whole rollouts, however many rows they have.

    Every process sees the whole batch and scores its share of the rows. Gradients accumulate inside
    `training_step`, because `Trainer` can only accumulate over a fixed number of passes.
    """

    train_dataset: Dataset
    eval_dataset: Dataset
    control: TrainerControl

    def __init__(
        self,
        model: Any,
        args: TrainingArguments,
        stage: GrpoStage,
        warn: Callable[[str], None],
        **inputs: Any,
    ) -> None:
        disable_dropout_in_model(model)
        super().__init__(model=model, args=args, **inputs)
        add_fused_lm_head(model.get_base_model() if hasattr(model, "peft_config") else model)
        self._stage = stage
        self._warn = warn
        self._is_stale = False
        self._drift = Drift(self.accelerator, stage.clip_low, stage.clip_high)
        self._statistics: dict[str, float] = {}

        self._steps: Any = _steps(self.train_dataset["instance"], stage, args.seed)
        used = sorted({index for step in self._steps[: args.max_steps] for index in step})
        held_out = range(len(self.eval_dataset or ()))
        folder = Path(args.output_dir or ".")
        self._training = OldPolicy(self, self.train_dataset, used, folder / "old-train.pt")
        self._held_out = OldPolicy(self, self.eval_dataset, held_out, folder / "old-validation.pt")

    def get_train_dataloader(self) -> DataLoader[Any]:
        return DataLoader(self._steps, collate_fn=lambda step: {"indices": step[0]})

    def training_step(self, model: Any, inputs: Any, num_items_in_batch: Any = None) -> Any:
        batch = self._training.rollouts(inputs["indices"])
        model.train()
        total = torch.zeros((), device=self.args.device)
        for rows in self._passes(batch):
            # Gradients are averaged over processes, and Eq. 3 sums over rows.
            loss = -self._objective(rows) * self.args.world_size
            self.accelerator.backward(loss)
            total += loss.detach()
        self._statistics = self._drift.take()
        outside = self._statistics.get("ratio/outside", 0)
        if outside > self._stage.stale_share and not self._is_stale:
            self._is_stale = True
            self._warn(staleness(outside, self.state.global_step))
        return total

    def evaluate(self, *_: Any, **__: Any) -> dict[str, float]:
        """The objective on held-out rollouts: it rises when the update carries over to them."""
        self.model_wrapped.eval()
        total = torch.zeros((), device=self.args.device)
        count = len(self.eval_dataset)
        with torch.no_grad():
            for indices in batched(range(count), self._stage.batch_size, strict=False):
                for rows in self._passes(self._held_out.rollouts(indices)):
                    total += self._objective(rows) * len(indices) / count
        figures = {"objective": self.accelerator.reduce(total, "sum").item(), **self._drift.take()}
        metrics = {f"eval_{name}": value for name, value in figures.items()}
        self.log(metrics)
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        super().log({**logs, **self._statistics} if "loss" in logs else logs, start_time)

    def _passes(self, batch: Sequence[TokenRollout]) -> list[list[Term]]:
        rows = terms(batch, self._stage.average)
        shares = passes([row.segment for row in rows], self.args)
        return [[rows[index] for index in share] for share in shares]

    def _objective(self, rows: Sequence[Term]) -> torch.Tensor:
        new = logprobs(self, [row.segment for row in rows])
        per_token = [(old, row.advantage, row.weight) for row in rows for old in row.segment["old_logprobs"]]
        old, advantage, weight = new.new_tensor(per_token).view(-1, 3).T
        self._drift.add(new.detach() - old, advantage)
        clip = self._stage.clip_low, self._stage.clip_high
        return (weight * clipped_objective((new - old).exp(), advantage, *clip)).sum()


def _steps(instances: Sequence[str], stage: GrpoStage, seed: int) -> list[Sequence[int]]:
    """The rollouts of each step, by index. A group stays together, so its advantages cancel."""
    groups = defaultdict(list)
    for index, instance in enumerate(instances):
        groups[instance].append(index)
    shuffler = random.Random(seed)
    steps: list[Sequence[int]] = []
    for _ in range(stage.epochs):
        shuffled = shuffler.sample(list(groups.values()), len(groups))
        steps += batched(chain.from_iterable(shuffled), stage.batch_size, strict=False)
    return steps
