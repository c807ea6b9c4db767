"""Swapping a background summary in: what it must not lose, and when it is worth the cache it breaks."""

from collections.abc import Iterator

from swemem_plugin.memory.actions import readable_text
from swemem_plugin.memory.core.events import Compress
from swemem_plugin.memory.core.view import Turn, View
from swemem_plugin.memory.policies.base import Context
from swemem_plugin.memory.policies.evidence import Sources, missing_from
from swemem_plugin.memory.policies.transcript import Recap
from swemem_plugin.memory.providers.models import model_info
from swemem_plugin.memory.providers.tokens import count_text

RESTORED = "Output of these steps that later steps used:"
_AROUND_EVIDENCE = 120
_USUAL_PRICES = (0.1, 1.25)


def lost_lines(view: View, recap: Recap, limit: int) -> list[str]:
    """Slipstream's check, with no model: output that the steps since have used, and that the swap would take away."""
    sources = Sources(view.history[: view.seen], view.start.at)
    later_replies = [places[0] for places in view.steps[recap.last + 1 :]]
    used = set().union(*map(sources.used_by, later_replies))
    # A command holds its own evidence, but not where that came from.
    kept = [
        item.message
        for item in view.items
        if isinstance(item, Turn) and not recap.first <= item.step <= recap.last and item.index not in later_replies
    ]
    lost = missing_from([{"content": recap.content}, *kept], used)
    lines = []
    for line in _source_lines(view, recap, lost):
        if (limit := limit - count_text(line) - 1) < 0:
            break
        lines.append(line)
    return lines


def _source_lines(view: View, recap: Recap, lost: set[str]) -> Iterator[str]:
    """The newest sighting of each piece, since a file may have changed after an older one."""
    for step in range(recap.last, recap.first - 1, -1):
        if not lost:
            return
        output = "\n".join(map(readable_text, view.original(step)[1:]))
        here = sorted(piece for piece in lost if piece in output)
        for line in output.splitlines() if here else ():
            if found := [piece for piece in here if piece in lost and piece in line]:
                start = line.index(piece := max(found, key=len))
                excerpt = line[max(0, start - _AROUND_EVIDENCE) : start + len(piece) + _AROUND_EVIDENCE]
                lost = {piece for piece in lost if piece not in excerpt}
                yield f"step {step}: {excerpt}"


def cache_prices(model: str | None) -> tuple[float, float]:
    """What a cached and a new prompt token cost, as shares of the model's input price."""
    info = model_info(model) if model else {}
    if not (price := info.get("input_cost_per_token")):
        return _USUAL_PRICES
    read, write = (info.get(f"cache_{kind}_input_token_cost") or price for kind in ("read", "creation"))
    return read / price, write / price


def is_useful(context: Context, event: Compress, prices: tuple[float, float]) -> bool:
    """Room is short, or the tokens saved will repay those billed anew, if the run goes on as long again."""
    if -context.excess < context.room // 10:
        return True
    view, (cached, new) = context.view, prices
    carrier = view.turns(event.first - 1)[-1:]
    rebilled = context.tokens([*carrier, *view.span(event.last + 1, view.latest_step - 1)]) + event.summary_tokens
    return (event.span_tokens - event.summary_tokens) * cached * view.latest_step >= rebilled * (new - cached)
