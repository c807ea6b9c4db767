"""What the agent is working on, judged from what it has lately typed and said, and what that makes worth keeping."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from math import fsum

from swemem_plugin.memory.policies.digest.passages import Passage
from swemem_plugin.memory.policies.digest.steps import Step, identifiers_in

HALF_LIFE = 15
"""In steps."""
_REMEMBERED_STEPS = 100
_KIND_HEAT = {"source": 1.0, "listing": 0.5, "output": 0.25, "written": 0.05}
_PROSE_HEAT = 0.4
_LINE_WORTH = 0.35
"""A line beside a name: lines are quoted less often, and many at a time."""
_IMPORT_WORTH = 1.0
"""An import is copied alone, into each script that tries the code out."""
_REUSED = 2.5
_COINED = 0.1
"""What the agent made up, it can make up again."""
_DAMPING = 0.7
"""Twice the sightings, or half the age, is less than twice the chance."""

_IMPORT = re.compile(r"(?:from \S+ )?import |use |#include ")


class Focus:
    def __init__(self, task: str, steps: Sequence[Step], coined: Container[str]) -> None:
        self._now = steps[-1].number + 1
        self._coined = coined
        self._typed, self._named, self._visited, self._files = (_Tally() for _ in range(4))
        self._named.add(identifiers_in(task), 0.5)
        for step in steps[-_REMEMBERED_STEPS:]:
            weight = 0.5 ** ((self._now - step.number) / HALF_LIFE)
            self._typed.add(step.typed, weight)
            self._named.add(step.said, weight)
            self._named.add(step.typed, weight / 4)
            self._visited.add(step.visited, weight)
            self._files.add(step.files, weight)

    def on_definition(self, path: str | None, scope: str) -> float:
        """How much a function is in play. Some models say nothing, so what they type and look at counts too."""
        owner, _, name = scope.rpartition(".")
        named = self._named[name] + (self._named[owner] + self._visited[scope]) / 4
        return named * (0.2 + self._files[path or ""]) ** 0.5

    def worth(self, passages: Sequence[Passage]) -> dict[str, float]:
        """Each name and line of these passages, by the chance that a coming command uses it."""
        output_tokens: dict[int, int] = defaultdict(int)
        for passage in passages:
            output_tokens[passage.step] += passage.tokens * (passage.kind != "written")
        names, quotes = _Tally(), _Tally()
        for passage in passages:
            # A short output was asked for; a long one was mostly passed over.
            heat = self._heat(passage) * (1 + output_tokens[passage.step] / 100) ** -0.4
            names.add(passage.names, heat)
            quotes.add(passage.quotes, heat)
        return {
            evidence: (_line_worth(evidence) if tally is quotes else 1) * heat**_DAMPING * self._habit(evidence)
            for tally in (quotes, names)
            for evidence, heat in tally.items()
        }

    def _heat(self, passage: Passage) -> float:
        """Recent source is warmest, and more so around the names that are being talked about."""
        heat = _KIND_HEAT[passage.kind] * (self._now - passage.step) ** -_DAMPING
        if passage.is_prose and passage.kind == "source":
            heat *= _PROSE_HEAT
        return heat * (1 + min(2, fsum(self._named[name] for name in passage.names)))

    def _habit(self, evidence: str) -> float:
        if evidence in self._coined:
            return _COINED
        return _REUSED * (1 + self._typed[evidence]) ** _DAMPING if evidence in self._typed else 1


class _Tally(dict[str, float]):
    def __missing__(self, key: str) -> float:
        return 0.0

    def add(self, keys: Iterable[str], weight: float) -> None:
        for key in keys:
            self[key] = self.get(key, 0.0) + weight


def _line_worth(line: str) -> float:
    return _IMPORT_WORTH if _IMPORT.match(line) else _LINE_WORTH
