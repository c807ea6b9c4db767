"""What the parts of one digest are written from, and the page that they fill."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from swemem_plugin.memory.policies.digest.facts import Check, Step
from swemem_plugin.memory.policies.digest.record import Record
from swemem_plugin.memory.providers.tokens import count_text
from swemem_plugin.memory.workspace import Changes, Excerpt, FileEdit

_UNTELLING = ("__init__.", "index.", "mod.")
_SHORTEST_SOURCE_LINE = 12
_FULLER_FORM = 3


@dataclass(frozen=True)
class Situation:
    record: Record
    changes: Changes
    known: Callable[[str], Sequence[Excerpt]]
    """The stretches of a file whose present text is known."""
    task: str
    visible: str
    """The text that stays in the prompt, and need not be repeated."""
    tells: Callable[[int], bool]
    """Whether the digest stands for a step. Later steps only show what is in play, and what no longer holds."""
    _texts: dict[str, str] = field(default_factory=dict)

    @cached_property
    def steps(self) -> dict[int, Step]:
        return {step.number: step for step in self.record.steps if self.tells(step.number)}

    @cached_property
    def runs_by_command(self) -> list[list[Check]]:
        """The runs of each check that the digest stands for, the one that ran last first."""
        runs: dict[tuple[str, ...], list[Check]] = {}
        for check in self.record.checks:
            runs[check.key] = [*runs.pop(check.key, ()), check]
        return [each for each in reversed(runs.values()) if self.tells(each[0].step)]

    def is_current(self, line: str) -> bool:
        """False for a line of output that quotes source which the run has since removed."""
        return len(line) < _SHORTEST_SOURCE_LINE or not self.changes.is_gone(None, line)

    def is_lost(self, edit: FileEdit, text: str) -> bool:
        """Whether text that an edit wrote, perhaps as a part of a line, is no longer in the file."""
        change = self.changes.file(edit.path)
        if edit.path not in self._texts:
            # A script's strings may be the text that it looked for, so the file's first text counts as held.
            hunks = (line[1:] for hunk in change.hunks for line in hunk.lines) if change else ()
            lines = (line for excerpt in self.known(edit.path) for line in excerpt.lines)
            self._texts[edit.path] = "\n".join([*lines, *hunks])
        is_compared = not change or (change.status == "modified" and not change.doubts)
        return (is_compared or self.changes.is_gone(edit.path, text)) and text not in self._texts[edit.path]


class Entry(NamedTuple):
    order: tuple[object, ...]
    forms: Sequence[str]
    """Ways to tell the same thing, the shortest first."""


@dataclass
class Section:
    """Entries that are kept whole or not at all, within a number of tokens."""

    heading: str
    tokens: float
    used: int = 0
    _entries: dict[str, tuple[tuple[object, ...], int]] = field(default_factory=dict)

    def add(self, text: str, *order: object, replacing: str = "", limit: float | None = None) -> bool:
        used = self.used if self._entries else count_text(self.heading) + 1
        used, limit = used - (self._entries[replacing][1] if replacing else 0), limit or self.tokens
        if text in self._entries or used + len(text) // 8 > limit or used + (size := count_text(text) + 1) > limit:
            return False
        self._entries.pop(replacing, None)
        self._entries[text], self.used = (order, size), used + size
        return True

    def fill(self, entries: Sequence[Entry], limit: float | None = None) -> None:
        """The weightiest come first. A fuller form waits its turn, so that many get a line and some get more."""
        turns = sorted(
            ((place + 1) * _FULLER_FORM**level, place, level)
            for place, entry in enumerate(entries)
            for level in range(len(entry.forms))
        )
        chosen: dict[int, str] = {}
        for _, place, level in turns:
            order, forms = entries[place]
            if self.add(forms[level], *order, replacing=chosen.get(place, ""), limit=limit):
                chosen[place] = forms[level]

    @property
    def text(self) -> str:
        in_order = sorted(self._entries, key=lambda text: (self._entries[text][0], text))
        return "\n".join([self.heading, *in_order]) if in_order else ""


def steps_in_words(numbers: Iterable[int], most: int = 3) -> str:
    """`step 3`, `steps 3, 9` or `steps 3-20`."""
    steps = sorted(set(numbers))
    listed = ", ".join(map(str, steps)) if len(steps) <= most else f"{steps[0]}-{steps[-1]}"
    return f"step{'s' * (len(steps) > 1)} {listed}"


def files_in_words(paths: Iterable[str], most: int = 3) -> str:
    """By their last part, or two where that is not enough: the list of changes has the whole paths."""
    parts = [path.split("/") for path in dict.fromkeys(paths)]
    lasts = Counter(each[-1] for each in parts)
    names = ["/".join(each[-1 - (lasts[each[-1]] > 1 or each[-1].startswith(_UNTELLING)) :]) for each in parts]
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)
