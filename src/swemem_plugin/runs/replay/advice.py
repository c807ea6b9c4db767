"""The config for a set of runs: the cheapest that leaves few steps blind, or one that only guards the window."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import yaml

from swemem_plugin.bundled import config_path
from swemem_plugin.memory.core.budget import DEFAULT, reply_room
from swemem_plugin.memory.settings import Settings, layers
from swemem_plugin.runs.replay.baselines import FULL
from swemem_plugin.runs.replay.study import ReplayedRun, Study

BUDGETS = {"tool": (32_768, 65_536), "digest": (16_384, 24_576, 32_768, 49_152, 65_536, 131_072)}
MOST_BLIND = 0.03
LEAST_SAVING = 0.03
"""A replay's estimate is no finer than this share of the cost."""

_SECTIONS = {"mini": "model", "sweagent": "agent"}
"""Where each harness's config holds `swemem`."""
_LEAST_BUDGET_PER_UNSCORED = 4
_ONLY_WHEN_FULL = 1_000
"""The `digest.patience` at which nothing is folded to save money."""


@dataclass(frozen=True)
class Advice:
    harness: str
    policy: str | None
    """The row that is recommended. None if the settings only guard the window."""
    reason: str
    settings: dict[str, Any]

    def config(self) -> str:
        """An overlay for the harness, or else the settings alone, as `Memory` takes them."""
        config = self.settings
        if section := _SECTIONS.get(self.harness):
            overlay = layers.read_yaml(config_path(f"{self.harness}/digest"))
            config = layers.merged(overlay, {section: {"swemem": self.settings}})
        return "# Written by swemem replay --advise.\n" + yaml.safe_dump(config, sort_keys=False)


def study_of(base: Settings, **pricing: Any) -> Study:
    """Of each mode that needs no second model, at each of its budgets."""
    policies = {
        _name(mode, budget): base.model_copy(update={"mode": mode, "budget": budget})
        for mode, budgets in BUDGETS.items()
        for budget in budgets
    }
    return Study(policies, [FULL], **pricing)


def _name(mode: str, budget: int) -> str:
    return f"{mode} {budget:,}"


def advise(base: Settings, runs: Sequence[ReplayedRun], rows: Sequence[dict[str, Any]]) -> Advice:
    """`rows` are the candidates' results. Tool mode is never chosen: a replay cannot tell what its agent would do."""
    harness = Counter(run.harness for run in runs).most_common(1)[0][0]
    given = base.model_dump(mode="json", exclude_unset=True, exclude={"summarizer", "background", "monitor"})
    least = min(_LEAST_BUDGET_PER_UNSCORED * max(run.unscored_tokens for run in runs), DEFAULT)
    budgets = {_name("digest", budget): budget for budget in BUDGETS["digest"] if budget >= least}
    floor = f" Budgets under {least:,} are too small for these runs' tools and demonstrations."
    floor *= len(budgets) < len(BUDGETS["digest"])
    digests = [row for row in rows if row["policy"] in budgets]
    fewest_over = min(row["runs_over"] for row in digests)  # More than that means a budget too small for some task.
    saving = [row for row in digests if row["runs_over"] == fewest_over and row["total_cost_share"] <= 1 - LEAST_SAVING]
    if safe := [row for row in saving if row["blind_share"] <= MOST_BLIND]:
        cheapest = min(row["total_cost_share"] for row in safe)
        as_cheap = [row for row in safe if row["total_cost_share"] <= cheapest + LEAST_SAVING / 2]
        best = min(reversed(as_cheap), key=lambda row: row["blind_share"])
        budget = min(budgets[best["policy"]], _window_budget(runs) or max(BUDGETS["digest"]))
        reason = (
            f"Use digest mode with a budget of {budget:,}. It would have saved {1 - best['total_cost_share']:.0%} "
            f"of these runs' cost, with {best['blind_share']:.1%} of steps blind.{floor}"
        )
        return Advice(harness, best["policy"], reason, given | {"mode": "digest", "budget": budget})

    cause = (
        f"Every setting that saves money leaves more than {MOST_BLIND:.0%} of steps blind"
        if saving
        else f"Nothing would be saved on these runs (under {LEAST_SAVING:.0%} at best)"
    )
    # A window that nobody lists is at least as large as the histories that fitted it.
    budget = _window_budget(runs) or max(DEFAULT, *(run.history_tokens * 5 // 4 for run in runs))
    guard = {"mode": "digest", "budget": budget, "digest": {"patience": _ONLY_WHEN_FULL}}
    reason = f"{cause}, so the config only guards the window: it compresses when a prompt would pass {budget:,} tokens."
    return Advice(harness, None, reason + floor, layers.merged(given, guard))


def advised_results(results: dict[str, Any], advice: Advice, file: str) -> dict[str, Any]:
    """The results with the advice, less what is given for one policy alone."""
    kept = ("runs", "steps", "priced_as", "priced_runs", "policies", "per_run", "skipped")
    return {key: results[key] for key in kept} | {"advice": asdict(advice) | {"file": file}}


def _window_budget(runs: Sequence[ReplayedRun]) -> int | None:
    """The most that the largest known window allows. A live run cuts it down to its own model's."""
    return max((run.window - reply_room(run.window) for run in runs if run.window), default=None)
