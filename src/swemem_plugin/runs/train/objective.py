"""Eq. 3 and 4 of SWE-MeM, as a weighted sum over rows that can be scored a few at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypedDict

import torch

from swemem_plugin.runs.dataset.tokens import IGNORED


class ScoredRow(TypedDict):
    """One segment's tokens, with the old policy's scores."""

    input_ids: list[int]
    labels: list[int]
    """`IGNORED` on all that is not trained: prompts, tool results and masked steps."""
    old_logprobs: list[float]
    """The old policy's, one for each trained token. Empty until they are known."""


class TokenRollout(TypedDict):
    advantage: float
    segments: list[ScoredRow]


@dataclass(frozen=True)
class Term:
    """One segment's part of the objective: `weight` times the sum over its trained tokens."""

    segment: ScoredRow
    advantage: float
    weight: float


def terms(batch: Sequence[TokenRollout], average: Literal["rollout", "segment"]) -> list[Term]:
    """Eq. 3: tokens are averaged within a rollout (1/M_i), then rollouts within the batch (1/S).

    A fully masked rollout has no term, and still counts in S. Plain GRPO knows nothing of
    rollouts, and averages each segment as a sample of its own.
    """
    samples = [(rollout["advantage"], rollout["segments"]) for rollout in batch]
    if average == "segment":
        samples = [(advantage, [one]) for advantage, segments in samples for one in segments]
    found = []
    for advantage, segments in samples:
        counts = [trained_tokens(segment["labels"]) for segment in segments]
        found += [
            Term(segment, advantage, weight=1 / (sum(counts) * len(samples)))
            for segment, count in zip(segments, counts, strict=True)
            if count
        ]
    return found


def clipped_objective(ratio: torch.Tensor, advantage: torch.Tensor, clip_low: float, clip_high: float) -> torch.Tensor:
    """Eq. 4 for each token, with the clip range wider above than below."""
    return torch.minimum(ratio * advantage, ratio.clamp(1 - clip_low, 1 + clip_high) * advantage)


def trained_tokens(labels: list[int]) -> int:
    return len(labels) - labels.count(IGNORED)
