"""Which steps a fold takes, and when it pays: old steps cost a little on every request, and a fold a lot once."""

from dataclasses import dataclass

from swemem_plugin.memory.core.view import Summary
from swemem_plugin.memory.policies.clipping import CARRIER_TOKENS
from swemem_plugin.memory.policies.context import Context
from swemem_plugin.memory.policies.spans import first_foldable

STANDING_SHARE = 0.5
"""Of the room: summaries that a model wrote are left alone until they and the steps between them take this much."""
_OFFER_TOKENS = 120
"""Our guidance and the schema of `recall`."""
_STEPS_TO_COME = 0.25
"""A fold has to pay back within this share of the steps so far. Few runs end sooner, so short ones seldom lose."""


@dataclass(frozen=True)
class Plan:
    first: int
    last: int
    saving: int
    """The tokens that every later prompt is spared."""
    resent: int
    """The tokens that the next prompt pays for afresh because of the fold."""


def plan_fold(context: Context, digest_tokens: int) -> Plan | None:
    """An earlier digest is written anew with the rest, since parts of it no longer hold."""
    view, room = context.view, context.room
    if (earliest := first_foldable(view)) is None:
        return None
    raw, recent_room = set(view.raw_steps()), room * context.settings.digest.recent_share
    last, recent = view.latest_step - (view.latest_step in raw), 0
    while last in raw and recent + (size := context.tokens(view.span(last, last))) <= recent_room:
        last, recent = last - 1, recent + size

    head = context.budget - room
    foldable = context.size - head - context.tokens(view.span(last + 1, view.latest_step))
    added = digest_tokens + context.changes_tokens + _OFFER_TOKENS * context.dormant
    # Offering a tool changes the start of the request, so nothing of it is cached.
    resent = added + recent + CARRIER_TOKENS + head * context.dormant
    after_written = [summary.source.last + 1 for summary in view.summaries() if not is_digest(summary)]
    for first in dict.fromkeys([max([earliest, *after_written]), earliest]):
        standing = context.tokens(view.span(1, first - 1))
        if first <= last and foldable - standing > added and (first == earliest or standing <= room * STANDING_SHARE):
            return Plan(first, last, foldable - standing - added, resent)
    return None


def is_digest(summary: Summary) -> bool:
    return summary.source.trigger in ("digest", "forced")


def pays(context: Context, plan: Plan, growth: float) -> bool:
    """Whether to fold now, in a run whose prompt grows by `growth` tokens a step.

    The sum of both costs is least when a fold's price is what its saving cost to carry while it piled up.
    """
    prices, size = context.prices, context.size
    now, then = prices.at(size), prices.at(size - plan.saving)
    # Where a long prompt is priced higher, all of it is.
    spared = size * now.cached - (size - plan.saving) * then.cached + growth * (now.fresh - then.fresh)
    steps = min(plan.saving / growth / 2, _STEPS_TO_COME * context.view.latest_step)
    price = plan.resent * (then.fresh - then.cached) if context.idle_seconds < prices.cache_seconds else 0
    # A fold that is free, as with no cache, still loses detail, so it has to halve what it replaces.
    price = max(price, plan.resent * now.cached * steps)
    return spared * steps > price * context.settings.digest.patience
