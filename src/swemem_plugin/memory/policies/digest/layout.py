"""A digest's text: the steps in order with what is quoted from them, then source by file."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from swemem_plugin.memory.policies.digest.log import Entry
from swemem_plugin.memory.policies.digest.passages import Passage, is_definition


def lay_out(
    entries: Iterable[Entry], passages: Iterable[Passage], changes: Mapping[str, Sequence[int]]
) -> Iterator[str]:
    """`changes` gives the steps at which each file was written."""
    story = {(entry.step, entry.place): entry.text for entry in entries}
    quoted: dict[tuple[int, int], list[list[Passage]]] = defaultdict(list)
    files: dict[str, list[list[Passage]]] = defaultdict(list)
    for run in _runs(passages):
        first = run[0]
        (files[first.path] if first.path else quoted[first.step, first.command]).append(run)

    if story:
        yield "## Steps (a selection)"
    previous = None
    for (step, place), text in sorted(story.items()):
        yield text if step == previous else f"Step {step}: {text}"
        yield from _quoted(quoted[step, place], text)
        previous = step
    for path, runs in sorted(files.items()):
        yield from _file(path, runs, max(changes.get(path, ()), default=0))


def _quoted(runs: Sequence[Sequence[Passage]], entry: str) -> Iterator[str]:
    """What is kept of one command's text and output, unless its entry has said it."""
    if listed := [_text(run).replace("\n", ", ") for run in runs if run[0].kind == "listing"]:
        yield f"  → includes {', '.join(listed)}"
    for run in runs:
        text = _text(run)
        if run[0].kind != "listing" and not all(line.strip() in entry for line in text.splitlines()):
            yield ("@@ from what you wrote\n" if run[0].kind == "written" else "@@\n") + text


def _file(path: str, runs: Sequence[Sequence[Passage]], last_edit: int) -> Iterator[str]:
    """In the order of its lines, whichever step showed them."""
    has_older = any(run[0].step < last_edit for run in runs)
    yield f"## {path}" + f" (* = seen before the edit at step {last_edit})" * has_older
    texts = list(map(_text, runs))
    for run, text in sorted(zip(runs, texts, strict=True), key=lambda pair: pair[0][0].number or 1e9):
        if not any(text in other and text != other for other in texts):
            yield _hunk(run[0], text, is_older=run[0].step < last_edit)


def _runs(passages: Iterable[Passage]) -> list[list[Passage]]:
    """Neighbours, joined again."""
    runs: list[list[Passage]] = []
    for passage in sorted(passages, key=lambda passage: (passage.step, passage.place)):
        if runs and _follows(runs[-1][-1], passage):
            runs[-1].append(passage)
        else:
            runs.append([passage])
    return runs


def _follows(earlier: Passage, later: Passage) -> bool:
    number = earlier.number and earlier.number + len(earlier.lines)
    return (earlier.step, earlier.end, earlier.path, number) == (later.step, later.place, later.path, later.number)


def _text(run: Sequence[Passage]) -> str:
    return "\n".join(line for passage in run for line in passage.lines).rstrip()


def _hunk(first: Passage, text: str, *, is_older: bool) -> str:
    blank_lines = len(text) - len(text := text.lstrip("\n"))
    where = f" {first.number + blank_lines}" if first.number else ""
    inside = (first.scope or "").rpartition(".")[0] if is_definition(first.lines[0]) else first.scope
    return f"@@{where}{'*' * is_older}{f' in {inside}' if inside else ''}\n{text}"
