"""How a run was made, which decides what it can teach."""

from itertools import accumulate

from swemem_plugin.memory.core.messages import full_text
from swemem_plugin.runs.run import Run

ELIDED = "elided"
"""The key, among a journal's settings, that carries `is_elided` over to a retrofitted run."""
_MOST_CHARACTERS_A_TOKEN = 4
"""Whole histories that providers counted have 2.2 to 3.9."""


def mode_of(run: Run) -> str | None:
    """None for a run without the plugin."""
    return run.journal.settings.get("mode") if run.journal and run.journal.events else None


def is_elided(run: Run) -> bool:
    """Whether a history processor hid old outputs from the model that chose the actions."""
    if run.journal:
        return bool(run.journal.settings.get(ELIDED))
    if run.harness != "sweagent" or run.model or not run.usage.prompt_tokens:
        return run.elided
    # SWE-agent 0.x saves no config, but its total is then too small for the whole history.
    characters = list(accumulate(len(full_text(message)) for message in run.history))
    return sum(characters[at - 1] for at in run.replies) > _MOST_CHARACTERS_A_TOKEN * run.usage.prompt_tokens
