"""The digest on recorded runs: by source, its speed, and the plot over budgets.

python -m benchmarks.digest CORPUS. Each folder in CORPUS/long is a source. It takes about three minutes.
"""

import sys
import time
from functools import cache
from pathlib import Path
from statistics import median, quantiles

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from swemem_plugin.memory.core.events import Compress
from swemem_plugin.memory.policies.digest import Digest
from swemem_plugin.memory.session import Session
from swemem_plugin.memory.settings import Settings
from swemem_plugin.runs.readers import find_trajectories, read_runs
from swemem_plugin.runs.replay.baselines import BASELINES, COMPACT, FULL
from swemem_plugin.runs.replay.playback import profile_of, prompts_of
from swemem_plugin.runs.replay.scores import Score, Scorer, as_measured

PLOT = Path(__file__).parents[1] / "docs" / "images" / "digest.svg"
BUDGET = 32_768
BUDGETS = [1_024 * size for size in (8, 16, 32, 64)]
RUNS = {
    folder.name: [as_measured(run) for run in read_runs(find_trajectories([folder]), sys.exit)]
    for folder in sorted(Path(sys.argv[1], "long").iterdir())
}
timed_folds = []


class TimedDigest(Digest):
    """Times each turn that folds, with the reading of its new steps and the changes that the session adds."""

    def propose(self, context):
        began, fold = time.process_time(), None
        for event in super().propose(context):
            fold = event if isinstance(event, Compress) else fold
            yield event
        if fold and context.budget == BUDGET:
            timed_folds.append((time.process_time() - began, fold.summary_tokens))


@cache
def score(source, policy, budget):
    total = Score()
    for run in RUNS[source]:
        settings, profile = Settings(mode="digest", budget=budget), profile_of(run)
        session = Session(settings, profile, policy=TimedDigest(settings, profile))
        prompts = BASELINES[policy](run, budget) if policy in BASELINES else prompts_of(run, session)
        total += Scorer(run, budget).score(prompts)
    return total


def measures(policy, budget=BUDGET, sources=RUNS):
    ours = sum((score(source, policy, budget) for source in sources), Score())
    full = sum((score(source, FULL, BUDGET) for source in sources), Score())
    return {
        "tokens": ours.tokens / full.tokens,
        "cost": ours.cost / full.cost,
        "over": ours.runs_over,
        "blind": ours.blind_steps / ours.steps,
    }


def print_table(title, rows):
    print(f"\n| {title} | Tokens | Cost | Over | Blind steps |\n" + "|---" * 5 + "|")
    for name, row in rows.items():
        print("| {} | {tokens:.2f} | {cost:.3f} | {over} | {blind:.2%} |".format(name, **row), flush=True)


def print_folds():
    seconds, tokens = zip(*timed_folds, strict=True)
    times = (f"{value * 1e3:.0f}" for value in (median(seconds), quantiles(seconds, n=20)[-1], max(seconds)))
    print(f"\n{len(seconds)} folds of {median(tokens):,.0f} tokens at the median.")
    print("Their CPU: median {} ms, 95th percentile {} ms, most {} ms.".format(*times))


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
    baselines = {name: measures(name) for name in BASELINES if name != COMPACT}
    print_table("Policy", baselines | {"digest": measures("digest")})
    print_table(
        "Source", {f"{name}, {len(runs)} runs": measures("digest", sources=[name]) for name, runs in RUNS.items()}
    )
    print_folds()
    by_budget = {budget: measures("digest", budget) for budget in BUDGETS}
    print_table("Budget", {f"{budget:,}": row for budget, row in by_budget.items()})
    draw(by_budget, baselines)
