"""Supervised stages: TRL's trainer on rows that are tokenized and masked already."""

from typing import Any

from datasets import List, Value
from trl import SFTConfig, SFTTrainer

from swemem_plugin.runs.dataset.tokens import TokenRow
from swemem_plugin.runs.train.objective import trained_tokens
from swemem_plugin.runs.train.settings import SftSettings, StageSettings
from swemem_plugin.runs.train.stage import Stage
from swemem_plugin.runs.train.tables import TableEntry

ROW = {"input_ids": List(Value("int32")), "labels": List(Value("int32"))}


def sft_stages(settings: SftSettings) -> list[Stage]:
    cause = "no run was approved" if settings.judge.model else "its runs are chosen by a judge: name one with --judge"
    stages = [supervised_stage("stage1", settings.stage1)]
    if settings.stage2:
        if_empty = f"Training stops after stage 1. Stage 2 has no data, as {cause}."
        stages.append(supervised_stage("stage2", settings.stage2, if_empty))
    return stages


def supervised_stage(name: str, settings: StageSettings, if_empty: str | None = None) -> Stage:
    arguments = {
        "max_length": None,  # The default cuts every row at 1,024 tokens.
        "dataset_kwargs": {"skip_prepare_dataset": True},
        "pad_to_multiple_of": None,  # A padded row needs a mask of its length squared, and loses flash attention.
    }
    return Stage(name, settings, ROW, "eval_loss", _trainer, SFTConfig, arguments, settings.batch_size, if_empty)


def row_entry(stage: str, instance: str, source: str, row: TokenRow) -> TableEntry:
    columns = {"input_ids": row.input_ids, "labels": row.labels}
    return TableEntry(stage, instance, source, columns, [len(row.input_ids)], trained_tokens(row.labels))


def _trainer(warn: Any, memory: Any, **inputs: Any) -> SFTTrainer:
    return SFTTrainer(**inputs)
