"""A row of OpenHands' output.jsonl: the events of version 0, or of the SDK that version 1 is built on.

The file holds events and not messages, so outputs are put as OpenHands puts them to the model.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from swemem_plugin.memory.core.events import Usage
from swemem_plugin.memory.core.messages import Message, text_of
from swemem_plugin.runs.formats.building import find, new_run, seconds_between, tool_call, total_usage, unseen_cut
from swemem_plugin.runs.label_files import reward_in
from swemem_plugin.runs.run import Run

OPENING = r'"test_result"\s*:\s*\{(?s:.*)"history"\s*:'

_SILENT_CONDENSERS = ("observation_masking", "browser_output_masking", "recent")
"""They leave no event."""
_BOOKKEEPING = ("recall", "null", "change_agent_state", "agent_state_changed", "condensation", "condensation_request")

type _Turn = tuple[Message, str | None]
"""A message, and the id of the model's response that it is, or is a part of."""


def read(path: Path, data: Any) -> list[Run] | None:
    if not isinstance(data, dict) or not ("history" in data and data.keys() & {"test_result", "instruction"}):
        return None
    # The first versions saved pairs of an action and its observation.
    events = [event for item in data["history"] or () for event in (item if isinstance(item, list) else [item])]
    metadata = data.get("metadata")
    llm = find(metadata, "llm_config") or find(metadata, "llm")
    turns = [turn for one in events for turn in (_from_sdk(one) if "kind" in one else _from_v0(one, llm))]
    history, responses = _joined(turns or [({"role": "user", "content": data.get("instruction") or ""}, None)])
    counted = {one.get("response_id"): _usage(one) for one in find(data, "metrics", "token_usages") or ()}
    offered: list[Any] = next(filter(None, (find(one, "args", "tools") or one.get("tools") for one in events)), [])
    run = new_run(
        path,
        "openhands",
        history,
        config=metadata,
        instance_id=None if data.get("instance_id") is None else str(data["instance_id"]),
        tools=[tool for tool in offered if "function" in tool],  # The SDK saves no schemas.
        model=find(llm, "model"),
        exit_status=re.split(r"[:\n]", data.get("error") or "finished")[0][:60],
        submission=find(data, "test_result", "git_patch") or data.get("git_patch") or "",
        reward=reward_in(data.get("report") or find(data, "test_result", "report") or {}),
        cost=find(data, "metrics", "accumulated_cost"),
        usage=total_usage(counted.values()),
        reply_usage={at: counted[response] for response, at in responses.items() if response in counted},
        seconds=seconds_between(one.get("timestamp") for one in events),
    )
    return [replace(run, lost_prompts=_shortener(data, events) or unseen_cut(run))]


def _usage(counts: dict[str, Any]) -> Usage:
    return Usage(counts.get("prompt_tokens"), counts.get("completion_tokens"), counts.get("cache_read_tokens"))


def _shortener(data: dict[str, Any], events: list[dict[str, Any]]) -> str | None:
    if (
        any(one.get("action") == "condensation" or one.get("kind") == "Condensation" for one in events)
        or find(data, "metadata", "condenser_config", "type") in _SILENT_CONDENSERS
        or find(data, "metrics", "condenser")
    ):
        return "OpenHands' condenser"
    if any(one.get("action") in ("run", "run_ipython") and not one.get("tool_call_metadata") for one in events):
        return "an early OpenHands, which saved commands but not the model's replies"
    return None


def _joined(turns: list[_Turn]) -> tuple[list[Message], dict[str, int]]:
    """Each of a reply's parallel calls is an event of its own."""
    history: list[Message] = []
    places: dict[str, int] = {}
    for message, response in turns:
        if response in places:
            calls = history[places[response]].setdefault("tool_calls", [])
            calls += [call for call in message.get("tool_calls", ()) if call not in calls]
            continue
        if response:
            places[response] = len(history)
        history.append(message)
    return history, places


def _from_v0(event: dict[str, Any], llm: Any) -> Iterator[_Turn]:
    kind, call = event.get("action") or event["observation"], event.get("tool_call_metadata")
    fields = event.get("args") or event.get("extras") or event
    if kind in _BOOKKEEPING:
        return
    if "observation" in event:
        text = _with_status(event["content"], fields.get("metadata"))
        if kind != "read":
            text = _shortened(text, find(llm, "max_message_chars"))
        text += "\n[Error occurred in processing last action]" if kind == "error" else ""
        result = {"role": "tool", "tool_call_id": call["tool_call_id"]} if call else {"role": "user"}
        yield result | {"content": text}, None
    elif call:
        said = call["model_response"]["choices"][0]["message"]
        calls = [tool_call(c["id"], c["function"]["name"], c["function"]["arguments"]) for c in said["tool_calls"]]
        yield {"role": "assistant", "content": said.get("content"), "tool_calls": calls}, call["model_response"]["id"]
    elif kind in ("system", "message"):
        role = "system" if kind == "system" else "assistant" if event.get("source") == "agent" else "user"
        yield {"role": role, "content": fields["content"]}, None
    else:
        thought, command = fields.get("thought", ""), fields.get("command") or fields.get("code")
        yield {"role": "assistant", "content": f"{thought}\n```\n{command}\n```" if command else thought}, None


def _from_sdk(event: dict[str, Any]) -> Iterator[_Turn]:
    result = {"role": "tool", "tool_call_id": event.get("tool_call_id")}
    extended = event.get("extended_content") or []
    match event["kind"]:
        case "SystemPromptEvent":
            yield {"role": "system", "content": _text([event["system_prompt"], event.get("dynamic_context")])}, None
        case "MessageEvent":
            said = event["llm_message"]
            yield {"role": said["role"], "content": _text([*said["content"], *extended])}, event.get("llm_response_id")
        case "ActionEvent":
            function = event["tool_call"].get("function") or event["tool_call"]
            call = tool_call(event["tool_call_id"], function["name"], function["arguments"])
            reasoning = {"reasoning_content": event["reasoning_content"]} if event.get("reasoning_content") else {}
            message = {"role": "assistant", "content": _text(event["thought"]), "tool_calls": [call]}
            yield message | reasoning, event["llm_response_id"]
        case "ObservationEvent":
            seen = event["observation"]
            header = ["[An error occurred during execution.]\n"] if seen.get("is_error") else []
            text = _with_status(
                _text(seen["content"]) if "content" in seen else seen.get("output", ""), seen.get("metadata")
            )
            yield result | {"content": "\n".join([*header, _text([{"text": text}, *extended])])}, None
        case "AgentErrorEvent":
            yield result | {"content": event["error"]}, None
        case "UserRejectObservation":
            yield result | {"content": f"Action rejected: {event['rejection_reason']}"}, None


def _text(blocks: list[Any]) -> str:
    return text_of({"content": list(filter(None, blocks))})


def _with_status(output: str, shell: Any) -> str:
    if find(shell, "exit_code") is None:
        return output
    notes = {
        f"Current working directory: {shell.get('working_dir')}": shell.get("working_dir"),
        f"Python interpreter: {shell.get('py_interpreter_path')}": shell.get("py_interpreter_path"),
        f"Command finished with exit code {shell['exit_code']}": shell["exit_code"] != -1,
    }
    status = "".join(f"\n[{note}]" for note, applies in notes.items() if applies)
    return f"{shell.get('prefix', '')}{output}{shell.get('suffix', '')}{status}"


def _shortened(text: str, limit: int | None) -> str:
    if not limit or not 0 < limit < len(text):
        return text
    return f"{text[: limit // 2]}\n[... Observation truncated due to length ...]\n{text[-(limit // 2) :]}"
