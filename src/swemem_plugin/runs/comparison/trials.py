"""The little that a comparison keeps of each run."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from swemem_plugin.memory.core.events import Compress, Spend
from swemem_plugin.runs.run import Run


@dataclass(frozen=True)
class Setup:
    harness: str
    model: str | None
    mode: str | None
    """None for a run made without the plugin."""
    budget: int | None
    context_manager: str | None = None
    """The harness's own, in a run made without the plugin."""
    options: tuple[str, ...] = ()

    @classmethod
    def of(cls, run: Run) -> Setup:
        settings = run.journal.settings if run.journal else {}
        mode, budget = settings.get("mode"), settings.get("budget")
        return cls(run.harness, run.model, mode, budget, run.context_manager, run.options)

    @property
    def labels(self) -> list[str]:
        """Each thing that is set, in words."""
        values = (self.harness, self.model, self.mode, self.budget, self.context_manager, *self.options)
        return [str(value) for value in values if value]


@dataclass(frozen=True)
class Trial:
    """One rollout on one instance. A retry agent's attempts are added up. None is unknown, not zero."""

    path: Path
    instance_id: str
    setup: Setup
    resolved: bool | None
    exit_status: str
    steps: int
    prompt_tokens: float | None
    completion_tokens: float | None
    memory_tokens: int
    """What the second model, or the harness's own summaries, read and wrote. It is in neither count above."""
    cost: float | None
    """In dollars, the second model's included."""
    memory_cost: float
    seconds: float | None
    compressions: Counter[str]
    row: int | None = None
    """Its place in a data set, from 1."""


MEASURES = ("steps", "prompt_tokens", "completion_tokens", "memory_tokens", "cost", "memory_cost", "seconds")


def trial_of(attempts: Sequence[Run]) -> Trial:
    """It has no verdict yet: that is for `Labels` to say."""
    run = submitted(attempts)
    events = [event for attempt in attempts for event in attempt.events]
    compressions = [event for event in events if isinstance(event, Compress)]
    spends = [event for event in events if isinstance(event, Spend)]
    read = sum(spend.usage.prompt_tokens or 0 for spend in spends)
    written = sum(spend.usage.completion_tokens or 0 for spend in spends)
    # SWE-agent's saved totals hold the second model's tokens, and mini's hold only its cost.
    included = run.harness == "sweagent"
    cost = _total(attempt.cost for attempt in attempts)
    return Trial(
        path=run.path,
        instance_id=run.instance_id,
        setup=Setup.of(run),
        resolved=None,
        exit_status=exit_status_of(run),
        steps=sum(len(attempt.replies) for attempt in attempts) - sum(e.turn is not None for e in compressions),
        prompt_tokens=_total((attempt.usage.prompt_tokens for attempt in attempts), less=read * included),
        completion_tokens=_total((attempt.usage.completion_tokens for attempt in attempts), less=written * included),
        memory_tokens=read + written,
        cost=None if run.replies and not cost else cost,  # The harnesses save 0 for a model with no price.
        memory_cost=sum(spend.cost for spend in spends),
        seconds=_total(attempt.seconds for attempt in attempts),
        compressions=Counter(event.trigger for event in compressions),
        row=run.row,
    )


def exit_status_of(run: Run) -> str:
    """A harness that saved none was cut off. A data set's rows seldom have one."""
    return run.exit_status or ("not saved" if run.harness == "messages" else "unfinished")


def submitted(attempts: Sequence[Run]) -> Run:
    """The attempt that a retry agent chose, or its last one if it ended before choosing."""
    return next((run for run in attempts if run.chosen), attempts[-1])


def _total(values: Iterable[float | None], less: int = 0) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) - less if known else None
