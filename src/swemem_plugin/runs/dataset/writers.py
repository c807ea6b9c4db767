"""Rows to JSONL or Parquet, as a stream."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from swemem_plugin import SwememError
from swemem_plugin.files import staged
from swemem_plugin.memory.core.markers import encodable
from swemem_plugin.runs.extras import require

Row = dict[str, Any]
Write = Callable[[Any], object]
"""It takes what `encoded` gives."""

_GROUP_BYTES = 8 * 2**20


@contextmanager
def row_writer(path: Path, *, overwrite: bool, inputs: Iterable[Path]) -> Iterator[Write]:
    """The file's ending chooses its type. It appears only if the block succeeds."""
    if path.suffix not in (".jsonl", ".parquet"):
        raise SwememError(f"{path} must end in .jsonl or .parquet.")
    opener = _jsonl if path.suffix == ".jsonl" else _parquet
    with staged(path, overwrite=overwrite, inputs=inputs) as scratch, opener(scratch) as write:
        yield write


def encoded(rows: list[Row], path: Path) -> Any:
    """Rows as bytes or as an Arrow table, ready for the file. It is the slow part of writing, so workers do it."""
    if path.suffix == ".jsonl":
        return "".join(compact_json(row) + "\n" for row in rows).encode()
    if "messages" in rows[0]:
        # Each tool has its own parameters, which no one column type holds.
        rows = [json.loads(compact_json(row)) | {"tools": compact_json(row.get("tools", []))} for row in rows]
    arrow = require("pyarrow")
    types = _column_types(arrow)
    return arrow.Table.from_pylist(rows, arrow.schema([(name, types[name]) for name in rows[0]]))


def compact_json(value: object) -> str:
    return encodable(json.dumps(value, ensure_ascii=False, separators=(",", ":")))


@contextmanager
def _jsonl(path: Path) -> Iterator[Write]:
    with path.open("wb") as file:
        yield file.write


@contextmanager
def _parquet(path: Path) -> Iterator[Write]:
    arrow, parquet = require("pyarrow"), require("pyarrow.parquet")
    tables: list[Any] = []
    writer, size = None, 0

    def flush() -> None:
        nonlocal writer, size
        table = arrow.concat_tables(tables) if tables else arrow.table({})
        writer = writer or parquet.ParquetWriter(path, table.schema, compression="zstd")
        writer.write_table(table)
        tables.clear()
        size = 0

    def write(table: Any) -> None:
        nonlocal size
        if size >= _GROUP_BYTES:
            flush()
        tables.append(table)
        size += table.nbytes

    try:
        yield write
        flush()
    finally:
        if writer:
            writer.close()


def _column_types(arrow: Any) -> dict[str, Any]:
    text = arrow.string()
    function = arrow.struct({"name": text, "arguments": text})
    call = arrow.struct({"id": text, "type": text, "function": function})
    message = dict.fromkeys(("role", "content", "reasoning_content", "tool_call_id"), text)
    return {
        "messages": arrow.list_(arrow.struct(message | {"tool_calls": arrow.list_(call), "weight": arrow.int8()})),
        "loss_mask": arrow.list_(arrow.int8()),
        "logprobs": arrow.list_(arrow.float32()),
        "retrofitted": arrow.bool_(),
        **dict.fromkeys(("input_ids", "labels"), arrow.list_(arrow.int32())),
        **dict.fromkeys(("tools", "instance_id", "run"), text),
        **dict.fromkeys(("reward", "advantage"), arrow.float64()),
    }
