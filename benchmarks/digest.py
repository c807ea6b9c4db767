"""The digest on recorded runs: by source, in rotation, its speed and memory, and the plot over budgets.

python -m benchmarks.digest CORPUS. Each folder in CORPUS/long is a source. It takes about five minutes.
"""

import shutil
import sys
import tempfile
import time
from collections import defaultdict
from functools import cache
from itertools import product
from pathlib import Path
from statistics import median, quantiles

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from benchmarks.timing import cost_of
from swemem_plugin.memory.policies.digest import Digest
from swemem_plugin.memory.session import Session
from swemem_plugin.memory.settings import Settings
from swemem_plugin.memory.settings.digest import DigestSettings
from swemem_plugin.runs.readers import find_trajectories, read_runs
from swemem_plugin.runs.replay.baselines import BASELINES, COMPACT, FULL
from swemem_plugin.runs.replay.playback import profile_of, prompts_of
from swemem_plugin.runs.replay.scores import Score, Scorer, as_measured

LONG = Path(sys.argv[1]) / "long"
PLOT = Path(__file__).parents[1] / "docs" / "images" / "digest.svg"
BUDGET = 32_768
BUDGETS = [1_024 * size for size in (8, 12, 16, 24, 32, 48, 64)]
DEFAULT = DigestSettings()
GRID = [DigestSettings(share=a, patience=b) for a, b in product((0.10, 0.12, 0.14, 0.16), (0.7, 1.0, 1.4))]
MOST_BLIND = 0.012

RUNS = {
    folder.name: [as_measured(run) for run in read_runs(find_trajectories([folder]), sys.exit)]
    for folder in sorted(LONG.iterdir())
}


class TimedDigest(Digest):
    """Times each turn that folds, the reading of its new steps included."""

    def __init__(self, seconds):
        super().__init__()
        self._seconds = seconds

    def propose(self, context):
        began, folded = time.process_time(), False
        for event in super().propose(context):
            folded = True
            yield event
        if folded:
            self._seconds.append(time.process_time() - began)


fold_seconds = defaultdict(list)


@cache
def scorers(source, budget):
    return [(run, Scorer(run, budget)) for run in RUNS[source]]


@cache
def score(source, policy, budget):
    """`policy` is a baseline's name, or the digest's settings."""
    total = Score()
    for run, scorer in scorers(source, budget):
        if policy in BASELINES:
            total += scorer.score(BASELINES[policy](run, budget))
        else:
            settings = Settings(mode="digest", budget=budget, digest=policy)
            session = Session(settings, profile_of(run), policy=TimedDigest(fold_seconds[policy, budget]))
            total += scorer.score(prompts_of(run, session))
    return total


def measures(policies, budget=BUDGET):
    """Pooled over sources, each under its own policy."""
    ours = sum((score(source, policy, budget) for source, policy in policies.items()), Score())
    full = sum((score(source, FULL, BUDGET) for source in policies), Score())
    return {
        "tokens": ours.tokens / full.tokens,
        "cost": ours.cost / full.cost,
        "over": ours.runs_over,
        "blind": ours.blind_steps / ours.steps,
    }


def everywhere(policy, budget=BUDGET):
    return measures(dict.fromkeys(RUNS, policy), budget)


def print_table(title, rows):
    print(f"\n| {title} | Tokens | Cost | Over | Blind steps |\n" + "|---" * 5 + "|")
    for name, row in rows.items():
        print("| {} | {tokens:.2f} | {cost:.3f} | {over} | {blind:.2%} |".format(name, **row), flush=True)


def chosen_without(held_out):
    """The cheapest settings that meet the target for blind steps on the other sources, or else the least blind."""
    tried = {policy: measures(dict.fromkeys(RUNS.keys() - {held_out}, policy)) for policy in GRID}
    return min(GRID, key=lambda policy: (max(tried[policy]["blind"], MOST_BLIND), tried[policy]["cost"]))


def print_speed_and_memory():
    seconds = fold_seconds[DEFAULT, BUDGET]
    slow = quantiles(seconds, n=20)[-1]
    print(f"\n{len(seconds)} folds: median {median(seconds) * 1e3:.0f} ms, 95th percentile {slow * 1e3:.0f} ms of CPU")
    with tempfile.TemporaryDirectory() as folder:
        for copy in range(1, 4):
            shutil.copytree(LONG, Path(folder, str(copy)))
            if copy != 2:
                seconds, megabytes, _ = cost_of("replay", folder)
                files = copy * sum(map(len, RUNS.values()))
                print(f"swemem replay on {files} files: {seconds:.1f} s of CPU, {megabytes:.0f} MB at the peak")


def draw(by_budget, baselines):
    figure = Figure(figsize=(7, 3.8), layout="constrained")
    axes = figure.subplots()
    series = (
        ("digest, by budget", {f"{budget // 1_024}K": row for budget, row in by_budget.items()}, "o-", "#1f6fb2"),
        (
            "without the plugin",
            {name.replace("_observations", ""): row for name, row in baselines.items()},
            "s",
            "#777",
        ),
    )
    for label, rows, style, colour in series:
        points = [(row["cost"], row["blind"]) for row in rows.values()]
        axes.plot(*zip(*points, strict=True), style, color=colour, label=label, clip_on=False)
        for name, point in zip(rows, points, strict=True):
            axes.annotate(name, point, xytext=(6, 3), textcoords="offset points", color=colour, fontsize=9)
    ticks = [0.3, 0.4, 0.5, 0.7, 1, 1.5, 2, 3]
    axes.set(xscale="log", xlabel="Cost, as a share of the full history's", ylabel="Blind steps", ylim=(0, None))
    axes.set_xticks(ticks, labels=map(str, ticks))
    axes.minorticks_off()
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "digest"}):
        figure.savefig(PLOT, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    baselines = {name: everywhere(name) for name in BASELINES if name != COMPACT}
    print_table("Policy", baselines | {"digest": everywhere(DEFAULT)})
    print_table("Source", {f"{source}, {len(runs)} runs": measures({source: DEFAULT}) for source, runs in RUNS.items()})
    print_speed_and_memory()

    chosen = {source: chosen_without(source) for source in RUNS}
    held_out = {
        f"{source}, share {policy.share}, patience {policy.patience}": measures({source: policy})
        for source, policy in chosen.items()
    }
    print_table("Held out, and the settings chosen without it", held_out | {"all four": measures(chosen)})

    by_budget = {budget: everywhere(DEFAULT, budget) for budget in BUDGETS}
    print_table("Budget", {f"{budget:,}": row for budget, row in by_budget.items()})
    draw(by_budget, baselines)
