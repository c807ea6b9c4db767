"""The few definitions in play, whole and as they are now."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from swemem_plugin.memory.policies.digest.definitions import IMPORTS, Definition, definitions_in
from swemem_plugin.memory.policies.digest.situation import Section, Situation
from swemem_plugin.memory.policies.digest.thoughts import names_in
from swemem_plugin.memory.workspace import Excerpt

_HALF_LIFE = 12
"""In steps."""
_MOST_FILES = 24
_MOST_TRIED = 60
_LEAST_SHARE_OF_BEST = 0.04
_LONG_DOCSTRING = 8


@dataclass(frozen=True)
class Source:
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
    def title(self) -> str:
        where = f":{self.numbers[0]}-{self.numbers[-1]}" if self.numbers else ""
        return f"{self.path}{where}" + (f", in {self.definition.owner}" if self.definition.owner else "")


@lru_cache(maxsize=256)
def _definitions(excerpt: Excerpt) -> list[Definition]:
    return list(definitions_in(excerpt.lines, ends_file=excerpt.ends_file))


def sources_in(path: str, excerpts: Sequence[Excerpt]) -> Iterator[Source]:
    return (Source(path, excerpt, definition) for excerpt in excerpts for definition in _definitions(excerpt))


class Focus:
    """What the agent is working on, judged by what it has lately said, typed, looked at and edited."""

    def __init__(self, situation: Situation) -> None:
        self._situation = situation
        self.names: Counter[str] = Counter()
        self.files: Counter[str] = Counter()
        self._add(self.names, names_in(situation.task), 0.5)
        for step in list(situation.record.steps)[-5 * _HALF_LIFE :]:
            self._add(self.names, step.said, weight := situation.record.recency(step.number, _HALF_LIFE))
            self._add(self.names, step.typed, weight * min(0.7, 5 / (len(step.typed) + 1) ** 0.75))
        for look in situation.record.looks:
            self.files[look.path] += situation.record.recency(look.step, _HALF_LIFE) * (0.2 if look.is_search else 1)
        for edit in situation.record.code_edits:
            self.files[edit.path] += situation.record.recency(edit.step, _HALF_LIFE)

    @staticmethod
    def _add(tally: Counter[str], keys: frozenset[str], weight: float) -> None:
        for key in keys:
            tally[key] += weight

    def ranked(self) -> list[tuple[float, Source]]:
        """The definitions that are known whole, the one most worth its tokens first."""
        situation = self._situation
        paths = [path for path, _ in self.files.most_common() if path not in situation.record.scratch][:_MOST_FILES]
        ranked = [pair for path in paths for pair in self._weighed(path)]
        return sorted(ranked, key=lambda pair: -pair[0])

    def _weighed(self, path: str) -> Iterator[tuple[float, Source]]:
        situation = self._situation
        sources = list(sources_in(path, situation.known(path)))
        namesakes = Counter(source.definition.name for source in sources)
        looks = [look for look in situation.record.looks if look.path == path and look.numbers[0]][-8:]
        edits = [edit for edit in situation.record.code_edits if edit.path == path][-8:]
        added = [(edit.step, {line for line in edit.added if len(line.strip()) > 12}) for edit in edits]
        for source in sources:
            name, owner, lines = source.definition.name, source.definition.owner, source.lines
            interest = self.names[name] / namesakes[name] * (1 + min(1, self.names[owner])) if name != IMPORTS else 0.15
            for look in looks if source.numbers else ():
                shared = min(look.numbers[-1] + 1, source.numbers.stop) - max(look.numbers[0], source.numbers.start)
                if shared > 0 and not look.is_search:
                    interest += situation.record.recency(look.step, _HALF_LIFE) * min(1, shared / len(look.numbers))
            for step, written in added:
                if share := written and len(written.intersection(lines)) / len(written):
                    interest += 2 * share * (0.2 + situation.record.recency(step, _HALF_LIFE))
            size = sum(map(len, lines)) / 4
            yield interest * (0.2 + self.files[path]) ** 0.5 / (100 + size) ** 0.6, source


def sources_section(situation: Situation, ranked: Sequence[tuple[float, Source]], tokens: float) -> Section:
    section = Section("## Code in play, as it is now", tokens)
    shown = set(map(_bare, situation.visible.splitlines()))
    for worth, source in ranked[:_MOST_TRIED]:
        if worth < ranked[0][0] * _LEAST_SHARE_OF_BEST:
            break
        lines = {text for line in source.lines if len(text := line.strip()) > 8}
        is_new = len(lines - shown) * 3 > len(lines)
        if is_new and not any(situation.changes.is_gone(source.path, line) for line in lines):
            text = "\n".join([f"### {source.title}", *_without_long_docstring(source.lines)])
            if section.add(text, source.path, source.numbers.start):
                shown |= lines
    return section


def _bare(line: str) -> str:
    """Less a line number or a diff's sign."""
    return re.sub(r"^(?: *\d+[:\t→]|\+)", "", line).strip()


def _without_long_docstring(lines: Sequence[str]) -> Sequence[str]:
    quotes = [place for place, line in enumerate(lines) if '"""' in line][:2]
    if len(quotes) < 2 or quotes[1] - quotes[0] < _LONG_DOCSTRING or not lines[quotes[0] - 1].endswith(":"):
        return lines
    start, end = quotes
    if lines[start].count('"""') > 1:
        return lines
    return [*lines[: start + 2], f"[{end - start - 2} more lines of this docstring]", *lines[end:]]
