"""Finding and opening the trajectory files of every format."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from swemem_plugin import SwememError
from swemem_plugin.memory.settings import explain
from swemem_plugin.runs.formats import FORMATS, runs_in
from swemem_plugin.runs.formats.checks import TOO_DEEP
from swemem_plugin.runs.run import Run

MAX_FILE_BYTES = 1_000_000_000
"""Reading takes about twice a file's size in memory."""

_SUFFIXES = (".traj", ".traj.json")
_STUMP = re.compile(r"[\w.+\\-]{0,6}\s*")
_OPENING_BYTES = 4_096


class UnreadableRun(SwememError):
    """A file that holds no usable run. The message names it and the cause."""


def find_trajectories(paths: Iterable[Path]) -> list[Path]:
    """The files named, and the trajectories under the folders named, each once."""
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise SwememError(f"{path} does not exist.")
        for file in sorted(filter(_is_trajectory, path.rglob("*"))) if path.is_dir() else [path]:
            found.setdefault(file.resolve(), file)
    # SWE-agent's retry agent saves each attempt twice: in attempt_N/, and in the file beside that folder.
    return [
        file
        for real, file in found.items()
        if not (re.fullmatch(r"attempt_\d+", real.parent.name) and real.parent.with_name(real.name) in found)
    ]


def _is_trajectory(file: Path) -> bool:
    """Predictions, reports and configs end in `.json` too, so such a file is judged by how it opens."""
    if not file.is_file() or not file.name.endswith((*_SUFFIXES, ".json")):
        return False
    if file.name.endswith(_SUFFIXES):
        return True
    try:
        with file.open("rb") as stream:
            opening = stream.read(_OPENING_BYTES)
    except OSError:
        return True  # Reading it will name the cause.
    text = opening.decode(json.detect_encoding(opening), errors="ignore")
    return any(re.search(one.OPENING, text) for one in FORMATS)


def read_runs(
    paths: str | Path | Iterable[str | Path], on_error: Callable[[UnreadableRun], object] | None = None
) -> Iterator[Run]:
    """The runs in one or several files or folders. A bad file raises, or goes to `on_error` while the rest are read."""
    for file in find_trajectories(map(Path, [paths] if isinstance(paths, str | Path) else paths)):
        try:
            yield from read_file(file)
        except UnreadableRun as error:
            if on_error is None:
                raise
            on_error(error)


def read_file(path: Path) -> list[Run]:
    """One run, or one for each attempt of SWE-agent's retry agent. A journal is checked against its history."""
    try:
        return runs_in(path, _load(path))
    except SwememError as error:
        cause = str(error)
    except OSError as error:
        cause = error.strerror or str(error)
    except MemoryError:
        cause = "there is not enough memory to read the file"
    except RecursionError:
        cause = TOO_DEEP
    except ValidationError as error:
        cause = f"the trajectory is damaged: {explain(error).partition('; ')[0]}"
    except KeyError as error:
        cause = f"the trajectory is damaged: the field {error} is missing"
    except (ValueError, IndexError, TypeError, AttributeError, OverflowError) as error:
        cause = f"the trajectory is damaged: a field has the wrong form ({error})"
    raise UnreadableRun(f"{path}: {cause}")


def _without_prompt(fields: dict[str, Any]) -> dict[str, Any]:
    """SWE-agent saves the whole prompt again with each step, which is nearly all of a large file."""
    if "observation" in fields and "thought" in fields:
        fields.pop("query", None)
        fields.pop("messages", None)
    return fields


def _load(path: Path) -> Any:
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise SwememError(f"the file has {size / 1e6:,.0f} MB, and the limit is {MAX_FILE_BYTES / 1e6:,.0f} MB")
    with path.open("rb") as stream:
        content = stream.read(size or MAX_FILE_BYTES)  # A pipe has no size.
    if not content or content.isspace():
        raise SwememError("the file is empty")
    try:
        return json.loads(content, object_hook=_without_prompt)
    except UnicodeDecodeError as error:
        raise SwememError(f"the file is not {error.encoding} text (byte {error.start:,})") from None
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" and path.suffix == ".jsonl":
            raise SwememError("the file holds JSON lines, as an export does. Name the runs themselves") from None
        cut_off = error.msg.startswith("Unterminated") or _STUMP.fullmatch(error.doc, error.pos)
        problem = "is cut off" if cut_off and error.pos else "is not JSON"
        raise SwememError(f"the file {problem} (line {error.lineno:,}: {error.msg.removesuffix(' at')})") from None
