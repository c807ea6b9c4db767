"""The way from a report to each of its runs."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from swemem_plugin.runs.comparison.report import ArmReport, Pairing, Report
from swemem_plugin.runs.comparison.trials import Trial


@dataclass(frozen=True)
class ListedRun:
    """A run as a report lists it."""

    arm: str
    trial: Trial

    @property
    def verdict(self) -> str:
        return {True: "resolved", False: "not resolved", None: "no verdict"}[self.trial.resolved]

    @property
    def command(self) -> str:
        row = ["--run", str(self.trial.row)] if self.trial.row else []
        return shlex.join(["swemem", "show", str(self.trial.path), *row])


def listed_runs(arm: ArmReport) -> list[ListedRun]:
    return [ListedRun(arm.name, trial) for trial in sorted(arm.trials, key=lambda trial: trial.instance_id)]


def differences(report: Report) -> Iterator[tuple[Pairing, dict[str, dict[str, list[ListedRun]]]]]:
    """Each pairing's instances under "better" and "worse", each with its runs from the resolved to the unresolved."""
    runs: dict[tuple[str, str], list[ListedRun]] = {}
    for arm in report.arms:
        for run in listed_runs(arm):
            if run.trial.resolved is not None:
                runs.setdefault((arm.name, run.trial.instance_id), []).append(run)

    def best_first(instances: list[str], winner: str, loser: str) -> dict[str, list[ListedRun]]:
        both = {instance: runs[winner, instance] + runs[loser, instance] for instance in instances}
        return {instance: sorted(listed, key=lambda run: not run.trial.resolved) for instance, listed in both.items()}

    for pairing in report.pairings:
        if pairing.gained or pairing.lost:
            ours, theirs = pairing.arm, pairing.baseline
            ways = {
                "better": best_first(pairing.gained, ours, theirs),
                "worse": best_first(pairing.lost, theirs, ours),
            }
            yield pairing, ways
