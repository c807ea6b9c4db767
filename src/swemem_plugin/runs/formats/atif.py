"""Harbor's trials: a trajectory in its interchange format, ATIF, with the trial's result beside it."""

import ast
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from swemem_plugin import SwememError
from swemem_plugin.memory.core.events import Usage
from swemem_plugin.memory.core.messages import Message
from swemem_plugin.memory.settings.secrets import config_without_secrets, without_secrets
from swemem_plugin.runs.formats.building import find, new_run, seconds_between, tool_call, total_usage, unseen_cut
from swemem_plugin.runs.run import Run

OPENING = r'"schema_version"\s*:\s*"ATIF-|"task_name"\s*:\s*"[^"]*",\s*"trial_name"\s*:\s*"[^"]*",\s*"trial_uri"'

_HARBOR_S_APPENDIX = re.compile(
    r"(?:\A|\n\n)\[(?:std(?:out|err)\]\n|(?:exit_code|interrupted|is_image|metadata)\] |error\] tool reported failure)"
)
"""Harbor follows each of Claude Code's results with a second copy and its metadata, which the model never saw."""


def read(path: Path, data: Any) -> list[Run] | None:
    if find(data, "task_name") and find(data, "trial_name"):
        # An agent that left no trajectory still counts in its job's resolve rate.
        task = {"source": "user", "message": data["task_name"]}
        return [_run(path, {"steps": [task]}, data)]
    if not str(find(data, "schema_version")).startswith("ATIF-"):
        return None
    if not data["schema_version"].startswith("ATIF-v1."):
        raise SwememError(f"the trajectory is {data['schema_version']}, and this release reads ATIF-v1")
    return [_run(path, data, _trial_result(path))]


def trial_folder(path: Path) -> Path | None:
    """Harbor saves TRIAL/agent/trajectory.json, or TRIAL/steps/STEP/agent/trajectory.json, and TRIAL/result.json."""
    match path.absolute().parts:
        case (
            (*trial, "steps", _, "agent", "trajectory.json")
            | (*trial, "agent", "trajectory.json")
            | (*trial, "result.json")
        ):
            return Path(*trial)
    return None


def trial_files(path: Path) -> list[Path]:
    """The files that are read along with a trajectory."""
    if not (trial := trial_folder(path)):
        return []
    verifier = path.absolute().parents[1] / "verifier"
    return [trial / "result.json", *verifier.glob("reward.*"), *path.parent.glob("trajectory.*.json")]


def _trial_result(path: Path) -> dict[str, Any]:
    if not (trial := trial_folder(path)):
        return {}
    result = _beside(trial / "result.json") or {"task_name": trial.name}
    folder = path.absolute().parents[1]
    if folder != trial:  # One step of several is judged by itself.
        result = {"task_name": f"{result.get('task_name')}/{folder.name}"}
    if not result.get("verifier_result"):
        rewards = _beside(folder / "verifier" / "reward.json") or {
            "reward": _beside(folder / "verifier" / "reward.txt")
        }
        result["verifier_result"] = {"rewards": rewards}
    return result


def _beside(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes().strip() or "null") if path.is_file() else None
    except ValueError as error:
        raise SwememError(f"its {path.name} is not JSON ({error})") from None


def _options(agent: dict[str, Any]) -> Iterator[str]:
    """Any text may be a key, so one that is not known to be harmless is told by a short hash."""
    if agent.get("import_path"):
        yield f"agent={agent['import_path'].rpartition(':')[2]}"
    for name, value in sorted((agent.get("kwargs") or {}).items()):
        if without_secrets(value, name) == value:
            yield f"{name}={value}"
        elif config_without_secrets(value, name) == value:
            yield f"{name}=#{zlib.crc32(json.dumps(value).encode()) % 16**6:06x}"


def _run(path: Path, data: dict[str, Any], result: dict[str, Any]) -> Run:
    steps = [step for step in _steps(path, data) if not find(step, "extra", "is_sidechain")]  # A subagent's.
    history: list[Message] = []
    usages, copied = {}, set()
    for step in steps:
        if find(step, "extra", "context_management"):
            continue
        if metrics := step.get("metrics"):
            usages[len(history)] = Usage(
                *(metrics.get(f"{kind}_tokens") for kind in ("prompt", "completion", "cached"))
            )
        if step.get("is_copied_context") or step.get("llm_call_count") == 0:
            copied.add(len(history))
        history += _messages(step, find(data, "agent", "name"))
    totals = [find(data, "final_metrics", f"total_{kind}_tokens") for kind in ("prompt", "completion", "cached")]
    rewards = find(result, "verifier_result", "rewards") or {"reward": find(data, "extra", "reward")}
    run = new_run(
        path,
        find(data, "agent", "name") or find(result, "agent_info", "name") or "harbor",
        history,
        config=[result.get("config"), find(data, "agent", "extra")],
        instance_id=find(data, "extra", "instance_id") or result.get("task_name"),
        tools=find(data, "agent", "tool_definitions"),
        model=find(result, "agent_info", "model_info", "name") or find(data, "agent", "model_name"),
        exit_status=find(result, "exception_info", "exception_type")
        or find(data, "extra", "exit_status")
        or "finished",
        reward=next(iter(rewards.values())) if len(rewards) == 1 else rewards.get("reward"),
        cost=find(result, "agent_result", "cost_usd") or find(data, "final_metrics", "total_cost_usd"),
        usage=Usage(*totals)
        if any(totals) and not data.get("continued_trajectory_ref")
        else total_usage(usages.values()),
        reply_usage=usages,
        seconds=seconds_between(step.get("timestamp") for step in steps),
        untrained=frozenset(copied),
        options=tuple(_options(find(result, "config", "agent") or {})),
    )
    compacted = (
        data.get("continued_trajectory_ref")
        or find(data, "final_metrics", "extra", "summarization_count")
        or any(find(step, "extra", "context_management") for step in steps)
    )
    shortener = find(data, "extra", "prompts_changed_by") or (f"{run.harness}'s compaction" if compacted else None)
    return replace(run, lost_prompts=shortener or unseen_cut(run))


def _steps(path: Path, data: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """After a summary, an agent may go on in another file, which first repeats some context."""
    yield from data["steps"]
    seen = {path.name}
    while (name := Path(data.get("continued_trajectory_ref") or path).name) not in seen:
        seen.add(name)
        data = _beside(path.with_name(name)) or {"steps": []}
        yield from (step for step in data["steps"] if not step.get("is_copied_context"))


def _messages(step: dict[str, Any], agent: str | None) -> Iterator[Message]:
    message = {
        "role": "assistant" if step["source"] == "agent" else step["source"],
        "content": _content(step["message"]),
    }
    if step.get("reasoning_content"):
        message["reasoning_content"] = step["reasoning_content"]
    calls = step.get("tool_calls") or []
    if calls:
        message["tool_calls"] = [tool_call(c["tool_call_id"], c["function_name"], c.get("arguments")) for c in calls]
    yield message
    results = find(step, "observation", "results") or []
    answered = {result.get("source_call_id") for result in results}
    waiting = [call["tool_call_id"] for call in calls if call["tool_call_id"] not in answered]
    # A terminal agent gets one screen for several commands, and that answers the last of them.
    loose = sum(not result.get("source_call_id") for result in results)
    while results and len(waiting) > loose:
        yield {"role": "tool", "tool_call_id": waiting.pop(0), "content": ""}
    for result in results:
        call_id = result.get("source_call_id") or (waiting.pop(0) if waiting else None)
        role = {"role": "tool", "tool_call_id": call_id} if call_id else {"role": "user"}
        yield role | {"content": _output(result, agent)}


def _output(result: dict[str, Any], agent: str | None) -> Any:
    """A result as the model saw it."""
    content = result.get("content")
    if isinstance(content, str) and agent == "claude-code":
        sent = find(result, "extra", "tool_result_metadata", "raw_tool_result", "content")
        return sent if isinstance(sent, str) else _HARBOR_S_APPENDIX.split(content, maxsplit=1)[0]
    # Harbor saves a list of blocks from Codex as Python would print it, with every line break escaped.
    if isinstance(content, str) and content.startswith("[{'type': 'input_text', 'text': "):
        with suppress(SyntaxError, ValueError, LookupError):  # It is cut off, or holds more than text.
            return "\n".join(block["text"] for block in ast.literal_eval(content))
    return _content(content)


def _content(content: Any) -> Any:
    """An image stays a reference to its file, which is never opened."""
    if not isinstance(content, list):
        return content or ""
    return [
        {"type": "text", "text": part["text"]}
        if part["type"] == "text"
        else {"type": (kind := f"{part['type']}_url"), kind: {"url": part["source"]["path"]}}
        for part in content
    ]
