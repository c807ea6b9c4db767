"""From a file or a row to its runs, or to an error that names the cause."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from swemem_plugin import SwememError
from swemem_plugin.memory.settings import explain
from swemem_plugin.runs.formats import runs_in
from swemem_plugin.runs.formats.checks import TOO_DEEP
from swemem_plugin.runs.formats.sweagent import without_step_prompt
from swemem_plugin.runs.readers.rows import has_rows, rows_of
from swemem_plugin.runs.run import Run

MAX_FILE_BYTES = 1_000_000_000
"""For one trajectory, or one row of a data set. Reading takes about twice that size in memory."""

_STUMP = re.compile(r"[\w.+\\-]{0,6}\s*")
_FAULTS = (
    SwememError,
    OSError,
    MemoryError,
    RecursionError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    ArithmeticError,
)


class UnreadableRun(SwememError):
    """A file or row that holds no usable run. The message names it and the cause."""


@dataclass(frozen=True)
class SavedRun:
    """A trajectory file or a data set's row, not yet parsed, so that another process can do the work."""

    path: Path
    row: int | None = None
    content: bytes | dict[str, Any] | None = None
    fault: str | None = None
    """Why the data set cannot be read any further."""

    def read(self) -> list[Run]:
        """One run, or one for each attempt of SWE-agent's retry agent. A journal is checked against its history."""
        try:
            if self.fault:
                raise SwememError(self.fault)
            return [self._numbered(run) for run in runs_in(self.path, self._data())]
        except _FAULTS as error:
            place = f"{self.path}, row {self.row}" if self.row else self.path
            raise UnreadableRun(f"{place}: {_cause(error)}") from None

    def _numbered(self, run: Run) -> Run:
        """A row that names no instance would otherwise share its file's name with all the others."""
        if self.row and run.instance_id == self.path.name:
            run = replace(run, instance_id=f"{self.path.stem}-{self.row}")
        return replace(run, row=self.row)

    def _data(self) -> Any:
        if self.content is None:
            return _parsed(_content_of(self.path), "file")
        return _parsed(self.content, "row") if isinstance(self.content, bytes) else self.content


def saved_runs(path: Path) -> Iterator[SavedRun]:
    if not has_rows(path):
        yield SavedRun(path)
        return
    row = None
    try:
        for row, content in rows_of(path, MAX_FILE_BYTES):
            yield SavedRun(path, row, content)
        if row is None:
            raise SwememError("the file is empty")
    except (SwememError, OSError, ValueError, MemoryError) as error:  # Arrow's errors are ValueErrors.
        yield SavedRun(path, fault=str(error) if isinstance(error, ValueError) else _cause(error))


def _cause(error: Exception) -> str:
    match error:
        case SwememError():
            return str(error)
        case OSError():
            return error.strerror or str(error)
        case MemoryError():
            return "there is not enough memory to read the file"
        case RecursionError():
            return TOO_DEEP
        case ValidationError():
            return f"the trajectory is damaged: {explain(error).partition('; ')[0]}"
        case KeyError():
            return f"the trajectory is damaged: the field {error} is missing"
    return f"the trajectory is damaged: a field has the wrong form ({error})"


def _content_of(path: Path) -> bytes:
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise SwememError(f"the file has {size / 1e6:,.0f} MB, and the limit is {MAX_FILE_BYTES / 1e6:,.0f} MB")
    with path.open("rb") as stream:
        content = stream.read(size or MAX_FILE_BYTES)  # A pipe has no size.
    if not content or content.isspace():
        raise SwememError("the file is empty")
    return content


def _parsed(content: bytes, unit: str) -> Any:
    try:
        return json.loads(content, object_hook=without_step_prompt)
    except UnicodeDecodeError as error:
        raise SwememError(f"the {unit} is not {error.encoding} text (byte {error.start:,})") from None
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" and unit == "file" and error.doc[error.pos] == "{":
            raise SwememError("the file holds several JSON values. If it is JSON lines, name it .jsonl") from None
        cut_off = error.msg.startswith("Unterminated") or _STUMP.fullmatch(error.doc, error.pos)
        problem = "is cut off" if cut_off and error.pos else "is not JSON"
        place = f"line {error.lineno:,}" if unit == "file" else f"character {error.pos + 1:,}"
        raise SwememError(f"the {unit} {problem} ({place}: {error.msg.removesuffix(' at')})") from None
