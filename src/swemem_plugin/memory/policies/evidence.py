"""Evidence: the names and lines in a command that the agent can only have taken from an earlier output."""

import re

SHORTEST_NAME = 6
SHORTEST_LINE = 25

_WORD = re.compile(rf"\b[A-Za-z_]\w{{{SHORTEST_NAME - 1},}}", re.ASCII)
_COMPOUND = re.compile("_|[a-z][A-Z]")


def names_in(text: str) -> set[str]:
    """Identifiers with an underscore or camelCase, which nobody guesses."""
    return {word for word in set(_WORD.findall(text)) if _COMPOUND.search(word)}


def evidence_in(command: str) -> set[str]:
    """A command's names and longer lines, wherever they came from."""
    return names_in(command) | {line for line in map(str.strip, command.splitlines()) if len(line) >= SHORTEST_LINE}
