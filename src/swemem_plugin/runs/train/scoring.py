"""Log-probabilities of rows under the policy being trained, and under the old policy."""

from collections.abc import Sequence
from functools import cached_property
from itertools import batched
from pathlib import Path

import torch
from accelerate.utils import gather_object
from datasets import Dataset
from torch.nn.utils.rnn import pad_sequence
from tqdm.auto import tqdm
from transformers import Trainer, TrainingArguments

from swemem_plugin.runs.dataset.tokens import IGNORED
from swemem_plugin.runs.train.objective import ScoredRow, TokenRollout, trained_tokens

_IDLE = ScoredRow(input_ids=[0, 0], labels=[IGNORED, IGNORED], old_logprobs=[])
"""Scored by a process that has no row left: sharded weights need every process in every pass."""

_ROLLOUTS_AT_ONCE = 64

_Place = tuple[int, int]
"""A rollout's index in its table, and a segment's in the rollout."""


def passes(segments: Sequence[ScoredRow], args: TrainingArguments) -> list[tuple[int, ...]]:
    """This process's segments for each pass. Rows of like length run together, so that few wait."""
    order = sorted(range(len(segments)), key=lambda index: -len(segments[index]["input_ids"]))
    width = args.per_device_train_batch_size * args.world_size
    return [share[args.process_index :: args.world_size] for share in batched(order, width, strict=False)]


def logprobs(trainer: Trainer, segments: Sequence[ScoredRow]) -> torch.Tensor:
    """The log-probs of the trained tokens, row after row. The fused head never holds a row's logits."""

    def padded(rows: list[list[int]], padding: int) -> torch.Tensor:
        tensors = [torch.tensor(row, device=trainer.args.device) for row in rows]
        return pad_sequence(tensors, batch_first=True, padding_value=padding)

    # Padding on the right needs no attention mask, which would take length squared in memory.
    input_ids = padded([segment["input_ids"] for segment in segments or [_IDLE]], 0)
    labels = padded([segment["labels"] for segment in segments or [_IDLE]], IGNORED)
    with trainer.accelerator.autocast():
        scored = trainer.model_wrapped(input_ids=input_ids, labels=labels, fused_lm_head=True)
    found: torch.Tensor = scored.log_probs[scored.label_mask]
    return found.float()


class OldPolicy:
    """A table's rollouts with the sampler's log-probs, or else those of a frozen first pass.

    The pass runs at first use, which must come before the first update. It is kept in `file`,
    because a resumed run no longer has the weights that it started from.
    """

    def __init__(self, trainer: Trainer, table: Dataset, used: Sequence[int], file: Path) -> None:
        self._trainer = trainer
        self._table = table
        self._used = used
        self._file = file

    def rollouts(self, indices: Sequence[int]) -> list[TokenRollout]:
        rollouts: list[TokenRollout] = [self._table[index] for index in indices]
        scored = self._first_pass
        for index, rollout in zip(indices, rollouts, strict=True):
            for position, segment in enumerate(rollout["segments"]):
                if (index, position) in scored:
                    segment["old_logprobs"] = scored[index, position].tolist()
        return rollouts

    @cached_property
    def _first_pass(self) -> dict[_Place, torch.Tensor]:
        if self._trainer.state.global_step:
            kept: dict[_Place, torch.Tensor] = torch.load(self._file)
            return kept
        self._trainer.model_wrapped.eval()
        is_main = self._trainer.is_world_process_zero()
        shares = tqdm(
            [*batched(self._used, _ROLLOUTS_AT_ONCE, strict=False)], "Old policy", disable=not is_main, delay=5
        )
        scored = dict(gather_object([row for share in shares for row in self._score(share)]))
        if is_main:
            torch.save(scored, self._file)
        return scored

    @torch.no_grad()
    def _score(self, indices: Sequence[int]) -> list[tuple[_Place, torch.Tensor]]:
        unscored = [
            ((index, position), segment)
            for index in indices
            for position, segment in enumerate(self._table[index]["segments"])
            if not segment["old_logprobs"] and trained_tokens(segment["labels"])
        ]
        scored: list[tuple[_Place, torch.Tensor]] = []
        for share in passes([segment for _, segment in unscored], self._trainer.args):
            segments = [unscored[index][1] for index in share]
            counts = [trained_tokens(segment["labels"]) for segment in segments]
            rows = logprobs(self._trainer, segments).cpu().split(counts or [0])
            scored += zip([unscored[index][0] for index in share], rows, strict=False)
        return scored
