"""The code in play, as it is now: definitions, the regions being edited, and the latest scripts."""

import heapq
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from swemem_plugin.memory.policies.digest.definitions import IMPORTS, Source
from swemem_plugin.memory.policies.digest.focus import WORTH_NAMING, Focus
from swemem_plugin.memory.policies.digest.passages import SCRIPT
from swemem_plugin.memory.policies.digest.situation import Section, Situation
from swemem_plugin.memory.policies.evidence import evidence_in, names_in

_INTEREST = 16
"""What the agent's interest in a piece of code counts for, beside the weights of its names and lines."""
_LEAST_WORTH = 0.04
_LEAST_NEW = 0.3
"""The share of its lines that the prompt must lack."""
_SHORTEST_EXCERPT = 6
_CHARACTERS_PER_TOKEN = 4.3
_HEADING = "## Code in play, as it is now"
_LONG_DOCSTRING = re.compile(r'(:\n[ \t]*r?"""(?!.*""").*\n(?!.*""").*\n)((?:(?!.*""").*\n){7,})')
_LINE_LABEL = re.compile(r"^(?: *\d+[:\t→]|\+)", re.M)
"""A line's number, or a diff's sign."""


@dataclass(frozen=True)
class _Candidate:
    source: Source
    interest: float
    characters: int
    lines: set[str]
    weights: dict[str, float]
    """Of its names and lines."""

    def worth(self, shown: set[str]) -> float:
        """What it adds to the names and lines that the prompt holds, for each of its tokens."""
        if (new := len(self.lines - shown) / len(self.lines)) < _LEAST_NEW:
            return 0
        uses = math.fsum(weight for piece, weight in self.weights.items() if piece not in shown)
        return (uses + _INTEREST * self.interest * new) / (self.characters / _CHARACTERS_PER_TOKEN + 8)


def sources_section(situation: Situation, focus: Focus, tokens: float, told: str) -> tuple[Section, list[Source]]:
    """The section, and what is in it. `told` is the rest of the digest."""
    visible = f"{situation.visible}\n{told}"
    shown = {*map(str.strip, _LINE_LABEL.sub("", visible).splitlines()), *names_in(visible)}
    candidates = list(_candidates(situation, focus, shown, tokens))
    queue = sorted((-each.worth(shown), place) for place, each in enumerate(candidates))
    trial, chosen = Section(_HEADING, tokens), list[Source]()
    while queue and -queue[0][0] >= _LEAST_WORTH:
        candidate = candidates[place := heapq.heappop(queue)[1]]
        worth = candidate.worth(shown)  # It falls as others are chosen.
        if queue and worth < -queue[0][0]:
            heapq.heappush(queue, (-worth, place))
        elif worth >= _LEAST_WORTH and trial.add(_entry(candidate.source)):
            chosen.append(candidate.source)
            shown.update(candidate.lines, candidate.weights)
    section = Section(_HEADING, tokens)
    for source in _joined(chosen):
        section.add(_entry(source), source.definition.name == SCRIPT, source.path, source.numbers.start)
    return section, chosen


def _candidates(situation: Situation, focus: Focus, shown: set[str], tokens: float) -> Iterator[_Candidate]:
    """What is current, can be read by itself, and has to do with the agent's work."""
    for interest, source in focus.code:
        name, is_whole, text = source.definition.name, source.definition.is_whole, source.lines
        is_scrap = not is_whole and (len(text) < _SHORTEST_EXCERPT or (name and source.is_class))
        if is_scrap or sum(map(len, text)) > 6 * tokens:
            continue
        body, lines, held = _read(tuple(text))
        pieces = held - shown
        is_wanted = name == IMPORTS or (interest >= WORTH_NAMING and (name or focus.vocabulary.uses_any(held)))
        if not (is_wanted or focus.vocabulary.uses_any(pieces)):
            continue
        if lines and lines.isdisjoint(situation.changes.gone_from(None if name == SCRIPT else source.path)):
            weights = {piece: focus.vocabulary.weight(piece) for piece in pieces}
            yield _Candidate(source, interest, len(source.title) + len(body), lines, weights)


def _joined(sources: Sequence[Source]) -> Iterator[Source]:
    """Definitions that touch or hold one another become one stretch."""
    stretch = None
    for source in sorted(
        sources, key=lambda each: (each.path, id(each.excerpt), each.definition.start, -len(each.lines))
    ):
        if stretch and stretch.excerpt is source.excerpt:
            end, start = stretch.definition.end, source.definition.start
            if not "".join(source.excerpt.lines[end:start]).strip():
                if source.definition.end > end:
                    is_whole = stretch.definition.is_whole and source.definition.is_whole
                    longer = replace(stretch.definition, end=source.definition.end, is_whole=is_whole)
                    stretch = replace(stretch, definition=longer)
                continue
        yield from [stretch] if stretch else ()
        stretch = source
    yield from [stretch] if stretch else ()


def _entry(source: Source) -> str:
    return f"### {source.title}{' (excerpt only)' * (not source.definition.is_whole)}\n{_read(tuple(source.lines))[0]}"


@lru_cache(maxsize=2_048)
def _read(lines: tuple[str, ...]) -> tuple[str, set[str], set[str]]:
    """The text to show, the lines that tell it from other code, and its evidence. Most is the same at the next fold."""

    def shortened(docstring: re.Match[str]) -> str:
        return f"{docstring[1]}[{docstring[2].count('\n')} more lines of this docstring]\n"

    text = _LONG_DOCSTRING.sub(shortened, "\n".join(lines))
    return text, {stripped for line in lines if len(stripped := line.strip()) > 8}, evidence_in(text)
