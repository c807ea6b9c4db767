"""How a run was made, which decides what it can teach."""

from swemem_plugin.runs.run import Run

ELIDED = "elided"
"""The key, among a journal's settings, that carries `is_elided` over to a retrofitted run."""


def mode_of(run: Run) -> str | None:
    """None for a run without the plugin."""
    return run.journal.settings.get("mode") if run.journal and run.journal.events else None


def is_elided(run: Run) -> bool:
    """Whether the harness masked, truncated or compacted the history of the model that chose the actions."""
    return bool(run.journal.settings.get(ELIDED) if run.journal else run.harness_edits or run.lost_prompts)
