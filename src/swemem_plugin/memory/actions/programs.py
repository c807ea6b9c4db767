"""Shell scripts as actions, by what each program is known to do."""

import posixpath
import re
from dataclasses import replace

from swemem_plugin.memory.actions.action import KINDS, Action, numbers_in, patched_files
from swemem_plugin.memory.actions.shell import Command, pipelines
from swemem_plugin.memory.actions.tools import EDITORS, WINDOW_PARAMETERS, editor_arguments, tool_action

SET_UP = {"cd", "pushd", "popd", "export", "source", ".", "set", "conda", "true", "sleep"}
_GIT_KINDS = {"git grep": "search", "git ls-files": "list", "git apply": "patch"}
_FED = ("search", "write", "patch", "edit", "run")
_WRAPPERS = re.compile(r"\w+=.*|sudo|env|time|timeout|xargs|\d+[smh]?|if|then|else|do|[{!]", re.DOTALL)
_SUBMIT_MARKERS = {"COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT", "MINI_SWE_AGENT_FINAL_OUTPUT"}
_PATH = re.compile(r"[\w.*~@+-]*+/[\w.*~@+/-]*+|[\w*-]++(\.[\w*-]++)++|\.{1,2}")
_LINES = re.compile(r"[-+]?\d+([,:]\d+)?p?")
_IN_PLACE = re.compile(r"-[a-zE0]{0,3}i|--in")
_SED_ADDRESS = re.compile(r"(\d*(?:,\d+)?)(.*)", re.DOTALL)
_WINDOW_EDIT = re.compile(r"edit ([\w./: -]*)\n(.*?)(?:end_of_edit)?", re.DOTALL)


def script_actions(script: str, directory: str = "") -> list[Action]:
    """One action for each pipeline, in order."""
    if edit := _WINDOW_EDIT.fullmatch(script.strip()):
        return [Action("edit", options=("edit",), lines=numbers_in(edit[1]), text=edit[2])]
    actions = []
    for pipeline in pipelines(script):
        action = _piped([command_action(command) for command in pipeline])
        actions.append(replace(action, directory=directory, pipeline=tuple(pipeline)))
        if action.kind == "cd":
            directory = posixpath.join(directory, pipeline[0].words[-1])
    return actions


def program_words(command: Command) -> list[str]:
    """The program and its arguments, without what only leads up to it, such as `X=1 timeout 60`."""
    return command.words[next((at for at, word in enumerate(command.words) if not _WRAPPERS.fullmatch(word)), 0) :]


def command_action(command: Command) -> Action:
    program, *rest = program_words(command)
    if program in EDITORS:
        return tool_action(program, editor_arguments(rest))
    if program in WINDOW_PARAMETERS and rest:
        return tool_action(program, dict(zip(WINDOW_PARAMETERS[program], rest, strict=False)))
    if _SUBMIT_MARKERS.intersection(rest):
        return Action("submit", options=("submit",))
    name = posixpath.basename(program)
    while name == "git" and rest[:1] in (["-C"], ["-c"]):
        rest = rest[2:]
    if name.startswith("python") and len(rest) > 1 and (rest[0] == "-m" or "runtests" in rest[0]):
        return command_action(replace(command, words=rest[rest[0] == "-m" :]))
    flags = [word for word in rest if word.startswith("-") and not _LINES.fullmatch(word)]
    operands = [word for word in rest if not word.startswith("-") or _LINES.fullmatch(word)]
    kind = KINDS.get(name) or KINDS.get(name.removesuffix("_file").removesuffix("_dir"), name)
    lines, text = "", command.document

    if name in ("sed", "perl") and operands:
        kind = "edit" if any(map(_IN_PLACE.match, flags)) else "read" if name == "sed" else "run"
        lines, script = _SED_ADDRESS.findall(operands.pop(0))[0]
        text += "" if script == "p" else script
    elif name == "awk" and "inplace" in operands:
        kind = "edit"
    elif name.startswith("python") or name in ("bash", "sh", "node", "ruby"):
        kind, name = "run", name.rstrip("0123456789.")
        text += operands.pop(0) if {"-c", "-e"}.intersection(flags) and operands else ""
    elif name in ("git", "pip") and operands:
        kind = _GIT_KINDS.get(full_name := f"{name} {operands.pop(0)}", full_name)
    elif command.outputs and (name in ("echo", "printf") or command.document):
        kind, text, operands = "write", text + " ".join(operands), []

    counts = [word for word in operands if _LINES.fullmatch(word)]
    operands = [word for word in operands if not _LINES.fullmatch(word)]
    pattern = [operands.pop(0)] if kind == "search" and operands else []
    paths = [word.partition("::")[0] for word in operands if _is_path(word)]
    words = [word.rpartition("::")[2] for word in operands if not _is_path(word) or "::" in word]
    is_writer = kind in ("edit", "write", "rm", "git checkout", "git restore")
    writes = patched_files(text) if kind == "patch" else paths[-1:] if kind in ("cp", "mv") else paths * is_writer
    return Action(
        kind,
        paths=(*paths, *command.outputs),
        words=(*pattern, *words),
        options=(name, *flags, *(() if kind == "read" else counts)),
        lines=numbers_in(" ".join([lines, *counts]) if kind == "read" else lines),
        text=text,
        writes=(*writes, *command.outputs),
    )


def _piped(stages: list[Action]) -> Action:
    """A pipeline does what its first command does, unless that only feeds a file to the next."""
    action, *filters = stages
    for stage in filters:
        feeds = action.kind in ("read", "list", "echo", "printf") and stage.kind in _FED
        action = Action(
            stage.kind if feeds else action.kind,
            paths=action.paths + stage.paths,
            words=action.words + stage.words,
            options=action.options + stage.options,
            lines=(stage.lines or action.lines) if action.kind == "read" else action.lines,
            text=action.text + stage.text,
            writes=action.writes + stage.writes,
        )
    return action


def _is_path(word: str) -> bool:
    return bool(_PATH.fullmatch(word.partition("::")[0]))
