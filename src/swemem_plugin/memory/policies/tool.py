"""SWE-MeM's `compress` tool: its schema, and the reading of a call."""

from typing import Any

from swemem_plugin.memory.core import markers
from swemem_plugin.memory.core.events import Compress, Trigger
from swemem_plugin.memory.core.messages import Tool
from swemem_plugin.memory.core.text_calls import PARAMETERS
from swemem_plugin.memory.policies.base import Context
from swemem_plugin.memory.policies.spans import compression_problem

COMPRESS_TOOL: Tool = {
    "type": "function",
    "function": {
        "name": "compress",
        "description": "Replace a range of earlier steps by your summary, to free context. Call it alone.",
        "parameters": {
            "type": "object",
            "properties": {
                "analysis": {"type": "string", "description": "What is done, what is open, and which steps can go."},
                "start_step_number": {"type": "integer", "description": "First step to replace."},
                "end_step_number": {"type": "integer", "description": "Last step to replace."},
                "content": {"type": "string", "description": "The summary of those steps only."},
                "remaining_work": {"type": "string", "description": "What is still to do, as of now."},
            },
            "required": list(PARAMETERS["compress"]),
        },
    },
}


class Refused(Exception):
    """The call changes nothing. The message tells the model what to mend."""


def read_compress(context: Context, arguments: dict[str, Any] | None, trigger: Trigger, **more: Any) -> Compress:
    """The event for a model's five arguments. Raises `Refused`."""
    if arguments is None:
        raise Refused("the arguments are cut off or malformed. Send the whole call, with a shorter content if need be")
    if missing := [name for name in PARAMETERS["compress"] if arguments.get(name) is None]:
        raise Refused(f"it lacks {', '.join(missing)}. Give all of {', '.join(PARAMETERS['compress'])}")
    event = context.compression(
        whole_number(arguments, "start_step_number"),
        whole_number(arguments, "end_step_number"),
        _text(arguments, "content"),
        trigger,
        _text(arguments, "remaining_work"),
        analysis=markers.encodable(_text(arguments, "analysis")),
        **more,
    )
    if problem := compression_problem(context, event):
        raise Refused(problem)
    return event


def whole_number(arguments: dict[str, Any], name: str) -> int:
    """Models write 3, "3" and 3.0."""
    try:
        return int(str(arguments[name]).strip().removesuffix(".0"))
    except ValueError:
        raise Refused(f"{name} must be a whole number") from None


def _text(arguments: dict[str, Any], name: str) -> str:
    value = arguments[name]
    if isinstance(value, list) and all(isinstance(line, str) for line in value):
        return "\n".join(value)
    if not isinstance(value, str):
        raise Refused(f"{name} must be a string")
    return value
