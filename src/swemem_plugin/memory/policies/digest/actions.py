"""What a command does to files, whatever the toolset. An unknown tool is simply one that reads and writes none."""

import json
import re
from dataclasses import dataclass, replace
from difflib import unified_diff
from itertools import dropwhile
from typing import Any

from swemem_plugin.memory.core.messages import Message, calls_of, parse_arguments, text_of
from swemem_plugin.memory.policies.evidence import split_action

_FILE = r"(?<![\w./*$-])(?:[\w.@+-]{0,80}/){0,20}[\w@+-][\w.@+-]{0,100}\.[A-Za-z]\w{0,9}(?![\w(/])"
FILE_NAME = re.compile(_FILE)

MOST_BODY_LINES = 400

_PREAMBLE = re.compile(r"""^(?:cd\s+(?:/[\w.-]+/?)\s*(?:&&|;)\s*|(?:ba|z)?sh\s+-l?c\s+['"]?|\w+_editor ){1,4}""")
_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*\"""")
_READERS = re.compile(
    r"(?!.*cat -[AeEtTv])"  # That shows a file with its whitespace rewritten.
    r"(?:cat|nl|sed|awk|head|tail|(?:git |e)?grep|rg|open|(?:view|read|show|search)\w*|goto|scroll_\w+)\b"
)
_LISTERS = re.compile(r"(?:ls|tree|find\w*|fd|git ls-files|list_\w+|glob)\b")
_SILENT = re.compile(r"(?:cd|true|set|export)\b|#|$")
_CAPTIONS = re.compile(r"(?:echo|printf|pwd|wc)\b")
_EDITORS = re.compile(r"(?:str_replace|create|insert|edit|write|replace|append|undo_edit)(?:_file|_to_file)?\b", re.I)
_IN_PLACE = re.compile(r"(?:sed|perl)\s(?:.*\s)?-\w{0,3}i|git (?:checkout|restore)\b|tee\b|rm\b")
_REDIRECT = re.compile(rf">\s*({_FILE})")
_PATCHED = re.compile(rf"^(?:\*\*\* (?:Update|Add|Delete) File: |\+\+\+ (?:b/)?)({_FILE})", re.M)
_WRITES_A_FILE = re.compile(r"""open\([^\n]{1,200},\s*['"][wa]|write_text\(|writeFileSync\(|File\.write\(""")
_FILE_LITERAL = re.compile(
    rf"""(?:open\(|Path\(|Sync\(|File\.\w+\(|(?:path|file|name)\w{{0,40}} ?= ?)['"]({_FILE})['"]""", re.I
)
_XML_PARAMETER = re.compile(r"<parameter=(\w+)>\n?")
_OLD_TEXT, _NEW_TEXT = re.compile("old|search$"), re.compile("new|replace$")
_LONGEST_HEAD = 2_000


@dataclass(frozen=True)
class Action:
    head: str
    """The command's first line, or a tool's name with its one-line arguments."""
    body: tuple[str, ...] = ()
    """The other lines: a script, a patch or a file's text."""
    diff: tuple[str, ...] = ()
    """What an edit changes, where it tells both the old lines and the new."""
    reads: str | None = None
    """The one file whose text the output shows."""
    first_line: int | None = None
    """Where in that file an output without line numbers starts."""
    writes: tuple[str, ...] = ()
    creates: bool = False
    """What it writes need not have existed."""
    script_writes: tuple[str, ...] = ()
    """The files that the body changes when it is run: at once, unless it is written to a file."""
    is_reading: bool = False
    is_listing: bool = False
    is_editing: bool = False
    """An editor's call, which may name its file only in its result."""


def thought_and_actions(reply: Message) -> tuple[str, list[Action]]:
    if calls := calls_of(reply):
        return text_of(reply), [_from_call(call.name, call.arguments or {}) for call in calls]
    thought, action = split_action(text_of(reply))
    if opening := re.match(r"<function=([\w.-]+)>", action):
        _, *parts = _XML_PARAMETER.split(action)
        values = [value.partition("</parameter>")[0].rstrip("\n") for value in parts[1::2]]
        return thought, [_from_call(opening[1], dict(zip(parts[::2], values, strict=True)))]
    match parse_arguments(action):
        case {"name": str(name), "arguments": dict(arguments)} | {"name": str(name), "args": dict(arguments)}:
            return thought, [_from_call(name, arguments)]
    return thought, [_from_text(action)] if action else []


def _from_call(name: str, arguments: dict[str, Any]) -> Action:
    command = arguments.get("command") or arguments.get("cmd")
    path = next((value for key, value in arguments.items() if "path" in key or key in ("file", "filename")), None)
    if isinstance(command, list):
        command = " ".join(map(str, command))
    if isinstance(command, str) and path is None:
        return _from_text(command)
    # An editor with sub-commands is known by the sub-command.
    head, body = [str(command or name), *([str(path)] if path else [])], []
    for key, value in arguments.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        if "\n" in text or _OLD_TEXT.match(key) or _NEW_TEXT.match(key):
            body += [f"{key}:", *text.splitlines()]
        elif value is not command and value is not path:
            head.append(f"{key}={text}")
    action = _action(" ".join(head), body)
    old, new = (
        next((str(text or "").splitlines()[:MOST_BODY_LINES] for key, text in arguments.items() if side.match(key)), [])
        for side in (_OLD_TEXT, _NEW_TEXT)
    )
    diff = [line for line in unified_diff(old, new, n=1, lineterm="") if not line.startswith("@@")][2:]
    return replace(action, diff=tuple(diff)) if old and action.is_editing else action


def _from_text(command: str) -> Action:
    lines = _PREAMBLE.sub("", command.strip()).splitlines() or [""]
    head, *body = list(dropwhile(lambda line: line.startswith("#") or not line.strip(), lines)) or lines
    if all(_only_looks(line) for line in [head, *body]):
        head, body = "; ".join(line for line in [head, *body] if line and not line.startswith("#")), []
    return _action(head, body)


def _only_looks(command: str) -> bool:
    return "<<" not in command and any(kind.match(command) for kind in (_READERS, _LISTERS, _SILENT, _CAPTIONS))


def _action(head: str, body: list[str]) -> Action:
    unquoted = _QUOTED.sub(
        lambda quoted: quoted[0] if FILE_NAME.fullmatch(quoted[0][1:-1]) else "''", head[:_LONGEST_HEAD]
    )
    commands = [text for part in re.split(r"&&|\|\||(?<!\\);", unquoted) if not _SILENT.match(text := part.strip())]
    is_editing = bool(_EDITORS.match(unquoted))
    writes = FILE_NAME.findall(unquoted)[:1] if is_editing else _REDIRECT.findall(unquoted.replace("'", ""))
    for command in commands:
        if _IN_PLACE.match(command):
            writes += FILE_NAME.findall(command)
        elif command.startswith(("cp ", "mv ")):
            writes += FILE_NAME.findall(command.split()[-1])
    text = "\n".join(body)
    patched = _PATCHED.findall(text)
    script_writes = _FILE_LITERAL.findall(text) if _WRITES_A_FILE.search(text) else []

    looks = not (writes or patched or script_writes) and all(map(_only_looks, commands))
    readers = list(filter(_READERS.match, commands))
    is_reading = looks and bool(readers)
    files = set(FILE_NAME.findall(unquoted)) if is_reading and readers == commands else set()
    return Action(
        head,
        tuple(body),
        diff=tuple(line for line in body if line[:1] in "+- " and line[:3] not in ("+++", "---")) if patched else (),
        reads=files.pop() if len(files) == 1 else None,
        first_line=_first_line(head) if is_reading and len(commands) == 1 else None,
        writes=tuple(dict.fromkeys(writes)),
        creates=bool(_REDIRECT.search(unquoted) or unquoted.startswith(("create", "write", "cp ", "tee ", "rm "))),
        script_writes=tuple(dict.fromkeys(patched + script_writes)),
        is_reading=is_reading,
        is_listing=looks and not readers and any(map(_LISTERS.match, commands)),
        is_editing=is_editing,
    )


def _first_line(command: str) -> int | None:
    """Follows a pipeline of the few filters that keep a known range of lines."""
    first = 1
    for stage in map(str.strip, command[:_LONGEST_HEAD].removesuffix("|| true").split("|")):
        if start := re.fullmatch(r"""(?:sed -n ['"]?(\d{1,9}),\d+p['"]?|tail -n ?\+(\d{1,9}))(?: \S+)?""", stage):
            first += int(start[1] or start[2]) - 1
        elif not re.fullmatch(r"(?:cat|read_file) [^\s-]\S*|head -(?:n ?)?\d+(?: \S+)?", stage):
            return None
    return first
