"""Training data in the shapes that other trainers read."""

import json
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from swemem_plugin import SwememError
from swemem_plugin.memory.core.messages import Message
from swemem_plugin.runs.dataset.records import Record
from swemem_plugin.runs.dataset.segments import Segment
from swemem_plugin.runs.dataset.source import Tally, is_validation
from swemem_plugin.runs.dataset.tokens import IGNORED, TokenRow, UnfitRun, only_text, token_rows
from swemem_plugin.runs.dataset.writers import Row, row_writer


@dataclass
class Output:
    """One file, and what went into it."""

    path: Path
    rows: int = 0
    tokens: int = 0
    trained: int = 0
    longest: int = 0
    instances: set[str] = field(default_factory=set)

    def count(self, row: TokenRow) -> None:
        self.tokens += len(row.labels)
        self.trained += len(row.labels) - row.labels.count(IGNORED)
        self.longest = max(self.longest, len(row.labels))

    def __str__(self) -> str:
        tokens = f"; {self.tokens:,} tokens, {self.trained:,} trained, longest row {self.longest:,}"
        return f"{self.path}: {self.rows:,} rows from {len(self.instances):,} instances" + tokens * bool(self.tokens)


@dataclass(frozen=True)
class Export:
    format: str
    """openai, trl, skyrl or verl."""
    out: Path
    tokenizer: Any = None
    validation: float = 0.0
    seed: int = 0
    provenance: bool = False
    overwrite: bool = False

    def write(self, records: Iterable[Record], tally: Tally) -> list[Output]:
        """The training file, and the validation file if one is asked for."""
        outputs = [Output(self.out)]
        held_out = self.out.with_suffix(f".validation{self.out.suffix}")
        if self.validation:
            outputs.append(Output(held_out))
        elif held_out.exists():
            tally.warn(f"{held_out} is from an earlier export, and its instances may now be in {self.out}.")
        with ExitStack() as files:
            writers = [files.enter_context(row_writer(one.path, overwrite=self.overwrite)) for one in outputs]
            for record in records:
                instance_id = record.provenance["instance_id"]
                side = is_validation(instance_id, self.validation, self.seed)
                try:
                    rows = self._rows(record, outputs[side], tally)
                except UnfitRun as error:
                    tally.left_out[f"because {error}"] += 1
                    tally.masked["run left out"] += sum(len(segment.targets) for segment in record.segments)
                    continue
                for row in rows:
                    writers[side](row | record.provenance if self.provenance else row)
                    outputs[side].rows += 1
                    outputs[side].instances.add(instance_id)
            if not any(output.rows for output in outputs):
                raise SwememError("\n".join(["There is nothing to export.", *tally.lines(), *tally.warnings]))
        for output in outputs:
            if not output.rows:
                tally.warn(f"No instance fell into {output.path}. Change --validation or --seed.")
        return outputs

    def _rows(self, record: Record, output: Output, tally: Tally) -> list[Row]:
        if self.format == "openai":
            return [_message_row(segment, text_only=self.out.suffix == ".parquet") for segment in record.segments]
        rows = token_rows(record.segments, self.tokenizer)
        if len(rows) > 4 * len(record.segments):
            tally.warn(
                "The chat template rewrites earlier turns, so replies need rows of their own, at many times the "
                "tokens. If the model is served with a template that does not, name it with --chat-template."
            )
        for row in rows:
            output.count(row)
        return [self._token_row(row, with_logprobs="advantage" in record.provenance) for row in rows]

    def _token_row(self, row: TokenRow, *, with_logprobs: bool) -> Row:
        columns: Row = {"input_ids": row.input_ids}
        if self.format == "trl":
            columns["labels"] = row.labels
        else:
            columns["loss_mask"] = [int(label != IGNORED) for label in row.labels]
        return columns | {"logprobs": row.logprobs} if with_logprobs else columns


def _message_row(segment: Segment, *, text_only: bool) -> Row:
    messages = [_standard(message) for message in segment.messages]
    for place, message in enumerate(messages):
        if message["role"] == "assistant":
            message["weight"] = int(place in segment.targets)
        if text_only and isinstance(message["content"], list):
            message["content"] = only_text(message)
    return {"messages": messages, "tools": segment.tools} if segment.tools else {"messages": messages}


def _standard(message: Message) -> Message:
    """Less each provider's own fields, such as signatures, which mean nothing to a trainer."""
    kept = {"role": message["role"], "content": message.get("content")}
    kept |= {key: message[key] for key in ("reasoning_content", "tool_call_id") if message.get(key)}
    if message.get("tool_calls"):
        kept["tool_calls"] = [_standard_call(call) for call in message["tool_calls"]]
    return kept


def _standard_call(call: dict[str, Any]) -> dict[str, Any]:
    arguments = call["function"].get("arguments") or {}
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    return {"id": call.get("id"), "type": "function", "function": {"name": call["function"]["name"], "arguments": text}}
