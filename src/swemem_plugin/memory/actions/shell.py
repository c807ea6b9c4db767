"""Splits a shell script into pipelines of commands, without running it.

`shlex` will not do: it raises on the unbalanced quotes that models write, knows no here-documents,
and cannot tell a quoted `|` from a pipe.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

_MOST_TOKENS = 5_000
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


@dataclass
class Command:
    """One program's words, the files its output is sent to, and its here-document."""

    words: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    document: str = ""
    source: str = field(default="", compare=False)
    """As typed, less the here-document."""


def pipelines(script: str) -> list[list[Command]]:
    """Every pipeline of `script`, in order. Any text is accepted."""
    found = [[Command()]]
    redirection = ""
    for kind, text in islice(_tokens(script), _MOST_TOKENS):
        command = found[-1][-1]
        if kind == "document":
            command.document = text
        elif kind != "operator" or text.endswith(("<", ">")):
            command.source += text
        if kind == "word":
            text = _unquote(text)
            if not redirection or redirection.startswith("<"):
                command.words.append(text)
            elif text != "/dev/null" and not redirection.startswith("2"):
                command.outputs.append(text)
            redirection = ""
        elif kind != "operator":
            continue
        elif text.endswith(("<", ">")):
            redirection = text
        elif text == "|":
            found[-1].append(Command())
        else:
            found.append([Command()])
    nonempty = ([command for command in pipeline if command.words] for pipeline in found)
    return [pipeline for pipeline in nonempty if pipeline]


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
            yield from [("document", document), ("blank", token[0])]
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
