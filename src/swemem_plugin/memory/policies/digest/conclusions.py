"""The agent's diagnoses and decisions, in the order of the steps."""

import heapq
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from swemem_plugin.memory.policies.digest.situation import Section, Situation
from swemem_plugin.memory.policies.digest.thoughts import words_in

_MOST_TRIED = 60
_SAME_STEP = 0.55
"""What is left of a note's worth for each other note of its step."""
_LEAST_WORTH = 0.5
_REPEAT = 0.55
"""A note is left out when this share of its words stands in one that is in."""


class _Note(NamedTuple):
    worth: float
    step: int
    place: int
    text: str
    words: frozenset[str]


def conclusions_section(situation: Situation, tokens: float, said: set[str]) -> Section:
    section = Section("## What you said (later steps and edits overrule it)", tokens)
    chosen = [words_in(text) for text in said]
    queue = [(-note.worth, note) for note in heapq.nlargest(3 * _MOST_TRIED, _notes(situation))]
    heapq.heapify(queue)
    tries, steps = _MOST_TRIED, Counter[int]()
    while queue and tries and section.tokens - section.used > 20:
        _, note = heapq.heappop(queue)
        repeated = max((len(note.words & words) / (len(note.words) or 1) for words in chosen), default=0)
        worth = note.worth * (1 - repeated) ** 1.5 * _SAME_STEP ** steps[note.step]
        if repeated >= _REPEAT or worth < _LEAST_WORTH:
            continue
        if queue and worth < -queue[0][0]:
            heapq.heappush(queue, (-worth, note))
        elif section.add(f"Step {note.step}: {note.text}", note.step, note.place):
            chosen.append(note.words)
            steps[note.step] += 1
        else:
            tries -= 10
    return section


def _notes(situation: Situation) -> Iterator[_Note]:
    task = words_in(situation.task)
    edited = {edit.step for edit in situation.record.code_edits}
    checked = {check.step for check in situation.record.checks}
    first_edit = next((edit.step for edit in situation.record.code_edits), situation.record.now)
    for number, step in situation.steps.items():
        # What is said on seeing a result, or just before an edit, has been thought through.
        heed = (1 + 0.8 * situation.record.recency(number, 12)) * (
            1.4 if number in edited or number - 1 in checked else 1
        )
        heed *= 1.5 if first_edit - 3 <= number <= first_edit else 1  # The diagnosis.
        for finding in step.thought.findings:
            is_new = 1 - 0.9 * (len(finding.words & task) / (len(finding.words) or 1)) ** 1.5
            worth = finding.weight * heed * is_new / (1 + len(finding.text) / 500)
            yield _Note(worth, number, finding.place, finding.text, finding.words)
