"""Each harness's history entries as plain chat messages. Live runs and readers share these, so their hashes agree."""

from typing import Any

from swemem_plugin.memory.core.cache_marks import without_cache_marks
from swemem_plugin.memory.core.messages import Message, text_of


def from_sweagent(entry: dict[str, Any]) -> Message:
    """The fields that SWE-agent sends."""
    message = {"role": entry["role"], "content": entry["content"]}
    if entry["role"] == "tool":
        message["tool_call_id"] = entry["tool_call_ids"][0]
    elif entry.get("tool_calls"):
        message["tool_calls"] = entry["tool_calls"]
        if entry.get("thinking_blocks"):
            message["thinking_blocks"] = entry["thinking_blocks"]
    return without_cache_marks(message)


def from_mini(entry: dict[str, Any]) -> Message:
    if entry.get("object") == "response":
        return _from_response(entry.get("output") or [])
    if entry.get("type") == "function_call_output":
        return {"role": "tool", "content": entry["output"], "tool_call_id": entry["call_id"]}
    fields = {
        key: value for key, value in entry.items() if key not in ("extra", "type") and value not in (None, [], {})
    }
    return without_cache_marks({"role": entry["role"], "content": None} | fields)


def _from_response(items: list[dict[str, Any]]) -> Message:
    """A Responses turn is one assistant message. Its items ride along, so that reasoning stays with its call."""
    texts = [text_of(item) for item in items if item.get("type") == "message"]
    calls = [
        {
            "id": item.get("call_id") or item.get("id"),
            "type": "function",
            "function": {"name": item["name"], "arguments": item["arguments"]},
        }
        for item in items
        if item.get("type") == "function_call"
    ]
    message = {"role": "assistant", "content": "\n".join(texts) or None, "response_items": items}
    return message | {"tool_calls": calls} if calls else message


def _as_input(message: Message) -> Any:
    if not isinstance(content := message["content"], list):
        return content
    return [block | {"type": "input_text"} if "text" in block else block for block in content]


def to_response_items(message: Message) -> list[dict[str, Any]]:
    """The Responses API's input items for a message, with any clipping carried over."""
    if message["role"] == "tool":
        return [{"type": "function_call_output", "call_id": message["tool_call_id"], "output": _as_input(message)}]
    if "response_items" not in message:
        return [message | {"content": _as_input(message)}]
    text_changed = message["content"] != _from_response(message["response_items"])["content"]
    calls, text = iter(message.get("tool_calls") or ()), message["content"]
    items = []
    for item in message["response_items"]:
        if item.get("type") == "function_call":
            call = next(calls)
            item = item | {"call_id": call["id"], "arguments": call["function"]["arguments"]}
        elif item.get("type") == "message" and text_changed:
            item, text = item | {"content": [{"type": "output_text", "text": text, "annotations": []}]}, ""
        items.append(item)
    return items
