"""`tool` mode: the agent compresses its own history, with SWE-MeM's `compress` tool."""

from typing import Any

from swemem_plugin.memory.core import markers
from swemem_plugin.memory.core.budget import REMINDER_SHARE
from swemem_plugin.memory.core.events import Compress, Trigger
from swemem_plugin.memory.core.messages import Tool, ToolCall, copied
from swemem_plugin.memory.core.text_calls import PARAMETERS
from swemem_plugin.memory.policies.arguments import Refused, text, whole_number
from swemem_plugin.memory.policies.base import Policy
from swemem_plugin.memory.policies.context import Context
from swemem_plugin.memory.policies.keeping import with_kept_output
from swemem_plugin.memory.policies.spans import compression_problem

REMINDER = "Context is running low: call compress now, on older steps you are done with. The call needs no room."
MAX_STREAK = 3
"""How many `compress` calls in a row are heard."""
STUCK_STREAK = 8
"""From this many, the harness's own limit on malformed replies takes over."""

COMPRESS_TOOL: Tool = {
    "type": "function",
    "function": {
        "name": "compress",
        "description": "Replace a range of earlier steps by your summary.",
        "parameters": {
            "type": "object",
            "properties": {
                "analysis": {"type": "string", "description": "What is done and what is open."},
                "start_step_number": {"type": "integer"},
                "end_step_number": {"type": "integer"},
                "content": {"type": "string", "description": "The summary of those steps."},
                "remaining_work": {"type": "string"},
            },
            "required": list(PARAMETERS["compress"]),
        },
    },
}
_KEEP = {"type": "string", "description": "Output to keep verbatim, by step: 7:parse_args, 9:40-75, 12"}


class CompressTool(Policy):
    _streak = 0
    _streak_end = 0
    """The place in the history after the latest `compress` call and its result."""

    def tools(self) -> list[Tool]:
        compress = copied(COMPRESS_TOOL)
        if self.settings.recall:
            compress["function"]["parameters"]["properties"]["keep"] = _KEEP
        return [compress, *super().tools()]

    def guidance(self) -> str:
        return self._render_guidance("guidance_tool")

    def reminder(self, context: Context) -> str:
        return REMINDER if context.left < context.budget * REMINDER_SHARE else ""

    def answer(self, context: Context, call: ToolCall) -> str | Compress:
        if call.name != "compress":
            return super().answer(context, call)
        self._streak, self._streak_end = self._calls_in_a_row(context) + 1, context.at + 2
        if self._streak > MAX_STREAK:
            raise Refused("there were too many calls in a row. Room is made for you: go on with the task")
        event = read_compress(context, call.arguments, "agent")
        references = self.settings.recall and (call.arguments or {}).get("keep")
        return with_kept_output(context, event, references) if references else event

    def is_stuck(self, context: Context, call: ToolCall) -> bool:
        return call.name == "compress" and self._calls_in_a_row(context) >= STUCK_STREAK

    def needs_room(self, context: Context) -> bool:
        """An agent that cannot write a valid call would otherwise be reminded for ever."""
        return context.view.reminded and self._calls_in_a_row(context) >= MAX_STREAK

    def _calls_in_a_row(self, context: Context) -> int:
        later = context.view.history[self._streak_end :] if self._streak else []
        return 0 if any(message["role"] == "assistant" for message in later) else self._streak


def read_compress(context: Context, arguments: dict[str, Any] | None, trigger: Trigger, **more: Any) -> Compress:
    """The event for a model's five arguments. Raises `Refused`."""
    if arguments is None:
        raise Refused("the arguments are cut off or malformed. Send the whole call, with a shorter content if need be")
    if missing := [name for name in PARAMETERS["compress"] if arguments.get(name) is None]:
        raise Refused(f"it lacks {', '.join(missing)}. Give all of {', '.join(PARAMETERS['compress'])}")
    event = context.compression(
        whole_number(arguments, "start_step_number"),
        whole_number(arguments, "end_step_number"),
        text(arguments, "content"),
        trigger,
        text(arguments, "remaining_work"),
        analysis=markers.encodable(text(arguments, "analysis")),
        **more,
    )
    if problem := compression_problem(context, event):
        raise Refused(problem)
    return event
