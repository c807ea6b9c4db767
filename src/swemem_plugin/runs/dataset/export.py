"""Training data in the shapes that other trainers read."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from swemem_plugin import SwememError
from swemem_plugin.memory.core.messages import Message, reasoning_of
from swemem_plugin.memory.core.text_calls import PARAMETERS
from swemem_plugin.runs.dataset.chat_template import UnfitRun, only_text
from swemem_plugin.runs.dataset.records import DataSettings, Record, records
from swemem_plugin.runs.dataset.segments import Segment
from swemem_plugin.runs.dataset.source import Source, Tally, is_validation
from swemem_plugin.runs.dataset.tokens import IGNORED, TokenRow, size_line, token_rows
from swemem_plugin.runs.dataset.writers import Row, encoded, row_writer
from swemem_plugin.runs.formats.building import tool_call
from swemem_plugin.terminal import counted, printable


@dataclass(frozen=True)
class Batch:
    """One record's rows, encoded for the file."""

    instance_id: str
    content: Any
    rows: int
    lengths: list[int]
    """Each token row's."""
    trained: int


@dataclass
class Output:
    """One file, and what went into it."""

    path: Path
    rows: int = 0
    tokens: int = 0
    trained: int = 0
    longest: int = 0
    instances: set[str] = field(default_factory=set)

    def add(self, batch: Batch) -> None:
        self.rows += batch.rows
        self.tokens += sum(batch.lengths)
        self.trained += batch.trained
        self.longest = max([self.longest, *batch.lengths])
        self.instances.add(batch.instance_id)

    def __str__(self) -> str:
        tokens = f"; {self.tokens:,} tokens, {self.trained:,} trained, longest row {self.longest:,}"
        rows = f"{counted(self.rows, 'row')} from {counted(len(self.instances), 'instance')}"
        return f"{self.path}: {rows}" + tokens * bool(self.tokens)


@dataclass(frozen=True)
class Export:
    format: str
    """openai, trl, skyrl or verl."""
    out: Path
    data: str = "sft"
    settings: DataSettings = field(default_factory=DataSettings)
    tokenizer: Any = None
    validation: float = 0.0
    seed: int = 0
    provenance: bool = False
    overwrite: bool = False

    def write(self, source: Source, tally: Tally, other_inputs: Sequence[Path] = ()) -> list[Output]:
        """The training file, and the validation file if one is asked for."""
        outputs = [Output(self.out)]
        held_out = self.out.with_suffix(f".validation{self.out.suffix}")
        if self.validation:
            outputs.append(Output(held_out))
        elif held_out.exists():
            tally.warn(f"{held_out} is from an earlier export, and its instances may now be in {self.out}.")
        with ExitStack() as files:
            inputs = [*source.inputs, *other_inputs]
            writers = [
                files.enter_context(row_writer(one.path, overwrite=self.overwrite, inputs=inputs)) for one in outputs
            ]
            # Stage 2 and GRPO weigh runs against each other, so only the others can be spread over processes.
            spread = self.data in ("sft", "summarizer")
            for batch in source.map(self._batches, tally) if spread else self._batches(source, tally):
                side = is_validation(batch.instance_id, self.validation, self.seed)
                writers[side](batch.content)
                outputs[side].add(batch)
            if not any(output.rows for output in outputs):
                raise SwememError("\n".join(["There is nothing to export.", *tally.lines(), *tally.warnings]))
        for output in outputs:
            if not output.rows:
                tally.warn(f"No instance fell into {output.path}. Change --validation or --seed.")
        return outputs

    def _batches(self, source: Source, tally: Tally) -> Iterator[Batch]:
        for record in records(self.data, source, self.settings, tally, self.seed):
            try:
                rows, tokenized = self._rows(record, tally)
            except UnfitRun as error:
                tally.left_out[f"because {error}"] += 1
                tally.masked["run left out"] += sum(len(segment.targets) for segment in record.segments)
                continue
            if rows:
                content = encoded([row | record.provenance for row in rows] if self.provenance else rows, self.out)
                lengths = [len(row.labels) for row in tokenized]
                trained = sum(lengths) - sum(row.labels.count(IGNORED) for row in tokenized)
                yield Batch(record.provenance["instance_id"], content, len(rows), lengths, trained)

    def _rows(self, record: Record, tally: Tally) -> tuple[list[Row], list[TokenRow]]:
        if any(map(_lacks_schemas, record.segments)):
            tally.warn("Some runs call tools whose schemas their files do not hold, so their rows lack them too.")
        if self.format == "openai":
            return [_message_row(segment, text_only=self.out.suffix == ".parquet") for segment in record.segments], []
        rows = token_rows(record.segments, self.tokenizer, tally.warn)
        if self.data == "grpo":
            print(printable(size_line(record.provenance["run"], record.segments, rows)))
        return [self._token_row(row, with_logprobs="advantage" in record.provenance) for row in rows], rows

    def _token_row(self, row: TokenRow, *, with_logprobs: bool) -> Row:
        columns: Row = {"input_ids": row.input_ids}
        if self.format == "trl":
            columns["labels"] = row.labels
        else:
            columns["loss_mask"] = [int(label != IGNORED) for label in row.labels]
        return columns | {"logprobs": row.logprobs} if with_logprobs else columns


def _lacks_schemas(segment: Segment) -> bool:
    has_only_ours = all(tool.get("function", tool).get("name") in PARAMETERS for tool in segment.tools)
    calls = (call for place in segment.targets for call in segment.messages[place].get("tool_calls") or ())
    return has_only_ours and any(call["function"]["name"] not in PARAMETERS for call in calls)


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
    optional = {"reasoning_content": reasoning_of(message), "tool_call_id": message.get("tool_call_id")}
    kept |= {key: value for key, value in optional.items() if value}
    if message.get("tool_calls"):
        kept["tool_calls"] = [
            tool_call(call.get("id"), call["function"]["name"], call["function"].get("arguments"))
            for call in message["tool_calls"]
        ]
    return kept
