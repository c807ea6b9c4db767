"""What the harnesses send without the plugin."""

from collections.abc import Iterator

from swemem_plugin.memory.core.messages import Message, text_of
from swemem_plugin.runs.run import Run


def full_history(run: Run) -> Iterator[list[Message]]:
    return (run.history[:at] for at in run.replies)


def last_n_observations(run: Run, n: int, polling: int) -> Iterator[list[Message]]:
    """SWE-agent's rule: all but the last `n` outputs are elided, and the boundary moves every `polling` outputs."""
    history = list(run.history)
    outputs = [run.head - 1]  # SWE-agent counts the task as the first, and never elides it.
    elided = 1
    for at in run.replies:
        outputs += [place for place in range(outputs[-1] + 1, at) if history[place]["role"] != "assistant"]
        while elided < len(outputs) // polling * polling - n:
            output = history[outputs[elided]]
            notice = f"Old environment output: ({len(text_of(output).splitlines())} lines omitted)"
            history[outputs[elided]] = output | {"content": notice}
            elided += 1
        yield history[:at]
