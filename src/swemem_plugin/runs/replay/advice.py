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

CANDIDATES: dict[str, dict[str, Any]] = {
    "tool 65,536": {"mode": "tool", "budget": 65_536},
    "digest 16,384": {"mode": "digest", "budget": 16_384},
    "digest 32,768": {"mode": "digest", "budget": 32_768},
    "digest 65,536": {"mode": "digest", "budget": 65_536},
    # The digest folds for money long before a large budget is full. From here on, only patience keeps more in view.
    "digest 65,536 patience 3": {"mode": "digest", "budget": 65_536, "digest": {"patience": 3}},
    "digest 131,072 patience 4": {"mode": "digest", "budget": 131_072, "digest": {"patience": 4}},
    "digest 131,072 patience 8": {"mode": "digest", "budget": 131_072, "digest": {"patience": 8}},
}
"""By the name of each one's row. Within a mode, each keeps more of the history than the one before."""
MOST_BLIND = 0.03
LEAST_SAVING = 0.03
"""A replay's estimate is no finer than this share of the cost."""

_SECTIONS = {"mini": "model", "sweagent": "agent"}
"""Where each harness's config holds `swemem`."""
_HARBOR_NAMES = {"mini-swe-agent": "mini", "swe-agent": "sweagent"}
_LEAST_BUDGET_PER_UNSCORED = 4
_ONLY_WHEN_FULL = 1_000
"""The `digest.patience` at which nothing is folded to save money."""

type Row = dict[str, Any]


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
    """Of each candidate, laid over the user's own settings."""
    policies = {name: layers.load(Settings, [_given(base), candidate]) for name, candidate in CANDIDATES.items()}
    return Study(policies, [FULL], **pricing)


def _given(base: Settings) -> dict[str, Any]:
    """What the user set, less what is chosen here and what only a second model needs, which may hold a key."""
    left_out: Any = dict.fromkeys(["mode", "budget", "summarizer", "background", "monitor"], True)
    given = base.model_dump(mode="json", exclude_unset=True, exclude=left_out | {"digest": {"patience"}})
    return {key: value for key, value in given.items() if value != {}}


def advise(base: Settings, runs: Sequence[ReplayedRun], rows: Sequence[Row]) -> Advice:
    """`rows` are the candidates' results. Tool mode is never chosen: a replay cannot tell what its agent would do."""
    harness = Counter(_HARBOR_NAMES.get(run.harness, run.harness) for run in runs).most_common(1)[0][0]
    least = min(_LEAST_BUDGET_PER_UNSCORED * max(run.unscored_tokens for run in runs), DEFAULT)
    digests = [row for row in rows if CANDIDATES.get(row["policy"], {}).get("mode") == "digest"]
    roomy = [row for row in digests if CANDIDATES[row["policy"]]["budget"] >= least]
    floor = f" Budgets under {least:,} are too small for these runs' tools and demonstrations." * (roomy != digests)
    fewest_over = min(row["runs_over"] for row in roomy)  # More than that means a budget too small for some task.
    saving = [row for row in roomy if row["runs_over"] == fewest_over and row["total_cost_share"] <= 1 - LEAST_SAVING]
    most = _window_budget(runs)

    if best := _best([row for row in saving if row["blind_share"] <= MOST_BLIND]):
        settings = layers.merged(_given(base), CANDIDATES[best["policy"]])
        settings["budget"] = min(settings["budget"], most or settings["budget"])
        return Advice(harness, best["policy"], _reason_for(best, settings) + floor, settings)

    cause = (
        f"Every setting that saves money leaves more than {MOST_BLIND:.0%} of steps blind"
        if saving
        else f"Nothing would be saved on these runs (under {LEAST_SAVING:.0%} at best)"
    )
    # A window that nobody lists is at least as large as the histories that fitted it.
    budget = most or max(DEFAULT, *((run.history_tokens + run.unscored_tokens) * 5 // 4 for run in runs))
    guard = {"mode": "digest", "budget": budget, "digest": {"patience": _ONLY_WHEN_FULL}}
    reason = f"{cause}, so the config only guards the window: it compresses when a prompt would pass {budget:,} tokens."
    return Advice(harness, None, reason + floor, layers.merged(_given(base), guard))


def _best(rows: Sequence[Row]) -> Row | None:
    """Of those about as cheap as the cheapest, the one that loses least."""
    cheapest = min((row["total_cost_share"] for row in rows), default=0)
    as_cheap = [row for row in rows if row["total_cost_share"] <= cheapest + LEAST_SAVING / 2]
    return min(reversed(as_cheap), key=lambda row: row["blind_share"], default=None)


def _reason_for(row: Row, settings: dict[str, Any]) -> str:
    patience = settings.get("digest", {}).get("patience")
    chosen = f"a budget of {settings['budget']:,}" + (f" and a patience of {patience}" if patience else "")
    return (
        f"Use digest mode with {chosen}. Against the full history, it would have saved "
        f"{1 - row['total_cost_share']:.0%} of the cost, with {row['blind_share']:.1%} of steps blind."
    )


def advised_results(results: dict[str, Any], advice: Advice, file: str) -> dict[str, Any]:
    """The results with the advice, less what is given for one policy alone."""
    kept = ("runs", "steps", "priced_as", "priced_runs", "policies", "per_run", "skipped")
    return {key: results[key] for key in kept} | {"advice": asdict(advice) | {"file": file}}


def _window_budget(runs: Sequence[ReplayedRun]) -> int | None:
    """The most that the largest known window allows. A live run cuts it down to its own model's."""
    return max((run.window - reply_room(run.window) for run in runs if run.window), default=None)
