"""What each mode that needs no second model saves and loses, beside mini-swe-agent's own context managers.

    python -m benchmarks.savings CORPUS [ORDINARY...]

CORPUS/long holds runs chosen for length. Each ORDINARY is a whole folder of runs, as a harness left it.
Costs are replayed, include output tokens, and are at the prices of each run's own model where litellm has them.
"""

import sys
from pathlib import Path

from swemem_plugin.memory.settings import Settings
from swemem_plugin.runs.readers import map_runs
from swemem_plugin.runs.replay.baselines import COMPACT, FULL, TRUNCATE
from swemem_plugin.runs.replay.results import results_of
from swemem_plugin.runs.replay.study import Study


def study_of(modes, **settings):
    return Study({mode: Settings.parse({"mode": mode, **settings}) for mode in modes}, (FULL, TRUNCATE, COMPACT))


STUDIES = {
    "the default budget": study_of(["tool", "background", "digest"]),
    "32,768": study_of(["tool", "background", "digest"], budget=32_768),
    # What a stock mini-swe-agent does, beside the config that only guards the window.
    "the model's window": study_of(["digest"], budget=10**9, digest={"patience": 1_000}),
}


def under_each_study(run):
    return [study.replay(run) for study in STUDIES.values()] if run.replies else None


def print_table(title, results):
    budgets = ", ".join("{budget:,} for {runs}".format(**one) for one in results["budgets"])
    print(f"\n{title}: {results['runs']} runs, {results['priced_runs']} with their model's prices. Budget {budgets}.\n")
    print("| Policy | Cost | Median | Worst | Prompts only | Dollars | Over | Blind steps |\n" + "|---" * 8 + "|")
    for row in results["policies"]:
        blind = "not scored" if row["blind_share"] is None else f"{row['blind_share']:.1%}"
        figures = "{total_cost_share:.3f} | {median_cost_share:.2f} | {worst_cost_share:.2f} | {cost_share:.2f}"
        print(f"| {{policy}} | {figures} | {row['dollars'] or 0:.2f} | {{runs_over}} | {blind} |".format(**row))


if __name__ == "__main__":
    corpus, *ordinary = map(Path, sys.argv[1:])
    for kind, folder in [*(("Ordinary runs", folder) for folder in ordinary), ("Long runs", corpus / "long")]:
        replayed = filter(None, map_runs(under_each_study, [folder], print))
        for (name, study), runs in zip(STUDIES.items(), zip(*replayed, strict=True), strict=True):
            print_table(f"{kind} in {folder.name}, at {name}", results_of(study, runs))
        sys.stdout.flush()
    if not ordinary:
        print("\nName folders of runs that were not chosen for length, to measure those too.")
