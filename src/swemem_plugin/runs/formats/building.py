"""What the formats share in making a `Run`."""

from collections.abc import Iterable
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

from swemem_plugin.memory.core.events import Usage
from swemem_plugin.memory.core.journal import Journal
from swemem_plugin.memory.core.messages import Message, Tool
from swemem_plugin.runs.formats.checks import check_nesting
from swemem_plugin.runs.run import Run


def new_run(path: Path, harness: str, history: list[Message], info: Any = None, **fields: Any) -> Run:
    """A run with its head and its way of acting worked out. `info` is as SWE-agent and mini-swe-agent save it."""
    saved_journal = find(info, "swemem")
    check_nesting([history, saved_journal, fields.get("tools")])
    known = {
        "instance_id": path.name.removesuffix(".json").removesuffix(".traj"),
        "retrofitted": bool(find(info, "retrofitted")),
        "exit_status": find(info, "exit_status") or None,
        "submission": find(info, "submission") or None,
        "cost": find(info, "model_stats", "instance_cost"),
    } | {name: value for name, value in fields.items() if value is not None}
    journal = None if saved_journal is None else Journal.load(saved_journal)
    run = Run(path, harness, history=history, head=0, journal=journal, **known)
    if journal and journal.events:
        return replace(run, head=journal.start.at, tools=journal.start.tools, as_text=not journal.start.tools)
    as_text = not any("tool_calls" in message for message in history)
    return replace(run, head=next(iter(run.replies), len(history)), tools=[] if as_text else run.tools, as_text=as_text)


def find(value: Any, *keys: str) -> Any:
    """An optional field. Forks of the harnesses save other things along the way, which is no reason to refuse a run."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def total_usage(usages: Iterable[Usage]) -> Usage:
    columns = ([count for count in column if count is not None] for column in zip(*map(astuple, usages), strict=True))
    return Usage(*(sum(known) if known else None for known in columns))


def tool_schema(name: str, description: str, arguments: list[tuple[str, str, str, str]]) -> Tool:
    """Each argument is its name, its type, "required" or "optional", and its description."""
    parameters: dict[str, Any] = {"type": "object"}
    if arguments:
        parameters["properties"] = {key: {"type": kind, "description": text} for key, kind, _, text in arguments}
        parameters["required"] = [key for key, _, need, _ in arguments if need == "required"]
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}
