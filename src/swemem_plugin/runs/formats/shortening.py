"""How the stock harnesses shorten a history. Readers rebuild prompts by these rules, and replay its baselines."""

import json
from collections.abc import Iterator, Sequence

from swemem_plugin.memory.core.events import Rewrite
from swemem_plugin.memory.core.messages import Message, text_of
from swemem_plugin.runs.run import Run

THRESHOLD = 0.9
KEEP_RATIO = 0.5


def is_reply(entry: Message) -> bool:
    return entry.get("role") == "assistant" or entry.get("object") == "response"


def rough_tokens(entry: Message) -> int:
    """mini-swe-agent's estimate for a message, or for an entry as it saves one."""
    sent = (
        entry.get("output", []) if entry.get("object") == "response" else {k: entry[k] for k in entry if k != "extra"}
    )
    return len(json.dumps(sent)) // 4


def is_full(total_tokens: int | None, later: Sequence[Message], window: int, threshold: float = THRESHOLD) -> bool:
    """When mini-swe-agent compacts or truncates, given the latest reply's usage and the messages after it."""
    return total_tokens is not None and total_tokens + sum(map(rough_tokens, later)) >= threshold * window


def truncation_start(messages: Sequence[Message], start: int, keep_tokens: int) -> int:
    """The earliest reply from which the rest fits in `keep_tokens`, or else the latest. Never before `start`."""
    cut, tokens = None, 0
    for place in reversed(range(start, len(messages))):
        tokens += rough_tokens(messages[place])
        if is_reply(messages[place]):
            if cut is not None and tokens > keep_tokens:
                break
            cut = place
    return start if cut is None else cut


def masks(run: Run, n: int, polling: int = 1) -> Iterator[Rewrite]:
    """SWE-agent's `last_n_observations`: older outputs give way to a notice, and the boundary moves every `polling`."""
    outputs, masked = [run.head - 1], 1  # The task counts as the first output, and is never masked.
    for at in run.replies:
        outputs += [place for place in range(outputs[-1] + 1, at) if run.history[place]["role"] != "assistant"]
        while masked < len(outputs) // polling * polling - n:
            notice = (
                f"Old environment output: ({len(text_of(run.history[outputs[masked]]).splitlines())} lines omitted)"
            )
            yield Rewrite(at=at, index=outputs[masked], reason="mask", changes={"content": notice})
            masked += 1
