"""Where the rest is, by step: the files that were read, what searches found, and the agent's own files."""

from collections.abc import Iterator

from swemem_plugin.memory.policies.digest.outcomes import shortened
from swemem_plugin.memory.policies.digest.record import Look
from swemem_plugin.memory.policies.digest.situation import Section, Situation
from swemem_plugin.memory.policies.digest.sources import Focus

_MOST_TRIED = 40
_MOST_NAMES = 8


def pointers_section(situation: Situation, focus: Focus, tokens: float) -> Section:
    section = Section("## Where the rest is", tokens)
    for line in _scratch_files(situation):
        section.add(line, 0, 0)
    looks = [look for look in situation.record.looks if situation.tells(look.step)]
    entries = [*_files_read(situation, focus, looks), *_searches(situation, looks)]
    for _, step, text in sorted(entries, reverse=True)[:_MOST_TRIED]:
        section.add(text, 1, step)
    return section


def _scratch_files(situation: Situation) -> Iterator[str]:
    """Those that the list of changes leaves out."""
    lasts = {edit.path: edit for edit in situation.record.edits if edit.path in situation.record.scratch}
    unlisted = [edit for path, edit in lasts.items() if not situation.changes.file(path) and situation.tells(edit.step)]
    for title, is_deleted in (("Other files you wrote", False), ("Scratch files you have deleted", True)):
        if edits := [edit for edit in unlisted if (edit.kind in ("delete", "undo")) == is_deleted]:
            names = [f"{edit.path} (step {edit.step})" for edit in edits[-_MOST_NAMES:]]
            yield f"{title}: {', '.join(names)}" + f" and {len(edits) - len(names)} more" * (len(edits) > len(names))


def _files_read(situation: Situation, focus: Focus, looks: list[Look]) -> Iterator[tuple[float, int, str]]:
    by_path: dict[str, list[Look]] = {}
    for look in looks:
        if not look.is_search and look.path not in situation.record.scratch:
            by_path.setdefault(look.path, []).append(look)
    for path, seen in by_path.items():
        parts = {f"{look.numbers[0]}-{look.numbers[-1]} " if look.numbers[-1] else "": look.step for look in seen}
        latest = sorted(parts.items(), key=lambda part: part[1])[-3:]
        where = ", ".join(f"{lines}at step {step}" for lines, step in latest)
        yield 0.3 + focus.files[path], seen[-1].step, f"Read {path}: {where}"


def _searches(situation: Situation, looks: list[Look]) -> Iterator[tuple[float, int, str]]:
    for number, step in situation.steps.items():
        for call, result in step.calls:
            if call.only_looks and call.kinds & {"search", "list"} and number > situation.record.now - 40:
                lines = [line for line in result.lines if line.text.strip()]
                found = list(dict.fromkeys(f"{line.path}" if line.path else line.text.strip() for line in lines))
                if call.reads:
                    found = [f"line {line.number}" for line in lines if line.number]
                fits = len(found) <= 4 and sum(map(len, found)) < 200 and (found or not lines)
                gist = (", ".join(found) or "nothing") if fits else f"{len(lines)} lines"
                weight = situation.record.recency(number, 8) * (0.8 if fits else 0.3)
                yield weight, number, f"Step {number}: {shortened(call.head, 120)} → {gist}"
