"""What was tried and dropped, and why, so that it is not tried again."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from swemem_plugin.memory.policies.digest.outcomes import shortened
from swemem_plugin.memory.policies.digest.record import Check, FailedEdit
from swemem_plugin.memory.policies.digest.situation import Section, Situation, files_in_words, steps_in_words
from swemem_plugin.memory.workspace import FileEdit

_SHOWN_LINES = 3
_MOST_EDITS = 150
_MOST_TRIED = 12
_MISFIRES_SHARE = 0.35
_TRIVIAL = re.compile(
    r"""\W*\w{0,8}\W*$|\s*(?:#|//|/?\*|\"\"\"|import |from \S+ import |except Exception|raise \w$|traceback\.)"""
    r"|.*\b(?:print\(|console\.log|DEBUG)"
)
_MISSING = re.compile(r"(?<=module named ')\w+|(?<=module named )\w+|\w+(?=: command not found)")
_CODE = re.compile(r"[=(:{\[]")


@dataclass(frozen=True)
class Attempt:
    """Edits of which little or nothing is left."""

    edits: Sequence[FileEdit]
    lost: Sequence[str]
    ended_by: FileEdit | None
    """None if the history does not tell, as when an edit failed in silence."""

    @property
    def is_undone(self) -> bool:
        return bool(self.ended_by and self.ended_by.kind in ("undo", "delete"))


def attempts_section(situation: Situation, tokens: float, said: set[str]) -> Section:
    """`said` gains the agent's sentences that the section quotes."""
    section = Section("## Tried and dropped (`-` lines are no longer in the code)", tokens * _MISFIRES_SHARE)
    for step, line in [*_failed_edits(situation), *_failed_commands(situation)]:
        section.add(line, step)
    section.tokens = tokens
    attempts = sorted(_dropped_attempts(situation), key=lambda attempt: -_weight(situation, attempt))
    for attempt in attempts[:_MOST_TRIED]:
        aim, reason = ([quote for quote in quotes if quote[1] not in said] for quotes in _quotes(situation, attempt))
        lines = [f"- {shortened(line, 160)}" for line in attempt.lost if line not in said]
        lines = lines[:_SHOWN_LINES] + [f"- … {len(lines) - _SHOWN_LINES} more"] * (len(lines) > _SHOWN_LINES)
        title, result = _title(attempt), list(_result(situation, attempt))
        whole = [title, *_quoted(aim), *lines, *result, *_quoted(reason)]
        if (lines or reason) and section.add("\n".join(whole), attempt.edits[0].step):
            said.update(attempt.lost, (text for _, text in [*aim, *reason]))
        elif attempt.is_undone or lines:
            section.add("\n".join([title, *lines[:1]]), attempt.edits[0].step)
    return section


def _quoted(quotes: Iterable[tuple[int, str]]) -> list[str]:
    return [f"  Step {step}: {text}" for step, text in quotes]


def _dropped_attempts(situation: Situation) -> Iterator[Attempt]:
    edits = situation.record.code_edits[-_MOST_EDITS:]
    ended: dict[tuple[int, bool], tuple[FileEdit | None, list[FileEdit], list[str]]] = {}
    for place, edit in enumerate(edits):
        if edit.kind == "undo" or not situation.tells(edit.step):
            continue
        later = [other for other in edits[place + 1 :] if other.path == edit.path]
        # A script's strings may be the text that it looked for.
        original = set(map(str.strip, change.removed)) if (change := situation.changes.file(edit.path)) else set()
        added = [text for line in edit.added if len(text := line.strip()) > 3 and text not in original]
        lines = [line for line in added if not _TRIVIAL.match(line)]
        lost = [line for line in lines if situation.is_lost(edit.path, line)]
        undo = next((other for other in later if other.kind == "undo"), None)
        ends = (other for other in later if other is undo or not set(lost).isdisjoint(map(str.strip, other.removed)))
        end = next(ends, None)
        if undo and not lines:
            lost = [line for line in added if situation.is_lost(edit.path, line)][:1]
        if (end and (end is undo or len(lost) * 3 > len(lines)) and lost) or (lost and len(lost) == len(lines)):
            _, group, all_lost = ended.setdefault((end.step if end else edit.step, end is None), (end, [], []))
            group.append(edit)
            all_lost += [line for line in lost if _CODE.search(line)] or lost
    return (Attempt(group, list(dict.fromkeys(lost)), end) for end, group, lost in ended.values())


def _weight(situation: Situation, attempt: Attempt) -> float:
    size = min(len(attempt.lost), 4) ** 0.5
    return (2 if attempt.is_undone else 1) * (0.3 + size) * (1 + situation.record.recency(attempt.edits[-1].step, 30))


def _title(attempt: Attempt) -> str:
    steps, files = steps_in_words(edit.step for edit in attempt.edits), files_in_words(e.path for e in attempt.edits)
    if end := attempt.ended_by:
        fate = f"{'undone' if attempt.is_undone else 'replaced'} at step {end.step}"
        return f"{steps.capitalize()} edited {files}, {fate}."
    return f"{steps.capitalize()} meant to edit {files}, but this is not there now."


def _result(situation: Situation, attempt: Attempt) -> Iterator[str]:
    """The last check of the attempt, or the last that failed."""
    first, end = attempt.edits[0], attempt.ended_by
    until = (end.step, end.call) if end else (first.step + 3, 0)
    checks = [check for check in situation.record.checks if (first.step, first.call) < (check.step, check.call) < until]
    checks = [check for check in checks if not check.outcome.could_not_run]
    if check := next((check for check in checks[:-4:-1] if check.outcome.has_failed), checks[-1] if checks else None):
        text = check.outcome.text(0 if len(check.outcome.gist) > 60 else 2, situation.is_current)
        yield f"  Step {check.step} ran {_named(check)}: {text}"


def _named(check: Check) -> str:
    return "an inline script" if "\n" in check.command or check.is_inline else f"`{shortened(check.command, 110)}`"


def _quotes(situation: Situation, attempt: Attempt) -> tuple[list[tuple[int, str]], list[tuple[int, str]]]:
    """What the agent meant to do, and its reason for giving that up."""
    first, steps = attempt.edits[0].step, situation.steps
    # An edit's script is often written a step before it is run.
    aims = [(n, steps[n].thought.aim) for n in (first, first - 1) if n in steps and steps[n].thought.changes_code]
    end = attempt.ended_by.step if attempt.ended_by else first + 2
    reasons = [
        (finding.weight * (1 + finding.is_setback) * 0.9 ** (end - number), number, finding.text)
        for number in range(max(first + 1, end - 5), end + 1)
        for finding in (steps[number].thought.findings if number in steps else ())
        if finding.is_setback or finding.weight >= 1.5 or number == end
    ]
    return aims[:1], [max(reasons)[1:]] if reasons else []


def _failed_edits(situation: Situation) -> Iterator[tuple[int, str]]:
    """A line for each tool, the latest first."""
    by_tool: dict[str, list[FailedEdit]] = {}
    for edit in reversed(situation.record.failed_edits):
        if situation.tells(edit.step):
            by_tool.setdefault(edit.tool, []).append(edit)
    for tool, edits in list(by_tool.items())[:3]:
        steps = steps_in_words((edit.step for edit in edits), most=5).capitalize()
        yield edits[0].step, f"{steps}: editing with `{tool}` changed nothing: {edits[0].error}"


def _failed_commands(situation: Situation) -> Iterator[tuple[int, str]]:
    """Those that could not even start, once for each cause that no install has mended."""
    lasts = (runs[-1] for runs in reversed(situation.runs_by_command) if situation.tells(runs[-1].step))
    causes = {check.outcome.error: check for check in lasts if check.outcome.could_not_run}
    installed = {word for check in situation.record.checks if "install" in check.key for word in check.key}
    standing = [pair for pair in causes.items() if installed.isdisjoint(_MISSING.findall(pair[0]))]
    for error, check in standing[::-1][:4]:
        yield check.step, f"Step {check.step}: {_named(check)} could not run: {shortened(error, 160)}"
