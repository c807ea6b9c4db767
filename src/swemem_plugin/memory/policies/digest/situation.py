"""What the parts of one digest are written from, and the page that they fill."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from swemem_plugin.memory.policies.digest.record import Check, Record, Step
from swemem_plugin.memory.providers.tokens import count_text
from swemem_plugin.memory.workspace import Changes, Excerpt

_UNTELLING = ("__init__.", "index.", "mod.")
_SHORTEST_SOURCE_LINE = 12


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

    def is_lost(self, path: str, text: str) -> bool:
        """Whether text that an edit wrote, perhaps as a part of a line, is no longer in the file."""
        if not self.changes.is_gone(path, text):
            return False
        if path not in self._texts:
            self._texts[path] = "\n".join(line for excerpt in self.known(path) for line in excerpt.lines)
        return text not in self._texts[path]


@dataclass
class Section:
    """Entries that are kept whole or not at all, within a number of tokens."""

    heading: str
    tokens: float
    used: int = 0
    _entries: list[tuple[tuple[object, ...], str]] = field(default_factory=list)

    def add(self, text: str, *order: object) -> bool:
        heading = 0 if self._entries else count_text(self.heading) + 1
        if (
            self.used + len(text) // 8 > self.tokens
            or self.used + (size := heading + count_text(text) + 1) > self.tokens
        ):
            return False
        self._entries.append((order, text))
        self.used += size
        return True

    @property
    def text(self) -> str:
        return "\n".join([self.heading, *(text for _, text in sorted(self._entries))]) if self._entries else ""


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
