"""How far the policy being trained is from the one that sampled the rollouts."""

import torch
from accelerate import Accelerator

_MEANS = ("ratio/mean", "ratio/outside", "clip/low", "clip/high", "kl")


class Drift:
    """Ratio and clip statistics over all the tokens added since the last `take`."""

    def __init__(self, accelerator: Accelerator, clip_low: float, clip_high: float) -> None:
        self._accelerator = accelerator
        self._low, self._high = 1 - clip_low, 1 + clip_high
        self._sums = torch.zeros(1 + len(_MEANS), device=accelerator.device)

    def add(self, log_ratio: torch.Tensor, advantage: torch.Tensor) -> None:
        ratio = log_ratio.exp()
        below, above = ratio < self._low, ratio > self._high
        per_token = (
            torch.ones_like(ratio),
            ratio,
            below | above,
            below & (advantage < 0),
            above & (advantage > 0),
            ratio - 1 - log_ratio,
        )
        self._sums += torch.stack([values.sum(dtype=torch.float32) for values in per_token])

    def take(self) -> dict[str, float]:
        """The means across processes. Every process must call it."""
        tokens, *sums = self._accelerator.reduce(self._sums, "sum").tolist()
        self._sums.zero_()
        return {name: total / tokens for name, total in zip(_MEANS, sums, strict=True) if tokens}


def staleness(outside: float, updates: int) -> str:
    """The warning for a step in which the share `outside` of the ratios left the clip range."""
    found = f"The rollouts are too stale: {outside:.0%} of the tokens are outside the clip range"
    if updates:
        return f"{found} after {updates} updates. Roll out again sooner, or lower the learning rate."
    return f"{found} before any update. Train the model that sampled them, or roll out again."
