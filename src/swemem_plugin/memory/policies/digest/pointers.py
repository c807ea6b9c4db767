"""Where the rest is, by step: the files that were read, and what searches found."""

from collections.abc import Iterator, Sequence
from operator import itemgetter

from swemem_plugin.memory.policies.digest.definitions import IMPORTS, Source
from swemem_plugin.memory.policies.digest.focus import Focus
from swemem_plugin.memory.policies.digest.outcomes import shortened
from swemem_plugin.memory.policies.digest.situation import Section, Situation, steps_in_words

_MOST_TRIED = 40
_MOST_DEFINITIONS = 5
_MOST_HITS = 4
_SEARCHES_KEPT_FOR = 40
"""In steps."""


def pointers_section(situation: Situation, focus: Focus, shown: Sequence[Source], tokens: float) -> Section:
    section = Section("## Where the rest is", tokens)
    entries = [*_files_read(situation, focus, shown), *_searches(situation)]
    for _, order, text in sorted(entries, reverse=True)[:_MOST_TRIED]:
        section.add(text, *order)
    return section


def _files_read(
    situation: Situation, focus: Focus, shown: Sequence[Source]
) -> Iterator[tuple[float, tuple[int, int], str]]:
    """Each with the places of the definitions in it that the agent has dealt with most."""
    steps: dict[str, list[int]] = {}
    for look in situation.record.looks:
        if situation.tells(look.step) and not look.is_search and look.path not in situation.record.scratch:
            steps.setdefault(look.path, []).append(look.step)
    places: dict[str, dict[str, int]] = {}
    for source in focus.definitions:
        name, own = source.definition.name, places.setdefault(source.path, {})
        is_telling = len(source.numbers) > 1 or (source.numbers and not source.definition.is_whole)
        if len(own) < _MOST_DEFINITIONS and is_telling and name != IMPORTS and not name.startswith("__"):
            own |= {} if name in own or any(other.holds(source) for other in shown) else {name: source.numbers.start}
    for path, numbers in steps.items():
        outline = ", ".join(f"{name}:{line}" for name, line in sorted(places.get(path, {}).items(), key=itemgetter(1)))
        text = f"{path} ({steps_in_words(sorted(set(numbers))[-3:])})" + f" has {outline}" * bool(outline)
        yield 0.3 + focus.files[path], (1, numbers[-1]), text


def _searches(situation: Situation) -> Iterator[tuple[float, tuple[int, int], str]]:
    """Those over many files that found few, or none."""
    record = situation.record
    for number in range(record.now - _SEARCHES_KEPT_FOR, record.now):
        for call, result in situation.steps[number].calls if number in situation.steps else ():
            if call.only_looks and call.kinds & {"search", "list"} and "read" not in call.kinds:
                found = list(
                    dict.fromkeys(line.path or line.text.strip() for line in result.lines if line.text.strip())
                )
                is_telling = not found or (not call.reads and len(found) <= 2 * _MOST_HITS)
                if is_telling and sum(map(len, found[:_MOST_HITS])) < 240:
                    text = f"Step {number}: {shortened(call.head, 120)} → {_listed(found, _MOST_HITS) or 'nothing'}"
                    yield 0.7 * record.recency(number, 10), (2, number), text


def _listed(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)
