"""A mode beside the baselines, summed over any number of runs."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from swemem_plugin import SwememError
from swemem_plugin.memory.core.budget import initial_budget
from swemem_plugin.memory.core.events import Budget, Compress, Event, Incident, Spend
from swemem_plugin.memory.core.messages import Message
from swemem_plugin.memory.policies.digest import CACHED_PRICE, FRESH_PRICE
from swemem_plugin.memory.policies.swap import cache_prices
from swemem_plugin.memory.providers.models import model_info
from swemem_plugin.memory.session import Session
from swemem_plugin.memory.settings import Settings
from swemem_plugin.runs.replay.baselines import full_history, last_n_observations
from swemem_plugin.runs.replay.playback import play, profile_of
from swemem_plugin.runs.replay.scores import Score, Scorer, as_measured
from swemem_plugin.runs.run import Run

FULL = "full history"
BASELINES: dict[str, Callable[[Run], Iterator[list[Message]]]] = {
    FULL: full_history,
    "last_n_observations n=10": partial(last_n_observations, n=10, polling=1),
    "last_n_observations n=10 polling=10": partial(last_n_observations, n=10, polling=10),
    "last_n_observations n=5 polling=10": partial(last_n_observations, n=5, polling=10),
}


@dataclass(frozen=True)
class Prices:
    """For one token. They are dollars if `model` is named, and otherwise relative to a plain input token."""

    cached: float = CACHED_PRICE
    fresh: float = FRESH_PRICE
    reply: float = 0.0
    model: str | None = None

    @classmethod
    def of(cls, model: str) -> Prices:
        info = model_info(model)
        if not (price := info.get("input_cost_per_token")):
            raise SwememError(f"litellm has no prices for {model!r}. Give the name as litellm lists it.")
        cached, fresh = cache_prices(model)
        return cls(cached * price, fresh * price, info.get("output_cost_per_token") or 0.0, model)

    def of_prompts(self, score: Score) -> float:
        return self.cached * score.cached_tokens + self.fresh * score.fresh_tokens


@dataclass(frozen=True)
class ServerCosts:
    """CoMem's latency model. Both are in the same unit of time."""

    prefill: float
    """p: for a prompt token that is not cached."""
    decode: float
    """c: for an output token, for each token of context."""

    def time(self, score: Score) -> float:
        return self.prefill * score.fresh_tokens + self.decode * score.decode_reads

    def break_even(self, cycle_steps: float, reply_tokens: float, full_length: float) -> float:
        """The L_short at which k n c (L_full - L_short) = p L_short."""
        decoding = cycle_steps * reply_tokens * self.decode
        return full_length * decoding / (decoding + self.prefill)


class Study:
    def __init__(self, settings: Settings) -> None:
        if settings.mode == "background" and settings.background.lag is None:
            # Recorded steps take no time, so a summary that nobody waited for would never be ready.
            settings = settings.model_copy(update={"background": settings.background.model_copy(update={"lag": 1})})
        self.settings = settings
        self.budget = initial_budget(settings.budget, settings.window, None)
        self.scores = dict.fromkeys([*BASELINES, settings.mode], Score())
        self.compressions: Counter[str] = Counter()
        self.second_model = {"calls": 0, "prompt_tokens": 0, "completion_tokens": 0, "dollars": 0.0}
        self.raised_budgets = 0
        self.incidents = 0
        self.first_incident: str | None = None
        self._summary_tokens = 0
        self._other_tokens = 0
        """In the prompts that followed compressions, beside the new summary."""

    def add(self, run: Run) -> None:
        run = as_measured(run)
        scorer = Scorer(run, self.budget)
        session = Session(self.settings, profile_of(run))
        self.scores[self.settings.mode] += scorer.score((prompt for prompt, _ in play(run, session)), session.tools)
        for name, baseline in BASELINES.items():
            self.scores[name] += scorer.score(baseline(run))
        self.raised_budgets += any(isinstance(event, Budget) for event in session.journal.events)
        for event in session.journal.events:
            self._count(event)

    def _count(self, event: Event) -> None:
        match event:
            case Compress():
                self.compressions[event.trigger] += 1
                self._summary_tokens += event.summary_tokens
                self._other_tokens += max(0, self.budget - event.left_after - event.summary_tokens)
            case Spend():
                self.second_model["calls"] += 1
                self.second_model["prompt_tokens"] += event.usage.prompt_tokens or 0
                self.second_model["completion_tokens"] += event.usage.completion_tokens or 0
                self.second_model["dollars"] += event.cost
            case Incident():
                self.incidents += 1
                self.first_incident = self.first_incident or event.text

    def results(self, prices: Prices, server: ServerCosts | None = None) -> dict[str, Any]:
        """What `swemem replay --json` prints. There must have been a step."""
        full = self.scores[FULL]
        return {
            "mode": self.settings.mode,
            "budget": self.budget,
            "runs": full.runs,
            "steps": full.steps,
            "priced_as": prices.model,
            "policies": [self._row(name, prices, server) for name in self.scores],
            "compressions": dict(self.compressions),
            "second_model": self.second_model,
            "raised_budgets": self.raised_budgets,
            "incidents": self.incidents,
            "first_incident": self.first_incident,
            "break_even": self._break_even(server) if server and self.compressions else None,
        }

    def _row(self, name: str, prices: Prices, server: ServerCosts | None) -> dict[str, Any]:
        score, full = self.scores[name], self.scores[FULL]
        return {
            "policy": name,
            "tokens": score.tokens,
            "cached_tokens": score.cached_tokens,
            "token_share": score.tokens / full.tokens,
            "cost_share": prices.of_prompts(score) / prices.of_prompts(full),
            "dollars": prices.of_prompts(score) + prices.reply * score.reply_tokens if prices.model else None,
            "runs_over": score.runs_over,
            "blind_steps": score.blind_steps,
            "blind_share": score.blind_steps / score.steps,
            "modelled_speed_up": server.time(full) / server.time(score) if server else None,
        }

    def _break_even(self, server: ServerCosts) -> dict[str, float]:
        full, count = self.scores[FULL], self.compressions.total()
        cycle_steps, reply_tokens, full_length = (
            full.steps / count,
            full.reply_tokens / full.steps,
            full.tokens / full.steps,
        )
        prompt_tokens = server.break_even(cycle_steps, reply_tokens, full_length)
        return {
            "cycle_steps": cycle_steps,
            "reply_tokens": reply_tokens,
            "full_prompt_tokens": full_length,
            "prompt_tokens": prompt_tokens,
            "summary_tokens": max(0, prompt_tokens - self._other_tokens / count),
            "actual_summary_tokens": self._summary_tokens / count,
        }
