"""Replayed runs summed up, as `swemem replay --json` prints them."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean, median
from typing import Any

from swemem_plugin.runs.replay.baselines import FULL, SUMMARY_TOKENS
from swemem_plugin.runs.replay.scores import Score
from swemem_plugin.runs.replay.study import ReplayedRun, Study


def results_of(study: Study, runs: Sequence[ReplayedRun]) -> dict[str, Any]:
    """There must be a run. What is not given for each policy is the last one's."""
    *_, last = study.policies.values()
    budgets, models = Counter(run.budget for run in runs), Counter(run.priced_as for run in runs if run.priced_as)
    spends = [spend for run in runs for spend in run.activity.spends]
    incidents = [text for run in runs for text in run.activity.incidents]
    return {
        "mode": last.mode,
        "budget": budgets.most_common(1)[0][0],
        "budgets": [{"budget": budget, "runs": count} for budget, count in budgets.most_common()],
        "runs": len(runs),
        "steps": sum(run.scores[FULL].steps for run in runs),
        "priced_as": ", ".join(model for model, _ in models.most_common()) or None,
        "priced_runs": models.total(),
        "assumed_summary_tokens": SUMMARY_TOKENS,
        "policies": [_totals(study, runs, name) | _spread(runs, name) for name in runs[0].scores],
        "compressions": dict(Counter(trigger for run in runs for trigger in run.activity.compressions.elements())),
        "rewrites": sum(run.activity.rewrites for run in runs),
        "second_model": {
            "calls": len(spends),
            "prompt_tokens": sum(spend.usage.prompt_tokens or 0 for spend in spends),
            "completion_tokens": sum(spend.usage.completion_tokens or 0 for spend in spends),
            "dollars": sum((spend.cost for spend in spends), 0.0),
        },
        "raised_budgets": sum(run.activity.raised_budget for run in runs),
        "incidents": len(incidents),
        "first_incident": next(iter(incidents), None),
        "per_run": [_run_row(study, run) for run in runs],
    }


def _run_row(study: Study, run: ReplayedRun) -> dict[str, Any]:
    return {
        "path": run.path,
        "instance_id": run.instance_id,
        "priced_as": run.priced_as,
        "budget": run.budget,
        "steps": run.scores[FULL].steps,
        "policies": [_totals(study, [run], name) for name in run.scores],
    }


def _totals(study: Study, runs: Sequence[ReplayedRun], name: str) -> dict[str, Any]:
    score, full = (sum((run.scores[policy] for run in runs), Score()) for policy in (name, FULL))
    priced = [run for run in runs if run.priced_as]
    # Runs weigh by their dollars, unless some have none.
    weights = [run.scores[FULL].total_cost if len(priced) == len(runs) else run.scores[FULL].usual_cost for run in runs]
    return {
        "policy": name,
        "tokens": score.tokens,
        "cached_tokens": score.cached_tokens,
        "token_share": score.tokens / full.tokens,
        "cost_share": score.cost / full.cost if study.model else score.usual_cost / full.usual_cost,
        "total_cost_share": fmean([_share(run, name) for run in runs], weights),
        "dollars": sum(run.scores[name].total_cost for run in priced) if priced else None,
        "runs_over": score.runs_over,
        "blind_steps": None if study.assumes_summaries(name) else score.blind_steps,
        "blind_share": None if study.assumes_summaries(name) else score.blind_steps / score.steps,
    }


def _spread(runs: Sequence[ReplayedRun], name: str) -> dict[str, Any]:
    worst = max(runs, key=lambda run: _share(run, name))
    return {
        "median_cost_share": median(_share(run, name) for run in runs),
        "worst_cost_share": _share(worst, name),
        "worst_run": worst.path,
    }


def _share(run: ReplayedRun, name: str) -> float:
    return run.scores[name].total_cost / run.scores[FULL].total_cost
