"""What was tried and dropped, and why, so that it is not tried again."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from swemem_plugin.memory.policies.digest.outcomes import shortened
from swemem_plugin.memory.policies.digest.situation import Section, Situation, files_in_words, steps_in_words
from swemem_plugin.memory.workspace import FileEdit

_SHOWN_LINES = 3
_MOST_EDITS = 150
_MOST_TRIED = 12
_TRIVIAL = re.compile(r"""\W*\w{0,8}\W*$|\s*(?:#|//|/?\*|\"\"\"|print\(|console\.log|import |from \S+ import )""")


@dataclass(frozen=True)
class Attempt:
    """Edits of which little or nothing is left."""

    edits: Sequence[FileEdit]
    ended_by: FileEdit | None
    """None if the history does not tell, as when an edit failed in silence."""

    @property
    def is_undone(self) -> bool:
        return bool(self.ended_by and self.ended_by.kind in ("undo", "delete"))


def attempts_section(situation: Situation, tokens: float, said: set[str]) -> Section:
    """`said` gains the agent's sentences that the section quotes."""
    section = Section("## Tried and dropped (`-` lines are no longer in the code)", tokens)
    attempts = sorted(dropped_attempts(situation), key=lambda attempt: -_weight(situation, attempt))
    for attempt in attempts[:_MOST_TRIED]:
        quotes = [(step, text) for step, text in _quotes(situation, attempt) if text not in said]
        lines = list(_lines(situation, attempt))
        if set(lines) <= said and not quotes:
            continue
        entry = [_title(attempt), *lines, *_result(situation, attempt), *(f"  Step {n}: {text}" for n, text in quotes)]
        if section.add("\n".join(entry), attempt.edits[0].step):
            said.update(lines, (text for _, text in quotes))
    if refused := list(_refusals(situation)):
        steps = steps_in_words((step for step, _ in refused), most=6)
        section.add(f"Edits that failed and changed nothing: {steps}. The last: {refused[-1][1]}", situation.record.now)
    return section


def dropped_attempts(situation: Situation) -> Iterator[Attempt]:
    edits = situation.record.code_edits[-_MOST_EDITS:]
    ended: dict[tuple[int, bool], tuple[FileEdit | None, list[FileEdit]]] = {}
    for place, edit in enumerate(edits):
        if edit.kind == "undo" or not situation.tells(edit.step):
            continue
        later = [other for other in edits[place + 1 :] if other.path == edit.path]
        lines = set(_telling(edit.added))
        lost = {line for line in lines if _is_lost(situation, edit.path, line)}
        undo = next((other for other in later if other.kind == "undo"), None)
        if len(lost) * 2 > len(lines) or (undo and not lines):
            end = next((other for other in later if other is undo or lost & set(map(str.strip, other.removed))), None)
            ended.setdefault((end.step if end else edit.step, end is None), (end, []))[1].append(edit)
    return (Attempt(group, end) for end, group in ended.values())


def _is_lost(situation: Situation, path: str, line: str) -> bool:
    return situation.changes.is_gone(path, line)


def _telling(lines: Sequence[str]) -> list[str]:
    return [line.strip() for line in lines if not _TRIVIAL.match(line)]


def _weight(situation: Situation, attempt: Attempt) -> float:
    size = min(sum(len(_telling(edit.added)) for edit in attempt.edits), 9) ** 0.5
    return (2 if attempt.is_undone else 1) * (1 + size) * (0.5 + situation.record.recency(attempt.edits[-1].step, 30))


def _title(attempt: Attempt) -> str:
    steps, files = steps_in_words(edit.step for edit in attempt.edits), files_in_words(e.path for e in attempt.edits)
    end = attempt.ended_by
    fate = f"{'undone' if attempt.is_undone else 'replaced'} at step {end.step}" if end else "but this is not there now"
    return f"{steps.capitalize()} edited {files}, {fate}:"


def _lines(situation: Situation, attempt: Attempt) -> Iterator[str]:
    lost = [line for edit in attempt.edits for line in _telling(edit.added) if _is_lost(situation, edit.path, line)]
    lost = list(dict.fromkeys(lost))
    yield from (f"- {shortened(line, 160)}" for line in lost[:_SHOWN_LINES])
    if len(lost) > _SHOWN_LINES:
        yield f"- … {len(lost) - _SHOWN_LINES} more"


def _result(situation: Situation, attempt: Attempt) -> Iterator[str]:
    """The last check of the attempt, or the last that failed."""
    first, end = attempt.edits[0], attempt.ended_by
    until = (end.step, end.call) if end else (first.step + 3, 0)
    checks = [check for check in situation.record.checks if (first.step, first.call) < (check.step, check.call) < until]
    if check := next((check for check in checks[:-4:-1] if check.outcome.has_failed), checks[-1] if checks else None):
        command = "an inline script" if check.is_inline else f"`{shortened(check.command, 100)}`"
        yield f"  Step {check.step} ran {command}: {check.outcome.text(0 if len(check.outcome.gist) > 60 else 2)}"


def _quotes(situation: Situation, attempt: Attempt) -> Iterator[tuple[int, str]]:
    """What the agent meant to do, and its reason for giving that up."""
    first = attempt.edits[0].step
    if (step := situation.steps.get(first)) and step.thought.aim:
        yield first, step.thought.aim
    end = attempt.ended_by.step if attempt.ended_by else first + 2
    steps = (situation.steps[n] for n in range(max(first + 1, end - 4), end + 1) if n in situation.steps)
    reasons = [
        (finding.weight * (1 + finding.is_setback) * 0.85 ** (end - step.number), step.number, finding.text)
        for step in steps
        for finding in step.thought.findings
    ]
    if reasons:
        yield max(reasons)[1:]


def _refusals(situation: Situation) -> Iterator[tuple[int, str]]:
    made = {(edit.step, edit.call) for edit in situation.record.edits}
    for number, step in situation.steps.items():
        for place, (call, result) in enumerate(step.calls):
            if call.kinds <= {"edit", "patch"} and call.kinds and (number, place) not in made:
                words = next((line.text for line in result.lines if line.text.strip() and not line.path), "")
                if words and not any(line.path for line in result.lines[:1]):
                    yield number, shortened(re.split(r"(?<=[a-z]\.) |, old_str", words.strip())[0], 140)
