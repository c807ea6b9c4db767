"""What was checked, and whether that still counts: each command's result before any change, and its latest."""

import math
from collections.abc import Iterator, Sequence

from swemem_plugin.memory.policies.digest.outcomes import shortened
from swemem_plugin.memory.policies.digest.record import Check
from swemem_plugin.memory.policies.digest.situation import Section, Situation, files_in_words, steps_in_words
from swemem_plugin.memory.workspace import FileEdit, same_file

_DETAILED = 2
"""So many of the latest checks are given with the lines of their output, and so is the latest run of tests."""
_MOST_TRIED = 20
_EARLIER_FAILURES = 2


def checks_section(situation: Situation, tokens: float) -> Section:
    section = Section("## Checks, the latest last", tokens)
    groups = [runs for runs in situation.runs_by_command if not runs[-1].outcome.could_not_run]
    tests = next(([runs] for runs in groups if runs[-1].outcome.is_tally), [])
    latest = [*tests, *(runs for runs in groups[:_DETAILED] if runs not in tests)]
    others = sorted((runs for runs in groups if runs not in latest), key=lambda runs: -_weight(situation, runs))
    for runs in [*latest, *others[:_MOST_TRIED]]:
        forms = (_entry(situation, runs, lines) for lines in ((12, 4, 2) if runs in latest else (3, 0)))
        any(section.add(form, runs[-1].step, runs[-1].call) for form in forms if form)
    undated = [file.path for file in situation.changes.files if file.status == "modified" and not file.steps]
    if undated and section.used:
        section.add(f"(No step is known to have changed {files_in_words(undated)}, so a check may predate that.)", 0)
    return section


def _weight(situation: Situation, runs: Sequence[Check]) -> float:
    last = runs[-1]
    kind = 0.5 if last.is_inline else 2.5 if last.outcome.is_tally else 1
    return kind * (1 + math.log(len(runs))) * (0.15 + situation.record.recency(last.step, 15))


def _entry(situation: Situation, runs: Sequence[Check], lines: int) -> str:
    last = next((run for run in reversed(runs) if not run.is_stashed), runs[-1])
    if not (lines or last.outcome.gist):
        return ""
    entry = {last: f"{', '.join(_standing(situation, last))}: {_result(situation, last, lines)}"}
    if (baseline := _baseline(situation, runs)) and baseline is not last:
        is_same = baseline.outcome == last.outcome
        result = f"the same as at step {last.step}" if is_same else _result(situation, baseline, min(lines, 4))
        entry[baseline] = f"{_without_changes(situation, baseline)}: {result}"
    told = {run.outcome.error for run in entry}
    failures = {run.outcome.error: run for run in runs if run.outcome.error and run.outcome.error not in told}
    for error, run in list(failures.items())[-_EARLIER_FAILURES:] if lines > 3 else ():
        entry[run] = f"an earlier failure: {shortened(error, 140)}"
    in_order = sorted(entry, key=lambda run: (run.step, run.call))
    return "\n".join([f"$ {last.command}", *(f"  step {run.step}, {entry[run]}" for run in in_order)])


def _result(situation: Situation, check: Check, lines: int) -> str:
    if situation.tells(check.step):
        return check.outcome.text(lines, situation.is_current)
    return check.outcome.gist or "see that step"


def _baseline(situation: Situation, runs: Sequence[Check]) -> Check | None:
    """The last run on the code as it was, or else the last just after an undo."""
    return next((run for run in reversed(runs) if _without_changes(situation, run)), None)


def _without_changes(situation: Situation, check: Check) -> str:
    if check.is_stashed:
        return "with your changes stashed"
    last = next((edit for edit in reversed(situation.record.code_edits) if not _follows(edit, check)), None)
    if last is None:
        return "before any change"
    return f"with {files_in_words([last.path])} just restored (step {last.step})" if last.kind == "undo" else ""


def _standing(situation: Situation, check: Check) -> Iterator[str]:
    """Whether a check speaks of the code as it is."""
    record = situation.record
    later = [edit for edit in record.code_edits if _follows(edit, check)]
    if state := _without_changes(situation, check):
        yield state
    if later and state:
        yield "NOT rerun since"
    elif later:
        files, steps = files_in_words(edit.path for edit in later), steps_in_words(edit.step for edit in later)
        yield f"NOT rerun since {files} changed ({steps})"
    elif not state:
        yield "after the last edit"
    own = (edit for edit in reversed(record.edits[-200:]) if edit.path in record.scratch and _follows(edit, check))
    if edit := next((edit for edit in own if any(same_file(edit.path, path) for path in check.scripts)), None):
        yield f"script {'deleted' if edit.kind == 'delete' else 'rewritten'} at step {edit.step}"


def _follows(edit: FileEdit, check: Check) -> bool:
    return (edit.step, edit.call) > (check.step, check.call)
