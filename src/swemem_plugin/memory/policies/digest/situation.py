"""What the parts of one digest are written from, and the page that they fill."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from swemem_plugin.memory.policies.digest.record import Record, Step
from swemem_plugin.memory.providers.tokens import count_text
from swemem_plugin.memory.workspace import Changes, Excerpt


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

    @cached_property
    def steps(self) -> dict[int, Step]:
        return {step.number: step for step in self.record.steps if self.tells(step.number)}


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
    """By their last part: the list of changes has the whole paths."""
    names = [re.sub(r".*/(?!__init__|index\.|mod\.rs)", "", path) for path in dict.fromkeys(paths)]
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)
