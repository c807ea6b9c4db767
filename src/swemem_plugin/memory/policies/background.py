"""CoMem: a second model summarizes the older steps while the agent goes on."""

from collections.abc import Awaitable, Iterator
from concurrent.futures import Future
from dataclasses import asdict, dataclass, replace
from typing import Any

from swemem_plugin.memory.core.events import Compress, Event, Incident
from swemem_plugin.memory.core.view import View
from swemem_plugin.memory.policies.backoff import Backoff
from swemem_plugin.memory.policies.base import Policy
from swemem_plugin.memory.policies.clipping import clip_carrier, step_limit
from swemem_plugin.memory.policies.context import AgentProfile, Context
from swemem_plugin.memory.policies.own_model import OwnModel
from swemem_plugin.memory.policies.spans import compression_problem, first_foldable
from swemem_plugin.memory.policies.summaries import Assignment, summarize, summarizer_for
from swemem_plugin.memory.policies.transcript import Recap, Step, task_of
from swemem_plugin.memory.providers.prices import Rates
from swemem_plugin.memory.providers.summarizer import Summarizer, SummarizerError
from swemem_plugin.memory.providers.tokens import count_message
from swemem_plugin.memory.settings import Settings
from swemem_plugin.memory.settings.base import Endpoint

_LEAD_MARGIN = 1.5
"""The next summary is given this many times the room that the agent filled during the last."""


def summary_cap(context: Context) -> int:
    return min(context.settings.background.max_tokens, context.room // 6)


def assignment_for(
    view: View, first: int, last: int, max_tokens: int, earlier: Recap | None = None, instructions: str = ""
) -> Assignment:
    """Steps `first` to `last` as the harness recorded them, with `earlier` in place of those that it covers."""
    known = [earlier] if earlier and earlier.first == first else []
    steps = [Step(step, view.original(step)) for step in range(known[0].last + 1 if known else first, last + 1)]
    return Assignment(task_of(view.original(0)), [*known, *steps], max_tokens, values={"instructions": instructions})


def saved_assignment(view: View, event: Compress) -> Assignment:
    """What the summarizer was asked for a saved background compression. `view` is any that holds its steps."""
    earlier = Recap(**event.detail["earlier"]) if event.detail["earlier"] else None
    return assignment_for(
        view, event.first, event.last, event.detail["max_tokens"], earlier, event.detail.get("instructions", "")
    )


def written_summary(event: Compress) -> str:
    """The summarizer's own words. Journals of format 1 may have lines of output after them."""
    return event.content[: event.detail.get("written_length")]


@dataclass
class _Job:
    first: int
    last: int
    begun: int
    """The latest step when it was begun."""
    max_tokens: int
    earlier: Recap | None
    replaces: list[Compress]
    """The summaries that its span held then."""
    future: Future[Recap]
    recap: Recap | None = None
    """Its result, once taken."""

    def __str__(self) -> str:
        return f"summary of steps {self.first}-{self.last}"


class Background(Policy):
    """One job at a time: it is begun, taken when written, and held until its swap is useful."""

    starts_dormant = True

    def __init__(self, settings: Settings, profile: AgentProfile, summarizer: Summarizer | None = None) -> None:
        super().__init__(settings, profile)
        self._settings = settings.background
        continues = not summarizer and settings.continues_the_agent
        if continues and not profile.endpoint and profile.model:  # A router that only the harness can reach.
            profile = replace(profile, endpoint=Endpoint(model=profile.model))
        self._summarizer = summarizer or summarizer_for(settings, profile)
        self._own_model = OwnModel(self._summarizer) if continues else None
        self._backoff = Backoff()
        self._job: _Job | None = None
        self._last_begun = 0
        self._earlier: Recap | None = None
        self._lead = 0.0

    def propose(self, context: Context) -> Iterator[Event]:
        yield from self._advance(context)
        if not self._job and self._backoff.allows(context.view.latest_step) and (span := self._due_span(context)):
            self._begin(context, *span)
            if self._settings.lag == 0:
                yield from self._advance(context)

    def close(self, context: Context) -> Iterator[Event]:
        self._summarizer.close()
        yield from self._summarizer.take_spends(context.at)

    def _due_span(self, context: Context) -> tuple[int, int] | None:
        view, settings = context.view, self._settings
        # The agent's own model is dear, so it starts late: a short run should not pay for a summary it never uses.
        start_at = settings.start_at or (0.7 if self._own_model else 0.5)
        if settings.every:
            if view.latest_step - self._last_begun < settings.every:
                return None
            # With no lag, the agent would never see the newest output.
            last = view.latest_step - (settings.lag == 0 or self._own_model is not None)
        elif -context.excess > max(context.room * (1 - start_at), self._lead):
            return None
        else:
            last = _last_to_summarize(context, context.room * settings.keep)
        first = first_foldable(view)
        if first is None or last < first or last not in view.raw_steps():
            return None
        worthwhile = settings.every or context.tokens(view.span(first, last)) >= 2 * summary_cap(context)
        return (first, last) if worthwhile else None

    def _begin(self, context: Context, first: int, last: int) -> None:
        view, cap = context.view, summary_cap(context)
        earlier = self._earlier if self._settings.reads == "new" else None
        if self._own_model and context.continuation:
            work = _recap(first, last, self._own_model.summarize(context, cap))
        else:
            work = summarize(
                self._summarizer, assignment_for(view, first, last, cap, earlier, self._settings.instructions)
            )
        future = self._summarizer.start(work)
        self._job = _Job(first, last, view.latest_step, cap, earlier, _summaries_through(view, last), future)
        self._last_begun = view.latest_step

    def _advance(self, context: Context) -> Iterator[Event]:
        job, lag = self._job, self._settings.lag
        if job is None or not (job.future.done() if lag is None else context.view.latest_step >= job.begun + lag):
            return
        self._job = None  # First, so that a fault below cannot leave it here for good.
        if not job.recap:
            yield from self._take(context, job)
        if job.recap:
            yield from self._offer(context, job, job.recap)

    def _take(self, context: Context, job: _Job) -> Iterator[Event]:
        try:
            # Even if it is never swapped in, the next summary need not read its steps again.
            job.recap = self._earlier = job.future.result()
        except SummarizerError as error:
            self._backoff.failed(context.view.latest_step)
            yield Incident(at=context.at, text=f"no {job}: {error}")
        else:
            self._backoff.succeeded()
            self._lead = _LEAD_MARGIN * _growth_since(context, job.begun)
        yield from self._summarizer.take_spends(context.at)

    def _offer(self, context: Context, job: _Job, recap: Recap) -> Iterator[Event]:
        if _summaries_through(context.view, job.last) != job.replaces:
            yield Incident(at=context.at, text=f"dropped the {job}: a digest came first")
            return
        detail: dict[str, Any] = {
            "begun": job.begun,
            "max_tokens": job.max_tokens,
            "earlier": job.earlier and asdict(job.earlier),
        }
        detail |= {"instructions": self._settings.instructions} if self._settings.instructions else {}
        event = context.compression(job.first, job.last, recap.content, "background", detail=detail)
        if compression_problem(context, event):
            yield Incident(at=context.at, text=f"dropped the {job}: it saves nothing")
        elif self._settings.swap == "at_once" or _is_useful(context, event, self.profile.prices.at(context.size)):
            if self._own_model:  # It has read that step too.
                yield from clip_carrier(context, job.first - 1)
            yield event
        else:
            self._job = job


async def _recap(first: int, last: int, text: Awaitable[str]) -> Recap:
    return Recap(first, last, await text)


def _is_useful(context: Context, event: Compress, rates: Rates) -> bool:
    """Whether room is short, or the tokens saved will repay those billed anew if the run goes on as long again."""
    if -context.excess < context.room // 10 or context.idle_seconds > context.prices.cache_seconds:
        return True
    view = context.view
    carrier = view.turns(event.first - 1)[-1:]
    rebilled = context.tokens([*carrier, *view.span(event.last + 1, view.latest_step - 1)]) + event.summary_tokens
    saved = (event.span_tokens - event.summary_tokens) * rates.cached * view.latest_step
    return saved >= rebilled * (rates.fresh - rates.cached)


def _last_to_summarize(context: Context, keep: float) -> int:
    """The step before the newest ones that fit in `keep` tokens. The latest always stays."""
    view = context.view
    keep -= context.tokens(view.span(view.latest_step, view.latest_step))
    for step in reversed(view.raw_steps()[:-1]):
        if (keep := keep - context.tokens(view.span(step, step))) < 0:
            return step
    return 0


def _growth_since(context: Context, step: int) -> float:
    """The tokens of the later steps, whether or not a digest has taken them since."""
    view, limit = context.view, step_limit(context)
    sizes = (sum(map(count_message, view.original(later))) for later in range(step + 1, view.latest_step + 1))
    return sum(min(size * context.meter.ratio, limit) for size in sizes)


def _summaries_through(view: View, last: int) -> list[Compress]:
    return [summary.source for summary in view.summaries() if summary.step <= last]
