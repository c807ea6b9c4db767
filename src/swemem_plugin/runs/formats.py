"""What each harness and version saves, read into `Run`s. Of a saved config, only names are taken."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import astuple, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, FailFast, Field

from swemem_plugin import SwememError
from swemem_plugin.memory.core.dialects import from_mini, from_sweagent
from swemem_plugin.memory.core.events import Call, Usage
from swemem_plugin.memory.core.journal import Journal, JournalError
from swemem_plugin.memory.core.messages import Tool, calls_of
from swemem_plugin.memory.providers.replies import read_reply
from swemem_plugin.runs.run import Run

MAX_NESTING = 64
TOO_DEEP = f"the JSON is nested more than {MAX_NESTING} levels deep"

_COMMAND_DOC = re.compile(r"^(\S+):\n  docstring: ", re.M)
_ARGUMENT_DOC = re.compile(r"^    - (\w+) \((\w+)\) \[(required|optional)\]: (.*)", re.M)


def runs_in(path: Path, data: Any) -> list[Run]:
    if isinstance(data, dict):
        _File.model_validate(data)
    match data:
        case [{"role": _}, *_]:  # Early mini-swe-agent saved the messages alone.
            runs = [_mini(path, {"messages": data})]
        case {"messages": list()}:
            runs = [_mini(path, data)]
        case {"attempts": [_, *_] as attempts}:
            best = _find(data, "info", "best_attempt_idx")
            runs = [replace(_sweagent(path, one, n), attempt=n, chosen=n == best) for n, one in enumerate(attempts)]
        case {"history": list()}:
            runs = [_sweagent(path, data)]
        case _:
            raise SwememError("not a trajectory of SWE-agent or mini-swe-agent: it has no history or messages")
    return [_checked(run) for run in runs]


def _find(value: Any, *keys: str) -> Any:
    """An optional field. Forks of the harnesses save other things along the way, which is no reason to refuse a run."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _mini(path: Path, data: dict[str, Any]) -> Run:
    info = data.get("info") or {}
    entries = [entry for entry in data["messages"] if entry.get("role") != "exit"]
    # Version 1 has no exit role: it closes with the submission as a user message.
    is_v1 = data.get("trajectory_format") == "mini-swe-agent-1"
    if is_v1 and entries and entries[-1]["role"] == "user" and entries[-1]["content"] == info.get("submission"):
        entries = entries[:-1]
    history = [from_mini({key: entry[key] for key in entry if key != "timestamp"}) for entry in entries]
    times = [time for entry in data["messages"] if (time := _time_of(entry))]
    usages = {
        at: usage for at, entry in enumerate(entries) if (usage := read_reply(_response_of(entry)).usage) != Usage()
    }
    bash = _schema("bash", "Execute a bash command", [("command", "string", "required", "The bash command to execute")])
    return _run(
        path,
        info,
        harness="mini",
        instance_id=data.get("instance_id"),
        history=history,
        tools=[bash],
        model=_find(info, "config", "model", "model_name"),
        usage=Usage(*map(_total, zip(*map(astuple, usages.values()), strict=True))),
        reply_usage=usages,
        seconds=max(times) - min(times) if len(times) > 1 else None,
    )


def _response_of(entry: dict[str, Any]) -> Any:
    return entry if entry.get("object") == "response" else _find(entry, "extra", "response")


def _time_of(entry: dict[str, Any]) -> float | None:
    return _find(entry, "extra", "timestamp") or entry.get("timestamp") or _find(_response_of(entry), "created")


def _total(counts: Sequence[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


def _sweagent(path: Path, data: dict[str, Any], attempt: int = 0) -> Run:
    config = data.get("replay_config") or {}
    agent = (json.loads(config) if isinstance(config, str) else config).get("agent") or {}
    if agents := agent.get("agent_configs"):
        agent = agents[attempt % len(agents)]
    # SWE-agent sends only the entries that bear its own name, which a demonstration may not.
    saved = data["history"]
    entries = _without_forced_exit([entry for entry in saved if entry.get("agent") == saved[0].get("agent")])
    info = data.get("info") or {}
    run = _run(
        path,
        info,
        usage=Usage(_find(info, "model_stats", "tokens_sent"), _find(info, "model_stats", "tokens_received")),
        seconds=info.get("seconds"),
        harness="sweagent",
        history=[from_sweagent(entry) for entry in entries],
        demos=frozenset(at for at, entry in enumerate(entries) if entry.get("is_demo")),
        tools=list(_schemas(_find(agent, "tools", "command_docs") or "")),
        model=_find(agent, "model", "name"),
    )
    if not run.journal:
        processors = {processor.get("type") for processor in agent.get("history_processors") or ()}
        return replace(run, elided=bool(processors & {"last_n_observations", "closed_window"}))
    if run.seconds is not None:
        return run
    # SWE-agent itself times only the commands.
    in_commands = sum(step.get("execution_time") or 0 for step in data.get("trajectory") or ())
    return replace(run, seconds=in_commands + sum(e.seconds for e in run.journal.events if isinstance(e, Call)))


def _without_forced_exit(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """When SWE-agent stops a run, it writes "Exit due to ..." as if the model had."""
    for at in range(max(0, len(entries) - 2), len(entries)):
        entry = entries[at]
        acted = entry.get("tool_calls") or not re.fullmatch(r"(exit_\w+)?", entry.get("action") or "")
        if entry["role"] == "assistant" and not acted and str(entry["content"]).startswith("Exit due to "):
            return entries[:at]
    return entries


def _schemas(command_docs: str) -> Iterator[Tool]:
    _, *parts = _COMMAND_DOC.split(command_docs)
    for name, text in zip(parts[::2], parts[1::2], strict=True):
        description, _, usage = text.partition("\n  signature: ")
        yield _schema(name, description, _ARGUMENT_DOC.findall(usage))


def _schema(name: str, description: str, arguments: list[tuple[str, str, str, str]]) -> Tool:
    parameters: dict[str, Any] = {"type": "object"}
    if arguments:
        parameters["properties"] = {key: {"type": kind, "description": text} for key, kind, _, text in arguments}
        parameters["required"] = [key for key, _, need, _ in arguments if need == "required"]
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def _run(path: Path, info: dict[str, Any], *, instance_id: str | None = None, **fields: Any) -> Run:
    run = Run(
        path,
        instance_id=instance_id or path.name.removesuffix(".json").removesuffix(".traj"),
        head=0,
        retrofitted=bool(info.get("retrofitted")),
        exit_status=info.get("exit_status") or None,
        submission=info.get("submission") or None,
        cost=_find(info, "model_stats", "instance_cost"),
        **fields,
    )
    journal = Journal.load(info["swemem"]) if info.get("swemem") is not None else None
    if journal and journal.events:
        start = journal.start
        return replace(run, journal=journal, head=start.at, tools=start.tools, as_text=not start.tools)
    as_text = not any("tool_calls" in message for message in run.history)
    head = next(iter(run.replies), len(run.history))
    return replace(run, journal=journal, head=head, tools=[] if as_text else run.tools, as_text=as_text)


_Objects = Annotated[list[dict[str, Any]], FailFast()]


class _Shape(BaseModel):
    """The fields that later code relies on. Others pass through."""

    model_config = ConfigDict(strict=True)


class _File(_Shape):
    info: dict[str, Any] | None = None
    messages: _Objects = []
    history: _Objects = []
    attempts: _Objects = []


class _Block(_Shape):
    type: str = ""
    text: str = ""
    thinking: str | None = None


class _Function(_Shape):
    name: str


class _ToolCall(_Shape):
    function: _Function


class _Message(_Shape):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[_Block] | None
    tool_calls: list[_ToolCall] = []
    thinking_blocks: list[_Block] = []
    reasoning_details: list[dict[str, Any]] = []


class _Run(_Shape):
    history: Annotated[list[_Message], FailFast()]
    instance_id: str
    model: str | None
    exit_status: str | None
    submission: str | None
    usage: dict[str, int | None]
    cost: float | None = Field(allow_inf_nan=False)
    seconds: float | None = Field(allow_inf_nan=False)


def _checked(run: Run) -> Run:
    if not run.history:
        raise SwememError("the trajectory has no messages")
    _Run.model_validate(vars(run) | {"usage": vars(run.usage)})
    if any(at >= run.head for at in run.demos):
        raise SwememError("the history has a demonstration after its first step")
    if run.head == len(run.demos):
        raise SwememError("the history has no task before its first step")
    _check_nesting([run.history, [call.arguments for message in run.history for call in calls_of(message)]])
    if run.journal and run.journal.events:
        called = {request.call.at for request in run.requests()}
        # A harness may save a reply before the call is on record, but only the last.
        if missing := [at for at in run.replies[:-1] if at not in called]:
            raise JournalError(f"the journal does not match its history: it has no call for message {missing[0]}")
    return run


def _check_nesting(level: list[Any]) -> None:
    for _ in range(MAX_NESTING):
        containers = (value.values() if isinstance(value, dict) else value for value in level)
        level = [value for container in containers for value in container if isinstance(value, dict | list)]
    if level:
        raise SwememError(TOO_DEEP)
