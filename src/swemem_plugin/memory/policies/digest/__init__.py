"""No model: old steps give way to the checks, dead ends, conclusions and code that the agent still needs."""

import re
from collections.abc import Iterator
from functools import cache, partial

from swemem_plugin.memory.actions import readable_text
from swemem_plugin.memory.core.events import Event, Trigger
from swemem_plugin.memory.core.messages import text_of
from swemem_plugin.memory.core.view import Note, Summary, render
from swemem_plugin.memory.policies.base import Policy
from swemem_plugin.memory.policies.clipping import clip_carrier
from swemem_plugin.memory.policies.context import AgentProfile, Context
from swemem_plugin.memory.policies.digest.record import Record
from swemem_plugin.memory.policies.digest.schedule import (
    STANDING_SHARE,
    Plan,
    is_digest,
    pays,
    plan_fold,
)
from swemem_plugin.memory.policies.digest.situation import Situation
from swemem_plugin.memory.policies.digest.writer import USUAL_TOKENS, tokens_wanted, write_digest
from swemem_plugin.memory.providers.meter import MARGIN
from swemem_plugin.memory.providers.tokens import clip_text
from swemem_plugin.memory.settings import Settings
from swemem_plugin.memory.workspace.block import block_limit

_CARRIED_SHARE = 0.3
_USER_SHARE = 0.1
_SPAN_SHARE = 0.12
_MARKER_TOKENS = 40
_GROWTH_TOKENS = 300
"""The next digest is expected to be so much larger than the last."""
_VOUCHING_HEADING = re.compile("#(?=# (?:From the user|Summary of steps))", re.I)
"""Quoted output must not pass for the user's words or a model's."""


class Digest(Policy):
    """Folds when that saves money. Every mode's safety net calls `make_room`."""

    starts_dormant = True

    def __init__(self, settings: Settings, profile: AgentProfile) -> None:
        super().__init__(settings, profile)
        self._record = Record()
        self._wanted: float = USUAL_TOKENS
        """The size of digest that the run called for when its steps were last read."""
        self._step_tokens = 0

    def propose(self, context: Context) -> Iterator[Event]:
        self._step_tokens += context.tokens(context.view.turns(context.view.latest_step))
        if self._due_plan(context):  # Only now are the steps read, and they may call for a larger digest.
            self._read_steps(context)
            if plan := self._due_plan(context):
                yield from self._fold(context, plan, "digest")

    def make_room(self, context: Context) -> Iterator[Event]:
        """The safety net's first resort."""
        yield from _shorten_leading_summaries(context)
        if plan := plan_fold(context, context.room // 10):
            self._read_steps(context)
            yield from self._fold(context, plan, "forced")

    def _due_plan(self, context: Context) -> Plan | None:
        sizes = [summary.source.summary_tokens for summary in context.view.summaries() if is_digest(summary)]
        wanted = self._wanted * context.meter.ratio
        # A run that has had little to tell must not fold every few steps.
        expected = max(sizes[-1] + _GROWTH_TOKENS, wanted / 3) if sizes else wanted
        tokens = min(expected, context.room * context.settings.digest.share)
        plan = plan_fold(context, int(tokens))
        growth = max(1, self._step_tokens / context.view.latest_step)
        return plan if plan and (context.excess > 0 or pays(context, plan, growth)) else None

    def _read_steps(self, context: Context) -> None:
        self._record.catch_up(context)
        self._wanted = tokens_wanted(self._record)

    def _fold(self, context: Context, plan: Plan, trigger: Trigger) -> Iterator[Event]:
        view = context.view
        yield from clip_carrier(context, plan.first - 1)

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
        # Half of what fits is left to the workspace's changes and the next steps. A large span leaves more to tell.
        wanted = max(self._wanted, context.tokens(span) * _SPAN_SHARE)
        tokens = min(wanted, room * context.settings.digest.share, (fits - context.text_tokens(user + carried)) / 2)

        summarized = [steps for summary in summaries for steps in _summarized(summary)]
        extract = write_digest(self._situation(context, plan, carried, summarized), tokens)
        extract = _VOUCHING_HEADING.sub("&#35;", extract)
        detail = {"carried": carried, "summarized": summarized[-100:]} if carried else {}
        event = context.compression(plan.first, plan.last, user + carried + extract, trigger, detail=detail)
        if event.summary_tokens < event.span_tokens:
            yield event

    def _situation(self, context: Context, plan: Plan, carried: str, summarized: list[list[int]]) -> Situation:
        view = context.view
        outside = (item for item in view.items if not plan.first <= item.step <= plan.last)
        staying = render(item for item in outside if not (isinstance(item, Note) and item.is_changes))
        steps = set(range(plan.first - 1, plan.last + 1)).difference(*(range(a, b + 1) for a, b in summarized))
        changes = context.workspace.changes(view)
        beside = (
            changes.text(int(block_limit(context.room) / context.meter.ratio)) if context.settings.workspace else ""
        )
        return Situation(
            self._record,
            changes,
            known=cache(partial(context.workspace.known, view)),
            task=text_of(view.original(0)[-1]),
            visible="\n".join([*map(readable_text, staying), carried, beside]),
            tells=steps.__contains__,
        )


def _model_written(summary: Summary) -> str:
    """A digest can be written again from the history. A model's words have to be handed on."""
    if is_digest(summary):
        return summary.source.detail.get("carried", "")
    return f"\n## Summary of steps {summary.step}-{summary.source.last}\n{summary.source.content}"


def _summarized(summary: Summary) -> list[list[int]]:
    if is_digest(summary):
        return summary.source.detail.get("summarized", [])
    return [[summary.step, summary.source.last]]


def _shorten_leading_summaries(context: Context) -> Iterator[Event]:
    """Summaries on the task come before any carrier, so no fold reaches them."""
    view = context.view
    carrier = min(view.raw_steps(), default=view.latest_step + 1)
    leading = [summary for summary in view.summaries() if summary.step < carrier]
    if context.tokens(leading) > context.room * STANDING_SHARE:
        text = "".join(_model_written(summary) or summary.source.content for summary in leading)
        content = clip_text(text, int(context.room * _CARRIED_SHARE / context.meter.ratio))
        yield context.compression(1, carrier - 1, content, "forced")
