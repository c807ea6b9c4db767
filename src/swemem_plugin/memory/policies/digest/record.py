"""A run's steps as the digest reads them: what each said, ran and looked at. Each is read once."""

import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from swemem_plugin.memory.actions import Action, Invocation
from swemem_plugin.memory.actions.programs import SET_UP
from swemem_plugin.memory.actions.results import CallResult
from swemem_plugin.memory.policies.context import Context
from swemem_plugin.memory.policies.digest.outcomes import Outcome, outcome_of, shortened
from swemem_plugin.memory.policies.digest.thoughts import Thought, names_in, read_thought
from swemem_plugin.memory.workspace import FileEdit

KEPT_STEPS = 400
"""Of older steps, only the edits are remembered."""

_LONGEST_COMMAND = 240
_NO_CHECK = re.compile(
    r"read|search|list|edit|write|patch|submit|echo|printf|pwd|wc|git.*|rm|mv|cp|mkdir|chmod|recall|compress"
    r"|\[|fi|for|done|exit|\w*(?:[Tt]odo|plan|Task)\w*"
)
_SCRATCH = re.compile(r"[^/]*$|/|.*(?:test|spec|repro|debug|te?mp|scratch)", re.I)
_COMMENT = re.compile(r"^ *(?:#|//) +(\w.{15,})", re.M)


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
    result: CallResult

    @cached_property
    def outcome(self) -> Outcome:
        outcome = outcome_of([line.text for line in self.result.lines], self.result.exit_code)
        return Outcome(False, "still running", ()) if self.result.running else outcome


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
        texts = (text for call, _ in self.calls for text in (call.head, *call.body))
        return names_in("\n".join(texts), is_code=True)


class Record:
    def __init__(self) -> None:
        self.steps: deque[Step] = deque(maxlen=KEPT_STEPS)
        self.checks: deque[Check] = deque(maxlen=KEPT_STEPS)
        self.looks: deque[Look] = deque(maxlen=4 * KEPT_STEPS)
        self.edits: Sequence[FileEdit] = ()
        self.scratch: set[str] = set()
        """The files that the agent made to try things with, as opposed to the project's code."""
        self.code_edits: Sequence[FileEdit] = ()

    @property
    def now(self) -> int:
        return self.steps[-1].number

    def recency(self, step: int, half_life: float) -> float:
        return float(0.5 ** ((self.now - step) / half_life))

    def catch_up(self, context: Context) -> None:
        view, workspace = context.view, context.workspace
        self.edits = workspace.edits(view)
        firsts = {edit.path: edit.kind for edit in reversed(self.edits)}
        self.scratch = {path for path, kind in firsts.items() if kind in ("create", "delete") and _SCRATCH.match(path)}
        self.code_edits = [edit for edit in self.edits if edit.path not in self.scratch]
        first = max(self.steps[-1].number if self.steps else 0, view.latest_step - KEPT_STEPS) + 1
        editing = {(edit.step, edit.call) for edit in self.edits if edit.step >= first}
        for number in range(first, view.latest_step + 1):
            read = workspace.step(view, number)
            self.steps.append(step := Step(number, read.thought, read.calls))
            for place, (call, result) in enumerate(step.calls):
                if not self._continues_a_check(step, place, call, result):
                    self._add_check(step, place, call, result, has_edited=(number, place) in editing)
                self._add_looks(number, call, result)

    def _continues_a_check(self, step: Step, place: int, call: Invocation, result: CallResult) -> bool:
        """Codex leaves a slow command running, and polls it by its session number."""
        session = next((action.arguments.get("session_id") for action in call.actions), None)
        for at, check in enumerate(self.checks) if session else ():
            if check.result.running == str(session):
                self.checks[at] = replace(check, result=result._replace(lines=[*check.result.lines, *result.lines]))
        return bool(session)

    def _add_check(self, step: Step, place: int, call: Invocation, result: CallResult, *, has_edited: bool) -> None:
        runs = [action for action in call.actions if action.kind not in SET_UP and not _NO_CHECK.fullmatch(action.kind)]
        if has_edited and not call.writes:
            runs = runs[1:]  # The first is the script that made the edit.
        if runs and not call.only_looks:
            stashes = [action for action in call.actions if action.kind == "git stash"]
            key = tuple(word for run in (*runs, *stashes) for word in (*_words(run), run.text))
            later = call.actions[call.actions.index(runs[-1]) + 1 :]
            at = place + (-0.5 if any(action.writes or action in stashes for action in later) else 0.5)
            paths = tuple(path for run in runs for path in run.paths)
            is_inline = any(run.text for run in runs)
            self.checks.append(Check(step.number, at, key, _command(step, call, runs), paths, is_inline, result))

    def _add_looks(self, step: int, call: Invocation, result: CallResult) -> None:
        numbers: dict[str, list[int]] = {}
        for _, path, number in result.lines if call.only_looks else ():
            if path:
                numbers.setdefault(path, []).append(number or 0)
        is_search = "search" in call.kinds
        self.looks.extend(Look(step, path, tuple(shown), is_search) for path, shown in list(numbers.items())[:8])


def _words(run: Action) -> list[str]:
    """Less the flags that only change how much is printed."""
    words = run.pipeline[0].words if run.pipeline else [run.kind, *run.words]
    return [word for word in words if not re.fullmatch(r"-[qvxs]+|--(?:tb|verbosity|no-header).*", word)]


def _command(step: Step, call: Invocation, runs: Sequence[Action]) -> str:
    """As typed, if that is short. A long inline script is known by what the agent said of it."""
    typed = "\n".join([call.head, *call.body]).strip()
    if len(typed) <= _LONGEST_COMMAND and not (call.writes and call.body):
        return typed
    if script := next((run for run in runs if run.text), None):
        comment = _COMMENT.search(script.text[:2_000])
        about = step.thought.aim or (comment[1] if comment else "")
        return f"{script.options[0]}, with an inline script" + (f": {about}" if about else "")
    return shortened(" && ".join(run.source or call.head for run in runs), _LONGEST_COMMAND)
