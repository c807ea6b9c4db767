"""A mode beside the baselines, summed over any number of runs."""

from collections import Counter
from typing import Any

from swemem_plugin.memory.core.budget import initial_budget
from swemem_plugin.memory.core.events import Budget, Compress, Event, Incident, Spend
from swemem_plugin.memory.providers.prices import USUAL_PRICES, Prices
from swemem_plugin.memory.session import Session
from swemem_plugin.memory.settings import Settings
from swemem_plugin.runs.replay.baselines import BASELINES, COMPACT, FULL, SUMMARY_TOKENS
from swemem_plugin.runs.replay.playback import profile_of, prompts_of
from swemem_plugin.runs.replay.scores import Score, Scorer, as_measured
from swemem_plugin.runs.run import Run


class Study:
    def __init__(self, settings: Settings, prices: Prices = USUAL_PRICES) -> None:
        if settings.mode == "background" and settings.background.lag is None:
            # Recorded steps take no time, so a summary that nobody waited for would never be ready.
            settings = settings.model_copy(update={"background": settings.background.model_copy(update={"lag": 1})})
        self.settings, self.prices = settings, prices
        self.budget = initial_budget(settings.budget, settings.window, None)
        self.scores = dict.fromkeys([*BASELINES, settings.mode], Score())
        self.compressions: Counter[str] = Counter()
        self.second_model = {"calls": 0, "prompt_tokens": 0, "completion_tokens": 0, "dollars": 0.0}
        self.raised_budgets = 0
        self.incidents = 0
        self.first_incident: str | None = None

    def add(self, run: Run) -> None:
        run = as_measured(run)
        scorer = Scorer(run, self.budget, self.prices)
        session = Session(self.settings, profile_of(run))
        self.scores[self.settings.mode] += scorer.score(prompts_of(run, session))
        for name, baseline in BASELINES.items():
            self.scores[name] += scorer.score(baseline(run, self.budget))
        self.raised_budgets += any(isinstance(event, Budget) for event in session.journal.events)
        for event in session.journal.events:
            self._count(event)

    def _count(self, event: Event) -> None:
        match event:
            case Compress():
                self.compressions[event.trigger] += 1
            case Spend():
                self.second_model["calls"] += 1
                self.second_model["prompt_tokens"] += event.usage.prompt_tokens or 0
                self.second_model["completion_tokens"] += event.usage.completion_tokens or 0
                self.second_model["dollars"] += event.cost
            case Incident():
                self.incidents += 1
                self.first_incident = self.first_incident or event.text

    def results(self) -> dict[str, Any]:
        """What `swemem replay --json` prints. There must have been a step."""
        full = self.scores[FULL]
        return {
            "mode": self.settings.mode,
            "budget": self.budget,
            "runs": full.runs,
            "steps": full.steps,
            "priced_as": self.prices.model,
            "assumed_summary_tokens": SUMMARY_TOKENS,
            "policies": [self._row(name) for name in self.scores],
            "compressions": dict(self.compressions),
            "second_model": self.second_model,
            "raised_budgets": self.raised_budgets,
            "incidents": self.incidents,
            "first_incident": self.first_incident,
        }

    def _row(self, name: str) -> dict[str, Any]:
        score, full = self.scores[name], self.scores[FULL]
        return {
            "policy": name,
            "tokens": score.tokens,
            "cached_tokens": score.cached_tokens,
            "token_share": score.tokens / full.tokens,
            "cost_share": score.cost / full.cost,
            "dollars": score.cost + score.reply_cost if self.prices.model else None,
            "runs_over": score.runs_over,
            "blind_steps": None if name == COMPACT else score.blind_steps,
            "blind_share": None if name == COMPACT else score.blind_steps / score.steps,
        }
