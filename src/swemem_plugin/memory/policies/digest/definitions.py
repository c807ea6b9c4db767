"""Finding whole definitions in a piece of source, by indentation, in any language that is laid out as usual."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from swemem_plugin.memory.workspace import Excerpt

IMPORTS = "imports"
"""The name of a file's opening run of imports, which is kept or dropped like a definition."""

_DEFINITION = re.compile(
    r"(?:(?:export|default|declare|pub(?:\(\w+\))?|public|private|protected|static|final|abstract|async|unsafe) )*+"
    r"(?:(?:c?p?def|class|function\*?|func(?: \([^)]*\))?|fn|fun|impl|struct|enum|trait|interface|type|module|sub) "
    r"([A-Za-z_$][\w.$]*)(?=\s*(?:[(:{<\[=]|$|(?:extends|implements|for|struct|interface)\b))"
    r"|(?:const|let|var) ([\w$]+)(?:: [^=]+)? = (?:async )?(?:function\b|[(<].*(?:=> ?[{(]?|[(<])$)"
    # C, its heirs and JavaScript's methods have no keyword: a name and a parenthesis, then a block or a type.
    r"|(?=.*\{$|[^(]*\((?:(?:const|final|struct|unsigned) )*[\w:<>]+ [*&]*\w+[,)])(?!.*=> \{$)"
    r"(?!(?:return|else|new|throw|await|case|catch|if|for|while|switch|assert)\b|.*\((?:not|await|lambda|new|\{$))"
    r"(?:[\w:<>,\[\]]+[ *&]+){0,5}(?:\w+::)?#?([A-Za-z_]\w*)(?:<.*>)?\([^;]*$)"
)
_LONG_SIGNATURE = re.compile(r"(?:\w+ ){0,3}#?([A-Za-z_]\w*)(?:<.*>)?\($")
"""A method whose parameters stand on their own lines. It is told from a call by how they end."""
_CONSTANT = re.compile(r"(?:export )?(?:const |let |var )?([A-Za-z_$][\w$]*)(?:: [^=]+)? = ")
_IMPORT = re.compile(r"(?:from \S+ )?import\b|use \w|#include\b")
_CONTINUES = ("{", ":", "(", "[", "=>", "=", ",")
_LONGEST_HEADER = 300


@dataclass(frozen=True)
class Definition:
    name: str
    owner: str
    """The definition that holds it, where that is in sight."""
    start: int
    end: int
    """It is `lines[start:end]`, decorators included."""
    is_whole: bool = True
    """False if the lines end before it is seen to."""


@dataclass(frozen=True)
class Source:
    """A definition in a file."""

    path: str
    excerpt: Excerpt
    definition: Definition

    @property
    def lines(self) -> Sequence[str]:
        return self.excerpt.lines[self.definition.start : self.definition.end]

    @property
    def numbers(self) -> range:
        first = self.excerpt.first
        return range(first + self.definition.start, first + self.definition.end) if first else range(0)

    @property
    def is_class(self) -> bool:
        header = next((text for line in self.lines if not (text := line.lstrip()).startswith("@")), "")
        return header.startswith(("class ", "export class ", "impl "))

    def holds(self, other: Source) -> bool:
        """Whether it shows where `other` starts."""
        return self.excerpt is other.excerpt and self.definition.start <= other.definition.start < self.definition.end

    @property
    def title(self) -> str:
        where = f":{self.numbers[0]}-{self.numbers[-1]}" if self.numbers else ""
        return f"{self.path}{where}" + (f", in {self.definition.owner}" if self.definition.owner else "")


def sources_in(path: str, excerpts: Sequence[Excerpt]) -> Iterator[Source]:
    return (Source(path, excerpt, definition) for excerpt in excerpts for definition in _definitions(excerpt))


@lru_cache(maxsize=512)
def _definitions(excerpt: Excerpt) -> list[Definition]:
    return list(definitions_in(excerpt.lines, ends_file=excerpt.ends_file))


@dataclass
class _Block:
    name: str
    depth: int
    start: int
    is_certain: bool = True


def definitions_in(lines: Sequence[str], *, ends_file: bool) -> Iterator[Definition]:
    """Each definition that starts among `lines`, the inner ones first."""
    blocks: list[_Block] = []
    end = 0
    decorated: int | None = None
    in_string = False

    def close(end: int, *, is_whole: bool = True) -> Iterator[Definition]:
        block = blocks.pop()
        if block.is_certain:
            yield Definition(block.name, blocks[-1].name if blocks else "", block.start, end, is_whole)

    for place, line in enumerate(lines):
        if not (text := line.lstrip()):
            continue
        was_in_string, depth = in_string, len(line) - len(text)
        # The lines may begin inside a docstring, so quotes count only within a definition.
        in_string = bool(blocks) and in_string != bool(text.count('"""') % 2)
        while not was_in_string and blocks and depth <= blocks[-1].depth:
            if depth == blocks[-1].depth and text[0] in ")]}>{":
                blocks[-1].is_certain |= text.endswith("{") and text[0] == ")"
                if not text.endswith(_CONTINUES):
                    yield from close(place + 1)
                break
            if text[0] == "#" and depth < blocks[-1].depth:
                break
            if blocks[-1].name == IMPORTS and _IMPORT.match(text):
                break
            yield from close(end)
        if not was_in_string and not (blocks and blocks[-1].name == IMPORTS):
            if text[0] == "@":
                decorated = place if decorated is None else decorated
            elif block := _opened(text[:_LONGEST_HEADER], depth, place if decorated is None else decorated):
                blocks.append(block)
                decorated = None
            elif decorated is not None and depth <= len(lines[decorated]) - len(lines[decorated].lstrip()):
                decorated = decorated if text[0] in ")]}" else None
        end = place + 1
    while blocks:
        yield from close(end, is_whole=ends_file)


def _opened(text: str, depth: int, start: int) -> _Block | None:
    if not depth and _IMPORT.match(text):
        return _Block(IMPORTS, 0, start)
    if found := _DEFINITION.match(text) or (not depth and _CONSTANT.match(text)):
        return _Block(found[found.lastindex or 0], depth, start)
    if text[-1] == "(" and (found := _LONG_SIGNATURE.match(text)):
        return _Block(found[1], depth, start, is_certain=False)
    return None
