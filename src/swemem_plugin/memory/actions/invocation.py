"""One call in a reply, which one result answers: how it reads, and what its actions come to together."""

import json
import re
import shlex
from dataclasses import dataclass, replace
from difflib import unified_diff
from itertools import dropwhile

from swemem_plugin.memory.actions.action import FILE_NAME, Action
from swemem_plugin.memory.actions.programs import SET_UP, script_actions
from swemem_plugin.memory.actions.replies import calls_in
from swemem_plugin.memory.actions.tools import EDITORS, tool_action
from swemem_plugin.memory.core.messages import Message, ToolCall, parse_arguments

_PREAMBLE = re.compile(r"^(?:cd\s+(?:/[\w.-]+/?)\s*(?:&&|;)\s*|\w+_editor ){1,4}")
_LOOKS = {"read", "search", "list", "echo", "printf", "pwd", "wc"}
_JAVASCRIPT_CALL = re.compile(r'(?:(\bcmd"?: ?)|(?="\*\*\* Begin Patch))("(?:\\.|[^"\\])*+")')
_SILENT = {*SET_UP, "cp", "mv", "rm", "mkdir", "chmod"}
_MOST_COMPARED_LINES = 400


@dataclass(frozen=True)
class Invocation:
    head: str = ""
    """The command's first line, or a tool's name with its one-line arguments."""
    body: tuple[str, ...] = ()
    """The other lines: a script, a patch or a file's text."""
    actions: tuple[Action, ...] = ()

    @property
    def kinds(self) -> set[str]:
        return {action.kind for action in self.actions} - SET_UP

    @property
    def writes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(path for action in self.actions for path in action.writes))

    @property
    def only_looks(self) -> bool:
        return self.kinds <= _LOOKS and not self.writes

    @property
    def is_reading(self) -> bool:
        """The output is text from files. `cat -A` and its like show it with the whitespace rewritten."""
        return self.only_looks and bool(self.kinds & {"read", "search"}) and not re.search("cat -[AeEtTv]", self.head)

    @property
    def is_listing(self) -> bool:
        return self.only_looks and "list" in self.kinds and not self.is_reading

    @property
    def reads(self) -> str | None:
        """The one file whose text the output shows."""
        files = {path for action in self.actions if action.kind not in SET_UP for path in action.paths}
        is_one = self.is_reading and self.kinds <= {"read", "search"} and len(files) == 1
        return next(filter(FILE_NAME.fullmatch, files), None) if is_one else None

    @property
    def printing(self) -> Invocation:
        """This call less the shell commands that print nothing when they succeed."""
        printers = [
            a for a in self.actions if not (a.kind in _SILENT or (a.writes and a.kind != "patch" and a.pipeline))
        ]
        return replace(self, actions=tuple(printers))

    @property
    def first_line(self) -> int | None:
        """Where in that file an output without line numbers starts."""
        ranges = [action.line_range for action in self.printing.actions]
        return ranges[0][0] if len(ranges) == 1 and ranges[0] else None

    @property
    def diff(self) -> list[str]:
        """The `-`, `+` and context lines of its edits, where they tell both the old text and the new."""
        lines: list[str] = []
        for action in self.actions:
            old, new = (text.splitlines()[:_MOST_COMPARED_LINES] for text in (action.old, action.text))
            lines += new if action.kind == "patch" else unified_diff(old, new, n=1, lineterm="") if old else []
        return [line for line in lines if line[:1] in "+- " and line[:3] not in ("+++", "---")]


def read_reply(reply: Message) -> tuple[str, list[Invocation]]:
    """An assistant message's thought, and its calls in order."""
    thought, calls = calls_in(reply)
    return thought, [_invocation(call) for call in calls]


def reply_actions(reply: Message) -> list[Action]:
    return [action for invocation in read_reply(reply)[1] for action in invocation.actions]


def _calls_in_javascript(program: str) -> list[ToolCall]:
    """The commands and patches in a script for Codex's `exec` tool."""
    return [
        ToolCall("bash", {"command": text}) if found[1] else ToolCall("apply_patch", {"input": text})
        for found in _JAVASCRIPT_CALL.finditer(program)
        if (text := (parse_arguments(f'{{"text": {found[2]}}}') or {}).get("text"))
    ]


def _invocation(call: ToolCall) -> Invocation:
    if call.arguments is None:
        return Invocation(call.name)
    script = call.arguments.get("command") or call.arguments.get("cmd")
    if call.name == "exec" and (inner := _calls_in_javascript(str(call.arguments.get("input")))):
        parts = [_invocation(each) for each in inner]
        body = [line for part in parts for line in part.body]
        return Invocation("; ".join(p.head for p in parts), tuple(body), tuple(a for p in parts for a in p.actions))
    if isinstance(script, list):
        script = str(script[-1]) if script[1:2] in (["-c"], ["-lc"]) else shlex.join(map(str, script))
    if isinstance(script, str) and call.name not in EDITORS:
        lines = _PREAMBLE.sub("", script.strip()).splitlines() or [""]
        head, *body = list(dropwhile(lambda line: line.startswith("#") or not line.strip(), lines)) or lines
        actions = tuple(script_actions(script, str(call.arguments.get("workdir") or "")))
        if Invocation(actions=actions).only_looks:
            head, body = "; ".join(line for line in [head, *body] if line and not line.startswith("#")), []
        return Invocation(head, tuple(body), actions)
    action = tool_action(call.name, call.arguments)
    if isinstance(edits := call.arguments.get("edits"), list):
        each = (
            tool_action("edit", edit | {"path": path})
            for edit in edits
            if isinstance(edit, dict)
            for path in action.paths
        )
        return Invocation(" ".join([call.name, *action.paths]), actions=tuple(each))
    named = (f"{key}={v if isinstance(v, str) else json.dumps(v)}" for key, v in action.arguments.items())
    head, *body = "\n".join([" ".join([*action.options, *action.paths, *named]), action.old, action.text]).split("\n")
    return Invocation(head, tuple(dropwhile(lambda line: not line, body)), (action,))
