"""How a run was made, which decides what it can teach."""

import re

from swemem_plugin.memory.core.messages import text_of
from swemem_plugin.runs.run import Run

ELIDED = "elided"
"""The key, among a journal's settings, that carries `is_elided` over to a retrofitted run."""
_STEP_TAG = re.compile(r"\[step \d+ \| \d+ tokens left\]")


def mode_of(run: Run) -> str | None:
    """None for a run without the plugin."""
    return run.journal.settings.get("mode") if run.journal and run.journal.events else None


def is_elided(run: Run) -> bool:
    """Whether the harness masked, truncated or compacted the history of the model that chose the actions."""
    return bool(run.journal.settings.get(ELIDED) if run.journal else run.harness_edits or run.lost_prompts)


def used_the_plugin(run: Run) -> bool:
    """A row of our own export has no journal, but its messages still carry our step tags."""
    return run.journal is not None or any(_STEP_TAG.search(text_of(message)) for message in run.history[run.head :])
