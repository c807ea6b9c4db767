"""What each background schedule sends the summarizer, and the agent, on recorded runs.

    python -m benchmarks.background_tokens CORPUS

The summarizer is scripted, takes four steps, and answers with 1,500 tokens of filler. That keeps no evidence, so the
blind steps are a worst case, which shows only what the schedule saves.
"""

import sys
from collections import Counter
from pathlib import Path

import yaml

import tests.conftest  # noqa: F401
from swemem_plugin.bundled import config_path
from swemem_plugin.cli.demo.provider import Provider
from swemem_plugin.memory.core.events import Compress
from swemem_plugin.memory.session import Session
from swemem_plugin.memory.settings import Settings
from swemem_plugin.runs.readers import find_trajectories, read_runs
from swemem_plugin.runs.replay.baselines import full_history
from swemem_plugin.runs.replay.playback import profile_of, prompts_of
from swemem_plugin.runs.replay.scores import Score, Scorer, as_measured
from tests.support.models import filler
from tests.support.second_model import reach

BUDGET = 32_768
DEFAULT = {"mode": "background", "budget": BUDGET}
SCHEDULES = {
    "comem preset (k = 4)": yaml.safe_load(config_path("sweagent/comem").read_text())["agent"]["swemem"],
    "default": DEFAULT | {"background": {"lag": 4}},
    "default, one step slow": DEFAULT | {"background": {"lag": 1}},
}


def measure(runs, settings):
    score, counts = Score(), Counter()
    with Provider(lambda request: {"content": f"Findings:\n{filler(1_500)}"}) as second:
        for run, scorer in runs:
            session = Session(Settings.parse(settings | {"summarizer": reach(second)}), profile_of(run))
            score += scorer.score(prompts_of(run, session))
            counts.update(event.trigger for event in session.journal.events if isinstance(event, Compress))
            counts.update(calls=len(second.received), sent=sum(request.tokens for request in second.received))
            second.received.clear()
    return score, counts


if __name__ == "__main__":
    recorded = map(as_measured, read_runs(find_trajectories([Path(sys.argv[1]) / "long"]), print))
    runs = [(run, Scorer(run, BUDGET)) for run in recorded]
    full = sum((scorer.score(full_history(run)) for run, scorer in runs), Score())
    print(f"{full.runs} runs, {full.steps:,} steps. The agent's cost is a share of the full history's.\n")
    print("| Schedule | Calls | Tokens sent | Share | Swaps | Digests | Agent's cost | Over | Blind steps |")
    print("|---" * 9 + "|")
    papers = None
    for name, settings in SCHEDULES.items():
        score, counts = measure(runs, settings)
        papers = papers or counts["sent"]
        print(
            f"| {name} | {counts['calls']:,} | {counts['sent']:,} | {counts['sent'] / papers:.3f} "
            f"| {counts['background']:,} | {counts['forced']} | {score.cost / full.cost:.2f} | {score.runs_over} "
            f"| {score.blind_steps / score.steps:.2%} |",
            flush=True,
        )
