"""The story of the edits: what each was for, what came of it and how it ended, so that no dead end is tried again."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from swemem_plugin.memory.policies.digest.facts import Check, EditCall
from swemem_plugin.memory.policies.digest.outcomes import shortened
from swemem_plugin.memory.policies.digest.situation import Entry, Section, Situation, files_in_words, steps_in_words
from swemem_plugin.memory.policies.digest.thoughts import names_in, typed_names
from swemem_plugin.memory.workspace import FileEdit

_MOST_CALLS = 120
_MOST_TOLD = 20
_SHOWN_LINES = 3
_SAME_REFUSAL = 40
"""In characters. An error goes on to name its file."""
_NEAR = 5
"""In steps: edits no further apart, with no check between them, are one attempt."""
_TRIVIAL = re.compile(r"\W*\w{0,8}\W*$|except Exception|raise \w$|traceback\.")
_MINOR = re.compile(r"""#|//|/?\*|\"\"\"|import |from \S+ import |def |class """)
_DEBUGGING = re.compile(r"\b(?:print\(|console\.log|DEBUG)")
_SED_SCRIPT = re.compile(r"(?<=^`sed -i) .*")
_BY_FILE = re.compile(r"`(?!sed|perl|awk)")
"""A tool that a scratch file stands behind: a script, a patch or a copy."""
_FROM_BACKUP = re.compile(r"`(?:cp|mv) \S+[._](?:bak|backup|orig|original) ")
_CODE = re.compile(r"[=(:{\[]")

Quote = tuple[int, str]


@dataclass
class Attempt:
    """Edits in a row that fared alike."""

    calls: list[EditCall]
    fate: str
    """Empty while they stand."""
    ended: int
    """The step that undid or replaced them, or 0."""
    until: int
    """The step of the next edit or undo."""
    checks: list[Check]
    """Those run on their code."""
    lost: list[str] = field(default_factory=list)

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys(edit.path for call in self.calls for edit in call.edits))

    @property
    def is_dropped(self) -> bool:
        return bool(self.fate and self.paths)

    @property
    def result(self) -> Check | None:
        """The first check that failed, or else the last."""
        failed = [check for check in self.checks if check.outcome.has_failed]
        return next(iter(failed or self.checks[-1:]), None)

    def goes_on_in(self, other: Attempt) -> bool:
        if self.fate != other.fate and (self.lost or other.fate):
            return False
        if self.result:
            error = self.result.outcome.error_kind
            return bool(error and other.result and other.result.outcome.error_kind == error)
        return other.calls[0].step - self.calls[-1].step <= _NEAR and not self.calls[-1].printed


def edits_section(situation: Situation, tokens: float, said: set[str]) -> Section:
    """`said` gains the agent's sentences that the section quotes."""
    section = Section("## Edits and what came of them (`-` lines are no longer in the code)", tokens)
    attempts = sorted(_attempts(situation), key=lambda attempt: -_weight(situation, attempt))[:_MOST_TOLD]
    quotes: list[str] = []
    section.fill([_entry(situation, attempt, quotes) for attempt in attempts])
    text = section.text
    said.update(quote for quote in quotes if quote in text)
    return section


def _attempts(situation: Situation) -> list[Attempt]:
    record = situation.record
    # Only later steps show that a file was scratch, or that a stash was popped.
    real = {(edit.step, edit.call) for edit in record.code_edits}
    calls = [call for call in record.edit_calls if not call.edits or (call.step, call.call) in real][-_MOST_CALLS:]
    undone_at = {call.step for call in calls if call.is_undo}
    attempts: list[Attempt] = []
    refused: dict[str, Attempt] = {}
    for place, call in enumerate(calls):
        if call.is_undo or not situation.tells(call.step):
            continue
        later = [other for other in calls[place + 1 :] if other.edits]
        end = (later[0].step, later[0].call) if later else (record.now + 1, 0)
        checks = [c for c in record.checks if call.edits and (call.step, call.call) < (c.step, c.call) < end]
        checks = [check for check in checks if not (record.is_stashed(check) or check.is_faulty)]
        lost = [line for edit in call.edits for line in _written(edit) if situation.is_lost(edit, line)]
        # What is said with an undo is about the edits that it undoes.
        attempt = Attempt([call], *_fate(situation, call, later, lost), end[0] - (end[0] in undone_at), checks)
        attempt.lost = lost if attempt.fate else []
        if not call.edits:
            refused.setdefault(call.printed[:_SAME_REFUSAL], Attempt([], attempt.fate, 0, call.step, [])).calls.append(
                call
            )
        elif attempts and (last := attempts[-1]).goes_on_in(attempt):
            last.calls.append(call)
            last.until, last.checks, last.lost = attempt.until, last.checks + checks, last.lost + attempt.lost
        else:
            attempts.append(attempt)
    return [*attempts, *refused.values()]


def _written(edit: FileEdit) -> list[str]:
    return [text for line in edit.added if not _TRIVIAL.match(text := line.strip())]


def _fate(situation: Situation, call: EditCall, later: Sequence[EditCall], lost: Sequence[str]) -> tuple[str, int]:
    """In words, and the step that brought it about."""
    if not call.edits:
        return "changed nothing", 0
    later = [other for other in later if other.paths & call.paths]
    written = sum(len(_written(edit)) for edit in call.edits)
    if undo := next((other for other in later if other.is_undo), None):
        part = f"{files_in_words(sorted(call.paths & undo.paths))} " * (not call.paths <= undo.paths)
        return f"{part}undone at step {undo.step}" + f" by {undo.tool}" * bool(undo.tool), undo.step
    if situation.changes.looked and not later and not any(map(situation.changes.file, call.paths)):
        return "but no change shows there now", 0
    if len(lost) * 3 <= written:
        return "", 0
    ends = (other for other in later for edit in other.edits if set(lost) & set(map(str.strip, edit.removed)))
    if end := next(ends, None):
        is_unchanged = not any(map(situation.changes.file, call.paths))
        return f"{'undone' if is_unchanged else 'replaced'} at step {end.step}", end.step
    return "but most of its lines are not there now" if len(lost) * 3 > written * 2 else "", 0


def _weight(situation: Situation, attempt: Attempt) -> float:
    has_failed = bool(attempt.result and attempt.result.outcome.has_failed)
    kind = 0.5 + has_failed + bool(attempt.fate) + ("undone" in attempt.fate)
    is_debugging = 2 * sum(bool(_DEBUGGING.search(line)) for line in attempt.lost) > len(attempt.lost)
    size = min(len(attempt.calls), 4) ** 0.3
    return kind * size * (0.5 if is_debugging else 1) * (1 + situation.record.recency(attempt.calls[-1].step, 30))


def _entry(situation: Situation, attempt: Attempt, quoted: list[str]) -> Entry:
    """Its forms, from a line to the whole story. `quoted` gains its quotations, so that none is given twice."""
    aim, reason = ([each for each in quotes if each[1] not in quoted] for quotes in _quotes(situation, attempt))
    aim = aim[:1]
    reason = [each for each in reason if not aim or aim[0][1] not in each[1]][: 1 + (len(attempt.calls) > 2)]
    quoted += [text for _, text in aim + reason]
    aims, reasons = ([f"  Step {step}: {text}" for step, text in quotes] for quotes in (aim, reason))
    title, result = _title(attempt), list(_result(situation, attempt))
    lines = _lost_lines(attempt, names_in(" ".join(aims + result + reasons)))
    forms = [
        [title, *(aims if attempt.is_dropped and not lines else lines[:1]), *result[:1]],
        [title, *aims, *lines[:1], *result[:1], *reasons[:1]],
        [title, *aims, *lines, *result, *sorted(reasons, key=lambda text: reason[reasons.index(text)])],
    ]
    says_more_than_the_diff = attempt.fate or attempt.calls[0].printed or _BY_FILE.match(attempt.calls[0].tool)
    texts = ["\n".join(form) for form in forms if says_more_than_the_diff or len(form) > 1]
    return Entry((attempt.calls[0].step, attempt.calls[0].call), texts)


def _title(attempt: Attempt) -> str:
    steps = steps_in_words((call.step for call in attempt.calls), most=4).capitalize()
    used = dict.fromkeys(filter(None, (call.tool for call in attempt.calls)))
    tools = ", ".join(list(used if len(used) == 1 else dict.fromkeys(_SED_SCRIPT.sub("`", each) for each in used))[:3])
    printed = next(filter(None, (call.printed for call in attempt.calls)), "")
    if not attempt.paths:
        return f"{steps}: editing{f' with {tools}' * bool(tools)} changed nothing: {printed}"
    title = (
        f"{steps} {'restored' if _FROM_BACKUP.match(tools) else 'edited'} {files_in_words(attempt.paths)}"
        + f" with {tools}" * bool(tools)
    )
    return title + f' (it printed "{printed}")' * bool(printed) + f", {attempt.fate}" * bool(attempt.fate) + "."


def _lost_lines(attempt: Attempt, names: frozenset[str]) -> list[str]:
    """Those that tell most: code, and above all what the error or the agent names."""

    def worth(line: str) -> float:
        is_minor = bool(_MINOR.match(line) or _DEBUGGING.search(line) or not _CODE.search(line))
        return min(len(names & typed_names(line)), 2) - 1.5 * is_minor

    lost = list(dict.fromkeys(attempt.lost))
    best = sorted(lost[:60], key=worth, reverse=True)[:_SHOWN_LINES]
    more = [f"- … {len(lost) - len(best)} more"] * (len(lost) > len(best))
    return [*(f"- {shortened(line, 140)}" for line in lost if line in best), *more]


def _result(situation: Situation, attempt: Attempt) -> Iterator[str]:
    """The check that tells most, and then one that went well beside it."""
    if not (check := attempt.result) or not situation.tells(check.step):
        return
    outcome = check.outcome
    # What came of the last edit stands among the checks.
    if not (attempt.fate or (outcome.has_failed and attempt.until <= situation.record.now)):
        return
    kind = outcome.error_kind
    alike = [each.step for each in attempt.checks if each.key == check.key and each.outcome.error_kind == kind]
    before = (each for each in situation.record.checks if each.step < attempt.calls[0].step)
    is_old = kind and any(each.outcome.error_kind == kind for each in before)
    ran, line = (
        f"  Then {check.name} ({steps_in_words(alike if kind else [check.step])})",
        outcome.line(situation.is_current),
    )
    yield f"{ran} failed as before: {shortened(kind, 60)}" if is_old else f"{ran}: {line}"
    if (first := attempt.checks[0]).key != check.key and not first.outcome.has_failed and first.result.lines:
        yield f"  But {first.name} (step {first.step}) gave: {first.outcome.line(situation.is_current)}"


def _quotes(situation: Situation, attempt: Attempt) -> tuple[list[Quote], list[Quote]]:
    """What the agent meant to do, and what it said had gone wrong: the best first."""
    first, steps = attempt.calls[0].step, situation.steps
    # An edit is often announced a step or two earlier, when its script is written or its file is backed up.
    aims: list[Quote] = []
    for number in range(first, first - 3, -1):
        if number not in steps or any(call.step == number < first for call in situation.record.edit_calls):
            break
        aims += [(number, intent)] if (intent := steps[number].thought.intent) else []
    is_last = attempt.until > situation.record.now
    has_gone_wrong = attempt.fate or (attempt.result and attempt.result.outcome.has_failed and not is_last)
    last = min(attempt.until, attempt.calls[-1].step + 30) if attempt.paths else first + 1
    seen_at = attempt.result.step + 1 if attempt.result else first + 1
    end = attempt.ended or last
    # What is said of a command that could not run is not about the edit.
    elsewhere = {check.step + 1 for check in situation.record.checks if check.step > first and check.is_faulty}
    reasons = [
        ((finding.weight + 1.5 * finding.is_setback) * 0.85 ** min(abs(end - n), abs(n - seen_at) + 1), n, finding.text)
        for n in {*range(first + 1, last + 1), *range(max(end - 1, first + 1), end + 1)} - elsewhere
        for finding in (steps[n].thought.findings if n in steps else ())
        if (finding.is_setback and (has_gone_wrong or n <= attempt.calls[-1].step + 4))
        or (has_gone_wrong and finding.weight >= 1.5 and n in (seen_at, attempt.ended))
    ]
    return aims, [(number, text) for worth, number, text in sorted(reasons, reverse=True) if worth > 1]
