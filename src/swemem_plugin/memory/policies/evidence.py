"""Evidence: the names and lines in a command that the agent can only have taken from an earlier output."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate

from swemem_plugin.memory.actions import command_of, readable_text
from swemem_plugin.memory.core.messages import Message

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


class Sources:
    """Where a run first met each piece of text."""

    def __init__(self, history: Sequence[Message], head: int) -> None:
        self._history, self._head = history, head
        texts = [readable_text(message) + "\n" for message in history]
        self._text = "".join(texts)
        self._offsets: dict[str, int] = {}
        self._ends = list(accumulate(map(len, texts)))

    def first_met(self, evidence: str) -> int:
        """The place of the first message that holds it."""
        if (offset := self._offsets.get(evidence)) is None:
            offset = self._offsets[evidence] = self._text.find(evidence)
        return bisect_right(self._ends, offset) if offset >= 0 else len(self._ends)

    def used_by(self, at: int) -> set[str]:
        """The evidence in the command at this place that the run first met in an earlier output."""
        return {
            evidence
            for evidence in evidence_in(command_of(self._history[at]))
            if self._head <= (place := self.first_met(evidence)) < at and self._history[place]["role"] != "assistant"
        }


def missing_from(messages: Iterable[Message], evidence: Iterable[str]) -> set[str]:
    """The evidence that none of these messages holds."""
    missing = set(evidence)
    for message in messages:
        if not missing:
            break
        text = readable_text(message)
        missing = {piece for piece in missing if piece not in text}
    return missing
