"""The `recall` tool: a step's original text, by page or by pattern."""

import math
from typing import Any

from swemem_plugin.memory.actions import readable_text
from swemem_plugin.memory.core.messages import Tool
from swemem_plugin.memory.core.view import View
from swemem_plugin.memory.policies.arguments import Refused, whole_number
from swemem_plugin.memory.providers.tokens import count_text

RECALL_TOOL: Tool = {
    "type": "function",
    "function": {
        "name": "recall",
        "description": "Reread a replaced or clipped step: one page, or the lines containing pattern.",
        "parameters": {
            "type": "object",
            "properties": {
                "step_number": {"type": "integer"},
                "page": {"type": "integer"},
                "pattern": {"type": "string"},
            },
            "required": ["step_number"],
        },
    },
}
_AROUND_MATCH = 200


def recall(view: View, arguments: dict[str, Any] | None, page_tokens: int) -> str:
    """Raises `Refused`. A pattern with no step number searches every step."""
    values = {name: str(value).strip("\r\n") for name, value in (arguments or {}).items() if value is not None}
    given = {name: value for name, value in values.items() if value}
    if not given.keys() & {"step_number", "pattern"}:
        raise Refused("give step_number")
    steps, title = range(1, view.latest_step + 1), "All steps"
    if "step_number" in given:
        step = whole_number(given, "step_number")
        if step not in steps:
            raise Refused(f"there is no step {step}: the latest is {view.latest_step}")
        steps, title = range(step, step + 1), f"Step {step}"
    texts = {step: "\n".join(map(readable_text, view.original(step))) for step in steps}
    text = _search(texts, given["pattern"]) if "pattern" in given else texts[steps[0]]

    pages = max(1, math.ceil(count_text(text) / page_tokens))
    page = whole_number(given, "page") if "page" in given else 1
    if not 1 <= page <= pages:
        raise Refused(f"page must be from 1 to {pages}")
    length = math.ceil(len(text) / pages)
    return f"{title}, page {page} of {pages}:\n{text[(page - 1) * length : page * length]}"


def _search(texts: dict[int, str], pattern: str) -> str:
    """Plain text, in any case: a model's regular expression could run for ever."""
    found, needle = [], pattern.lower()
    for step, text in texts.items():
        for number, line in enumerate(text.splitlines(), 1):
            if (column := line.lower().find(needle)) >= 0:
                excerpt = line[max(0, column - _AROUND_MATCH) : column + len(needle) + _AROUND_MATCH]
                found.append(f"step {step}, line {number}: {excerpt}")
    return "\n".join(found) or "No line contains that text. The pattern is plain text, not a regular expression."
