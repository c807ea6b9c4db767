"""What each mode that needs no second model saves and loses, beside mini-swe-agent's own context managers.

    python -m benchmarks.savings CORPUS [ORDINARY...]

CORPUS/long holds runs chosen for length. Each ORDINARY is a whole folder of runs, as a harness left it.
Costs are replayed, include output tokens, and are at the prices of each run's own model where litellm has them.
"""

import sys
from pathlib import Path

from swemem_plugin.memory.settings import Settings
from swemem_plugin.runs.replay.baselines import COMPACT, FULL, TRUNCATE
from swemem_plugin.runs.replay.results import results_of
from swemem_plugin.runs.replay.study import Study

BUDGETS = {
    "the default budget": {},
    "32,768": {"budget": 32_768},
    # What a stock mini-swe-agent does, beside the config that only guards the window.
    "the model's window": {"mode": "digest", "budget": 10**9, "digest": {"patience": 1_000}},
}


def print_table(title, paths, settings):
    study = Study.of(Settings.parse(settings), baselines=(FULL, TRUNCATE, COMPACT))
    results = results_of(study, list(study.replay_all(paths, print)))
    budgets = ", ".join("{budget:,} for {runs}".format(**one) for one in results["budgets"])
    print(f"\n{title}: {results['runs']} runs, {results['priced_runs']} with their model's prices. Budget {budgets}.\n")
    print("| Policy | Cost | Median | Worst | Prompts only | Tokens | Over | Blind steps |\n" + "|---" * 8 + "|")
    for row in results["policies"]:
        blind = "not scored" if row["blind_share"] is None else f"{row['blind_share']:.1%}"
        figures = "{total_cost_share:.2f} | {median_cost_share:.2f} | {worst_cost_share:.2f} | {cost_share:.2f}"
        print(f"| {{policy}} | {figures} | {{token_share:.2f}} | {{runs_over}} | {blind} |".format(**row), flush=True)


if __name__ == "__main__":
    corpus, *ordinary = map(Path, sys.argv[1:])
    for kind, paths in {"Ordinary runs": ordinary, "Long runs": [corpus / "long"]}.items():
        for name, settings in BUDGETS.items() if paths else ():
            print_table(f"{kind}, at {name}", paths, settings)
    if not ordinary:
        print("\nName folders of runs that were not chosen for length, to measure those too.")
