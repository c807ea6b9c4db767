"""What has been chosen for a digest so far, and what adding more would cost."""

from collections.abc import Iterable, Mapping, Sequence

from swemem_plugin.memory.policies.digest.layout import lay_out
from swemem_plugin.memory.policies.digest.log import Entry, describe
from swemem_plugin.memory.policies.digest.passages import Passage, estimate_tokens
from swemem_plugin.memory.policies.digest.steps import Step
from swemem_plugin.memory.policies.evidence import names_in

_HUNK_TOKENS = 4
_HEADING_TOKENS = 12


class Draft:
    def __init__(self, steps: Iterable[Step], changes: Mapping[str, Sequence[int]], visible: str) -> None:
        self.tokens = 0
        """An estimate."""
        self.covered = names_in(visible) | set(map(str.strip, visible.splitlines()))
        """The names and lines that the prompt will hold."""
        self._exchanges = {(step.number, exchange.place): exchange for step in steps for exchange in step.exchanges}
        self._changes = changes
        self._sections: list[str] = []
        self._entries: dict[tuple[int, int], Entry] = {}
        self._passages: dict[Passage, None] = {}
        self._edges: set[tuple[int, int]] = set()
        self._files: set[str | None] = set()

    def text(self) -> str:
        return "\n".join(["", *lay_out(self._entries.values(), self._passages, self._changes), *self._sections, ""])

    def add_section(self, text: str) -> None:
        if text:
            self._sections.append(text)
            self._count(text)

    def add_entry(self, entry: Entry) -> None:
        if (entry.step, entry.place) not in self._entries:
            self._entries[entry.step, entry.place] = entry
            self._count(f"Step {entry.step}: {entry.text}")

    def add_passage(self, passage: Passage) -> None:
        """One of no known file is shown under its command, which so comes with it."""
        if passage in self._passages:
            return
        if not passage.path and not self._is_headed(passage):
            exchange = self._exchanges[passage.step, passage.command]
            self.add_entry(Entry(passage.step, exchange.place, describe(exchange)))
        self.tokens += self.cost(passage)
        self._passages[passage] = None
        self._edges |= {(passage.step, passage.place), (passage.step, passage.end)}
        self._files.add(passage.path)
        self.covered.update(passage.names, passage.quotes)

    def cost(self, passage: Passage) -> int:
        headings = _HUNK_TOKENS * (not self.joins(passage)) + _HEADING_TOKENS * (not self._is_headed(passage))
        return passage.tokens + headings

    def joins(self, passage: Passage) -> bool:
        """Whether it would go on from a passage that is in, or lead up to one."""
        step = passage.step
        return passage.kind == "listing" or (step, passage.place) in self._edges or (step, passage.end) in self._edges

    def take_back(self, tokens: int) -> bool:
        """Undo the last choices. False if there were none."""
        had_choices = bool(self._passages or self._entries)
        while tokens > 0 and self._passages:
            tokens -= self._passages.popitem()[0].tokens
        while tokens > 0 and self._entries:
            tokens -= estimate_tokens(self._entries.popitem()[1].text)
        return had_choices

    def _count(self, text: str) -> None:
        self.tokens += estimate_tokens(text)
        self.covered |= names_in(text)

    def _is_headed(self, passage: Passage) -> bool:
        if passage.path:
            return passage.path in self._files
        return (passage.step, passage.command) in self._entries
