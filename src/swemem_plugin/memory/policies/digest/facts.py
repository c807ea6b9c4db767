"""What the digest notes of a step: its words, its checks, its edits and the lines that it looked at."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from swemem_plugin.memory.actions import Invocation
from swemem_plugin.memory.actions.results import CallResult
from swemem_plugin.memory.policies.digest.outcomes import Outcome, outcome_of, shortened
from swemem_plugin.memory.policies.digest.thoughts import Thought, names_in, read_thought, typed_names
from swemem_plugin.memory.policies.evidence import evidence_in
from swemem_plugin.memory.workspace import FileEdit

_SCRIPT = re.compile(r"^(?:python|\./)|^\S+\.(?:py|sh|rb|m?js)$|^(?:node|tsx|ts-node|run)$")
_READ = 12_000
"""In characters, of a step's output."""
_SHORTEST_QUOTE = 20
INLINE = ", with an inline script"
_TEST_RUNNER = {"test", "pytest", "unittest", "runtests.py", "tox", "jest", "vitest", "mocha"}


@dataclass(frozen=True, eq=False)
class Check:
    """One run of a program that the agent uses to learn something: tests, a build, a script."""

    step: int
    call: float
    """Its place among the step's calls: a little less or more if it ran before or after its own call's edits."""
    key: tuple[str, ...]
    """The same for every run of the same thing, however its output was filtered."""
    command: str
    scripts: tuple[str, ...]
    """The files that the command names."""
    is_inline: bool
    is_stashed: bool
    """Its own call put the run's changes aside first."""
    result: CallResult

    @cached_property
    def outcome(self) -> Outcome:
        return Outcome(False, "still running", ()) if self.result.running else outcome_of_call(self.result)

    @property
    def name(self) -> str:
        is_long = "\n" in self.command or INLINE in self.command
        return "an inline script" if is_long else f"`{shortened(self.command.removesuffix(' 2>&1'), 80)}`"

    @property
    def is_faulty(self) -> bool:
        """It could not start, or its own script raised the error, so it says nothing of the project's code."""
        place = self.outcome.error.partition(" (at ")[2].partition(":")[0].rpartition("/")[2]
        is_own = bool(place) and any(path.endswith(place) for path in self.scripts)
        return self.outcome.could_not_run or (is_own and not self.is_test_runner and "Assert" not in self.outcome.error)

    @property
    def is_script(self) -> bool:
        return self.is_inline or any(_SCRIPT.search(word) for word in self.key[:4])

    @property
    def is_test_runner(self) -> bool:
        return bool(_TEST_RUNNER.intersection(word.rpartition("/")[2] for word in self.key[:5]))


@dataclass(frozen=True)
class EditCall:
    """A call that meant to change the project's code."""

    step: int
    call: int
    edits: Sequence[FileEdit]
    """Empty if it failed."""
    tool: str
    """The script or program that it used. Empty for the harness's own editor."""
    printed: str
    """What a script said of its work, or the error."""

    @cached_property
    def paths(self) -> set[str]:
        return {edit.path for edit in self.edits}

    @cached_property
    def is_undo(self) -> bool:
        return bool(self.edits) and all(edit.kind == "undo" for edit in self.edits)


@dataclass(frozen=True)
class Look:
    """The lines of one file that one call showed."""

    step: int
    path: str
    numbers: tuple[int, ...]
    is_search: bool


@dataclass(frozen=True)
class Step:
    number: int
    words: str
    calls: Sequence[tuple[Invocation, CallResult]]

    @cached_property
    def thought(self) -> Thought:
        return read_thought(self.words)

    @cached_property
    def said(self) -> frozenset[str]:
        return names_in(self.words)

    @cached_property
    def typed(self) -> frozenset[str]:
        return typed_names(self._commands)

    @cached_property
    def evidence_typed(self) -> set[str]:
        return evidence_in(self._commands)

    @cached_property
    def evidence_seen(self) -> set[str]:
        return evidence_in("\n".join(line.text for _, result in self.calls for line in result.lines)[:_READ])

    @cached_property
    def quoted(self) -> set[str]:
        """The longer lines of its commands as a file would hold them, so without a patch's signs."""
        lines = (line.lstrip("+-").strip() for line in self._commands.split("\n"))
        return {line for line in lines if len(line) > _SHORTEST_QUOTE}

    @property
    def _commands(self) -> str:
        return "\n".join(text for call, _ in self.calls for text in (call.head, *call.body))


def outcome_of_call(result: CallResult) -> Outcome:
    return outcome_of(tuple(line.text for line in result.lines), result.exit_code)
