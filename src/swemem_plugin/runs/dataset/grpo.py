"""Memory-aware GRPO's data: group advantages, and the credit masks m of Eq. 4."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile

from swemem_plugin import SwememError
from swemem_plugin.memory.core.events import Compress, Event
from swemem_plugin.runs.comparison.trials import Setup
from swemem_plugin.runs.dataset.decisions import read_decisions
from swemem_plugin.runs.dataset.origin import mode_of
from swemem_plugin.runs.dataset.quality import Inspector, Rules
from swemem_plugin.runs.dataset.segments import split
from swemem_plugin.runs.dataset.sft import TrainingRun, unmasked
from swemem_plugin.runs.dataset.source import Source, Tally
from swemem_plugin.runs.labels import PASS
from swemem_plugin.runs.readers import read_runs
from swemem_plugin.runs.run import Run

_EPSILON = 1e-6


def rollouts(source: Source, rules: Rules, tally: Tally, *, credit_masks: bool = True) -> Iterator[TrainingRun]:
    """The rollouts of each group that has something to teach. One may have no segment left."""
    if source.unlabelled:
        raise SwememError("GRPO needs each rollout's reward, so it cannot take --unlabelled.")
    groups: dict[tuple[str, Setup], dict[str, float]] = defaultdict(dict)
    files = {}
    for run, reward in source.runs(tally):
        if run.retrofitted or mode_of(run) == "monitor":
            tally.left_out["from a monitor or from synthesize, and so not the policy's own samples"] += 1
        else:
            group = groups[run.instance_id, Setup.of(run)]  # Another model, or another prompt, is another policy.
            group[run.name] = 0.0 if overflow_at(run) else reward or 0.0
            files[run.name] = run.path

    scores: dict[str, tuple[float, float]] = {}
    for rewards in groups.values():
        if len(set(rewards.values())) == 1:
            tally.left_out["in groups whose rollouts all have the same reward"] += len(rewards)
        else:
            scores |= zip(
                rewards, zip(rewards.values(), group_advantages([*rewards.values()]), strict=True), strict=True
            )

    # One file may hold rollouts of every group, so each is read once. Its bad rows were counted above.
    for run in read_runs(dict.fromkeys(map(files.__getitem__, scores)), lambda error: None) if scores else ():
        if run.name in scores:
            yield _rollout(run, *scores[run.name], rules if credit_masks else None, tally)


def group_advantages(rewards: Sequence[float]) -> list[float]:
    mean, deviation = statistics.fmean(rewards), statistics.stdev(rewards)
    return [(reward - mean) / (deviation + _EPSILON) for reward in rewards]


def overflow_at(run: Run) -> Event | None:
    """The safety net's first act after an ignored reminder: without the net, the run would have ended there."""
    return next((e for e in run.events if isinstance(e, Compress) and e.trigger == "forced" and e.reminded), None)


def _rollout(recorded: Run, reward: float, advantage: float, rules: Rules | None, tally: Tally) -> TrainingRun:
    run, decisions = read_decisions(recorded)
    overflow = overflow_at(run)
    decisions = list(takewhile(lambda decision: overflow not in decision.earlier, decisions))
    masks: list[str | None] = [None] * len(decisions)
    if rules:
        masks = credit_mask(Inspector(run, decisions, rules), passed=reward >= PASS, overflowed=bool(overflow))
    kept = unmasked(decisions, masks, tally)
    return TrainingRun(run, reward, kept, split(kept, on_policy=True), advantage)


def credit_mask(inspector: Inspector, *, passed: bool, overflowed: bool) -> list[str | None]:
    """For each decision, why it gets no gradient, or None."""
    decisions = inspector.decisions
    if overflowed:
        last_segment = max((place for place, one in enumerate(decisions) if one.earlier), default=0)
        return [
            None if place >= last_segment and inspector.is_late(one) and not one.compression else "before_overflow"
            for place, one in enumerate(decisions)
        ]
    if passed:
        return [
            fault or ("late_compression" if one.compression and inspector.is_late(one) else None)
            for one, fault in zip(decisions, inspector.faults(), strict=True)
        ]
    return [None] * len(decisions)  # Bad steps of a failed rollout must keep their penalty.
