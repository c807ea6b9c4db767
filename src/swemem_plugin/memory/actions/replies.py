"""Finding the calls in a reply, whether they are tool calls, XML, JSON or a fenced block; and reading a result."""

import json
import re
from collections.abc import Iterator

from swemem_plugin.memory.core.messages import (
    Message,
    ToolCall,
    arguments_of,
    calls_of,
    full_text,
    parse_arguments,
    text_of,
)
from swemem_plugin.memory.core.text_calls import xml_arguments

_ACTION_TAG = re.compile(r"<(function=[\w.-]{1,80}|\w{0,20}command|tool_call|execute_\w{1,20})>")
_FENCE = re.compile(r"```([\w-]*)[ \t]*(\r?\n|\Z)")
_SHELL_FENCES = ("mswea_bash_command", "bash", "sh")


def calls_in(reply: Message) -> tuple[str, list[ToolCall]]:
    """A reply's thought and its calls. A fenced command is a call of `bash`."""
    if calls := calls_of(reply):
        return text_of(reply), calls
    thought, action = split_action(text_of(reply))
    if opening := re.match(r"<function=([\w.-]+)>", action):
        values = xml_arguments(action[opening.end() :], re.findall(r"<parameter=(\w+)>", action))
        return thought, [ToolCall(opening[1], values and {key: value.strip("\n") for key, value in values.items()})]
    match parse_arguments(action):
        case {"name": str(name), "arguments": dict(arguments)} | {"name": str(name), "args": dict(arguments)}:
            return thought, [ToolCall(name, arguments)]
    return thought, [ToolCall("bash", {"command": action})] if action else []


def command_of(reply: Message) -> str:
    """What a reply tells the harness to do: its calls' arguments, or the action at the end of its text."""
    return "\n".join(arguments_of(reply)) if reply.get("tool_calls") else split_action(text_of(reply))[1]


def split_action(reply: str) -> tuple[str, str]:
    """A text reply's thought, and its action: an XML call, or else its last fenced block."""
    if tag := _ACTION_TAG.search(reply):
        body = reply[tag.end() :].partition(f"</{tag[1].partition('=')[0]}>")[0]
        return reply[: tag.start()], (tag[0] + body if "=" in tag[1] else body).strip()
    blocks = list(_fenced_blocks(reply))
    if not blocks:
        return reply, ""
    opening, end = ([block for block in blocks if block[0][1] in _SHELL_FENCES] or blocks)[-1]
    return reply[: opening.start()], reply[opening.end() : end].strip("\r\n")


def _fenced_blocks(text: str) -> Iterator[tuple[re.Match[str], int]]:
    """Each outermost block's opening fence, and where its body ends. A fence with a language always opens one."""
    open_fences: list[re.Match[str]] = []
    for fence in _FENCE.finditer(text):
        if fence[1] or not open_fences:
            open_fences.append(fence)
        elif len(open_fences) == 1:
            yield open_fences.pop(), fence.start()
        else:
            open_fences.pop()
    if open_fences:
        yield open_fences[-1], len(text)


def readable_text(message: Message) -> str:
    """All that a message says. mini-swe-agent's default shows an output as a JSON object, which is decoded."""
    text = full_text(message)
    if not re.match(r'\s*\{\s*"returncode"', text):
        return text
    try:
        fields, end = json.JSONDecoder().raw_decode(text.lstrip())
    except ValueError, RecursionError:
        return text
    tagged = (
        f"<{key}>\n{value}</{key}>" if key.startswith("output") else f"<{key}>{value}</{key}>"
        for key, value in fields.items()
    )
    return "\n".join(tagged) + text.lstrip()[end:]
