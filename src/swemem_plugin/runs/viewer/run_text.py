"""A run in the terminal: its overview, and one prompt in full."""

import json

from rich.console import Console
from rich.table import Table
from rich.text import Text

from swemem_plugin.memory.core.journal import Request
from swemem_plugin.runs.run import Run
from swemem_plugin.runs.viewer.facts import SCRIPTED, caveat, figures, identity, is_scripted, notes
from swemem_plugin.runs.viewer.parts import parts_of
from swemem_plugin.runs.viewer.selection import ChosenRequest
from swemem_plugin.runs.viewer.timeline import Timeline
from swemem_plugin.terminal import printable


def print_overview(timeline: Timeline, console: Console) -> None:
    run = timeline.run
    console.print(Text(printable(run.instance_id), style="bold"))
    if is_scripted(run.model):
        console.print(SCRIPTED, style="yellow")
    facts = Table.grid(padding=(0, 2))
    for name, value, remark in [*identity(run), *figures(timeline)]:
        facts.add_row(name, Text.assemble(printable(value), (f" ({remark})" if remark else "", "dim")))
    console.print(facts, "")
    if timeline.compressions:
        console.print(_compression_table(timeline), "")
    for call, note in notes(timeline):
        console.print(Text(printable(f"At call {call}: {note}")))
    console.print(caveat(run) or "Every prompt was rebuilt and has its saved hash.")


def _compression_table(timeline: Timeline) -> Table:
    table = Table("After step", "Replaced", "Trigger", "Tokens", "Summary", "Left", box=None, pad_edge=False)
    for column in table.columns[3:]:
        column.justify = "right"
    for compression in timeline.compressions:
        event = compression.event
        table.add_row(
            str(compression.after_step),
            f"{compression.first}-{event.last}",
            ", ".join(filter(None, [event.trigger, compression.timing])),
            *(f"{tokens:,}" for tokens in (event.span_tokens, event.summary_tokens)),
            f"{event.left_after:,}" if timeline.run.journal else "",
        )
    return table


def describe_request(run: Run, choice: ChosenRequest) -> str:
    """Which request this is, and how far it can be trusted."""
    request = choice.request
    lines = [f"Step {request.step}, call {choice.number}: {len(request.messages)} messages."]
    lines.append(caveat(run) or f"The rebuilt prompt has its saved hash, {request.call.hash}.")
    if request.call.refused:
        lines.append(f"The provider refused it ({request.call.refused}).")
    if request.call.requery:
        lines.append(f"It is a requery: the last {len(request.call.requery)} of them were sent in this call alone.")
    if choice.others:
        lines.append(f"Other calls for this step: {', '.join(f'--call {number}' for number in choice.others)}.")
    return " ".join(lines)


def prompt_json(request: Request) -> str:
    return json.dumps({"messages": request.messages, "tools": request.tools}, indent=2)


def prompt_text(request: Request) -> str:
    schemas = [json.dumps(tool, ensure_ascii=False) for tool in request.tools]
    lines = ["===== tools =====", *schemas] if schemas else []
    for message in request.messages:
        lines.append(f"===== {message['role']} =====")
        lines += (f"({part.label}) {part.text}" if part.label else part.text for part in parts_of(message))
    return printable("\n".join(lines))
