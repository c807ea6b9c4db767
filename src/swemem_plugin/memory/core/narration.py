"""Events in words, for the harness's log."""

from collections import Counter
from collections.abc import Sequence

from swemem_plugin.memory.core.events import Budget, Call, Compress, Event, Incident, Rewrite, Spend, Start


def describe(event: Event) -> str | None:
    """One line, or None for a routine event."""
    match event:
        case Start():
            window = f"{event.window:,}" if event.window else "unknown"
            return f"budget {event.budget:,} tokens (the model's window: {window})"
        case Compress():
            return (
                f"compressed steps {event.first}-{event.last} ({event.trigger}): "
                f"{event.span_tokens:,} -> {event.summary_tokens:,} tokens, {event.left_after:,} left"
            )
        case Budget():
            return f"budget is now {event.tokens:,} tokens: {event.reason}"
        case Incident():
            return event.text
    return None


def closing_summary(events: Sequence[Event], dollars_saved: float | None) -> str:
    """The line that ends a run. `dollars_saved` is negative for dollars added, and None for a model with no price."""
    sizes = [e.usage.prompt_tokens or e.size for e in events if isinstance(e, Call) and not e.refused]
    compressions = [e for e in events if isinstance(e, Compress)]
    budget = max(e.budget if isinstance(e, Start) else e.tokens for e in events if isinstance(e, Start | Budget))
    parts = [f"model calls: {len(sizes)}", f"largest prompt: {max(sizes, default=0):,} of {budget:,} tokens"]
    parts.append(f"compressions: {len(compressions)}")
    if compressions:
        triggers = ", ".join(f"{count} {name}" for name, count in Counter(e.trigger for e in compressions).items())
        parts[-1] += f" ({triggers}), freeing {sum(e.span_tokens - e.summary_tokens for e in compressions):,} tokens"
    if clipped := {e.index for e in events if isinstance(e, Rewrite) and e.reason == "clip"}:
        parts.append(f"clipped messages: {len(clipped)}")
    if spends := [e for e in events if isinstance(e, Spend)]:
        parts.append(f"calls for memory: {len(spends)}, costing ${sum(e.cost for e in spends):.4f}")
    if dollars_saved is None:
        parts.append("no price is known for this model")
    else:
        parts.append(
            f"about ${abs(dollars_saved):.4f} {'saved' if dollars_saved >= 0 else 'added'} against the whole history"
        )
    if incidents := sum(isinstance(e, Incident) for e in events):
        parts.append(f"warnings: {incidents}, logged above")
    return "; ".join(parts)
