"""What mini-swe-agent saves, in versions 1 to 3. Of its config, which holds keys, only names and sizes are taken."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from swemem_plugin.memory.core.dialects import from_mini
from swemem_plugin.memory.core.events import Event, Spend, Usage
from swemem_plugin.memory.providers.models import model_info
from swemem_plugin.memory.providers.replies import read_reply
from swemem_plugin.runs.formats.building import find, new_run, tool_schema, total_usage
from swemem_plugin.runs.formats.checks import Objects, Shape
from swemem_plugin.runs.formats.shortening import KEEP_RATIO, THRESHOLD, is_full, is_reply, truncation_start
from swemem_plugin.runs.run import MINI_HEAD, Run

OPENING = r'"messages"\s*:\s*\[\s*\{|\A\s*\{\s*"info"\s*:\s*\{|\A\s*\[\s*\{\s*"(?:role|content)"'

_BASH = tool_schema(
    "bash", "Execute a bash command", [("command", "string", "required", "The bash command to execute")]
)


class _MiniFile(Shape):
    info: dict[str, Any] | None = None
    messages: Objects


def read(path: Path, data: Any) -> list[Run] | None:
    match data:
        case [{"role": _}, *_]:  # The first versions saved the messages alone.
            data = {"messages": data}
        case _ if not isinstance(find(data, "messages"), list):
            return None
    info = _MiniFile.model_validate(data).info or {}
    entries = [entry for entry in data["messages"] if entry.get("role") != "exit"]
    # Version 1 has no exit role: it closes with the submission as a user message.
    is_v1 = data.get("trajectory_format") == "mini-swe-agent-1"
    if is_v1 and entries and entries[-1]["role"] == "user" and entries[-1]["content"] == info.get("submission"):
        entries = entries[:-1]
    times = [time for entry in data["messages"] if (time := _time_of(entry))]
    usages = {at: usage for at, entry in enumerate(entries) if (usage := _usage_of(entry)) != Usage()}
    run = new_run(
        path,
        "mini",
        [from_mini({key: entry[key] for key in entry if key != "timestamp"}) for entry in entries],
        info,
        config=info.get("config"),
        instance_id=data.get("instance_id") or None,
        tools=[_BASH],
        model=find(info, "config", "model", "model_name"),
        window=find(info, "config", "model", "context_window") or None,
        usage=total_usage(usages.values()),
        reply_usage=usages,
        seconds=max(times) - min(times) if len(times) > 1 else None,
    )
    return [run if run.journal else _as_shortened(run, entries, info)]


def _response_of(entry: dict[str, Any]) -> Any:
    return entry if entry.get("object") == "response" else find(entry, "extra", "response")


def _usage_of(entry: dict[str, Any]) -> Usage:
    return read_reply(_response_of(entry)).usage


def _time_of(entry: dict[str, Any]) -> float | None:
    return find(entry, "extra", "timestamp") or entry.get("timestamp") or find(_response_of(entry), "created")


def _as_shortened(run: Run, entries: list[dict[str, Any]], info: dict[str, Any]) -> Run:
    """With what version 3's context manager did."""
    config = find(info, "config", "agent", "context") or {}
    manager = config.get("context_class", "compact")
    if manager not in ("compact", "truncate", "full") and not manager.startswith("minisweagent.context."):
        return replace(run, lost_prompts="a context manager that is not mini-swe-agent's own")
    if info.get("context"):
        run = replace(run, context_manager="truncate" if "n_truncations" in info["context"] else "compact")
    if not (count := find(info, "context", "n_truncations")):
        return replace(run, harness_edits=list(_compactions(run, entries)))
    # Only the last cut is saved, so the rule is applied again and must come to the same end.
    window = run.window or model_info(run.model).get("max_input_tokens")
    cuts = list(_truncations(entries, window, config)) if window else []
    # The one cut more would have come before a call that was never made.
    made = cuts[:count] if cuts and cuts[-1][0] == len(entries) and len(cuts) == count + 1 else cuts
    if len(made) != count or made[-1][1] != info["context"]["start"]:
        return replace(run, lost_prompts="mini-swe-agent's truncate, at a context window that was not saved")
    return replace(run, harness_edits=[run.cut(at, start, "truncate") for at, start in made])


def _compactions(run: Run, entries: list[dict[str, Any]]) -> Iterator[Event]:
    for at, entry in enumerate(entries):
        if response := find(entry, "extra", "compaction", "response"):
            cost = float(find(response, "extra", "cost") or 0)
            yield Spend(at=at, purpose="compact", model=run.model or "", usage=_usage_of(response), cost=cost)
            yield run.cut(at + 1, at, "compact")


def _truncations(entries: list[dict[str, Any]], window: int, config: dict[str, Any]) -> Iterator[tuple[int, int]]:
    """Where each cut came, and the first message that it kept."""
    start, latest = MINI_HEAD, None
    for at, entry in enumerate([*entries, None]):
        called = entry is None or _response_of(entry) or is_reply(entry)  # A malformed reply leaves only a complaint.
        if called and latest is not None:
            reported = find(_response_of(entries[latest]), "usage", "total_tokens")
            if is_full(reported, entries[latest + 1 : at], window, config.get("threshold", THRESHOLD)):
                cut = truncation_start(entries[:at], start, int(config.get("keep_ratio", KEEP_RATIO) * window))
                if cut > start:
                    yield at, (start := cut)
        if entry and is_reply(entry):
            latest = at
