"""Each arm's figures, and each arm against its baseline. `swemem report --json` prints a `Report` as it is."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

from swemem_plugin import SwememError
from swemem_plugin.runs.comparison.arms import Arm, arms_of
from swemem_plugin.runs.comparison.statistics import Estimate, holm, mean_difference, resolve_rate, sign_flip_test
from swemem_plugin.runs.comparison.trials import MEASURES, Trial, submitted, trial_of
from swemem_plugin.runs.labels import PASS, Labels, RunStub
from swemem_plugin.runs.readers import map_attempts
from swemem_plugin.runs.run import Run


@dataclass(frozen=True)
class Mean:
    value: float
    runs: int
    """How many of the arm's runs tell it."""


@dataclass(frozen=True)
class ArmReport:
    name: str
    folders: list[Path]
    harness: str
    model: str | None
    mode: str | None
    context_manager: str | None
    runs: int
    planned: int | None
    instances: int
    resolved: int
    unresolved: int
    unevaluated: int
    """Runs with no verdict: never judged, or the grader broke. They are in no rate."""
    rate: Estimate | None
    per_run: dict[str, Mean | None]
    exit_statuses: dict[str, int]
    compressions: dict[str, int]
    trials: list[Trial]


@dataclass(frozen=True)
class Pairing:
    """An arm against a baseline, on the instances that both ran."""

    arm: str
    baseline: str
    shared: int
    cost_ratio: float | None
    prompt_token_ratio: float | None
    evaluated: int
    """How many of the shared instances have a result in both. The fields below cover only those."""
    gained: list[str]
    lost: list[str]
    difference: Estimate | None
    p_value: float | None
    corrected_p_value: float | None = None


@dataclass(frozen=True)
class Report:
    arms: list[ArmReport]
    pairings: list[Pairing]
    unreadable: list[str]
    warnings: list[str]
    inputs: list[Path]
    """The files read, which no output may replace."""


def compare(paths: Sequence[Path], *, label_paths: Sequence[Path] = (), baseline: str | None = None) -> Report:
    trials, unreadable, warnings = [], list[str](), list[str]()
    labels, retrofitted = Labels(paths, label_paths, warn=warnings.append), 0
    for measured in map_attempts(_measured, labels.trajectories, lambda error: unreadable.append(str(error))):
        trial, stub, is_retrofitted = measured
        reward = labels.lookup(stub)
        if is_retrofitted:
            retrofitted += 1
        else:
            trials.append(replace(trial, resolved=None if reward is None else reward >= PASS))
    labels.warn_of_unmatched()
    if retrofitted:
        warnings.append(f"Synthesized runs are left out, since their results were won without memory: {retrofitted:,}.")
        if not trials:
            raise SwememError(warnings[-1])
    if not trials:
        cause = f"None of the files can be read. {unreadable[0]}" if unreadable else "docs/runs.md lists the formats."
        raise SwememError(f"No runs were found in {', '.join(map(str, paths))}. {cause}")
    arms = arms_of(trials)
    pairings = [_pairing(arm, against) for arm, against in _opponents(arms, baseline)]
    corrected = iter(holm([pairing.p_value for pairing in pairings if pairing.p_value is not None]))
    pairings = [one if one.p_value is None else replace(one, corrected_p_value=next(corrected)) for one in pairings]
    return Report([_summary(arm) for arm in arms], pairings, unreadable, list(dict.fromkeys(warnings)), labels.inputs)


def _measured(attempts: list[Run]) -> tuple[Trial, RunStub, bool]:
    return trial_of(attempts), RunStub.of(submitted(attempts)), attempts[0].retrofitted


def _summary(arm: Arm) -> ArmReport:
    results = Counter(trial.resolved for trial in arm.trials)
    return ArmReport(
        name=arm.name,
        folders=list(arm.folders),
        harness=arm.setup.harness,
        model=arm.setup.model,
        mode=arm.setup.mode,
        context_manager=arm.setup.context_manager,
        runs=len(arm.trials),
        planned=arm.planned,
        instances=len(arm.by_instance),
        resolved=results[True],
        unresolved=results[False],
        unevaluated=results[None],
        rate=resolve_rate(list(arm.results.values())) if arm.results else None,
        per_run={measure: _mean(arm.trials, measure) for measure in MEASURES},
        exit_statuses=dict(Counter(trial.exit_status for trial in arm.trials).most_common()),
        compressions=dict(sum((trial.compressions for trial in arm.trials), Counter[str]()).most_common()),
        trials=list(arm.trials),
    )


def _mean(trials: Iterable[Trial], measure: str) -> Mean | None:
    known = [value for trial in trials if (value := getattr(trial, measure)) is not None]
    return Mean(fmean(known), len(known)) if known else None


def _opponents(arms: Sequence[Arm], baseline: str | None) -> Iterator[tuple[Arm, Arm]]:
    """Unless one is named, an arm's baseline is the first on the same instances, by preference with the same model."""
    if baseline is not None:
        named = next((arm for arm in arms if arm.name == baseline), None)
        if named is None:
            raise SwememError(f"There is no arm {baseline!r}. The arms are: {', '.join(arm.name for arm in arms)}.")
        yield from ((arm, named) for arm in arms if arm is not named and _overlap(arm, named))
        return
    for place, arm in enumerate(arms):
        # Unrelated experiments share an instance or two by chance, and testing those would weaken the real tests.
        if related := [other for other in arms[:place] if _overlap(arm, other) >= 0.5]:
            alike = [o for o in related if (o.setup.harness, o.setup.model) == (arm.setup.harness, arm.setup.model)]
            yield arm, (alike or related)[0]


def _overlap(one: Arm, other: Arm) -> float:
    """The share of the smaller arm's instances that both ran."""
    ours, theirs = one.by_instance.keys(), other.by_instance.keys()
    return len(ours & theirs) / min(len(ours), len(theirs))


def _pairing(arm: Arm, baseline: Arm) -> Pairing:
    shared = sorted(arm.by_instance.keys() & baseline.by_instance.keys())
    differences = {
        instance: fmean(arm.results[instance]) - fmean(baseline.results[instance])
        for instance in shared
        if instance in arm.results and instance in baseline.results
    }
    values = list(differences.values())
    return Pairing(
        arm=arm.name,
        baseline=baseline.name,
        shared=len(shared),
        cost_ratio=_ratio(arm, baseline, shared, "cost"),
        prompt_token_ratio=_ratio(arm, baseline, shared, "prompt_tokens"),
        evaluated=len(values),
        gained=[instance for instance, difference in differences.items() if difference > 0],
        lost=[instance for instance, difference in differences.items() if difference < 0],
        difference=mean_difference(values) if values else None,
        p_value=sign_flip_test(values) if values else None,
    )


def _ratio(arm: Arm, baseline: Arm, instances: Iterable[str], measure: str) -> float | None:
    means = ((_mean(arm.by_instance[key], measure), _mean(baseline.by_instance[key], measure)) for key in instances)
    pairs = [(ours.value, theirs.value) for ours, theirs in means if ours and theirs]
    total = sum(theirs for _, theirs in pairs)
    return sum(ours for ours, _ in pairs) / total if total else None
