"""What was checked, and whether that still counts: each command's result before any change, and its latest."""

import math
from collections.abc import Iterator, Sequence

from swemem_plugin.memory.policies.digest.record import Check
from swemem_plugin.memory.policies.digest.situation import Section, Situation, files_in_words, steps_in_words
from swemem_plugin.memory.workspace import FileEdit, same_file

_DETAILED = 2
"""So many of the latest checks are given with the lines of their output."""
_MOST_TRIED = 20


def checks_section(situation: Situation, tokens: float) -> Section:
    section = Section("## Checks, the latest last", tokens)
    by_key: dict[tuple[str, ...], list[Check]] = {}
    for check in situation.record.checks:
        by_key.setdefault(check.key, []).append(check)
    groups = [runs for runs in by_key.values() if any(situation.tells(run.step) for run in runs)]
    groups.sort(key=lambda runs: -runs[-1].step)
    tests = next(([runs] for runs in groups if runs[-1].outcome.is_tally), [])
    latest = [*tests, *(runs for runs in groups[:_DETAILED] if runs not in tests)]
    others = [runs for runs in groups[: 3 * _MOST_TRIED] if runs not in latest]
    others.sort(key=lambda runs: -_weight(situation, runs))
    for runs in [*latest, *others[:_MOST_TRIED]]:
        forms = (_entry(situation, runs, lines) for lines in ((12, 3, 0) if runs in latest else (3, 0)))
        any(section.add(form, runs[-1].step, runs[-1].call) for form in forms if form)
    return section


def _weight(situation: Situation, runs: Sequence[Check]) -> float:
    last = runs[-1]
    kind = 0.4 if last.is_inline else 2 if last.outcome.is_tally else 1
    return kind * (1 + math.log(len(runs))) * (0.15 + situation.record.recency(last.step, 15))


def _entry(situation: Situation, runs: Sequence[Check], lines: int) -> str:
    last = runs[-1]
    if not (lines or last.outcome.gist):
        return ""
    entry = [f"$ {last.command}"]
    if (baseline := _baseline(situation, runs)) and baseline is not last:
        is_same = baseline.outcome == last.outcome
        result = "the same as at the latest run" if is_same else baseline.outcome.text(min(lines, 4))
        entry.append(f"  step {baseline.step}, {_before_or_undone(situation, baseline)}: {result}")
    result = last.outcome.text(lines) if situation.tells(last.step) else "shown in that step"
    entry.append(f"  step {last.step}, {', '.join(_standing(situation, last))}: {result}")
    return "\n".join(entry)


def _baseline(situation: Situation, runs: Sequence[Check]) -> Check | None:
    """The last run on the code as it was, or else the last just after an undo."""
    return next(
        (run for run in reversed(runs) if situation.tells(run.step) and _before_or_undone(situation, run)), None
    )


def _before_or_undone(situation: Situation, check: Check) -> str:
    earlier = [edit for edit in situation.record.code_edits if not _follows(edit, check)]
    if not earlier:
        return "before any change"
    undone = [edit.path for edit in earlier if edit.kind == "undo" and edit.step == earlier[-1].step]
    return f"just after the undo in {files_in_words(undone)}" if earlier[-1].kind == "undo" else ""


def _standing(situation: Situation, check: Check) -> Iterator[str]:
    """Whether a check speaks of the code as it is."""
    later = [edit for edit in situation.record.code_edits if _follows(edit, check)]
    if not situation.record.code_edits or len(later) == len(situation.record.code_edits):
        yield "before any change" + ", NOT rerun since" * bool(later)
    elif later:
        files, steps = files_in_words(edit.path for edit in later), steps_in_words(edit.step for edit in later)
        yield f"NOT rerun since {files} changed ({steps})"
    else:
        yield "after the last edit"
    own = [
        edit
        for edit in situation.record.edits[-200:]
        if edit.path in situation.record.scratch
        and _follows(edit, check)
        and any(same_file(edit.path, p) for p in check.scripts)
    ]
    if own:
        yield f"script {'deleted' if own[-1].kind == 'delete' else 'rewritten'} at step {own[-1].step}"


def _follows(edit: FileEdit, check: Check) -> bool:
    return (edit.step, edit.call) > (check.step, check.call)
