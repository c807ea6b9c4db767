"""The rows of a data set as a stream: JSON lines, Parquet, or a data set on the Hugging Face Hub."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from swemem_plugin import SwememError
from swemem_plugin.runs.extras import require

ROW_SUFFIXES = (".jsonl", ".ndjson", ".parquet")
RUN_COLUMNS = {"messages", "history", "steps"}

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(:[\w.]+)?")
_BATCH_ROWS = 8
"""A row is a whole run, and may take megabytes."""


def is_hub_name(path: Path) -> bool:
    """OWNER/NAME or OWNER/NAME:SPLIT. What looks like a mistyped local path is not asked for."""
    is_local = path.parent.exists() or path.suffix.lower() in (*ROW_SUFFIXES, ".json", ".traj")
    return bool(_HUB_NAME.fullmatch(path.as_posix())) and not is_local


def has_rows(path: Path) -> bool:
    return path.suffix.lower() in ROW_SUFFIXES or is_hub_name(path)


def rows_of(path: Path, max_bytes: int) -> Iterator[tuple[int, bytes | dict[str, Any]]]:
    """Each row with its number, from 1. A JSON line is left unparsed, and is numbered as an editor would."""
    if path.suffix.lower() in (".jsonl", ".ndjson"):
        return _lines(path, max_bytes)
    return enumerate(_parquet(path) if path.suffix.lower() == ".parquet" else _hub(path.as_posix()), 1)


def parquet_fields(path: Path) -> set[str] | None:
    """The names of the columns and of the fields in them, or None if the file cannot be opened."""
    try:
        columns = require("pyarrow.parquet").read_metadata(path).schema
    except SwememError, OSError, ValueError:
        return None
    return {name for column in columns for name in column.path.split(".")}


def _lines(path: Path, max_bytes: int) -> Iterator[tuple[int, bytes]]:
    with path.open("rb") as stream:
        if not json.detect_encoding(stream.peek(4)).startswith("utf-8"):
            raise SwememError("the file is not UTF-8 text. Save it as UTF-8")
        for number, line in enumerate(iter(lambda: stream.readline(max_bytes), b""), 1):
            if len(line) == max_bytes:
                raise SwememError(f"line {number:,} is past the limit of {max_bytes / 1e6:,.0f} MB")
            if not line.isspace():
                yield number, line


def _parquet(path: Path) -> Iterator[dict[str, Any]]:
    # Without these two options, a whole row group is held at once.
    with require("pyarrow.parquet").ParquetFile(path, pre_buffer=False, buffer_size=2**20) as file:
        if RUN_COLUMNS.isdisjoint(file.schema_arrow.names):
            raise SwememError("the file has no messages column")
        for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
            yield from batch.to_pylist()


def _hub(name: str) -> Iterator[dict[str, Any]]:
    name, _, split = name.partition(":")
    datasets = require("datasets")
    try:
        splits = datasets.load_dataset(name, streaming=True)
    except Exception as error:  # The Hub's client and its HTTP library raise types of their own.
        raise SwememError(f"there is no such path, and no such data set could be opened: {error}") from None
    split = split or (next(iter(splits)) if len(splits) == 1 else "train")
    if split not in splits:
        raise SwememError(f"choose a split, as {name}:SPLIT. It has {', '.join(splits)}")
    try:
        yield from splits[split]
    except Exception as error:
        raise SwememError(f"the data set broke off: {error}") from None
