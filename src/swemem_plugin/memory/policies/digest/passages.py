"""Code in play that is no definition: the parts of files that the agent is working in, and its latest scripts."""

from collections import Counter
from collections.abc import Iterator, Sequence

from swemem_plugin.memory.policies.digest.definitions import Definition, Source, sources_in
from swemem_plugin.memory.policies.digest.situation import Situation
from swemem_plugin.memory.workspace import Excerpt, same_file

SCRIPT = "<script>"
_MOST_VIEWS, _MOST_SCRIPTS = 4, 8
_LONGEST_VIEW = 100
"""In lines. A longer one was a search by eye."""
_MARGIN = 8
"""In lines, around those that the agent quoted."""
_QUOTING_STEPS = 25
_HALF_LIFE = 7
"""In steps."""
_VIEWED, _QUOTED, _SCRIPTED = 0.4, 0.5, 0.3
"""The interest of each, just after the step."""


def regions(situation: Situation, paths: Sequence[str]) -> Iterator[tuple[float, Source]]:
    """With its interest, each that the agent asked to see, or quoted in an edit, whether that worked or not."""
    record = situation.record
    quoted = {line: step.number for step in list(record.steps)[-_QUOTING_STEPS:] for line in step.quoted}
    for path in paths:
        looks = [look for look in record.looks if look.path == path and look.numbers[0] and not look.is_search]
        looks = [look for look in looks if len(look.numbers) <= _LONGEST_VIEW][-_MOST_VIEWS:]
        for excerpt in situation.known(path):
            first = excerpt.first or 0
            spans = [(_VIEWED, look.step, look.numbers[0] - first, look.numbers[-1] + 1 - first) for look in looks]
            for interest, step, start, end in [*spans * bool(first), *_quoted_spans(excerpt, quoted)]:
                if (end := min(end, len(excerpt.lines))) - (start := max(start, 0)) > _MARGIN:
                    yield interest * record.recency(step, _HALF_LIFE), _region(path, excerpt, start, end)


def _quoted_spans(excerpt: Excerpt, quoted: dict[str, int]) -> Iterator[tuple[float, int, int, int]]:
    """A line that stands twice, or has no quoted neighbour, does not tell where the agent is."""
    if quoted.keys().isdisjoint(lines := list(map(str.strip, excerpt.lines))):
        return
    counts, groups = Counter(lines), list[list[int]]()
    for at in (at for at, line in enumerate(lines) if line in quoted and counts[line] == 1):
        if not groups or at - groups[-1][-1] > _MARGIN + 2:
            groups.append([])
        groups[-1].append(at)
    for group in groups:
        if len(group) > 1:
            yield _QUOTED, max(quoted[lines[at]] for at in group), group[0] - _MARGIN, group[-1] + 1 + _MARGIN


def _region(path: str, excerpt: Excerpt, start: int, end: int) -> Source:
    """Less the tail of the definition before it, and the head of the one after."""
    definitions = [source.definition for source in sources_in(path, [excerpt])]
    start = max((each.end for each in definitions if each.start < start < each.end < start + _MARGIN), default=start)
    if not any(each.start <= start < each.end for each in definitions) and excerpt.lines[start][:1].isspace():
        start = min((each.start for each in definitions if start < each.start < start + _MARGIN), default=start)
    cut = (each for each in definitions if end < each.end or not each.is_whole)
    end = min((each.start for each in cut if end - _MARGIN < each.start < end), default=end)
    while start < end and not excerpt.lines[start].strip():
        start += 1
    while start < end and not excerpt.lines[end - 1].strip():
        end -= 1
    owner = next((each.name for each in definitions if each.start < start < each.end), "")
    return Source(path, excerpt, Definition("", owner, start, end, is_whole=False))


def scripts(situation: Situation) -> Iterator[tuple[float, Source]]:
    """With its interest, each that the agent has lately written or run. The next is often a variant of one."""
    record = situation.record
    checks = list(record.checks)[-_MOST_SCRIPTS:]
    texts = [
        (check.step, f"The inline script of step {check.step}", Excerpt(None, tuple(check.key[-1].splitlines()), True))
        for check in checks
        if check.is_inline
    ]
    written = {edit.path: edit.step for edit in record.edits if edit.path in record.scratch}
    for path in sorted(written, key=written.__getitem__)[-_MOST_SCRIPTS:]:
        runs = (check.step for check in checks if any(same_file(path, script) for script in check.scripts))
        step = max([written[path], *runs])
        texts += [(step, path, text) for text in situation.known(path) if text.first == 1 and text.ends_file]
    for step, title, text in texts:
        whole = Definition(SCRIPT, "", 0, len(text.lines))
        yield _SCRIPTED * record.recency(step, _HALF_LIFE), Source(title, text, whole)
