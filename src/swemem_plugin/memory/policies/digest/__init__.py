"""No model: old steps become a short verbatim extract. This module decides when to fold, and which steps."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from swemem_plugin.memory.actions import readable_text
from swemem_plugin.memory.core.events import Event, Trigger
from swemem_plugin.memory.core.messages import is_from_the_user, text_of
from swemem_plugin.memory.core.view import Summary, render
from swemem_plugin.memory.policies.base import Policy
from swemem_plugin.memory.policies.clipping import clip_turns
from swemem_plugin.memory.policies.context import AgentProfile, Context
from swemem_plugin.memory.policies.digest.steps import StepReader
from swemem_plugin.memory.policies.digest.writer import write_digest
from swemem_plugin.memory.policies.spans import first_foldable
from swemem_plugin.memory.providers.meter import MARGIN
from swemem_plugin.memory.providers.prices import Prices
from swemem_plugin.memory.providers.tokens import clip_text
from swemem_plugin.memory.settings import Settings

CACHED_PRICE, FRESH_PRICE = Prices().at(0).cached, Prices().at(0).fresh

_STANDING_SHARE = 0.5
"""Of the room: summaries that a model wrote are left alone until they and the steps between them take this much."""
_CARRIED_SHARE = 0.3
_USER_SHARE = 0.1
_HOST_TOKENS = 150
_MARKER_TOKENS = 40
_VOUCHING_HEADING = re.compile("#(?=# (?:From the user|Summary of steps))", re.I)
"""Quoted output must not pass for the user's words or a model's."""


@dataclass(frozen=True)
class _Plan:
    first: int
    last: int
    saving: int
    """The tokens that every later prompt is spared, at the least."""
    resent: int
    """The tokens that the next prompt pays for afresh because of the fold, at the most."""


class Digest(Policy):
    starts_dormant = True

    def __init__(self, settings: Settings, profile: AgentProfile) -> None:
        super().__init__(settings, profile)
        self._reader = StepReader()
        self._carrying_cost = 0.0

    def propose(self, context: Context) -> Iterator[Event]:
        """Old steps cost a little on every request, and a fold a lot once: fold when the one has come to the other."""
        if not (plan := _plan(context)):
            return
        self._carrying_cost += CACHED_PRICE * plan.saving
        price = (FRESH_PRICE - CACHED_PRICE) * plan.resent
        if self._carrying_cost >= price * context.settings.digest.patience or context.excess > 0:
            yield from self._fold(context, plan, "digest")

    def make_room(self, context: Context) -> Iterator[Event]:
        """The safety net's first resort, in every mode."""
        yield from _shorten_leading_summaries(context)
        if plan := _plan(context):
            yield from self._fold(context, plan, "forced")

    def _fold(self, context: Context, plan: _Plan, trigger: Trigger) -> Iterator[Event]:
        view, self._carrying_cost = context.view, 0
        # The carrier is billed afresh with its digest, which quotes from it what matters.
        carrier = [turn for turn in view.turns(plan.first - 1) if not is_from_the_user(turn.message)]
        if context.tokens(carrier) > 2 * _HOST_TOKENS:
            yield from clip_turns(context, carrier, _HOST_TOKENS)
        while self._reader.next_step <= view.latest_step:
            self._reader.read(view.original(self._reader.next_step))

        span = view.span(plan.first, plan.last)
        summaries = [item for item in span if isinstance(item, Summary)]
        # What follows the span becomes new to the provider again, and so is counted with a margin.
        after = context.tokens(view.span(plan.last + 1, view.latest_step))
        fits = (context.tokens(span) - context.excess - (MARGIN - 1) * after) / MARGIN - _MARKER_TOKENS
        room = context.room / context.meter.ratio
        fits = max(fits / context.meter.ratio, room / 10)

        user = "".join(f"\nStep {n}: {text}" for n, text in view.user_words if plan.first <= n <= plan.last)
        user = clip_text(user and f"\n## From the user{user}", int(min(room * _USER_SHARE, fits / 3)))
        carried = clip_text("".join(map(_model_written, summaries)), int(min(room * _CARRIED_SHARE, fits / 2)))
        tokens = min(room * context.settings.digest.share, fits - context.text_tokens(user + carried))

        summarized = [steps for summary in summaries for steps in _summarized(summary)]
        staying = render(item for item in view.items if not plan.first <= item.step <= plan.last)
        extract = write_digest(
            self._reader,
            task=text_of(view.original(0)[-1]),
            visible="\n".join([*map(readable_text, staying), carried]),
            told=lambda step: plan.first <= step and not any(first <= step <= last for first, last in summarized),
            last=plan.last,
            tokens=int(tokens),
        )
        extract = _VOUCHING_HEADING.sub("&#35;", extract)
        detail = {"carried": carried, "summarized": summarized[-100:]} if carried else {}
        event = context.compression(plan.first, plan.last, user + carried + extract, trigger, detail=detail)
        if event.summary_tokens < event.span_tokens:
            yield event


def _plan(context: Context) -> _Plan | None:
    """An earlier digest is written anew with the rest: its stale part would cost more to carry than that does."""
    view, settings, room = context.view, context.settings.digest, context.room
    earliest = first_foldable(view)
    if earliest is None:
        return None
    raw = set(view.raw_steps())
    last, recent = view.latest_step - (view.latest_step in raw), 0
    while last in raw and recent + (size := context.tokens(view.span(last, last))) <= room * settings.recent_share:
        last, recent = last - 1, recent + size

    tokens = int(room * settings.share)
    foldable = context.size - (context.budget - room) - context.tokens(view.span(last + 1, view.latest_step))
    after_written = [summary.source.last + 1 for summary in view.summaries() if not _is_digest(summary)]
    for first in (max([earliest, *after_written]), earliest):
        standing = context.tokens(view.span(1, first - 1))
        saving = foldable - standing - tokens
        if first <= last and saving > 0 and (first == earliest or standing <= room * _STANDING_SHARE):
            return _Plan(first, last, saving, tokens + recent)
    return None


def _is_digest(summary: Summary) -> bool:
    return summary.source.trigger in ("digest", "forced")


def _model_written(summary: Summary) -> str:
    """A digest can be written again from the history. A model's words have to be handed on."""
    if _is_digest(summary):
        return summary.source.detail.get("carried", "")
    return f"\n## Summary of steps {summary.step}-{summary.source.last}\n{summary.source.content}"


def _summarized(summary: Summary) -> list[list[int]]:
    if _is_digest(summary):
        return summary.source.detail.get("summarized", [])
    return [[summary.step, summary.source.last]]


def _shorten_leading_summaries(context: Context) -> Iterator[Event]:
    """Summaries on the task come before any carrier, so no fold reaches them."""
    view = context.view
    carrier = min(view.raw_steps(), default=view.latest_step + 1)
    leading = [summary for summary in view.summaries() if summary.step < carrier]
    if context.tokens(leading) > context.room * _STANDING_SHARE:
        text = "".join(_model_written(summary) or summary.source.content for summary in leading)
        content = clip_text(text, int(context.room * _CARRIED_SHARE / context.meter.ratio))
        yield context.compression(1, carrier - 1, content, "forced")
