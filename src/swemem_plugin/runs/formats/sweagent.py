"""What SWE-agent saves, in versions 0.x and 1.x. Of its config, which holds keys, only names and sizes are taken."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Any

from swemem_plugin.memory.core.dialects import from_sweagent
from swemem_plugin.memory.core.events import Call, Event, Usage
from swemem_plugin.memory.core.messages import Tool, full_text, text_of
from swemem_plugin.runs.formats.building import find, new_run, tool_schema
from swemem_plugin.runs.formats.checks import Objects, Shape
from swemem_plugin.runs.formats.shortening import masks
from swemem_plugin.runs.run import Run

OPENING = r'"(?:history|trajectory|attempts)"\s*:\s*\[\s*\{'

_COMMAND_DOC = re.compile(r"^(\S+):\n  docstring: ", re.M)
_ARGUMENT_DOC = re.compile(r"^    - (\w+) \((\w+)\) \[(required|optional)\]: (.*)", re.M)
_HARMLESS_PROCESSORS = ("default", "cache_control", "tag_tool_call_observations")
_MOST_CHARACTERS_A_TOKEN = 4
"""Whole histories that providers counted have 2.2 to 3.9."""


class _SweAgentFile(Shape):
    info: dict[str, Any] | None = None
    history: Objects


def read(path: Path, data: Any) -> list[Run] | None:
    match data:
        case {"attempts": [_, *_] as attempts}:
            best = find(data, "info", "best_attempt_idx")
            return [replace(_attempt(path, one, n), attempt=n, chosen=n == best) for n, one in enumerate(attempts)]
        case {"history": list()}:
            return [_attempt(path, data, 0)]
    return None


def without_step_prompt(fields: dict[str, Any]) -> dict[str, Any]:
    """A hook for `json.loads`. Each step holds its whole prompt again, which is nearly all of a large file."""
    if "observation" in fields and "thought" in fields:
        fields.pop("messages", None)
        match fields.pop("query", None):
            case [*history, {"message_type": "assistant"} as faulty, {"message_type": "user"} as complaint]:
                tried = faulty, complaint
                fields["requery"] = len(history), [{"role": one["role"], "content": text_of(one)} for one in tried]
    return fields


def _attempt(path: Path, data: dict[str, Any], number: int) -> Run:
    info = _SweAgentFile.model_validate(data).info or {}
    config = data.get("replay_config") or {}
    config = json.loads(config) if isinstance(config, str) else config
    agent = config.get("agent") or {}
    if agents := agent.get("agent_configs"):
        agent = agents[number % len(agents)]
    # SWE-agent sends only the entries that bear its own name, which a demonstration may not.
    saved = data["history"]
    entries = without_forced_exit([entry for entry in saved if entry.get("agent") == saved[0].get("agent")])
    run = new_run(
        path,
        "sweagent",
        [from_sweagent(entry) for entry in entries],
        info,
        config=config,
        usage=Usage(find(info, "model_stats", "tokens_sent"), find(info, "model_stats", "tokens_received")),
        seconds=info.get("seconds"),
        demos=frozenset(at for at, entry in enumerate(entries) if entry.get("is_demo")),
        # Of several tries at one place, the last gave the reply that was kept.
        requeries=dict(step["requery"] for step in data.get("trajectory") or () if find(step, "requery")),
        tools=list(_schemas(find(agent, "tools", "command_docs") or "")),
        model=find(agent, "model", "name"),
        window=find(agent, "model", "max_input_tokens") or None,
    )
    if not run.journal:
        return _as_processed(run, agent.get("history_processors") or []) if agent else _as_counted(run)
    if run.seconds is not None:
        return run
    # SWE-agent itself times only the commands.
    in_commands = sum(step.get("execution_time") or 0 for step in data.get("trajectory") or ())
    return replace(run, seconds=in_commands + sum(event.seconds for event in run.events if isinstance(event, Call)))


def _as_processed(run: Run, processors: list[dict[str, Any]]) -> Run:
    """With what its history processors did."""
    match [one for one in processors if one.get("type") not in _HARMLESS_PROCESSORS]:
        case []:
            return run
        case [{"type": "last_n_observations", "n": int(n)} as one] if n > 0 < one.get("polling", 1):
            edits: list[Event] = list(masks(run, n, one.get("polling", 1)))
            return replace(run, harness_edits=edits, context_manager="last_n_observations")
        case others:
            return replace(run, lost_prompts=f"SWE-agent's {' and '.join(str(one.get('type')) for one in others)}")


def _as_counted(run: Run) -> Run:
    """Version 0.x saves no config, but where it hid old outputs its total is too small for the whole history."""
    characters = list(accumulate(len(full_text(message)) for message in run.history))
    if 0 < _MOST_CHARACTERS_A_TOKEN * (run.usage.prompt_tokens or 0) < sum(characters[at - 1] for at in run.replies):
        return replace(run, lost_prompts="a history processor that SWE-agent 0.x did not save")
    return run


def without_forced_exit(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """When SWE-agent stops a run, it writes "Exit due to ..." as if the model had."""
    for at in range(max(0, len(entries) - 2), len(entries)):
        entry = entries[at]
        acted = entry.get("tool_calls") or not re.fullmatch(r"(exit_\w+)?", entry.get("action") or "")
        if entry["role"] == "assistant" and not acted and text_of(entry).startswith("Exit due to "):
            return entries[:at]
    return entries


def _schemas(command_docs: str) -> Iterator[Tool]:
    _, *parts = _COMMAND_DOC.split(command_docs)
    for name, text in zip(parts[::2], parts[1::2], strict=True):
        description, _, usage = text.partition("\n  signature: ")
        yield tool_schema(name, description, _ARGUMENT_DOC.findall(usage))
