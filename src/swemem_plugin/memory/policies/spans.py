"""Which spans may be compressed."""

from swemem_plugin.memory.core.events import Compress
from swemem_plugin.memory.core.view import View
from swemem_plugin.memory.policies.context import Context


def range_problem(view: View, first: int, last: int) -> str | None:
    latest = view.latest_step
    if latest == 0:
        return "there are no steps to compress yet"
    if not 1 <= first <= last <= latest:
        return f"steps {first}-{last} is not a range: use 1 <= start_step_number <= end_step_number <= {latest}"
    for summary in view.summaries():
        start, end = summary.step, summary.source.last
        if start < first <= end:
            return f"step {first} is inside the summary of steps {start}-{end}: start at {start}, or after {end}"
        if start <= last < end:
            return f"step {last} is inside the summary of steps {start}-{end}: end at {end}, or before {start}"
    raw = view.raw_steps()
    if raw and first <= raw[0] <= last:
        # No step before the span stays, so the summaries just after it would move back onto the task.
        next_carrier = min((step for step in raw if step > last), default=latest + 1)
        automatic = [
            s.source for s in view.summaries() if last < s.step < next_carrier and s.source.remaining_work is None
        ]
        if automatic:
            start, end = automatic[-1].first, automatic[-1].last
            return f"the summary of steps {start}-{end} cannot stand without a step before it: end at {end} or later"
    return None


def compression_problem(context: Context, event: Compress) -> str | None:
    """Why this compression cannot be made, in words for the model that wrote it."""
    if problem := range_problem(context.view, event.first, event.last):
        return problem
    span = f"steps {event.first}-{event.last} hold {event.span_tokens} tokens"
    if not event.content.strip():
        return f"content is empty, and {span}: write a summary of them"
    added = context.text_tokens("\n".join([event.summary, event.kept, event.note, event.status]))
    if added >= event.span_tokens:
        return (
            f"it saves nothing: {span}, and content with remaining_work takes {added}. Write less, or take more steps"
        )
    return None


def first_foldable(view: View) -> int | None:
    """The earliest step at which a summary that quotes tool output may start.

    Such a summary must not land on the task, where a model would take it for the user's words.
    So the first raw step stays, as its carrier.
    """
    raw = view.raw_steps()
    return raw[0] + 1 if raw and raw[0] < view.latest_step else None
