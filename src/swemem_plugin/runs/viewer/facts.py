"""What the terminal and the page both say about a run."""

from collections import Counter
from typing import NamedTuple

from swemem_plugin.memory.core.events import Budget, Incident, Spend
from swemem_plugin.memory.core.narration import describe
from swemem_plugin.runs.comparison.trials import exit_status_of
from swemem_plugin.runs.replay.playback import count_rewritten
from swemem_plugin.runs.run import Run
from swemem_plugin.runs.viewer.timeline import Timeline
from swemem_plugin.terminal import counted

HARNESS_NAMES = {
    "sweagent": "SWE-agent",
    "mini": "mini-swe-agent",
    "python": "Python loop",
    "openhands": "OpenHands",
    "messages": "unknown harness",
}
SCRIPTED = "Scripted: these replies were written for the demo, and say nothing of what a model would resolve."


class Fact(NamedTuple):
    """One line of a run's overview."""

    name: str
    value: str
    remark: str = ""


def identity(run: Run) -> list[Fact]:
    own_memory = f"the harness's {run.context_manager}" if run.context_manager else "none"
    facts = {
        "Row": run.row,
        "Harness": HARNESS_NAMES.get(run.harness, run.harness),
        "Model": run.model,
        "Options": ", ".join(run.options),
        "Memory": run.journal.settings.get("mode") if run.journal else own_memory,
        "Attempt": None if run.attempt is None else f"{run.attempt}{' (submitted)' if run.chosen else ''}",
        "Exit": exit_status_of(run),
    }
    return [Fact(name, str(value)) for name, value in facts.items() if value]


def is_scripted(model: str | None) -> bool:
    """Whether a run is one of the demo's, which are known by their model's name."""
    return (model or "").rpartition("/")[2] in ("scripted", "model-written")


def caveat(run: Run) -> str | None:
    """Why the prompts shown may not be the ones that the model saw."""
    if run.retrofitted:
        return "The compressions were added after the run: the model chose its actions without seeing these prompts."
    if run.lost_prompts:
        total = f" The harness counted {tokens:,} prompt tokens in all." if (tokens := run.usage.prompt_tokens) else ""
        return f"These prompts are the whole history. What the model saw was changed by {run.lost_prompts}.{total}"
    rule = "rebuilt by the harness's own rule" if run.harness_edits else "taken to be the whole history so far"
    return (
        None if run.journal else f"This run was made without the plugin, so its prompts have no hash. They are {rule}."
    )


def figures(timeline: Timeline) -> list[Fact]:
    run, budget = timeline.run, timeline.view.budget
    points = [point for point in timeline.calls if point.outcome != "refused"]
    largest = max((point.tokens for point in points), default=0)
    sent = sum(point.tokens for point in points)
    full = sum(timeline.full_history(point) for point in points if point.outcome != "compress")
    facts = [
        Fact("Steps", f"{timeline.view.latest_step:,}", counted(len(timeline.calls), "model call")),
        Fact("Largest prompt", f"{largest:,}", f"budget {budget:,}" if budget else "no budget"),
        Fact("Prompt tokens", f"{sent:,}", _against_full_history(sent, full) if run.events and full else ""),
    ]
    if timeline.unsaved:
        facts.append(Fact("Not in the file", f"{timeline.unsaved:,}", "tokens of each prompt, as the provider counted"))
    if run.journal or timeline.compressions:
        triggers = Counter(compression.event.trigger for compression in timeline.compressions)
        by_trigger = ", ".join(f"{trigger}: {count}" for trigger, count in triggers.most_common())
        facts.append(Fact("Compressions", f"{triggers.total():,}", by_trigger))
    if rewritten := count_rewritten(run.events):
        facts.append(Fact("Messages shortened", f"{rewritten:,}", "clipped, hidden or rewritten"))
    if spends := [event for event in run.events if isinstance(event, Spend)]:
        tokens = sum((one.usage.prompt_tokens or 0) + (one.usage.completion_tokens or 0) for one in spends)
        facts.append(Fact("Memory's tokens", f"{tokens:,}", counted(len(spends), "more model call")))
    if run.cost:
        spent = sum(spend.cost for spend in spends)
        facts.append(Fact("Cost", dollars(run.cost), f"{dollars(spent)} of it for memory" if spent else ""))
    return facts


def _against_full_history(sent: int, full: int) -> str:
    """A saving as a share, and an excess in tokens: our tools and guidance can outweigh a short history many times."""
    return f"{sent / full:.0%} of the full history" if sent <= full else f"{sent - full:,} more than without the plugin"


def notes(timeline: Timeline) -> list[tuple[int, str]]:
    """What went wrong or changed on the way, each with the number of the call that followed, or else the last."""
    noted = ((call, event) for call, event in timeline.edits if isinstance(event, Budget | Incident))
    return [(min(call, len(timeline.calls)), str(describe(event))) for call, event in noted]


def dollars(amount: float) -> str:
    """With enough digits that no cost rounds to nothing."""
    if amount < 0.0001:
        return "under $0.0001" if amount else "$0"
    return f"${amount:,.{2 if amount >= 1 else 3 if amount >= 0.01 else 4}f}"
