"""Calls to our tools for models that act in plain text.

The harnesses' text parsers cut an action at a code fence or at `</parameter>`, so we read the raw reply.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from swemem_plugin.memory.core.messages import Tool, ToolCall

PARAMETERS = {
    "compress": ("analysis", "start_step_number", "end_step_number", "content", "remaining_work"),
    "recall": ("step_number", "page", "pattern"),
}

_THINKING = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)
_LANDMARK = re.compile(
    # At the start of a line, even a malformed call is ours: the harness would run a code block inside it.
    r"(?:^[ \t]*|(?=<function=[\w.-]{1,64}>\s*(?:<parameter\b|</function>|\Z)))<function=(?P<call>[\w.-]{1,64})>"
    r"|```[^`\n]+```"
    r"|(?P<fence>^```.*$|```[\w+#-]*[ \t\r]*$)"
    r"|<(?P<closing>/)?(?P<tag>function\b[^>\n]{0,80}|\w{0,20}command)>",
    re.MULTILINE,
)
_TEXT = re.compile(r"\S")
_ANOTHER_CALL = re.compile(r"(?<=</parameter>)\s*</function>")


def format_call(name: str, arguments: Mapping[str, Any]) -> str:
    parameters = "".join(f"<parameter={key}>{value}</parameter>\n" for key, value in arguments.items())
    return f"<function={name}>\n{parameters}</function>"


def parse_call(reply: str, tools: Iterable[Tool]) -> ToolCall | None:
    """The call of one of `tools` in `reply`, or None if its action is something else."""
    schemas = {tool["function"]["name"]: tool["function"].get("parameters", {}) for tool in tools}
    reply = _THINKING.sub("", reply)
    opened: dict[str, int] = {}  # Where the text of the code block, and of the XML action, under way begins.
    for mark in _LANDMARK.finditer(reply):
        if (name := mark["call"]) in schemas:
            # After a command's first words, it is that command's text.
            if all(at >= mark.start() for at in opened.values()):
                body, closed, _ = reply[mark.end() :].rpartition("</function>")
                names, required = list(schemas[name].get("properties", ())), schemas[name].get("required")
                return ToolCall(name, xml_arguments(body, names, (required or names)[-1:]) if closed else None)
        elif mark["closing"] or (mark["fence"] and "block" in opened):
            opened.pop("block" if mark["fence"] else "action", None)
        elif mark["fence"] or mark["tag"] or name:
            text = _TEXT.search(reply, mark.end())
            opened["block" if mark["fence"] else "action"] = text.start() if text else len(reply)
    return None


def xml_arguments(body: str, names: Sequence[str], final: Sequence[str] = ()) -> dict[str, str] | None:
    """A call's arguments, or None if malformed. A value runs to the next of `names`, so it may hold other markup."""
    body = body.strip()
    if not body:
        return {}
    if not names or not body.endswith("</parameter>"):
        return None
    starts: dict[str, re.Match[str]] = {}
    for match in re.finditer(rf"(?:\A|</parameter>\s*)<parameter=({'|'.join(map(re.escape, names))})>", body):
        # A summary may quote a whole call. The final parameter's last opening is then the real one.
        if match[1] not in starts or match[1] in final:
            starts[match[1]] = match
    ordered = sorted(starts.values(), key=lambda match: match.start())
    if not ordered:
        return None
    another = _ANOTHER_CALL.search(body, ordered[-1].end())
    end = (another.start() if another else len(body)) - len("</parameter>")
    ends = [*(match.start() for match in ordered[1:]), end]
    return {match[1]: body[match.end() : end] for match, end in zip(ordered, ends, strict=True)}
