"""What the formats share in making a `Run`."""

import json
import re
from collections.abc import Iterable
from dataclasses import astuple, replace
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Any

from swemem_plugin import SwememError
from swemem_plugin.memory.core.events import Usage
from swemem_plugin.memory.core.journal import Journal
from swemem_plugin.memory.core.messages import Message, Tool
from swemem_plugin.runs.formats.checks import check_nesting
from swemem_plugin.runs.formats.keys import repeats_a_key
from swemem_plugin.runs.run import Run

_ENDING = re.compile(r"(\.traj)?(\.json)?$", re.IGNORECASE)
_LEAST_KEPT = 0.6
"""A prompt this much smaller than the last has lost history. Reasoning that is not sent back explains smaller falls."""


def new_run(
    path: Path, harness: str, history: list[Message], info: Any = None, *, config: Any = None, **fields: Any
) -> Run:
    """A run with its head and its way of acting worked out.

    `info` is as SWE-agent and mini-swe-agent save it. `config` is whatever part of the file may hold API keys.
    """
    if unknown := fields.keys() - Run.__dataclass_fields__.keys():
        raise SwememError(f"the {harness} reader gave new_run an unknown keyword: {', '.join(sorted(unknown))}")
    saved_journal = find(info, "swemem")
    content = [history, saved_journal, fields.get("tools"), fields.get("requeries")]
    check_nesting(content)
    known = {
        "instance_id": stem_of(path),
        "repeats_its_key": repeats_a_key(config, content),
        "retrofitted": bool(find(info, "retrofitted")),
        "exit_status": find(info, "exit_status") or None,
        "submission": (info["submission"] or "") if "submission" in (info or ()) else None,
        "cost": find(info, "model_stats", "instance_cost"),
    } | {name: value for name, value in fields.items() if value is not None}
    journal = None if saved_journal is None else Journal.load(saved_journal)
    run = Run(path, harness, history=history, head=0, journal=journal, **known)
    as_text = not any("tool_calls" in message for message in history)
    if journal and journal.events:
        start = journal.start  # A synthesized run may call tools whose schemas were never saved.
        return replace(run, head=start.at, tools=start.tools, as_text=as_text and not start.tools)
    return replace(run, head=next(iter(run.replies), len(history)), tools=[] if as_text else run.tools, as_text=as_text)


def stem_of(trajectory: Path) -> str:
    """The harnesses name a file after its instance."""
    return _ENDING.sub("", trajectory.name)


def find(value: Any, *keys: str) -> Any:
    """An optional field. Forks of the harnesses save other things along the way, which is no reason to refuse a run."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def tool_call(call_id: str | None, name: str, arguments: Any) -> dict[str, Any]:
    """With its arguments as JSON text, as providers take them."""
    text = arguments if isinstance(arguments, str) else json.dumps(arguments or {}, ensure_ascii=False)
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": text}}


def seconds_between(timestamps: Iterable[str | None]) -> float | None:
    times = [datetime.fromisoformat(one).timestamp() for one in timestamps if one]
    return max(times) - min(times) if len(times) > 1 else None


def unseen_cut(run: Run) -> str | None:
    """A value for `lost_prompts`, if the provider's counts show a compaction that the file does not mention."""
    sizes = [usage.prompt_tokens for usage in run.reply_usage.values() if usage.prompt_tokens]
    shrank = any(later < _LEAST_KEPT * earlier for earlier, later in pairwise(sizes))
    return "a compaction that only the token counts show" if shrank else None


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
