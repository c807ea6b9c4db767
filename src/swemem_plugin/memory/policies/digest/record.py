"""A run's steps as the digest reads them: what each said, ran and looked at. Each is read once."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace

from swemem_plugin.memory.actions import Action, Invocation
from swemem_plugin.memory.actions.programs import SET_UP
from swemem_plugin.memory.actions.results import CallResult
from swemem_plugin.memory.policies.context import Context
from swemem_plugin.memory.policies.digest.facts import INLINE, Check, EditCall, Look, Step, outcome_of_call
from swemem_plugin.memory.policies.digest.outcomes import shortened
from swemem_plugin.memory.workspace import FileEdit, same_file
from swemem_plugin.memory.workspace.inference.outcomes import EDITOR_COMMANDS, has_never_run
from swemem_plugin.memory.workspace.inference.scripts import effects_of

KEPT_STEPS = 400
"""Of older steps, only the edits are remembered."""

_LONGEST_COMMAND = 240
_LONGEST_SED_SCRIPT = 70
_NO_CHECK = re.compile(
    r"read|search|list|edit|write|patch|submit|echo|printf|pwd|wc|git.*|rm|mv|cp|mkdir|chmod|diff|sort|uniq"
    r"|\[|fi|for|done|exit|filemap|which|whereis|type"
)
_SCRATCH = re.compile(
    r"[^/]*$|/|.*(?:test|spec|repro|debug|te?mp\b|scratch|_(?:patch|new|old|fixed)\.|\.\w+[._~]\w+$)", re.I
)
"""Where and how agents name a file of their own: at the root, outside the project, as a test or as a backup."""
_NOT_RUN = re.compile(r"Please always provide EXACTLY|Tool call error|Your output was not formatted")
"""A harness's complaint about the form of a reply."""
_FOLDERS = re.compile(r"[\w./-]*/(?=[\w-]+\.\w)")
_COMMENT = re.compile(r"^ *(?:#|//) +(\w.{15,})", re.M)


class Record:
    def __init__(self) -> None:
        self.steps: deque[Step] = deque(maxlen=KEPT_STEPS)
        self.checks: deque[Check] = deque(maxlen=KEPT_STEPS)
        self.edit_calls: deque[EditCall] = deque(maxlen=KEPT_STEPS)
        self.looks: deque[Look] = deque(maxlen=4 * KEPT_STEPS)
        self.edits: Sequence[FileEdit] = ()
        self.scratch: set[str] = set()
        """The files that the agent made to try things with, as opposed to the project's code."""
        self.code_edits: Sequence[FileEdit] = ()
        """Less those of a `git stash` that was popped again."""
        self._stashes: list[tuple[FileEdit, FileEdit]] = []
        self._editing_scripts: set[str] = set()
        """The base names of the agent's scripts that edit the project. Running one checks nothing."""

    @property
    def now(self) -> int:
        return self.steps[-1].number

    def recency(self, step: int, half_life: float) -> float:
        return float(0.5 ** ((self.now - step) / half_life))

    def is_stashed(self, check: Check) -> bool:
        """Whether it ran while the run's changes were put aside."""
        at = check.step, check.call
        return check.is_stashed or any((a.step, a.call) < at < (b.step, b.call) for a, b in self._stashes)

    def catch_up(self, context: Context) -> None:
        view, workspace = context.view, context.workspace
        self.edits = workspace.edits(view)
        firsts = {edit.path: edit.kind for edit in reversed(self.edits)}
        self.scratch = {path for path, kind in firsts.items() if kind in ("create", "delete") and _SCRATCH.match(path)}
        deleted = {edit.path for edit in self.edits if edit.kind == "delete"}
        self.scratch |= {path for path in deleted if firsts[path] == "create"}
        edits = [edit for edit in self.edits if edit.path not in self.scratch]
        self._stashes = list(_popped_stashes(context, edits))
        cancelled = {id(edit) for pair in self._stashes for edit in pair}
        self.code_edits = [edit for edit in edits if id(edit) not in cancelled]
        first = max(self.steps[-1].number if self.steps else 0, view.latest_step - KEPT_STEPS) + 1
        made: dict[tuple[int, int], list[FileEdit]] = {}
        for edit in self.code_edits:
            made.setdefault((edit.step, edit.call), []).append(edit)
        for number in range(first, view.latest_step + 1):
            read = workspace.step(view, number)
            self.steps.append(step := Step(number, read.thought, read.calls))
            for place, (call, result) in enumerate(step.calls):
                if result.lines and _NOT_RUN.match(result.lines[0].text):
                    continue
                if call.only_looks:
                    self._add_looks(number, call, result)
                elif not self._continues_a_check(call, result):
                    editors = self._editors(call)
                    checks = self._add_check(step, place, [action for action in call.actions if action not in editors])
                    if editors or (number, place) in made:
                        self._add_edit_call(step, place, editors, made.get((number, place), ()), checks=checks)

    def _continues_a_check(self, call: Invocation, result: CallResult) -> bool:
        """Codex leaves a slow command running, and polls it by its session number."""
        session = next((action.arguments.get("session_id") for action in call.actions), None)
        for at, check in enumerate(self.checks) if session else ():
            if check.result.running == str(session):
                self.checks[at] = replace(check, result=result._replace(lines=[*check.result.lines, *result.lines]))
        return bool(session)

    def _editors(self, call: Invocation) -> list[Action]:
        """The actions that mean to edit the project's code."""
        editors = []
        for action in call.actions:
            names = {path.rpartition("/")[2] for path in action.paths}
            if action.kind == "write":
                self._editing_scripts -= names
                self._editing_scripts |= names if self._edits_code(action.text) else set()
            elif action.kind == "run":
                editors += [action] * bool(names & self._editing_scripts or self._edits_code(action.text))
            elif action.kind in ("edit", "patch") and not self._are_scratch(action.writes):
                editors.append(action)
        return editors

    def _edits_code(self, script: str) -> bool:
        effects = effects_of(script)
        written = [path for path in effects.writes if not self._are_scratch([path])]
        # It may write its result beside the file, as `a.py.fixed`, to be copied over it later.
        return any(path.startswith(f"{read}.") for path in effects.writes for read in effects.reads) or any(
            path in effects.reads or any(same_file(path, look.path) for look in self.looks) for path in written
        )

    def _are_scratch(self, paths: Sequence[str]) -> bool:
        return bool(paths) and all(any(same_file(path, own) for own in self.scratch) for path in paths)

    def _add_edit_call(
        self, step: Step, place: int, editors: Sequence[Action], edits: Sequence[FileEdit], *, checks: bool
    ) -> None:
        """`checks` says that the call also ran a check, whose output is mixed with the edit's."""
        call, result = step.calls[place]
        writers = editors or [action for action in call.actions if action.writes or action.kind.startswith("git ")]
        own = [line for line in result.lines if line.text.strip() and not line.path]
        error = outcome_of_call(result._replace(lines=own)).error
        if edits:
            is_script = bool(editors) and editors[-1].kind == "run" and not checks
            words = " | ".join(line.text.strip() for line in own[:2]) if is_script and len(own) < 5 else ""
            words = error if error and not checks else words
        elif not error and any(_is_a_result(edit, step.number, place) for edit in self.edits):
            return
        elif own and not (result.lines[0].path or self._are_scratch([line.path for line in result.lines if line.path])):
            words = re.split(r"(?<=[a-z]\.) |, old_str", (error or own[0].text).strip())[0]
        else:
            return
        tool = _tool(writers[-1]) if writers else ""
        self.edit_calls.append(EditCall(step.number, place, edits, tool, shortened(words, 140)))

    def _add_check(self, step: Step, place: int, actions: Sequence[Action]) -> bool:
        call, result = step.calls[place]
        runs = [action for action in actions if _is_a_check(action)]
        if not runs or has_never_run(result) or (all(run.writes for run in runs) and not result.lines):
            return False
        at = call.actions.index(runs[-1])
        stashes = [action for action in call.actions[:at] if action.kind == "git stash"]
        is_stashed = bool(stashes) and not {"pop", "apply", "list"}.intersection(stashes[-1].words)
        key = tuple(word for run in runs for word in (*_words(run), run.text))
        precedes_edits = any(
            a not in actions or (a.kind.startswith("git ") and a.writes) for a in call.actions[at + 1 :]
        )
        paths = tuple(path for run in runs for path in run.paths)
        order, command = place + (-0.5 if precedes_edits else 0.5), _command(step, call, runs)
        is_inline = any(run.text for run in runs)
        self.checks.append(Check(step.number, order, key, command, paths, is_inline, is_stashed, result))
        return True

    def _add_looks(self, step: int, call: Invocation, result: CallResult) -> None:
        numbers: dict[str, list[int]] = {}
        for _, path, number in result.lines:
            if path:
                numbers.setdefault(path, []).append(number or 0)
        is_search = "search" in call.kinds
        self.looks.extend(
            Look(step, path, tuple(shown), is_search and not _is_a_stretch(shown))
            for path, shown in list(numbers.items())[:8]
        )


def _popped_stashes(context: Context, edits: Sequence[FileEdit]) -> Iterator[tuple[FileEdit, FileEdit]]:
    """Each undo by `git stash`, with the edit that brought the same text back."""

    def is_by_stash(edit: FileEdit) -> bool:
        return "git stash" in context.workspace.step(context.view, edit.step).calls[edit.call][0].kinds

    latest: dict[str, FileEdit] = {}
    for edit in edits:
        undo, latest[edit.path] = latest.get(edit.path), edit
        if undo and undo.kind == "undo" and edit.kind != "undo" and is_by_stash(undo) and is_by_stash(edit):
            yield undo, edit


def _is_a_result(edit: FileEdit, step: int, place: int) -> bool:
    """Whether a script wrote this file in that call. What the agent types itself is certain."""
    return (edit.step, edit.call) == (step, place) and not edit.certain


def _tool(action: Action) -> str:
    if not action.pipeline or action.options[0] in EDITOR_COMMANDS:
        return "`undo_edit`" if action.options[0] == "undo_edit" else ""
    if action.kind == "run" and (action.text or not action.paths):
        return "an inline script"
    if action.options[0] == "sed" and "\n" not in action.source and len(action.text) < _LONGEST_SED_SCRIPT:
        return f"`{shortened(' '.join(action.source.removesuffix(''.join(action.paths[-1:])).split()), 90)}`"
    if action.kind in ("edit", "write") or action.text:
        return f"`{' '.join(action.options[:2])}`" if action.kind != "write" else "a here-document"
    return f"`{shortened(_FOLDERS.sub('', action.source), 70)}`"


def _is_a_check(action: Action) -> bool:
    is_a_program = bool(action.pipeline) or action.kind in ("run", "test") or "test" in action.kind
    return is_a_program and action.kind not in SET_UP and not _NO_CHECK.fullmatch(action.kind)


def _is_a_stretch(numbers: Sequence[int]) -> bool:
    """`grep -A 30` is a way to read a function."""
    return len(numbers) > 8 and 0 < numbers[-1] - numbers[0] < len(numbers)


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
        return script.options[0] + INLINE + (f": {about}" if about else "")
    prepared = [action for action in call.actions if action in runs or action.kind in ("export", "source")]
    sources = (" ".join((action.source or call.head).replace("\\\n", " ").split()) for action in prepared)
    return shortened(" && ".join(sources), _LONGEST_COMMAND)
