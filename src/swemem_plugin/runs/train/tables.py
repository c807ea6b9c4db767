"""Training data as Arrow files: one process writes them in flat memory, and every process maps them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from datasets import Dataset, Features, Value
from datasets.arrow_writer import ArrowWriter

from swemem_plugin.runs.dataset.source import draw, is_validation
from swemem_plugin.runs.train.report import StageReport, TrainingReport
from swemem_plugin.runs.train.settings import TrainSettings

ENOUGH_INSTANCES = 10
"""With fewer, none is held out."""
_RECORDS_AT_ONCE = 16


@dataclass(frozen=True)
class TableEntry:
    """One line of a stage's table, trained whole or not at all: a row for SFT, a rollout for GRPO."""

    stage: str
    instance: str
    source: str
    columns: Mapping[str, Any]
    row_lengths: Sequence[int]
    trained_tokens: int


def write_tables(
    records: Iterable[TableEntry],
    columns: Mapping[str, Mapping[str, Any]],
    settings: TrainSettings,
    report: TrainingReport,
    folder: Path | None,
) -> None:
    """Count each stage's records into `report`, and write them unless `folder` is None. No row is ever cut."""
    report.stages = {stage: StageReport() for stage in columns}
    kept = []
    with ExitStack() as stack:
        writers = {stage: stack.enter_context(_writer(folder, stage, columns[stage])) for stage in columns if folder}
        for record in records:
            if (longest := max(record.row_lengths, default=0)) > report.row_limit:
                report.stages[record.stage].too_long.append((record.source, longest))
                continue
            kept.append(replace(record, columns={}))
            if folder:
                writers[record.stage].write({"instance": record.instance, **record.columns})
        for writer in writers.values():
            writer.finalize()

    held_out = _held_out({record.instance for record in kept}, settings.validation, settings.seed)
    report.held_out = sorted(held_out)
    for record in kept:
        stage = report.stages[record.stage]
        counts = stage.validation if record.instance in held_out else stage.train
        counts.records += 1
        counts.tokens += sum(record.row_lengths)
        counts.trained_tokens += record.trained_tokens
        counts.longest_row = max([counts.longest_row, *record.row_lengths])


def read_tables(folder: Path, stage: str, held_out: Collection[str]) -> tuple[Dataset, Dataset]:
    """A stage's training and validation records."""
    table = Dataset.from_file(str(folder / f"{stage}.arrow"))
    training: list[int] = []
    validation: list[int] = []
    for index, instance in enumerate(table.data["instance"].to_pylist()):
        (validation if instance in held_out else training).append(index)
    return table.select(training, keep_in_memory=True), table.select(validation, keep_in_memory=True)


def _writer(folder: Path, stage: str, columns: Mapping[str, Any]) -> ArrowWriter:
    folder.mkdir(parents=True, exist_ok=True)
    features = Features({"instance": Value("string"), **columns})
    return ArrowWriter(features=features, path=str(folder / f"{stage}.arrow"), writer_batch_size=_RECORDS_AT_ONCE)


def _held_out(instances: set[str], share: float, seed: int) -> set[str]:
    """The instances that `swemem export` would hold out, and at least one."""
    if not share or len(instances) < ENOUGH_INSTANCES:
        return set()
    first = min(instances, key=lambda instance: draw(instance, seed))
    return {first, *(instance for instance in instances if is_validation(instance, share, seed))}
