"""Spending a digest's tokens: first on what any engineer would want, then on the text most likely to be needed."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from math import fsum

from swemem_plugin.memory.policies.digest import log
from swemem_plugin.memory.policies.digest.draft import Draft
from swemem_plugin.memory.policies.digest.focus import Focus
from swemem_plugin.memory.policies.digest.passages import Passage, estimate_tokens
from swemem_plugin.memory.policies.digest.steps import Step, StepReader
from swemem_plugin.memory.providers.tokens import clip_text, count_text

FILES_SHARE = 0.04
FAILURE_SHARE = 0.07
EDITS_SHARE = 0.08
LOG_SHARE = 0.17
DEFINITIONS_SHARE = 0.35
"""The most that each part takes of a digest. Evidence gets what they leave."""
LEAST_WORTH = 8.0
"""A passage is left out unless a whole digest of its like would be worth this much."""

_SCRAP_TOKENS = 12
"""A passage is taken to cost this much more unless it adjoins one that is in, which keeps a digest from scraps."""
_PASSAGES_WEIGHED = 2_000


def write_digest(
    reader: StepReader, *, task: str, visible: str, told: Callable[[int], bool], last: int, tokens: int
) -> str:
    """At most `tokens`: the story of the steps that are `told`, and passages from any step up to `last`.

    `visible` stays in the prompt and need not be repeated. Steps after `last` only show what is in play.
    """
    steps = list(reader.steps)
    story = [step for step in steps if step.number <= last and told(step.number)]
    changes = {path: past for path, at in reader.changes.items() if (past := [step for step in at if step <= last])}
    edited = changes.keys() - reader.created
    focus = Focus(task, steps, reader.coined)
    recent = list(_recent_passages(steps, last, max(_PASSAGES_WEIGHED, tokens // 3)))
    candidates = [passage for passage in _not_superseded(recent, steps, reader.changes) if passage.step <= last]

    draft = Draft(steps, changes, visible)
    draft.add_section(log.files_written(changes, edited, int(tokens * FILES_SHARE)))
    draft.add_section(log.latest_failure(story, edited, int(tokens * FAILURE_SHARE)))
    _add_whole(draft, _latest_edits(story, edited), tokens * EDITS_SHARE)
    _add_entries(draft, log.entries(story, edited), tokens * LOG_SHARE)
    _add_whole(draft, _definitions_in_play(candidates, focus), tokens * DEFINITIONS_SHARE)
    _add_evidence(draft, candidates, focus.worth(recent), tokens)

    while (excess := count_text(text := draft.text()) - tokens) > 0 and draft.take_back(excess):
        pass
    return text if excess <= 0 else clip_text(text, tokens)


def _recent_passages(steps: Sequence[Step], last: int, most: int) -> Iterator[Passage]:
    """The newest step's first. Their number bounds a fold's work, however long the run."""
    for step in reversed(steps):
        yield from step.passages
        if step.number <= last and (most := most - len(step.passages)) <= 0:
            return


def _not_superseded(
    newest_first: Iterable[Passage], steps: Sequence[Step], changes: Mapping[str, Sequence[int]]
) -> Iterator[Passage]:
    """Less the passages that a later view of their file shows again, or shows as an edit has left them."""
    shown: dict[tuple[str, str], int] = {}
    removed = {
        (exchange.changed[0], line[1:].strip()): step.number
        for step in steps
        for exchange in step.exchanges
        if len(exchange.changed) == 1
        for line in exchange.action.diff
        if line.startswith("-")
    }
    for passage in newest_first:
        if passage.path:
            lines = [text for line in passage.lines if (text := line.strip())]
            keys = [(passage.path, text) for text in lines]
            latest = (max(shown.setdefault(key, passage.step), removed.get(key, 0)) for key in keys)
            views = [step for step in latest if step > passage.step]
            if len(views) == len(lines) or (
                len(views) * 2 > len(lines)
                and any(passage.step < step <= min(views) for step in changes.get(passage.path, ()))
            ):
                continue
        yield passage


def _latest_edits(steps: Sequence[Step], edited: set[str]) -> Iterator[list[Passage]]:
    """The text of the last edit to each file."""
    waiting, by_number = set(edited), {step.number: step for step in steps}
    for step, exchange in log.newest_first(steps):
        if waiting.intersection(exchange.changed):
            waiting.difference_update(exchange.changed)
            author = by_number.get(exchange.script_step or step.number, step)
            yield [passage for passage in author.passages if passage.kind == "written"]


def _definitions_in_play(passages: Iterable[Passage], focus: Focus) -> Iterator[list[Passage]]:
    """An edit has to quote its function exactly, so those that the agent dwells on are kept whole."""
    definitions: dict[tuple[str | None, str], list[Passage]] = defaultdict(list)
    for passage in passages:
        if passage.scope and passage.kind == "source":
            definitions[passage.path, passage.scope].append(passage)
    interest = {key: focus.on_definition(*key) for key in definitions}
    least = max(interest.values(), default=0) / 4
    for key in sorted(interest, key=lambda key: -interest[key]):
        # A class's own lines are mostly its docstring.
        if interest[key] > least and not definitions[key][0].lines[0].lstrip().startswith("class "):
            yield definitions[key]


def _add_whole(draft: Draft, groups: Iterable[list[Passage]], tokens: float) -> None:
    limit = draft.tokens + tokens
    for group in groups:
        if draft.tokens + sum(passage.tokens for passage in group) <= limit:
            for passage in group:
                draft.add_passage(passage)


def _add_entries(draft: Draft, entries: Iterable[log.Entry], tokens: float) -> None:
    limit = draft.tokens + tokens
    for entry in entries:
        if draft.tokens + estimate_tokens(entry.text) > limit:
            return
        draft.add_entry(entry)


def _add_evidence(draft: Draft, passages: Sequence[Passage], worth: dict[str, float], limit: int) -> None:
    """Greedy weighted cover: next comes the passage that adds the most worth for its tokens."""

    def density(passage: Passage) -> float:
        # An exact sum does not depend on a set's order, so a run replays the same in any process.
        gain = fsum([worth[evidence] for evidence in (passage.names | passage.quotes) - draft.covered])
        return gain and gain / (draft.cost(passage) + _SCRAP_TOKENS * (not draft.joins(passage)))

    least = LEAST_WORTH / max(limit, 1)
    queue = [(-value, place) for place, passage in enumerate(passages) if (value := density(passage)) > least]
    heapq.heapify(queue)
    while queue and draft.tokens < limit:
        _, place = heapq.heappop(queue)
        if (value := density(passages[place])) <= least:
            continue
        if queue and value < -queue[0][0]:
            heapq.heappush(queue, (-value, place))
        else:
            draft.add_passage(passages[place])
