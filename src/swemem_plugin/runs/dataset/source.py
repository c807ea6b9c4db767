"""Labelled runs, read one at a time, and an account of what became of them."""

import hashlib
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from swemem_plugin import SwememError
from swemem_plugin.runs.labels import PASS, Labels
from swemem_plugin.runs.readers import UnreadableRun, find_trajectories, read_runs
from swemem_plugin.runs.run import Run
from swemem_plugin.terminal import printable

UNLABELLED = "with no evaluation result (see --labels and --unlabelled)"


@dataclass
class Tally:
    read: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    """Runs, by the reason."""
    unreadable: int = 0
    replies: int = 0
    compressions: int = 0
    masked: Counter[str] = field(default_factory=Counter)
    """Replies, by the rule."""
    masked_compressions: int = 0
    warnings: dict[str, None] = field(default_factory=dict)

    def warn(self, text: str) -> None:
        self.warnings[text] = None

    def skip_file(self, error: UnreadableRun) -> None:
        self.unreadable += 1
        self.warn(str(error))

    def lines(self) -> list[str]:
        lines = [f"Runs: {self.read - self.left_out.total():,} kept of {self.read:,}"]
        lines += [f"  {count:,} {reason}" for reason, count in self.left_out.most_common()]
        if self.unreadable:
            lines.append(f"Unreadable files: {self.unreadable:,}")
        if self.replies:
            lines.append(f"Replies: {self.replies - self.masked.total():,} trained of {self.replies:,}")
            lines += [f"  {n:,} masked: {rule} ({n / self.replies:.1%})" for rule, n in self.masked.most_common()]
        if self.compressions:
            trained = self.compressions - self.masked_compressions
            lines.append(f"Among them, compress calls: {trained:,} trained of {self.compressions:,}")
        return lines

    def print(self, *closing: str) -> None:
        for line in [*self.lines(), *closing]:
            print(printable(line))
        for warning in self.warnings:
            print(f"Warning: {printable(warning)}", file=sys.stderr)


class Source:
    """The runs under `paths`. `labels` names evaluation results that do not lie beside them."""

    def __init__(self, paths: Sequence[Path], labels: Sequence[Path] = (), *, unlabelled: bool = False) -> None:
        self.files = find_trajectories(paths)
        if not self.files:
            raise SwememError(f"There is no trajectory in {', '.join(map(str, paths))}.")
        self.unlabelled = unlabelled
        self._doubts: dict[str, None] = {}
        self._labels = Labels(paths, labels, self._doubts.setdefault)

    def runs(self, tally: Tally, files: Sequence[Path] | None = None) -> Iterator[tuple[Run, float | None]]:
        """Each run with its reward. The reward is None only if `unlabelled` lets such runs in."""
        for run in read_runs(self.files if files is None else files, tally.skip_file):
            tally.read += 1
            reward = self._labels.reward(run)
            if run.lost_prompts:
                tally.left_out[f"whose prompts cannot be rebuilt, as they were shortened by {run.lost_prompts}"] += 1
            elif reward is None and not self.unlabelled:
                tally.left_out[UNLABELLED] += 1
            else:
                yield run, reward
        tally.warnings |= self._doubts

    def passing(self, tally: Tally, files: Sequence[Path] | None = None) -> Iterator[tuple[Run, float | None]]:
        """Rejection sampling: no run that is known to have failed."""
        for run, reward in self.runs(tally, files):
            if reward is None or reward >= PASS:
                yield run, reward
            else:
                tally.left_out["that failed"] += 1


def name_of(run: Run) -> str:
    return str(run.path) if run.attempt is None else f"{run.path}#{run.attempt}"


def draw(instance_id: str, seed: int = 0) -> float:
    """A number in [0, 1) that depends on nothing else, so that more data moves no instance across a split."""
    return int.from_bytes(hashlib.sha256(ascii((seed, instance_id)).encode()).digest()[:6]) / 2**48


def is_validation(instance_id: str, share: float, seed: int = 0) -> bool:
    """All rollouts of an instance fall on one side."""
    return draw(instance_id, seed) < share
