"""The loopback provider, with the Responses and Anthropic wire formats and the ways real providers misbehave."""

import hashlib
import json

from swemem_plugin.cli.demo.provider import Provider, Rejected
from swemem_plugin.memory.core.dialects import from_mini
from swemem_plugin.memory.core.messages import calls_of, text_of
from swemem_plugin.memory.providers.tokens import count_message


class StrictProvider(Provider):
    def __init__(self, model, window=None, *, ratio=1.0, tell_window=True, overflow_text=None, thinking=None):
        """`ratio` scales token counts. `thinking` is "bound" (adaptive) or "manual", on the Anthropic route."""
        super().__init__(model, window)
        self.ratio, self.tell_window, self.overflow_text, self.thinking = ratio, tell_window, overflow_text, thinking

    def count(self, messages, tools):
        return round(super().count(messages, tools) * self.ratio)

    def check(self, request):
        if self.overflow_text and request.tokens > self.window:
            raise Rejected(self.overflow_text)
        super().check(request)
        for place, message in enumerate(request.messages):
            for block in message.get("thinking_blocks", ()):
                if self.thinking == "bound" and block["signature"] != signature(request.messages[:place]):
                    raise Rejected("A `thinking` block is bound to a different conversation prefix.")
        turns = [message for message in request.messages if message["role"] == "assistant"]
        if self.thinking == "manual" and turns and not turns[-1].get("thinking_blocks"):
            raise Rejected("The final assistant turn must start with a thinking block.")

    def respond(self, path, body, headers):
        if path.endswith("/models") and not self.tell_window:
            raise Rejected("Not found", 404)
        if path.endswith("/responses"):
            return self._responses(body, headers)
        if path.endswith("/messages"):
            return self._anthropic(body, headers)
        return super().respond(path, body, headers)

    def _responses(self, body, headers):
        messages, turn = [], []
        for item in body["input"]:
            if item.get("type") in ("reasoning", "function_call") or item.get("role") == "assistant":
                turn.append(item)
                continue
            if turn:
                if turn[0]["type"] != "reasoning" or turn[-1]["type"] == "reasoning":
                    raise Rejected("A reasoning item was parted from its call.")
                messages.append(from_mini({"object": "response", "output": turn}))
            messages.append(from_mini(item))
            turn = []
        functions = ({k: v for k, v in t.items() if k not in ("type", "strict")} for t in body["tools"])
        tools = [{"type": "function", "function": function} for function in functions]
        request, reply = self.complete(messages, tools, body, headers)
        n = len(self.received)
        output = [{"type": "reasoning", "id": f"rs_{n}", "summary": [], "encrypted_content": f"opaque{n}"}]
        if reply["content"]:
            content = [{"type": "output_text", "text": reply["content"], "annotations": []}]
            output.append(
                {"type": "message", "id": f"msg_{n}", "role": "assistant", "status": "completed", "content": content}
            )
        for call in reply.get("tool_calls", ()):
            output.append(
                {"type": "function_call", "id": f"fc_{call['id']}", "call_id": call["id"], **call["function"]}
            )
        written = count_message(reply)
        usage = {"input_tokens": request.tokens, "output_tokens": written, "total_tokens": request.tokens + written}
        response = {"id": f"resp_{n}", "object": "response", "created_at": 0, "status": "completed"}
        return response | {"model": body["model"], "output": output, "usage": usage}

    def _anthropic(self, body, headers):
        if json.dumps(body).count('"cache_control"') > 4:
            raise Rejected("A maximum of 4 blocks with cache_control may be provided.")
        messages = [{"role": "system", "content": text_of({"content": body["system"]})}]
        for turn in body["messages"]:
            messages += from_anthropic(turn)
        tools = [
            {
                "type": "function",
                "function": {"name": t["name"], "description": t["description"], "parameters": t["input_schema"]},
            }
            for t in body.get("tools", ())
        ]
        request, reply = self.complete(messages, tools, body, headers)
        content = [{"type": "text", "text": reply["content"]}] if reply["content"] else []
        if self.thinking:
            content.insert(0, {"type": "thinking", "thinking": "Hmm.", "signature": signature(request.messages)})
        content += [{"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in calls_of(reply)]
        usage = {"input_tokens": request.tokens, "output_tokens": count_message(reply)}
        message = {"id": "msg", "type": "message", "role": "assistant", "model": body["model"], "content": content}
        return message | {"stop_reason": "tool_use" if reply.get("tool_calls") else "end_turn", "usage": usage}


def signature(messages):
    """Covers everything before a block but earlier thinking, which may be removed."""
    said = [(m["role"], text_of(m), [call.arguments for call in calls_of(m)]) for m in messages]
    return hashlib.sha256(json.dumps(said).encode()).hexdigest()


def from_anthropic(turn):
    blocks = turn["content"] if isinstance(turn["content"], list) else [{"type": "text", "text": turn["content"]}]
    results = [
        {"role": "tool", "tool_call_id": b["tool_use_id"], "content": text_of(b)}
        for b in blocks
        if b["type"] == "tool_result"
    ]
    message = {"role": turn["role"], "content": text_of({"content": blocks})}
    if calls := [b for b in blocks if b["type"] == "tool_use"]:
        message["tool_calls"] = [
            {"id": b["id"], "type": "function", "function": {"name": b["name"], "arguments": json.dumps(b["input"])}}
            for b in calls
        ]
    if thinking := [b for b in blocks if b["type"] == "thinking"]:
        message["thinking_blocks"] = thinking
    return results + ([message] if message["content"] or calls else [])
