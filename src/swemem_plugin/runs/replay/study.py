"""One run, replayed under several policies. Each run stands alone, so a folder can use every core."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from swemem_plugin import SwememError
from swemem_plugin.memory.core.budget import initial_budget
from swemem_plugin.memory.core.events import Budget, Compress, Incident, Spend
from swemem_plugin.memory.core.journal import Journal
from swemem_plugin.memory.policies import load_policy
from swemem_plugin.memory.policies.context import AgentProfile
from swemem_plugin.memory.providers.models import model_info
from swemem_plugin.memory.providers.prices import USUAL_PRICES, Prices
from swemem_plugin.memory.providers.tokens import count_message, count_tools
from swemem_plugin.memory.session import Session
from swemem_plugin.memory.session.safety_net import ContextExhausted
from swemem_plugin.memory.settings import Settings
from swemem_plugin.memory.workspace import Workspace
from swemem_plugin.runs.readers import map_runs, read_runs
from swemem_plugin.runs.replay.baselines import BASELINES, COMPACT
from swemem_plugin.runs.replay.own_model import AssumedSummaries, uses_own_model
from swemem_plugin.runs.replay.playback import Prompt, count_rewritten, profile_of, prompts_of
from swemem_plugin.runs.replay.scores import Score, Scorer, Tally, as_measured
from swemem_plugin.runs.run import Run


@dataclass(frozen=True)
class Activity:
    """What one session did, from its journal."""

    compressions: Counter[str]
    rewrites: int
    spends: list[Spend]
    incidents: list[str]
    raised_budget: bool

    @classmethod
    def of(cls, journal: Journal) -> Activity:
        return cls(
            Counter(event.trigger for event in journal.events if isinstance(event, Compress)),
            count_rewritten(journal.events),
            [event for event in journal.events if isinstance(event, Spend)],
            [event.text for event in journal.events if isinstance(event, Incident)],
            any(isinstance(event, Budget) for event in journal.events),
        )


@dataclass(frozen=True)
class ReplayedRun:
    """One run's score under each policy, by name."""

    path: str
    instance_id: str
    harness: str
    priced_as: str | None
    """The model in whose dollars the costs are. Without one they are at the usual prices."""
    window: int | None
    budget: int
    history_tokens: int
    unscored_tokens: int
    """Of the demonstrations and the harness's schemas. They are in no score, but a live run needs room for them."""
    scores: dict[str, Score]
    activity: Activity
    """Of the last policy."""


@dataclass(frozen=True)
class Study:
    policies: Mapping[str, Settings]
    """By the name of each one's row. The baselines are held to the last one's budget."""
    baselines: Sequence[str] = tuple(BASELINES)
    model: str | None = None
    """Whose prices and window stand in for those of each run's own model."""
    usual_prices: bool = False

    def __post_init__(self) -> None:
        if self.model and not Prices.of(self.model).model:
            raise SwememError(f"litellm has no prices for {self.model!r}. Give the name as litellm lists it.")
        for settings in self.policies.values():
            load_policy(settings.mode)
            if settings.mode in ("background", "monitor") and not (
                settings.summarizer.model or uses_own_model(settings)
            ):
                raise SwememError(f"{settings.mode} mode needs a second model: name it with --summarizer.")

    @classmethod
    def of(cls, settings: Settings, **pricing: Any) -> Study:
        """Of the mode that the settings name, or else of a live run's default and the digest."""
        modes = [settings.mode] if "mode" in settings.model_fields_set else [settings.mode, "digest"]
        return cls({mode: settings.model_copy(update={"mode": mode}) for mode in modes}, **pricing)

    @property
    def calls_a_model(self) -> bool:
        return any(one.summarizer.model and one.mode not in ("tool", "digest") for one in self.policies.values())

    def assumes_summaries(self, name: str) -> bool:
        """Whether this row's summaries have a length but no text, so that its blind steps cannot be scored."""
        return name == COMPACT or (name in self.policies and uses_own_model(self.policies[name]))

    def replay_all(
        self, paths: Sequence[Path], skip: Callable[[object], object], cost_limit: float = math.inf
    ) -> Iterator[ReplayedRun]:
        """On every core, unless a second model is called: then one at a time, until it has cost `cost_limit`."""
        spent = 0.0

        def within_limit(run: Run) -> ReplayedRun | str:
            return self._tried(run) if spent <= cost_limit else f"{run.name}: the second model has passed --cost-limit"

        serial = self.calls_a_model
        for result in map(within_limit, read_runs(paths, skip)) if serial else map_runs(self._tried, paths, skip):
            if isinstance(result, str):
                skip(result)
            else:
                spent += sum(spend.cost for spend in result.activity.spends)
                yield result

    def _tried(self, run: Run) -> ReplayedRun | str:
        """The replayed run, or why there is none."""
        try:
            return self.replay(run) if run.replies else f"{run.name}: the run has no step"
        except ContextExhausted as error:
            return f"{run.name}: {error}"

    def replay(self, run: Run) -> ReplayedRun:
        *_, last = self.policies.values()
        prices = USUAL_PRICES if self.usual_prices else Prices.of(self.model or run.model)
        window = last.window or self._window(run)
        unscored = count_tools(profile_of(run).tools) + sum(count_message(run.history[at]) for at in run.demos)
        budget, run = initial_budget(last.budget, window, None), as_measured(run)
        scorer, profile = Scorer(run, budget, prices), replace(profile_of(run), window=window, prices=prices)
        scores = {name: scorer.score(BASELINES[name](run, budget)) for name in self.baselines}
        # The sessions take each step together, so that one workspace can follow the history for them all.
        workspace = Workspace()
        sessions = [_session(settings, profile, workspace) for settings in self.policies.values()]
        tallies = [Tally(scorer) for _ in sessions]
        for step in zip(*(_requests_by_step(run, session) for session in sessions), strict=True):
            for tally, requests in zip(tallies, step, strict=True):
                for request in requests:
                    tally.add(request)
        for name, session, tally in zip(self.policies, sessions, tallies, strict=True):
            score = tally.score(session.journal.start.budget)
            activity = Activity.of(session.journal)
            # A second model's dollars cannot be added to a cost that is not in dollars.
            spent = sum(spend.cost for spend in activity.spends) if prices.model else 0
            scores[name] = replace(score, cost=score.cost + spent)
        return ReplayedRun(
            path=run.name,
            instance_id=run.instance_id,
            harness=run.harness,
            priced_as=prices.model,
            window=window,
            budget=budget,
            history_tokens=scorer.history_tokens,
            unscored_tokens=unscored,
            scores=scores,
            activity=activity,
        )

    def _window(self, run: Run) -> int | None:
        listed = model_info(self.model or run.model).get("max_input_tokens")
        if self.model:
            return listed
        return run.journal.start.window if run.journal and run.journal.events else run.window or listed


def _session(settings: Settings, profile: AgentProfile, workspace: Workspace) -> Session:
    # Recorded steps take no time, so a background summary that nobody waited for would never be ready.
    if settings.background.lag is None:
        settings = settings.model_copy(update={"background": settings.background.model_copy(update={"lag": 1})})
    policy = AssumedSummaries(settings, profile) if uses_own_model(settings) else None
    return Session(settings, profile, policy=policy, workspace=workspace)


def _requests_by_step(run: Run, session: Session) -> Iterator[list[Prompt]]:
    """What the agent's model is sent for each step: any request for a summary, and then the step's own prompt."""
    policy = session.policy
    for prompt in prompts_of(run, session):
        yield [*(policy.take_requests() if isinstance(policy, AssumedSummaries) else ()), prompt]
