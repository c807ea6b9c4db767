"""Tools with named arguments, as actions: those of SWE-agent, Claude Code, Codex and OpenHands, and their like."""

import re
from collections.abc import Mapping
from typing import Any

from swemem_plugin.memory.actions.action import KINDS, Action, numbers_in, patched_files

EDITORS = ("str_replace_editor", "str_replace_based_edit_tool", "file_editor")
WINDOW_PARAMETERS = {"edit": ("search", "replace", "replace_all"), "insert": ("text", "line")}
"""SWE-agent's tools for the open file, which take their arguments in this order on a command line."""
_PATH = re.compile(r".*path|file|dir|file_?name")
_OLD = re.compile(r"old.*|search")
_NEW = re.compile(r"new.*|replace|(?:.*_)?text|content|input|patch|code")
_LINES = re.compile(r".*line.*|view_range|start|end|offset")


def tool_action(name: str, arguments: Mapping[str, Any]) -> Action:
    """An editor is known by its sub-command, and an unknown tool by its first word, as `read_file` is."""
    given = {key: value for key, value in sorted(arguments.items()) if value is not None}
    name = str(given.pop("command", name)) if name in EDITORS else name
    kind = KINDS.get(name.lower()) or KINDS.get(name.partition("_")[0], name)

    def take(keys: re.Pattern[str]) -> tuple[str, ...]:
        return tuple(str(given.pop(key)) for key in list(given) if keys.fullmatch(key))

    paths, old, text = take(_PATH), "\n".join(take(_OLD)), "\n".join(take(_NEW))
    lines = numbers_in(" ".join(str(value) for key, value in given.items() if _LINES.fullmatch(key)))
    words = tuple(str(value) for key, value in given.items() if not _LINES.fullmatch(key))
    writes = patched_files(text) if kind == "patch" else paths if kind in ("edit", "write") else ()
    return Action(kind, paths, words, (name,), lines, text, old, writes, arguments=given)


def editor_arguments(words: list[str]) -> dict[str, str]:
    """An editor's command line, such as `view PATH --view_range 1 20`, as the named arguments of the same call."""
    arguments = dict(zip(("command", "path"), words, strict=False))
    key = "text"
    for word in words[2:]:
        if re.fullmatch(r"--\w+", word):
            key = word[2:]
        else:
            arguments[key] = f"{arguments[key]} {word}" if key in arguments else word
    return arguments
