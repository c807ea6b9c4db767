"""What is known of a file's text at one time. Most files are only ever seen in part."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import cast

from swemem_plugin.memory.workspace.changes import Excerpt

MOST_LINES = 100_000
_MOST_SCRAPS = 60


@dataclass(eq=False, slots=True)
class Cell:
    """One line. Versions of a file share the cells that no edit touched, so a later view of one informs them all."""

    text: str | None = None
    is_written: bool = False


@dataclass(eq=False)
class Sheet:
    """The lines of a text that was never typed, as far as any command has reached into it."""

    cells: list[Cell] = field(default_factory=list)
    is_complete: bool = False


@dataclass(frozen=True)
class Scrap:
    """Consecutive lines whose numbers are unknown, as the run found them and as it left them."""

    old: tuple[str, ...]
    new: tuple[str, ...]
    is_current: bool = True
    """No edit of unknown effect has come since."""


@dataclass(frozen=True)
class Doubt:
    """An edit whose effect the history does not tell."""

    step: int
    cause: str
    typed: tuple[str, ...] = ()


@dataclass(frozen=True)
class Content:
    """The lines are `head`, and then those of `sheet` from `offset` on."""

    sheet: Sheet = field(default_factory=Sheet)
    head: tuple[Cell, ...] = ()
    offset: int = 0
    scraps: tuple[Scrap, ...] = ()
    doubts: tuple[Doubt, ...] = ()

    @classmethod
    def of(cls, text: str) -> Content:
        return cls(Sheet(is_complete=True), written(lines_of(text)))

    def cells(self, at_least: int = 0) -> list[Cell]:
        missing = min(at_least, MOST_LINES) - len(self.head) - len(self.sheet.cells) + self.offset
        if not self.sheet.is_complete:
            self.sheet.cells += [Cell() for _ in range(missing)]
        return [*self.head, *self.sheet.cells[self.offset :]]

    @property
    def text(self) -> str | None:
        """The whole text, if every line is known."""
        lines = [cell.text for cell in self.cells()]
        return "".join(f"{line}\n" for line in lines) if self.sheet.is_complete and None not in lines else None

    def with_cells(self, cells: Sequence[Cell]) -> Content:
        """With these in place of all that `cells()` gave."""
        return replace(self, head=tuple(cells), offset=len(self.sheet.cells))

    def spliced(self, start: int, end: int, lines: Sequence[str]) -> Content:
        """With `lines` in place of those from index `start` up to `end`."""
        cells = self.cells(end)
        cells[start:end] = rewritten(cells[start:end], lines)
        return replace(self.with_cells(cells), scraps=tuple(self._unsure_scraps()))

    def _unsure_scraps(self) -> Iterator[Scrap]:
        """An edit by number may have hit any scrap. Only those that record a change are still worth keeping."""
        return (replace(scrap, is_current=False) for scrap in self.scraps if scrap.old != scrap.new)

    def without_unnumbered_views(self) -> Content:
        return replace(self, scraps=tuple(self._unsure_scraps()))

    def with_scrap(self, scrap: Scrap) -> Content:
        views = [each for each in self.scraps if each.old == each.new and each != scrap]
        return replace(self, scraps=(*(s for s in self.scraps if s.old != s.new), *views[-_MOST_SCRAPS:], scrap))

    def with_doubt(self, doubt: Doubt) -> Content:
        return replace(self, doubts=(*self.doubts, doubt))

    def numbered(self) -> Iterator[Excerpt]:
        texts = [cell.text for cell in self.cells()]
        for known in re.finditer(b"\1+", bytes([text is not None for text in texts])):
            lines = cast("list[str]", texts[known.start() : known.end()])
            yield Excerpt(known.start() + 1, tuple(lines), self.sheet.is_complete and known.end() == len(texts))

    def excerpts(self) -> list[Excerpt]:
        return [*self.numbered(), *(Excerpt(None, scrap.new) for scrap in self.scraps if scrap.is_current)]

    def lines(self) -> list[str]:
        return [line for excerpt in self.excerpts() for line in excerpt.lines]

    def learn(self, shown: dict[int, str], *, ends: bool = False) -> bool:
        """Take in lines by their numbers, unless they contradict what is known."""
        last = max(shown, default=0)
        if last > MOST_LINES or min(shown, default=1) < 1:
            return True
        was_complete = self.sheet.is_complete
        # Blank lines at a file's end do not show in an output, so a file that seemed complete may go on with them.
        if was_complete and any(text for number, text in shown.items() if number > len(self.cells())):
            return False
        cells = self.cells(last)
        pairs = [(cells[number - 1], text) for number, text in shown.items() if number <= len(cells)]
        if any(cell.text is not None and cell.text.expandtabs() != text.expandtabs() for cell, text in pairs):
            return False
        if ends and any(cell.text for cell in cells[last:]):
            return False
        for cell, text in pairs:
            cell.text = text if cell.text is None else cell.text
        if ends and not was_complete:
            del self.sheet.cells[self.offset + max(last - len(self.head), 0) :]
            self.sheet.is_complete = True
        return True


def lines_of(text: str) -> list[str]:
    """Without the white space at their ends, which outputs do not show faithfully."""
    return [line.rstrip() for line in text.removesuffix("\n").split("\n")] if text else []


def without_line_ends(fragment: str) -> str:
    return re.sub(r"(?<![ \t\r])[ \t\r]++(?=\n)", "", fragment)


def written(lines: Sequence[str]) -> tuple[Cell, ...]:
    return tuple(Cell(line, is_written=True) for line in lines)


def rewritten(old: Sequence[Cell], lines: Sequence[str]) -> list[Cell]:
    """Cells for `lines`. Those that only retype one of `old` keep its cell."""
    unused = {cell.text: cell for cell in old}
    return [unused.pop(line) if line in unused else Cell(line, is_written=True) for line in lines]
