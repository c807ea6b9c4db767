"""Rows to JSONL or Parquet, as a stream."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from swemem_plugin import SwememError
from swemem_plugin.files import staged
from swemem_plugin.memory.core.markers import encodable
from swemem_plugin.runs.extras import require

Row = dict[str, Any]
Write = Callable[[Row], object]

_GROUP_BYTES = 8 * 2**20


@contextmanager
def row_writer(path: Path, *, overwrite: bool) -> Iterator[Write]:
    """The file's ending chooses its type. It appears only if the block succeeds."""
    if path.suffix not in (".jsonl", ".parquet"):
        raise SwememError(f"{path} must end in .jsonl or .parquet.")
    opener = _jsonl if path.suffix == ".jsonl" else _parquet
    with staged(path, overwrite=overwrite) as scratch, opener(scratch) as write:
        yield write


def _json(value: object) -> str:
    return encodable(json.dumps(value, ensure_ascii=False, separators=(",", ":")))


@contextmanager
def _jsonl(path: Path) -> Iterator[Write]:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        yield lambda row: file.write(_json(row) + "\n")


@contextmanager
def _parquet(path: Path) -> Iterator[Write]:
    arrow, parquet = require("pyarrow"), require("pyarrow.parquet")
    types = _column_types(arrow)
    tables: list[Any] = []
    writer = None

    def flush() -> None:
        nonlocal writer
        table = arrow.concat_tables(tables) if tables else arrow.table({})
        writer = writer or parquet.ParquetWriter(path, table.schema, compression="zstd")
        writer.write_table(table)
        tables.clear()

    def write(row: Row) -> None:
        if sum(table.nbytes for table in tables) >= _GROUP_BYTES:
            flush()
        if "messages" in row:
            # Each tool has its own parameters, which no one column type holds.
            row = json.loads(_json(row)) | {"tools": _json(row.get("tools", []))}
        tables.append(arrow.Table.from_pylist([row], arrow.schema([(name, types[name]) for name in row])))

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
