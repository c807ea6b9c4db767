"""The names and lines that a run keeps coming back to. The agent will need to see them again."""

from collections import Counter
from collections.abc import Iterable
from functools import cache

from swemem_plugin.memory.policies.digest.record import Record

_STEPS, _STEPS_OF_WORDS = 120, 25
_GAIN = 0.7
"""What each step that uses a name adds to it."""
_LINE, _IMPORT = 0.2, 0.5
"""What a line is worth beside a name."""
_OWN = 0.1
"""What is left of that if no output has shown it: the agent made it up, and can again."""


class Vocabulary:
    def __init__(self, record: Record) -> None:
        self._typed, self._said, self._seen = Counter[str](), Counter[str](), Counter[str]()
        self.weight = cache(self._weight)
        steps = list(record.steps)
        for step in steps[-_STEPS:]:
            self._typed.update(step.evidence_typed)
            self._seen.update(step.evidence_seen)
        for step in steps[-_STEPS_OF_WORDS:]:
            self._said.update(step.said)

    def uses_any(self, pieces: Iterable[str]) -> bool:
        """Whether the agent has typed or spoken of one. Python's special names are everywhere, and do not count."""
        return any((piece in self._typed or piece in self._said) and not piece.startswith("__") for piece in pieces)

    def _weight(self, piece: str) -> float:
        """How likely a name or a line is to be used again. Fitted to recorded runs, where typing it counts most."""
        typed, seen = 1 + _GAIN * self._typed.get(piece, 0), 1 + _GAIN * self._seen.get(piece, 0)
        said = 1 + _GAIN * self._said.get(piece, 0)
        kind = said if piece.isidentifier() else typed * (_IMPORT if "import " in piece else _LINE)
        return float(kind * typed**1.3 * (seen**0.5 if piece in self._seen else _OWN))
