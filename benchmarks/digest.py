"""The digest on recorded runs, by source, and the time that a fold takes.

python -m benchmarks.digest FOLDER. Each folder in FOLDER, such as CORPUS/long, is a source.
"""

import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import median, quantiles

from swemem_plugin.memory.core.events import Compress
from swemem_plugin.memory.policies.digest import Digest
from swemem_plugin.memory.session import Session
from swemem_plugin.memory.settings import Settings
from swemem_plugin.runs.readers import find_trajectories, read_runs
from swemem_plugin.runs.replay.baselines import BASELINES, FULL
from swemem_plugin.runs.replay.playback import profile_of, prompts_of
from swemem_plugin.runs.replay.scores import Score, Scorer, as_measured

BUDGET = 32_768
timed_folds = []


class TimedDigest(Digest):
    """Times each turn that folds, with the reading of its new steps and the changes that the session adds."""

    def propose(self, context):
        began, fold = time.process_time(), None
        for event in super().propose(context):
            fold = event if isinstance(event, Compress) else fold
            yield event
        if fold:
            timed_folds.append((time.process_time() - began, fold.summary_tokens))


def measure(folder):
    """For each group of runs, their number, the digest's score and the full history's."""
    totals = defaultdict(lambda: [0, Score(), Score()])
    for source in sorted(folder.iterdir()):
        for run in map(as_measured, read_runs(find_trajectories([source]), print)):
            settings, profile, scorer = Settings(mode="digest", budget=BUDGET), profile_of(run), Scorer(run, BUDGET)
            ours = scorer.score(prompts_of(run, Session(settings, profile, policy=TimedDigest(settings, profile))))
            full = scorer.score(BASELINES[FULL](run, BUDGET))
            for group in (source.name, "All", *["Past the budget"] * full.runs_over):
                totals[group] = [total + more for total, more in zip(totals[group], (1, ours, full), strict=True)]
    return totals


if __name__ == "__main__":
    print("| Source | Runs | Tokens | Cost | Over | Blind steps |\n" + "|---" * 6 + "|")
    for name, (runs, ours, full) in sorted(measure(Path(sys.argv[1])).items()):
        shares = f"{ours.tokens / full.tokens:.2f} | {ours.cost / full.cost:.3f}"
        print(f"| {name} | {runs} | {shares} | {ours.runs_over} | {ours.blind_steps / ours.steps:.1%} |")
    seconds, tokens = zip(*timed_folds, strict=True)
    times = (f"{value * 1e3:.0f}" for value in (median(seconds), quantiles(seconds, n=20)[-1], max(seconds)))
    print(f"\n{len(seconds)} folds of {median(tokens):,.0f} tokens at the median.")
    print("Their CPU: median {} ms, 95th percentile {} ms, most {} ms.".format(*times))
