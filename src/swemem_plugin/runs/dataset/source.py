"""Labelled runs, read one at a time, and an account of what became of them."""

import hashlib
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from swemem_plugin import SwememError
from swemem_plugin.runs.formats.keys import holds_a_provider_key
from swemem_plugin.runs.labels import PASS, Labels, RunStub
from swemem_plugin.runs.readers import UnreadableRun, map_attempts, read_runs
from swemem_plugin.runs.run import Run
from swemem_plugin.terminal import printable

UNLABELLED = "with no evaluation result (see --labels and --unlabelled)"
HOLDS_A_KEY = "whose messages hold an API key"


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

    def add(self, other: Tally) -> None:
        for name, value in vars(other).items():
            if isinstance(value, int):
                setattr(self, name, getattr(self, name) + value)
            else:
                getattr(self, name).update(value)

    def lines(self) -> list[str]:
        lines = [f"Runs: {self.read - self.left_out.total():,} kept of {self.read:,}"]
        lines += [f"  {count:,} {reason}" for reason, count in self.left_out.most_common()]
        if self.unreadable:
            lines.append(f"Unreadable files or rows: {self.unreadable:,}")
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
        self._doubts: dict[str, None] = {}
        self.labels = Labels(paths, labels, self._doubts.setdefault)
        self.files = self.labels.trajectories
        if not self.files:
            raise SwememError(f"There is no trajectory in {', '.join(map(str, paths))}.")
        self.unlabelled = unlabelled
        self._given: list[Run] | None = None

    @property
    def inputs(self) -> list[Path]:
        return self.labels.inputs

    def every_run(self, tally: Tally, files: Sequence[Path] | None = None) -> Iterator[tuple[Run, float | None]]:
        """Each run with its reward, which is None if it has no verdict."""
        for run in self._given or read_runs(self.files if files is None else files, tally.skip_file):
            tally.read += 1
            yield run, self.labels.reward(run)
        if not self._given:
            self._report_doubts(tally, complete=files is None)

    def runs(self, tally: Tally, files: Sequence[Path] | None = None) -> Iterator[tuple[Run, float | None]]:
        """The runs that may be trained on. A reward is None only if `unlabelled` lets such runs in."""
        for run, reward in self.every_run(tally, files):
            if run.lost_prompts:
                tally.left_out[f"whose prompts cannot be rebuilt, because of {run.lost_prompts}"] += 1
            elif reward is None and not self.unlabelled:
                tally.left_out[UNLABELLED] += 1
            elif holds_a_key(run):
                tally.left_out[HOLDS_A_KEY] += 1
            else:
                yield run, reward

    def map[T](self, function: Callable[[Source, Tally], Iterable[T]], tally: Tally) -> Iterator[T]:
        """What `function` makes of each run by itself, on the machine's cores. It gets a source of that one run."""
        for results, counted, stub in map_attempts(partial(self._apply, function), self.files, tally.skip_file):
            self.labels.lookup(stub)  # A worker's doubts and matches stay in the worker.
            tally.add(counted)
            yield from results
        self._report_doubts(tally, complete=True)

    def _apply[T](
        self, function: Callable[[Source, Tally], Iterable[T]], attempts: list[Run]
    ) -> tuple[list[T], Tally, RunStub]:
        one, tally = copy(self), Tally()
        one._given = attempts
        return list(function(one, tally)), tally, RunStub.of(attempts[0])

    def _report_doubts(self, tally: Tally, *, complete: bool) -> None:
        if complete:
            self.labels.warn_of_unmatched()
        tally.warnings |= self._doubts

    def passing(self, tally: Tally, files: Sequence[Path] | None = None) -> Iterator[tuple[Run, float | None]]:
        """Rejection sampling: no run that is known to have failed."""
        for run, reward in self.runs(tally, files):
            if reward is None or reward >= PASS:
                yield run, reward
            else:
                tally.left_out["that failed"] += 1


def name_of(run: Run) -> str:
    return run.name


def holds_a_key(run: Run) -> bool:
    """Blanking the key would make the prompts other than the model saw, so such a run is left out."""
    content = [run.history, run.tools, run.requeries, [vars(event) for event in run.events]]
    return run.repeats_its_key or holds_a_provider_key(content)


def draw(instance_id: str, seed: int = 0) -> float:
    """A number in [0, 1) that depends on nothing else, so that more data moves no instance across a split."""
    return int.from_bytes(hashlib.sha256(ascii((seed, instance_id)).encode()).digest()[:6]) / 2**48


def is_validation(instance_id: str, share: float, seed: int = 0) -> bool:
    """All rollouts of an instance fall on one side."""
    return draw(instance_id, seed) < share
