"""What an agent's reply does, in terms that a shell command and an editor tool share."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from swemem_plugin.memory.core.messages import Message, ToolCall, calls_of, text_of
from swemem_plugin.memory.policies.evidence import split_action
from swemem_plugin.runs.train.shell import Command, pipelines

_PROGRAMS_BY_TOOL = {
    "read": "cat nl head tail less more view open goto scroll_up scroll_down filemap",
    "search": "grep egrep fgrep rg ag search_dir search_file",
    "list": "ls tree find find_file",
    "edit": "edit insert str_replace patch",
    "write": "create touch tee",
    "test": "pytest py.test unittest tox runtests.py",
}
_TOOL = {name: tool for tool, names in _PROGRAMS_BY_TOOL.items() for name in names.split()}
_SET_UP = {"cd", "pushd", "popd", "export", "source", ".", "set", "conda", "true", "sleep"}
_WRAPPERS = re.compile(r"\w+=.*|sudo|env|time|timeout|xargs|\d+[smh]?", re.DOTALL)
_SUBMIT_MARKERS = {"COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT", "MINI_SWE_AGENT_FINAL_OUTPUT"}
_EDITOR = "str_replace_editor"
_PATH_ARGUMENTS = {"path", "file", "dir", "filename", "file_name", "file_path"}

_PATH = re.compile(r"[\w.*~@+-]*+/[\w.*~@+/-]*+|[\w*-]++(\.[\w*-]++)++|\.{1,2}")
_NUMBER = re.compile(r"\d{1,9}")
_LINES = re.compile(r"[-+]?\d+([,:]\d+)?p?")
_SED_ADDRESS = re.compile(r"(\d*(?:,\d+)?)(.*)", re.DOTALL)
_WINDOW_EDIT = re.compile(r"edit ([\w./: -]*)\n(.*?)(?:end_of_edit)?", re.DOTALL)


@dataclass(frozen=True)
class Action:
    tool: str
    """What is done (read, search, list, edit, write, test, run), or else the program's name."""
    paths: tuple[str, ...] = ()
    words: tuple[str, ...] = ()
    """Other operands, such as a search pattern."""
    options: tuple[str, ...] = ()
    """The program and its flags."""
    lines: tuple[int, ...] = ()
    text: str = ""
    """What is written or run: an edit, a file's content, an inline script."""


def reply_actions(reply: Message) -> list[Action]:
    """The actions of an assistant message, as tool calls or as text. Empty if none can be parsed."""
    if calls := calls_of(reply):
        return [action for call in calls for action in _call_actions(call)]
    _, action = split_action(text_of(reply))
    if not action.startswith("<function="):
        return script_actions(action)
    name, _, arguments = action.removeprefix("<function=").partition(">")
    pairs = (part.partition("</parameter>")[0].partition(">") for part in arguments.split("<parameter=")[1:])
    return _call_actions(ToolCall(name, {key: value.strip("\n") for key, _, value in pairs}))


def _call_actions(call: ToolCall) -> list[Action]:
    if call.arguments is None:
        return []
    if call.name == "bash":
        return script_actions(str(call.arguments.get("command", "")))
    return [_tool_action(call.name, call.arguments)]


def script_actions(script: str) -> list[Action]:
    """One action a pipeline. Changing directory and the like count only when nothing else is done."""
    if edit := _WINDOW_EDIT.fullmatch(script.strip()):
        return [Action("edit", options=("edit",), lines=_numbers(edit[1]), text=edit[2])]
    directory = ""
    actions: list[Action] = []
    asides: list[Action] = []
    for pipeline in pipelines(script):
        if _SUBMIT_MARKERS.intersection(pipeline[0].words):
            return [Action("submit", options=("submit",))]
        action = _piped([_command_action(command) for command in pipeline])
        paths = tuple(posixpath.join(directory, path) for path in action.paths)
        if action.tool == "cd":
            directory = posixpath.join(directory, pipeline[0].words[-1])
        is_aside = action.tool in _SET_UP or action.tool == "echo"
        (asides if is_aside else actions).append(replace(action, paths=paths))
    return actions or asides


def _tool_action(name: str, arguments: Mapping[str, Any]) -> Action:
    """A call of one of SWE-agent's tools, or of any other with named arguments."""
    given = {key: str(value) for key, value in sorted(arguments.items()) if value is not None}
    if name == _EDITOR:
        name = given.pop("command", name)
    paths = [given.pop(key) for key in list(given) if key in _PATH_ARGUMENTS]
    lines = [given.pop(key) for key in list(given) if "line" in key or key == "view_range"]
    tool = _TOOL.get(name, name)
    action = Action(tool, tuple(paths), options=(name,), lines=_numbers(" ".join(lines)))
    if tool in ("edit", "write"):
        return replace(action, text="\n".join(given.values()))
    return replace(action, words=tuple(given.values()))


def _command_action(command: Command) -> Action:
    start = next((i for i, word in enumerate(command.words) if not _WRAPPERS.fullmatch(word)), 0)
    program, *rest = command.words[start:]
    if program == _EDITOR:
        return _tool_action(program, _editor_arguments(rest))
    name = posixpath.basename(program)
    if name.startswith("python") and len(rest) > 1 and (rest[0] == "-m" or "runtests" in rest[0]):
        return _command_action(replace(command, words=rest[rest[0] == "-m" :]))
    flags = [word for word in rest if word.startswith("-") and not _LINES.fullmatch(word)]
    operands = [word for word in rest if not word.startswith("-") or _LINES.fullmatch(word)]
    tool, lines, text = _TOOL.get(name, name), "", command.document

    if name == "sed" and operands:
        tool = "edit" if any(flag.startswith(("-i", "--in")) for flag in flags) else "read"
        lines, script = _SED_ADDRESS.findall(operands.pop(0))[0]
        text += "" if script == "p" else script
    elif name.startswith("python") or name in ("bash", "sh"):
        tool, name = "run", name.rstrip("0123456789.")
        text += operands.pop(0) if "-c" in flags and operands else ""
    elif name in ("git", "pip") and operands:
        tool = f"{name} {operands.pop(0)}"
    elif command.outputs and (name in ("echo", "printf") or command.document):
        tool, text, operands = "write", text + " ".join(operands), []

    counts = [word for word in operands if _LINES.fullmatch(word)]
    operands = [word for word in operands if not _LINES.fullmatch(word)]
    pattern = [operands.pop(0)] if tool == "search" and operands else []
    paths = [word.partition("::")[0] for word in operands if _is_path(word)]
    words = [word.rpartition("::")[2] for word in operands if not _is_path(word) or "::" in word]
    return Action(
        tool,
        paths=(*paths, *command.outputs),
        words=(*pattern, *words),
        options=(name, *flags, *(() if tool == "read" else counts)),
        lines=_numbers(" ".join([lines, *counts]) if tool == "read" else lines),
        text=text,
    )


def _piped(stages: list[Action]) -> Action:
    """A pipeline does what its first command does, unless that only feeds a file to the next."""
    action, *filters = stages
    for stage in filters:
        feeds = action.tool in ("read", "list", "echo") and stage.tool in ("search", "write")
        action = Action(
            stage.tool if feeds else action.tool,
            paths=action.paths + stage.paths,
            words=action.words + stage.words,
            options=action.options + stage.options,
            lines=(stage.lines or action.lines) if action.tool == "read" else action.lines,
            text=action.text + stage.text,
        )
    return action


def _editor_arguments(words: list[str]) -> dict[str, str]:
    """`view PATH --view_range 1 20` as the named arguments of the same call."""
    arguments = dict(zip(("command", "path"), words, strict=False))
    key = "text"
    for word in words[2:]:
        if re.fullmatch(r"--\w+", word):
            key = word[2:]
        else:
            arguments[key] = f"{arguments[key]} {word}" if key in arguments else word
    return arguments


def _is_path(word: str) -> bool:
    return bool(_PATH.fullmatch(word.partition("::")[0]))


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(sorted(int(number) for number in _NUMBER.findall(text)))
