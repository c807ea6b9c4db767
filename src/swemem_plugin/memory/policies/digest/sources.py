"""The few definitions in play, whole and as they are now."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from swemem_plugin.memory.policies.digest.definitions import Source
from swemem_plugin.memory.policies.digest.situation import Section, Situation

_MOST_TRIED = 80
_LONG_DOCSTRING = re.compile(r'(:\n[ \t]*r?"""(?!.*""").*\n(?!.*""").*\n)((?:(?!.*""").*\n){7,})')
_LINE_LABEL = re.compile(r"^(?: *\d+[:\t→]|\+)", re.M)
"""A line's number, or a diff's sign."""


def sources_section(situation: Situation, ranked: Sequence[Source], tokens: float) -> tuple[Section, list[Source]]:
    """The section, and the definitions in it."""
    heading, chosen = "## Code in play, as it is now", list[Source]()
    shown = set(map(str.strip, _LINE_LABEL.sub("", situation.visible).splitlines()))
    trial = Section(heading, tokens)
    for source in [source for source in ranked if source.definition.is_whole][:_MOST_TRIED]:
        lines = {text for line in source.lines if len(text := line.strip()) > 8}
        is_new = len(lines - shown) * 2 > len(lines)
        if is_new and lines.isdisjoint(situation.changes.gone_from(source.path)) and trial.add(_entry(source)):
            chosen.append(source)
            shown |= lines
    section = Section(heading, tokens)
    for source in _joined(chosen):
        section.add(_entry(source), source.path, source.numbers.start)
    return section, chosen


def _joined(sources: Sequence[Source]) -> Iterator[Source]:
    """Definitions that touch or hold one another become one stretch."""
    stretch = None
    for source in sorted(sources, key=lambda each: (each.path, id(each.excerpt), each.definition.start)):
        if stretch and stretch.excerpt is source.excerpt:
            end, start = stretch.definition.end, source.definition.start
            if not "".join(source.excerpt.lines[end:start]).strip():
                stretch = replace(stretch, definition=replace(stretch.definition, end=max(end, source.definition.end)))
                continue
        yield from [stretch] if stretch else ()
        stretch = source
    yield from [stretch] if stretch else ()


def _entry(source: Source) -> str:
    def shortened(docstring: re.Match[str]) -> str:
        return f"{docstring[1]}[{docstring[2].count('\n')} more lines of this docstring]\n"

    return f"### {source.title}\n" + _LONG_DOCSTRING.sub(shortened, "\n".join(source.lines))
