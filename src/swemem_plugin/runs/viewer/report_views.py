"""A comparison in the terminal, as JSON, and as a page."""

import json
from collections.abc import Iterator
from dataclasses import is_dataclass
from pathlib import Path

import rich.box
import rich.table
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from swemem_plugin.runs.comparison.report import Report
from swemem_plugin.runs.viewer.pages import write_page
from swemem_plugin.runs.viewer.report_tables import Cell, Table, notes, tables, title
from swemem_plugin.terminal import printable

_STYLES = {"good": "green", "bad": "red", "": ""}


def print_report(report: Report, console: Console) -> None:
    console.print(_drawn(Cell(*title(report))), "")
    for table in tables(report):
        drawn = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for header, width in zip(table.headers, _widths(table, console.width), strict=True):
            drawn.add_column(header, overflow="fold", width=width)
        for row in table.rows:
            drawn.add_row(*map(_drawn, row))
        console.print(Text.assemble((f"{table.title}. ", "bold"), (table.caption, "dim")), drawn, "")
    for note in notes(report):
        console.print(Text(printable(note)), soft_wrap=True)


def _widths(table: Table, room: int) -> Iterator[int]:
    """Column widths that fit each column's longest word first. rich would break arms' names."""
    columns = [
        [header, *(line for cell in cells for line in _drawn(cell).plain.splitlines())]
        for header, *cells in zip(table.headers, *table.rows, strict=True)
    ]
    least = [max(map(cell_len, " ".join(lines).split()), default=0) for lines in columns]
    spare = max(0, room - sum(least) - 2 * (len(columns) - 1))
    for lines, width in zip(columns, least, strict=True):
        more = min(spare, max(map(cell_len, lines)) - width)
        spare -= more
        yield width + more


def _drawn(cell: Cell) -> Text:
    remark = f"\n{printable(cell.remark)}" if cell.remark else ""
    return Text.assemble((printable(cell.text), _STYLES[cell.tone]), (remark, "dim"))


def report_json(report: Report) -> str:
    return json.dumps(report, indent=2, default=lambda value: vars(value) if is_dataclass(value) else str(value))


def write_report_page(report: Report, path: Path, *, overwrite: bool = False) -> None:
    values = {"report": report, "title": title(report), "tables": tables(report), "notes": list(notes(report))}
    write_page("report", values, path, overwrite=overwrite)
