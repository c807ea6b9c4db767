"""A comparison in the terminal, as tables or as JSON. No figure or name is ever broken across lines."""

import json
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import is_dataclass
from itertools import zip_longest

from rich.console import Console
from rich.text import Text

from swemem_plugin.runs.comparison.report import Report
from swemem_plugin.runs.viewer.report_runs import differences
from swemem_plugin.runs.viewer.report_tables import Cell, Table, notes, tables, title
from swemem_plugin.terminal import printable

_STYLES = {"good": "green", "bad": "red", "": ""}
_GAP = 2


def report_json(report: Report) -> str:
    fields = {name: value for name, value in vars(report).items() if name != "inputs"}
    return json.dumps(fields, indent=2, default=lambda value: vars(value) if is_dataclass(value) else str(value))


def print_report(report: Report, console: Console) -> None:
    console.print(*_lines(Cell(*title(report))), sep="\n", end="\n\n")
    for table in tables(report):
        console.print(Text.assemble((f"{table.title}. ", "bold"), (table.caption, "dim")))
        console.print(*_drawn(table, console.width), sep="\n", end="\n\n")
    if examples := list(_examples(report)):
        caption = "One instance each way; --html and --json have them all."
        console.print(Text.assemble(("Where the arms differ. ", "bold"), (caption, "dim")))
        for sentence, commands in examples:
            _print_wrapped(sentence, console)
            console.print(*(Text(f"  {printable(command)}", "dim") for command in commands), sep="\n", soft_wrap=True)
        console.print()
    for note in notes(report):
        _print_wrapped(note, console)


def _print_wrapped(text: str, console: Console) -> None:
    """A path is left whole, however long, so that it can be copied."""
    wrapped = textwrap.fill(printable(text), console.width, break_long_words=False, break_on_hyphens=False)
    console.print(Text(wrapped), soft_wrap=True)


def _drawn(table: Table, room: int) -> Iterator[Text]:
    """Where the rows are too wide, each arm's name stands above its figures, and further columns go below."""
    rows = [[_lines(cell) for cell in row] for row in table.rows]
    widths, stacked = _widths(table.headers, rows, room)
    for columns in _column_groups(widths, room):
        headers = [textwrap.wrap(table.headers[at], widths[at]) if widths[at] else [] for at in columns]
        shown = [widths[at] for at in columns]
        yield from _side_by_side([list(map(Text, lines)) for lines in headers], shown)
        yield Text("─" * _total(shown), "dim")
        for name, *cells in rows:
            name[0].stylize("bold")
            if stacked:
                together = Text("  ").join(name)
                yield from [together] if together.cell_len <= room else name
            yield from _side_by_side([[] if stacked else name, *(cells[at - 1] for at in columns[1:])], shown)


def _widths(headers: Sequence[str], rows: Sequence[Sequence[list[Text]]], room: int) -> tuple[list[int], bool]:
    """The columns' widths, and whether names must stand above their figures. Headers are the first to give way."""
    columns = [[line.cell_len for cell in cells for line in cell] for cells in zip(*rows, strict=True)]
    roomy = [max(len(header), *column) for header, column in zip(headers, columns, strict=True)]
    tight = [max(*map(len, header.split()), *column) for header, column in zip(headers, columns, strict=True)]
    layouts = [roomy, tight, [0, *roomy[1:]], [0, *tight[1:]]]
    widths = next((layout for layout in layouts if _total(layout) <= room), layouts[-1])
    return widths, not widths[0]


def _total(widths: Sequence[int]) -> int:
    return sum(widths) + _GAP * (len(widths) - 1)


def _column_groups(widths: Sequence[int], room: int) -> list[list[int]]:
    """The columns in groups that fit, each led by the first."""
    groups = [[0]]
    for at in range(1, len(widths)):
        if groups[-1] != [0] and sum(widths[other] + _GAP for other in groups[-1]) + widths[at] > room:
            groups.append([0])
        groups[-1].append(at)
    return groups


def _side_by_side(cells: Sequence[Sequence[Text]], widths: Sequence[int]) -> Iterator[Text]:
    for texts in zip_longest(*cells, fillvalue=Text()):
        padded = (text + " " * (width + _GAP - text.cell_len) for text, width in zip(texts, widths, strict=True))
        line = Text().join(padded)
        line.rstrip()
        yield line


def _lines(cell: Cell) -> list[Text]:
    styled = [(cell.text, _STYLES[cell.tone]), (cell.remark, "dim")]
    return [Text.assemble((line, style)) for text, style in styled for line in printable(text).splitlines()]


def _examples(report: Report) -> Iterator[tuple[str, list[str]]]:
    """Instances on which two arms differ, each with the commands that show its best run and its worst."""
    for pairing, ways in differences(report):
        for way, instances in ways.items():
            for instance, runs in list(instances.items())[:1]:
                sentence = f"{pairing.arm} did {way} than {pairing.baseline} on {instance}:"
                yield sentence, [runs[0].command, runs[-1].command]
