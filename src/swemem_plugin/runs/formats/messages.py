"""A data set's row with a `messages` column, as in SWE-smith's and SWE-Gym's trajectories and our own export."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from swemem_plugin import SwememError
from swemem_plugin.memory.core.cache_marks import without_cache_marks
from swemem_plugin.memory.core.messages import Message, text_of
from swemem_plugin.runs.formats.building import find, new_run, tool_call
from swemem_plugin.runs.formats.checks import check_nesting
from swemem_plugin.runs.formats.sweagent import without_forced_exit
from swemem_plugin.runs.label_files import reward_in
from swemem_plugin.runs.run import Run

OPENING = r'"messages"\s*:\s*"?\[\s*\{'

_MASKED = re.compile(r"Old (environment output: |output omitted )\(\d+ lines")
_REASONING = ("reasoning_content", "reasoning", "thinking_blocks")


def read(path: Path, data: Any) -> list[Run] | None:
    if not isinstance(data, dict) or "messages" not in data or _is_mini_s(path, data):
        return None
    entries = without_forced_exit([entry for entry in _column(data, "messages") if entry["role"] != "exit"])
    history, tools = list(map(_message, entries)), _column(data, "tools")
    run = new_run(
        path,
        "messages",
        history,
        config={name: value for name, value in data.items() if name not in ("messages", "tools", "instance_id")},
        instance_id=None if data.get("instance_id") in (None, "") else str(data["instance_id"]),
        model=data["model"] if isinstance(data.get("model"), str) else None,
        reward=reward_in(data),
        demos=frozenset(at for at, entry in enumerate(entries) if entry.get("is_demo")),
        retrofitted=data.get("retrofitted") is True,
        untrained=frozenset(at for at, entry in enumerate(entries) if entry.get("weight") == 0),
    )
    if not any(entry.get("weight") is not None for entry in entries):  # With weights, the row vouches for its prompts.
        run = replace(run, lost_prompts=_shortener(entries, history))
    return [replace(run, tools=tools, as_text=False) if tools else run]


def _is_mini_s(path: Path, data: dict[str, Any]) -> bool:
    """mini-swe-agent's files have `messages` too, and its earliest had nothing else."""
    if path.suffix.lower() in (".json", ".traj"):
        return "info" in data or "trajectory_format" in data or not data.keys() & {"tools", "resolved", "reward"}
    return bool(data.get("trajectory_format") or find(data, "info", "mini_version"))


def _column(data: dict[str, Any], name: str) -> list[Any]:
    """Data sets hold nested values as JSON text, or as Arrow structs, in which every absent field is null."""
    value = data.get(name) or []
    parsed = json.loads(value) if isinstance(value, str) else value
    items = [json.loads(item) if isinstance(item, str) else item for item in parsed or ()]
    if name == "tools" and not isinstance(value, str):
        check_nesting(items)
        return _without_nulls(items)
    return items


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None or key == "default"}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value


def _message(entry: dict[str, Any]) -> Message:
    """Less the notes that a harness keeps beside what it sends."""
    content = entry.get("content")
    if isinstance(content, list):
        content = [{key: value for key, value in block.items() if value is not None} for block in content]
        if any(block.get("type") in ("tool_use", "tool_result") for block in content):
            raise SwememError("the messages are in Anthropic's shape. Convert them to OpenAI's")
    message = {"role": entry["role"], "content": content} | {key: entry[key] for key in _REASONING if entry.get(key)}
    if calls := _column(entry, "tool_calls"):
        message["tool_calls"] = list(map(_call, calls))
    if entry["role"] == "tool":
        message["tool_call_id"] = entry.get("tool_call_id") or (entry.get("tool_call_ids") or [None])[0]
    return without_cache_marks(message)


def _call(call: dict[str, Any]) -> dict[str, Any]:
    """Arguments that went through an Arrow struct have a null for every other tool's."""
    function = call.get("function") or call
    arguments = function.get("arguments")
    if isinstance(arguments, dict):
        arguments = {name: value for name, value in arguments.items() if value is not None}
    return tool_call(call.get("id"), function["name"], arguments)


def _shortener(entries: list[dict[str, Any]], history: list[Message]) -> str | None:
    if any(find(entry, "extra", "compaction") for entry in entries):
        return "mini-swe-agent's compact, in a row that is not its whole file"
    if any(message["role"] != "assistant" and _MASKED.match(text_of(message)) for message in history):
        return "SWE-agent's last_n_observations, in a row that holds only the last prompt"
    return None
