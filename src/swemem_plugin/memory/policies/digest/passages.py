"""Text cut into the pieces that a digest keeps or drops whole: paragraphs of code, runs of output, listed paths."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from swemem_plugin.memory.actions.results import Line
from swemem_plugin.memory.policies.evidence import SHORTEST_LINE, names_in

Kind = Literal["source", "listing", "output", "written"]

_MOST_LINES = {"source": 6, "listing": 1, "output": 2, "written": 6}
_CODE = re.compile(r"^(?![#*>]|//|:\w).*?(?:[=({\[]|[:;,]$|\b(?:import|return|use|include)\b)")
_DEFINITION = re.compile(
    r"\s*(?:(?:export|default|pub(?:\(\w+\))?|public|private|protected|static|final|abstract|async|unsafe) )*"
    r"(?:def|class|function\*?|func(?: \([^)]*\))?|fn|fun|impl|struct|enum|trait|interface|module|sub) "
    r"([A-Za-z_][\w.]*)(?=\s*(?:[(:{<\[]|$|(?:extends|implements|for)\b))"
    r"|\s*(?:export )?const (\w+) = (?:async )?\(.*=> \{$"
    # C and its heirs have no keyword: a type, a name and a parenthesis, then a block or a typed parameter.
    r"|\s*+(?=.*\{$|[^(]*\((?:(?:const|final|struct|unsigned) )*[\w:<>]+ [*&]*\w+[,)])"
    r"(?!(?:return|else|new|throw|await|case|if|for|while|switch|assert)\b|.*\((?:not|await|lambda|new) )"
    r"(?:[\w:<>,\[\]]+[ *&]+){0,5}(?:\w+::)?([A-Za-z_]\w*)\([^;=]*$"
)


@dataclass(frozen=True, eq=False)
class Passage:
    step: int
    command: int
    """The place of the command that it came with."""
    place: int
    """Of its first line among the step's, so that neighbours can be joined again."""
    kind: Kind
    lines: tuple[str, ...]
    path: str | None
    number: int | None
    scope: str | None
    """The definition that it is part of, as `name` or `Owner.name`."""
    names: frozenset[str]
    quotes: frozenset[str]
    """Its longer lines, stripped."""
    is_prose: bool
    tokens: int

    @property
    def end(self) -> int:
        return self.place + len(self.lines)


def estimate_tokens(text: str) -> int:
    """Near enough for choosing among thousands of passages. The finished digest is counted exactly."""
    return len(text.encode(errors="replace")) // 4 + 2 * (text.count("\n") + 1)


def cut(lines: Sequence[Line], step: int, command: int, kind: Kind, start: int) -> Iterator[Passage]:
    """`kind` is for lines of no known file. `start` is the first line's place in its step."""
    for first, end, scope in _paragraphs(lines, kind):
        texts = tuple(line.text for line in lines[first:end])
        if stripped := [text.strip() for text in texts if text]:
            _, path, number = lines[first]
            text = "\n".join(stripped)
            yield Passage(
                step,
                command,
                start + first,
                "source" if path else kind,
                texts,
                path,
                number,
                scope,
                frozenset(names_in(text)),
                frozenset(line for line in stripped if len(line) >= SHORTEST_LINE),
                sum(not _CODE.search(line) for line in stripped) * 2 > len(stripped),
                estimate_tokens(text),
            )


def _paragraphs(lines: Sequence[Line], kind: Kind) -> Iterator[tuple[int, int, str | None]]:
    """A definition's signature is a paragraph of its own, so that a file can shrink to an outline."""
    scopes: list[tuple[int, str]] = []
    first, in_signature = 0, False
    for place, (text, path, number) in enumerate(lines):
        previous = lines[max(0, place - 1)]
        jumps = path != previous.path or number != (previous.number and previous.number + 1)
        if not text and not jumps:
            continue
        depth = len(text) - len(text.lstrip())
        definition = _DEFINITION.match(text) if path or kind in ("source", "written") else None
        dedents = bool(scopes) and depth <= scopes[-1][0] and (text[depth : depth + 1].isalpha() or "@" in text)
        length = place - first
        is_complete = (
            length >= _MOST_LINES["source" if previous.path else kind]
            or (length >= 3 and not previous.text)
            or (in_signature and previous.text.endswith((":", "{")))
        )
        if length and (jumps or definition or dedents or is_complete):
            yield first, place, _innermost(scopes)
            first, in_signature = place, False
        if jumps or dedents:
            scopes = [] if jumps else [scope for scope in scopes if scope[0] < depth]
        if definition:
            scopes.append((depth, definition[definition.lastindex or 0]))
            in_signature = True
    if lines:
        yield first, len(lines), _innermost(scopes)


def _innermost(scopes: Sequence[tuple[int, str]]) -> str | None:
    return ".".join(name for _, name in scopes[-2:]) or None


def is_definition(line: str) -> bool:
    return bool(_DEFINITION.match(line))
