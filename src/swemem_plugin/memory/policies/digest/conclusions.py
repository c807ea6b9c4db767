"""The agent's conclusions, and what it meant by the edits that stand, in the order of the steps."""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

from swemem_plugin.memory.policies.digest.situation import Section, Situation, files_in_words
from swemem_plugin.memory.policies.digest.thoughts import words_in

_MOST_TRIED = 60
_REPEAT = 0.6
"""A note is left out when this share of its words stands in one that is in."""


class _Note(NamedTuple):
    worth: float
    step: int
    place: int
    label: str
    text: str
    words: frozenset[str]


def conclusions_section(situation: Situation, tokens: float, said: set[str]) -> Section:
    section = Section("## What you said (later steps and edits overrule it)", tokens)
    chosen = [words_in(text) for text in said]
    queue = [(-note.worth, note) for note in heapq.nlargest(3 * _MOST_TRIED, _notes(situation))]
    heapq.heapify(queue)
    tries = _MOST_TRIED
    while queue and tries and section.tokens - section.used > 20:
        _, note = heapq.heappop(queue)
        repeated = max((len(note.words & words) / (len(note.words) or 1) for words in chosen), default=0)
        worth = note.worth * (1 - repeated)
        if repeated >= _REPEAT:
            continue
        if queue and worth < -queue[0][0]:
            heapq.heappush(queue, (-worth, note))
        elif section.add(f"Step {note.step}{note.label}: {note.text}", note.step, note.place):
            chosen.append(note.words)
        else:
            tries -= 10
    return section


def _notes(situation: Situation) -> Iterator[_Note]:
    task = words_in(situation.task)
    edited: dict[int, list[str]] = {}
    for edit in situation.record.code_edits:
        if edit.kind != "undo" and not all(
            situation.changes.is_gone(edit.path, line) for line in edit.added[:1] or [""]
        ):
            edited.setdefault(edit.step, []).append(edit.path)
    checked = {check.step for check in situation.record.checks}
    first_edit = next((edit.step for edit in situation.record.code_edits), situation.record.now)
    for number, step in situation.steps.items():
        # What is said on seeing a result, or just before an edit, has been thought through.
        heed = (1 + situation.record.recency(number, 12)) * (1.4 if number in edited or number - 1 in checked else 1)
        heed *= 1.5 if first_edit - 3 <= number <= first_edit else 1  # The diagnosis.
        for finding in step.thought.findings:
            is_new = 1 - 0.7 * (len(finding.words & task) / (len(finding.words) or 1)) ** 2
            worth = finding.weight * heed * is_new / (1 + len(finding.text) / 500)
            yield _Note(worth, number, finding.place, "", finding.text, finding.words)
        if number in edited and step.thought.changes_code:
            aim = step.thought.aim
            label = f", editing {files_in_words(edited[number])}"
            yield _Note(heed * 0.8, number, 1_000, label, aim, words_in(aim))
