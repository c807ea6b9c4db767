"""The story of the steps: what was run and how it ended, what was changed, and what the agent concluded."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise, zip_longest

from swemem_plugin.memory.policies.digest.outputs import Output, shortened
from swemem_plugin.memory.policies.digest.passages import estimate_tokens
from swemem_plugin.memory.policies.digest.steps import Exchange, Step

_LOGGED_STEPS = 200
_LONGEST_COMMAND = 160
_LONGEST_OUTCOME = 160
_LONGEST_CHANGE = 100
_SUCCESS = re.compile(r"\bOK\b|^ok\b|\bpass(?:ed|ing)\b|\bPASS|[Ss]uccess|SUCCESS|succeeded")


@dataclass(frozen=True)
class Entry:
    step: int
    place: int
    """Within its step: the thought comes first, then each command."""
    text: str
    weight: float = 0.0


def entries(steps: Sequence[Step], edited: set[str]) -> list[Entry]:
    """The weightiest first. A repeated command or conclusion appears once, at its latest step."""
    found: dict[object, Entry] = {}
    for step in steps[-_LOGGED_STEPS:]:
        fading = (steps[-1].number + 3 - step.number) ** -0.5
        if step.conclusion:
            weight = step.conclusion.weight * fading
            found[step.conclusion.text] = Entry(step.number, -1, f"You noted: {step.conclusion.text}", weight)
        for exchange in step.exchanges:
            if exchange.action.head:
                key = exchange.action.head, exchange.action.body
                found[key] = Entry(step.number, exchange.place, describe(exchange), _weight(exchange, edited) * fading)
    return sorted(found.values(), key=lambda entry: -entry.weight)


def _weight(exchange: Exchange, edited: set[str]) -> float:
    if exchange.changed:
        return 2 if edited.intersection(exchange.changed) else 0.4
    if exchange.action.is_reading or exchange.action.is_listing:
        return 0.5
    return 1.2 if exchange.output.failure is not None else 1


def command_line(exchange: Exchange) -> str:
    """A script that has no file name is known by its first comment."""
    action = exchange.action
    comment = next((line for line in action.body if line.startswith("# ") and not action.writes), "")
    rest = f" … {comment}".rstrip() if action.body else ""
    return f"$ {shortened(action.head + rest, _LONGEST_COMMAND)}"


def describe(exchange: Exchange) -> str:
    output = exchange.output
    unnamed = [path for path in exchange.changed if path.rpartition("/")[2] not in exchange.action.head]
    parts = [f"exit {output.exit_code}"] if output.exit_code else []
    if unnamed:
        parts.append(f"changes {', '.join(unnamed[:3])}")
    if gist := _change(exchange.action.diff) if exchange.changed and output.failure is None else _gist(exchange):
        parts.append(gist)
    return command_line(exchange) + (f"\n  → {'; '.join(parts)}" if parts else "")


def _change(diff: Sequence[str]) -> str:
    added, removed = ([line[1:].strip() for line in diff if line.startswith(sign)] for sign in "+-")
    if not (added or removed):
        return ""
    first = next((line for line in [*added, *removed] if line and not line.startswith(("#", "//"))), "")
    return shortened(f"+{len(added)} -{len(removed)} lines: {first}", _LONGEST_CHANGE)


def _gist(exchange: Exchange) -> str:
    output = exchange.output
    if not output.lines:
        return "no output"
    if output.failure is not None:
        return shortened(output.lines[output.failure].text.strip(), _LONGEST_OUTCOME)
    if exchange.kind != "output":
        return ""
    texts = [line.text.strip() for line in output.lines[-12:] if line.text] or [""]
    if len(output.lines) <= 12 and len(whole := " ⏎ ".join(texts)) <= _LONGEST_OUTCOME:
        return whole
    verdict = next((text for text in reversed(texts) if _SUCCESS.search(text)), f"… {texts[-1]}")
    return shortened(verdict.strip("= "), _LONGEST_OUTCOME)


def newest_first(steps: Sequence[Step]) -> Iterator[tuple[Step, Exchange]]:
    return ((step, exchange) for step in reversed(steps) for exchange in reversed(step.exchanges))


def files_written(changes: Mapping[str, Sequence[int]], edited: set[str], tokens: int) -> str:
    lists: dict[str, list[str]] = defaultdict(list)
    for path, steps in sorted(changes.items(), key=lambda item: (item[0] not in edited, -item[1][-1])):
        item = f"{path} (step {', '.join(map(str, steps[-4:]))})" if path in edited else path
        if (tokens := tokens - estimate_tokens(item)) < 0:
            break
        lists["Edited" if path in edited else "Created"].append(item)
    return "\n".join(f"## {title}: {', '.join(items)}" for title, items in lists.items())


def latest_failure(steps: Sequence[Step], edited: set[str], tokens: int) -> str:
    """Failed tests stand until their command is run again. Any other error is soon history."""
    run_since: set[str] = set()
    edit = ""
    for step, exchange in newest_first(steps):
        action, output = exchange.action, exchange.output
        if output.lines and not (action.is_reading or action.is_listing):
            stands = output.verdicts or len(run_since) < (1 if "edit" in action.kinds else 2)
            if output.failure is not None and action.head not in run_since and stands:
                heading = f"## Latest failure, step {step.number}{edit}"
                return "\n".join([heading, command_line(exchange), *_excerpt(output, output.failure, tokens)])
            run_since.add(action.head)
        if edited.intersection(exchange.changed):
            edit = edit or f", before the edit at step {step.number}"
    return ""


def _excerpt(output: Output, error: int, tokens: int) -> Iterator[str]:
    """The error, then by turns the lines around it and the test runner's verdicts, as far as they fit."""
    around = sorted(range(len(output.lines)), key=lambda place: max(error - place, 4 * (place - error)))
    kept = {error}
    tokens -= estimate_tokens(output.lines[error].text)
    for place in chain.from_iterable(zip_longest(reversed(output.verdicts), around, fillvalue=error)):
        if place not in kept:
            if (tokens := tokens - estimate_tokens(output.lines[place].text)) < 0:
                break
            kept.add(place)
    for previous, place in pairwise([-1, *sorted(kept)]):
        if place != previous + 1:
            yield "…"
        if text := output.lines[place].text:
            yield text
