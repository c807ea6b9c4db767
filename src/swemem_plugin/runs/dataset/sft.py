"""The first stage of SWE-MeM's curriculum: every passing run, less its faulty replies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from swemem_plugin.runs.dataset.decisions import Decision, read_decisions
from swemem_plugin.runs.dataset.quality import Inspector, Rules
from swemem_plugin.runs.dataset.segments import Segment, split
from swemem_plugin.runs.dataset.source import Source, Tally, name_of
from swemem_plugin.runs.run import Run


@dataclass(frozen=True)
class TrainingRun:
    run: Run
    reward: float | None
    decisions: list[Decision]
    """Those that no rule masked."""
    segments: list[Segment]
    advantage: float | None = None
    """Set for GRPO."""

    @property
    def instance_id(self) -> str:
        return self.run.instance_id

    @property
    def name(self) -> str:
        return name_of(self.run)


def sft_runs(source: Source, rules: Rules, tally: Tally, files: Sequence[Path] | None = None) -> Iterator[TrainingRun]:
    for recorded, reward in source.passing(tally, files):
        run, decisions = read_decisions(recorded)
        if kept := unmasked(decisions, Inspector(run, decisions, rules).sft_faults(), tally):
            yield TrainingRun(run, reward, kept, split(kept))
        else:
            tally.left_out["with no reply left to train"] += 1


def unmasked(decisions: Sequence[Decision], masks: Sequence[str | None], tally: Tally) -> list[Decision]:
    """The decisions to train, counted into `tally`. `masks` holds the rule that masks each one, or None."""
    kept = []
    for decision, mask in zip(decisions, masks, strict=True):
        if decision.reply is None and (mask or not decision.sampled):
            continue  # The history has no message to mask, and only saved token ids could train it.
        tally.replies += 1
        tally.compressions += bool(decision.compression)
        if mask:
            tally.masked[mask] += 1
            tally.masked_compressions += bool(decision.compression)
        else:
            kept.append(decision)
    return kept
