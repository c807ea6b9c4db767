"""What the harnesses would send without the plugin."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from swemem_plugin.memory.core.messages import Message
from swemem_plugin.memory.core.prefix import PrefixFold
from swemem_plugin.memory.providers.tokens import count_message
from swemem_plugin.runs.formats.shortening import KEEP_RATIO, is_full, masks, truncation_start
from swemem_plugin.runs.replay.playback import Prompt
from swemem_plugin.runs.run import Run

FULL, TRUNCATE, COMPACT = "full history", "mini truncate", "mini compact"

SUMMARY_TOKENS = 2_350
"""The assumed length of a `compact` summary: what a frontier model wrote at a window of 32,768."""
_REQUEST_TOKENS, _WRAPPER_TOKENS = 251, 64
"""Of mini-swe-agent's words that ask for a summary, and of those around it."""


def full_history(run: Run) -> Iterator[Prompt]:
    return (Prompt(run.history[:at]) for at in run.replies)


def last_n_observations(run: Run, n: int, polling: int) -> Iterator[Prompt]:
    masked = replace(run, journal=None, harness_edits=list(masks(run, n, polling)))
    return (Prompt(request.messages) for request in masked.requests())


def mini_context(run: Run, window: int, *, compact: bool) -> Iterator[Prompt]:
    """mini-swe-agent's `compact` or `truncate`. Our own count stands in for the usage that a provider reports."""
    count = PrefixFold(0, lambda total, message: total + count_message(message))
    head = run.history[: run.head]
    leading, start, latest = head, run.head, 0
    for at in run.replies:
        messages = leading + run.history[start:at]
        later = run.history[latest + 1 : at]
        if latest and is_full(count(messages[: len(messages) - len(later)]), later, window):
            if compact:
                yield Prompt([*messages, _stand_in(_REQUEST_TOKENS, at)], summary_tokens=SUMMARY_TOKENS)
                leading, start = [*head, _stand_in(_WRAPPER_TOKENS + SUMMARY_TOKENS, at)], at
            else:
                start += truncation_start(run.history[start:at], 0, int(KEEP_RATIO * window))
            messages = leading + run.history[start:at]
        yield Prompt(messages)
        latest = at


def _stand_in(tokens: int, at: int) -> Message:
    """A message of this length. Its place in the run keeps it from matching an earlier one in the cache."""
    return {"role": "user", "content": " the" * tokens, "at": at}


BASELINES: dict[str, Callable[[Run, int], Iterator[Prompt]]] = {
    FULL: lambda run, window: full_history(run),
    "last_n_observations n=10": lambda run, window: last_n_observations(run, 10, 1),
    "last_n_observations n=10 polling=10": lambda run, window: last_n_observations(run, 10, 10),
    "last_n_observations n=5 polling=10": lambda run, window: last_n_observations(run, 5, 10),
    TRUNCATE: lambda run, window: mini_context(run, window, compact=False),
    COMPACT: lambda run, window: mini_context(run, window, compact=True),
}
