"""The hunks between two partly known versions of a file. A difference counts only where both sides are known."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import groupby, pairwise

from swemem_plugin.memory.workspace.hunks import CONTEXT, Hunk, hunks_between
from swemem_plugin.memory.workspace.inference.content import Cell, Content, Scrap

UNSEEN = "[a line that no output had shown]"
_TELLING_LENGTH = 12
"""A shorter line, such as `else:`, recurs too often to tell a place by."""
_ANCHOR_LENGTH = 30


class _Unseen(int):
    """Stands for a line of unknown text, by its cell's identity."""

    def __format__(self, _: str) -> str:
        return UNSEEN


def telling(lines: Sequence[str]) -> set[str]:
    return {text for line in lines if len(text := line.strip()) >= _TELLING_LENGTH}


def hunks_of(original: Content, current: Content) -> list[Hunk]:
    placed = list(_placed(original, current))
    if all(scrap.old == scrap.new for scrap in current.scraps):
        return placed
    added, held = telling([line for hunk in placed for line in hunk.side("+")]), telling(current.lines())
    seen = telling([line for excerpt in current.numbered() for line in excerpt.lines])
    for scrap in current.scraps:
        for hunk in hunks_between(scrap.old, scrap.new, None) if scrap.old != scrap.new else ():
            new, around = telling(hunk.side("+")), telling(hunk.side(" "))
            is_repeated = new <= added if new else any(hunk.side("-") == each.side("-") for each in placed)
            is_overtaken = not scrap.is_current and not new <= held and bool(around) and around <= seen
            if not (is_repeated or is_overtaken or (current.text is not None and original.text is not None)):
                placed.append(hunk)
    return placed


def _placed(original: Content, current: Content) -> Iterator[Hunk]:
    old, new = _keys(original.cells()), _keys(current.cells())
    if original.sheet is current.sheet or None not in (original.text, current.text):
        yield from hunks_between(old, new, (1, 1))
        return
    # An edit of unknown effect lies between them, so their lines can be matched only by their text.
    typed = telling([line for doubt in current.doubts for line in doubt.typed])
    typed |= telling([line for scrap in current.scraps for line in scrap.new if line not in scrap.old])
    typed -= telling(original.lines())
    cells, reported = current.cells(), set[int]()
    for hunk in _between_anchors(old, new):
        if not (added := telling(hunk.side("+"))) or added & typed or not typed:
            reported.update(range((hunk.new_start or 1) - 1, (hunk.new_start or 1) - 1 + len(hunk.side(" +"))))
            yield hunk
    if current.head and current.sheet.is_complete and not current.sheet.cells:
        return  # It was typed whole, old lines and new alike.
    is_new = [
        at not in reported and (cell.is_written or (cell.text or "").strip() in typed) for at, cell in enumerate(cells)
    ]
    yield from _insertions(new, is_new)


def _keys(cells: Sequence[Cell]) -> list[object]:
    return [_Unseen(id(cell)) if cell.text is None else cell.text for cell in cells]


def _between_anchors(old: Sequence[object], new: Sequence[object]) -> Iterator[Hunk]:
    """The differences that lie between two stretches which are the same on both sides."""
    blocks = SequenceMatcher(None, old, new).get_matching_blocks()
    anchors = [b for b in blocks if sum(len(str(line).strip()) for line in old[b.a : b.a + b.size]) >= _ANCHOR_LENGTH]
    for one, other in pairwise(anchors):
        before, after = min(one.size, CONTEXT), min(other.size, CONTEXT)
        i, j = one.a + one.size - before, one.b + one.size - before
        olds, news = old[i : other.a + after], new[j : other.b + after]
        if all(isinstance(line, str) for line in (*olds, *news)):
            yield from hunks_between(olds, news, (i + 1, j + 1))


def _insertions(lines: Sequence[object], is_new: list[bool]) -> Iterator[Hunk]:
    """Lines that the agent typed and an output shows, where what they replaced is unknown."""
    is_slight = [isinstance(line, str) and not telling([line]) for line in lines]
    for is_candidate, group in groupby(range(len(lines)), key=lambda at: is_new[at] or is_slight[at]):
        if is_candidate and (places := [at for at in group if is_new[at]]):
            yield Hunk(tuple(f"+{line}" for line in lines[places[0] : places[-1] + 1]), None, places[0] + 1)


def unnumbered(original: Content, current: Content, *, is_current: bool) -> Content:
    """`current` after an edit at an unknown place. Unless `is_current`, its effect is unknown too."""
    hunks = hunks_of(original, current)
    scraps = [
        Scrap(tuple(hunk.side(" -")), tuple(hunk.side(" +")), is_current and not current.doubts) for hunk in hunks
    ]
    scraps += [Scrap(excerpt.lines, excerpt.lines) for excerpt in current.excerpts() if is_current]
    return replace(Content(), scraps=tuple(scraps), doubts=current.doubts)
