"""What was checked, and whether that still counts: each command's result before any change, and its latest."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from swemem_plugin.memory.policies.digest.facts import Check
from swemem_plugin.memory.policies.digest.outcomes import shortened
from swemem_plugin.memory.policies.digest.situation import Entry, Section, Situation, files_in_words, steps_in_words
from swemem_plugin.memory.workspace import FileEdit, same_file

_DETAILED = 2
"""So many of the latest checks are first given the lines of their output, and so is the latest run of tests."""
_MOST_TOLD = 16
_EARLIER_RESULTS = 4
_LONG_OUTPUT = 20
"""In lines."""
_COMPARED_LINES = 300
_VARYING = re.compile(r"0x[0-9a-f]+|/tmp/\w+|\d+\.\d+ ?s\b|\(\d\.\d{3}\)|\d\d:\d\d:\d\d")
"""Addresses, temporary names and times."""
_MISSING = re.compile(r"(?<=module named ')\w+|(?<=module named )\w+|\w+(?=: command not found)")


def checks_section(situation: Situation, tokens: float) -> Section:
    last = next(reversed(situation.record.code_edits), None)
    since = f" (the last edit: step {last.step}, {files_in_words([last.path])})" if last else ""
    section = Section(f"## Checks, the latest last{since}", tokens)
    installs = [runs[-1] for runs in situation.runs_by_command if _is_an_install(runs[-1])]
    installed = {word for check in installs for word in check.key}
    groups = [runs for runs in situation.runs_by_command if runs[-1] not in installs]
    groups = [runs for runs in groups if installed.isdisjoint(_MISSING.findall(runs[-1].outcome.error))]
    ran = [runs for runs in groups if not _says_little(runs[-1])]
    tests = next(([runs] for runs in ran if runs[-1].outcome.is_tally), [])
    latest = [*tests, *(runs for runs in ran[:_DETAILED] if runs not in tests)]
    others = sorted((runs for runs in groups if runs not in latest), key=lambda runs: -_weight(situation, runs))

    # The latest come first, but leave a third of the room, so that the others get a line each.
    section.fill([_entry(situation, runs, (2, 5, 14)) for runs in latest], tokens * 2 / 3)
    entries = [_entry(situation, runs, (0,) if _says_little(runs[-1]) else (0, 3, 8)) for runs in others[:_MOST_TOLD]]
    if installs:
        commands = "; ".join(dict.fromkeys(shortened(check.command, 60) for check in installs[3::-1]))
        entries.append(Entry((0, 1), [f"Installed ({steps_in_words(check.step for check in installs)}): {commands}"]))
    section.fill(entries)
    undated = [file.path for file in situation.changes.files if file.status == "modified" and not file.steps]
    if undated and section.used:
        section.add(f"(No step is known to have changed {files_in_words(undated)}, so a check may predate that.)", 0)
    return section


def _is_an_install(check: Check) -> bool:
    return "install" in " ".join(check.key[:4]).split() and check.key.count("") == 1 and not check.outcome.has_failed


def _says_little(check: Check) -> bool:
    """It could not start, or it is an unknown program that printed a lot and no verdict, as a code browser does."""
    is_unknown = not (check.is_script or check.is_test_runner or check.outcome.gist or check.outcome.is_tally)
    return check.outcome.could_not_run or (is_unknown and len(check.result.lines) > _LONG_OUTPUT)


def _weight(situation: Situation, runs: Sequence[Check]) -> float:
    last = runs[-1]
    kind = 0.5 if last.is_inline else 2.5 if last.outcome.is_tally or last.is_test_runner else 1
    kind *= 2 if _baseline(situation, runs) and not _without_changes(situation, last) else 1
    kind *= 0.3 if _says_little(last) and not last.is_test_runner else 1
    return kind * (1 + math.log(len(runs))) * (0.15 + situation.record.recency(last.step, 15))


def _entry(situation: Situation, runs: Sequence[Check], sizes: Sequence[int]) -> Entry:
    """A form for each number of lines of output."""
    return Entry((runs[-1].step, runs[-1].call), [_form(situation, runs, lines) for lines in sizes])


def _form(situation: Situation, runs: Sequence[Check], lines: int) -> str:
    last = next((run for run in reversed(runs) if not situation.record.is_stashed(run)), runs[-1])
    standing = "could not run" if last.outcome.could_not_run else ", ".join(_standing(situation, last))
    told = {last: f"step {last.step}, {standing}: {_result(situation, last, lines)}"}
    if (baseline := _baseline(situation, runs)) and baseline is not last and not last.outcome.could_not_run:
        is_same = baseline.outcome == last.outcome
        result = f"the same as at step {last.step}" if is_same else _result(situation, baseline, min(lines, 4))
        if not (is_same or last.outcome.gist or baseline.outcome.gist) and situation.tells(last.step):
            result = _difference(baseline, last, max(1, lines // 4)) or f"the same as at step {last.step}"
        told[baseline] = f"step {baseline.step}, {_without_changes(situation, baseline)}: {result}"
    earlier = [run for run in runs if run not in told and run.outcome.gist and not run.outcome.could_not_run]
    stretches = [list(alike) for _, alike in groupby(earlier, lambda run: run.outcome.error_kind or run.outcome.gist)]
    for alike in stretches[-_EARLIER_RESULTS:] if lines > 2 else ():
        is_same = alike[-1].outcome.gist == last.outcome.gist
        result = f"as at step {last.step}" if is_same else shortened(alike[-1].outcome.line(situation.is_current), 130)
        count = f" ({len(alike)} runs)" * (len(alike) > 3)
        told[alike[0]] = f"{steps_in_words(run.step for run in alike)}{count}: {result}"
    in_order = sorted(told, key=lambda run: (run.step, run.call))
    return "\n".join([f"$ {last.command}", *(f"  {told[run]}" for run in in_order)])


def _result(situation: Situation, check: Check, lines: int) -> str:
    outcome = check.outcome
    if not situation.tells(check.step):
        return outcome.gist or "see that step"
    return (
        outcome.text(lines, situation.is_current)
        if lines and not outcome.could_not_run
        else outcome.line(situation.is_current)
    )


def _difference(before: Check, after: Check, most: int) -> str:
    """How one long output differs from another, which their excerpts seldom show."""
    old, new = (
        {_VARYING.sub("", line.text).strip(): line.text.strip() for line in check.result.lines[-_COMPARED_LINES:]}
        for check in (before, after)
    )
    parts = []
    for check, own, other in ((before, old, new), (after, new, old)):
        only = [text for key, text in own.items() if key and key not in other]
        parts += [f"    only at step {check.step}: {shortened(text, 200)}" for text in only[:most]]
        parts += [f"    … {len(only) - most} more"] * (len(only) > most)
    return "\n".join([f"it differs from step {after.step}", *parts]) if parts else ""


def _baseline(situation: Situation, runs: Sequence[Check]) -> Check | None:
    """The last run on the code as it was, or else the last just after an undo."""
    return next((r for r in reversed(runs) if _without_changes(situation, r) and not r.outcome.could_not_run), None)


def _without_changes(situation: Situation, check: Check) -> str:
    if situation.record.is_stashed(check):
        return "with your changes stashed"
    last = next((edit for edit in reversed(situation.record.code_edits) if not _follows(edit, check)), None)
    if last is None:
        return "before any change"
    return f"after the undo of step {last.step}" if last.kind == "undo" else ""


def _standing(situation: Situation, check: Check) -> Iterator[str]:
    """Whether a check speaks of the code as it is."""
    record = situation.record
    if state := _without_changes(situation, check):
        yield state
    if record.code_edits and _follows(record.code_edits[-1], check):
        yield "NOT rerun since" if state else "NOT rerun since the last edit"
    elif not state:
        yield "after the last edit"
    own = (edit for edit in reversed(record.edits[-200:]) if edit.path in record.scratch and _follows(edit, check))
    if edit := next((edit for edit in own if any(same_file(edit.path, path) for path in check.scripts)), None):
        yield f"script {'deleted' if edit.kind == 'delete' else 'rewritten'} at step {edit.step}"


def _follows(edit: FileEdit, check: Check) -> bool:
    return (edit.step, edit.call) > (check.step, check.call)
