"""Splits a shell script into pipelines of commands, without running it.

`shlex` will not do: it raises on the unbalanced quotes that models write, knows no here-documents,
and cannot tell a quoted `|` from a pipe.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

_MOST_TOKENS = 20_000
_TOKEN = re.compile(
    r"""
      (?P<blank>[^\S\n]+ | \\\n | \#[^\n]* | \d?>&[\d-])
    | (?P<operator>&& | \|\| | <<< | <<-? | [\d&]?>>? | [<|;&()\n])
    | (?P<word>(?: '[^']*'? | "(?:\\.|[^"\\])*+"? | \\.? | (?<=\$)\([^()\n]*+\) | [^\s<>|;&()'"\\]+ )++)
    """,
    re.VERBOSE | re.DOTALL,
)
_QUOTED = re.compile(r"""'([^']*)'?|"((?:\\.|[^"\\])*+)"?|\\(.)""", re.DOTALL)
_ESCAPED_IN_QUOTES = re.compile(r"""\\(?:\n|(["\\$`]))""")
_ESCAPED_IN_DOCUMENT = re.compile(r"\\(?:\n|([\\$`]))")
_EXPANSION = re.compile(r"(?<!\\)(?:\$[\w({]|`)")


@dataclass
class Command:
    """One program's words, the files its output is sent to, and its here-document."""

    words: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    document: str = ""
    appends: bool = False
    source: str = field(default="", compare=False)
    """As typed, less the here-document."""
    follows: str = field(default="", compare=False)
    """The `&&` or `||` that makes it depend on the command before."""
    is_literal: bool = field(default=True, compare=False)
    """The shell expands no variable or command in it, so the program gets these very words."""


def pipelines(script: str) -> list[list[Command]]:
    """Every pipeline of `script`, in order. Any text is accepted."""
    found = [[Command()]]
    redirection = ""
    for kind, text in islice(_tokens(script), _MOST_TOKENS):
        command = found[-1][-1]
        if kind in ("document", "quoted document"):
            command.document = text if kind != "document" else _ESCAPED_IN_DOCUMENT.sub(r"\1", text)
            command.is_literal &= kind != "document" or not _EXPANSION.search(text)
        elif text == "|":
            found[-1].append(Command())
        elif kind == "operator" and not text.endswith(("<", ">")):
            if command.source.strip() or text != "\n":
                found.append([Command(follows=text if text in ("&&", "||") else "")])
        else:
            command.source += text
            if kind == "word":
                _add_word(command, text, redirection)
            redirection = {"operator": text, "word": ""}.get(kind, redirection)
    nonempty = ([command for command in pipeline if command.words] for pipeline in found)
    return [pipeline for pipeline in nonempty if pipeline]


def _add_word(command: Command, typed: str, redirection: str) -> None:
    expandable = _QUOTED.sub(lambda part: part[2] or "", typed)
    command.is_literal &= not _EXPANSION.search(expandable)
    word = _unquote(typed)
    if not redirection or redirection.startswith("<"):
        command.words.append(word)
    elif word != "/dev/null" and not redirection.startswith("2"):
        command.outputs.append(word)
        command.appends = redirection.endswith(">>")


def _tokens(script: str) -> Iterator[tuple[str, str]]:
    """Words, operators, blanks, and each here-document at the place of its `<<`."""
    position = 0
    documents_end = 0
    opens_document = False
    while token := _TOKEN.match(script, position):
        position = token.end()
        if token["word"] and opens_document:
            start = documents_end or script.find("\n", position) + 1 or len(script)
            document, documents_end = _document(script, start, _unquote(token["word"]))
            opens_document = False
            yield "document" if token[0] == _unquote(token[0]) else "quoted document", document
            yield "blank", token[0]
        elif token[0] in ("<<", "<<-"):
            opens_document = True
            yield "blank", token[0]
        elif not token[0].startswith("#"):
            if token[0] == "\n":
                position, documents_end = max(position, documents_end), 0
            yield str(token.lastgroup), token[0]


def _document(script: str, start: int, delimiter: str) -> tuple[str, int]:
    """The here-document that begins at `start`, and where the script goes on after it."""
    end = re.compile(rf"^\t*{re.escape(delimiter)}$", re.MULTILINE).search(script, start)
    return (script[start : end.start()], end.end()) if end else (script[start:], len(script))


def _unquote(word: str) -> str:
    return _QUOTED.sub(lambda part: part[1] or part[3] or _ESCAPED_IN_QUOTES.sub(r"\1", part[2] or ""), word)
