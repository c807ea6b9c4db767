"""Runs a trainer's stages in turn, each from the model that the one before it saved."""

import os
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import huggingface_hub.constants
import torch
from accelerate.utils import patch_environment, release_memory
from transformers import set_seed
from transformers.integrations import get_available_reporting_integrations

from swemem_plugin import SwememError
from swemem_plugin.runs.train.fitting import Fitter
from swemem_plugin.runs.train.models import load_model, row_limit, tile_mlps, tokenizer_of
from swemem_plugin.runs.train.output import ModelFolder
from swemem_plugin.runs.train.report import TrainingReport
from swemem_plugin.runs.train.settings import TrainSettings
from swemem_plugin.runs.train.stage import NoFinalCheckpoint, Stage, processes
from swemem_plugin.runs.train.tables import TableEntry, read_tables, write_tables

type Say = Callable[[str], None]
type Entries = Callable[[Any, Say], Iterable[TableEntry]]
"""Takes the tokenizer, and a way to tell the user what was passed over."""

_FREE_TO_CHANGE = {
    *("rows_per_pass", "gradient_checkpointing", "low_memory", "gpu_gib", "attention"),
    *("checkpoint_every", "report_to"),
}
"""A run that ran out of memory may be resumed with other values of these."""


@dataclass(frozen=True)
class TrainingJob:
    model: str
    out: Path
    settings: TrainSettings
    inputs: Mapping[str, Any] = field(default_factory=dict)
    """Where the data comes from, as JSON, for the report."""
    resume: bool = False
    dry_run: bool = False
    say: Say = print

    @property
    def plan(self) -> dict[str, Any]:
        settings = self.settings.model_dump(mode="json", exclude=_FREE_TO_CHANGE)
        return {"command": self.settings.name, "model": self.model, **self.inputs, **settings}


def run(job: TrainingJob, stages: Sequence[Stage], records: Entries) -> TrainingReport | None:
    """Every process calls this. The main one alone prepares the data, speaks, and returns the report."""
    huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True  # TRL would report each trainer that it builds.
    output, is_main = ModelFolder(job.out), processes().is_main_process
    for stage in stages:
        stage.check(job.settings, output.work / stage.name)
    if not job.dry_run:
        _check_machine(job.settings)
    report = _prepare(job, stages, records, output) if is_main else None
    processes().wait_for_everyone()
    if job.dry_run:
        return report
    report = report or output.load()
    processes().wait_for_everyone()

    if not report.finished:
        source, with_data = job.model, [stage for stage in stages if report.stages[stage.name].steps]
        for stage in with_data:
            if not (job.out / stage.name).exists():
                # By default these events would be written among the checkpoints, and removed with them.
                events = os.environ.get("TENSORBOARD_LOGGING_DIR", job.out / "tensorboard" / stage.name)
                with patch_environment(TENSORBOARD_LOGGING_DIR=events):
                    _train(job, stage, source, report, output)
                release_memory()
            source = str(job.out / stage.name)
        processes().wait_for_everyone()
        if is_main:
            output.publish(with_data[-1].name, report)
    if not is_main:
        return None
    for line in (*report.notes, *report.result_lines(), f"The model is in {job.out}."):
        job.say(line)
    return report


def _check_machine(settings: TrainSettings) -> None:
    if (gpus := torch.cuda.device_count()) > 1 and not processes().use_distributed:
        raise SwememError(
            f"One process cannot use {gpus} GPUs. Put `torchrun --nproc-per-node {gpus} --no-python` before the "
            "command, or choose one GPU with CUDA_VISIBLE_DEVICES=0."
        )
    installed = get_available_reporting_integrations()
    if missing := [logger for logger in settings.report_to if logger not in installed]:
        raise SwememError(
            f"report_to: no logger named {missing[0]} is installed. Found: {', '.join(installed) or 'none'}."
        )


def _prepare(job: TrainingJob, stages: Sequence[Stage], records: Entries, output: ModelFolder) -> TrainingReport:
    earlier = None if job.dry_run else output.earlier_run(job.plan, resume=job.resume)
    report = earlier or _new_run(job, stages, records, None if job.dry_run else output.work)
    for line in (*report.data_lines(), *report.notes):
        job.say(line)
    try:
        _check_stages(job, stages, report)
    except SwememError:
        if not (job.dry_run or earlier):  # The command can then be repeated with other settings.
            shutil.rmtree(output.work)
        raise
    if not job.dry_run:
        output.save(report)
    return report


def _check_stages(job: TrainingJob, stages: Sequence[Stage], report: TrainingReport) -> None:
    """Plans each stage's memory. Refuses a run that lacks data, or that would not fit."""
    with_data = [stage for stage in stages if report.stages[stage.name].steps]
    if not with_data or any(not stage.if_empty for stage in stages if stage not in with_data):
        raise SwememError("There is nothing to train on. The lines above say what was left out.")
    if report.finished:
        return
    fitter = Fitter(job.model, job.settings)
    for stage in with_data:
        counted = report.stages[stage.name]
        counted.memory, lines = fitter.plan(stage, counted)
        for line in lines:
            job.say(line)
    if not job.dry_run and not all(counted.memory.fits for counted in report.stages.values()):
        raise SwememError(
            "By the estimate above, training would run out of memory, so no weights were loaded. "
            "To try all the same, pass --set gpu_gib=N with more than the estimate, and --set low_memory=true."
        )


def _new_run(job: TrainingJob, stages: Sequence[Stage], records: Entries, folder: Path | None) -> TrainingReport:
    settings = job.settings
    found = records(tokenizer_of(job.model, settings), job.say)
    report = TrainingReport(plan=job.plan, row_limit=row_limit(job.model, settings))
    write_tables(found, {stage.name: stage.columns for stage in stages}, settings, report, folder)
    for stage in stages:
        counted = report.stages[stage.name]
        counted.steps, counted.figure = stage.steps(counted.train.records, settings), stage.figure
    empty = [stage for stage in stages if not report.stages[stage.name].steps]
    if all(stage.if_empty for stage in empty):
        report.notes += [str(stage.if_empty) for stage in empty]
    return report


def _train(job: TrainingJob, stage: Stage, source: str, report: TrainingReport, output: ModelFolder) -> None:
    counted, folder, is_main = report.stages[stage.name], output.work / stage.name, processes().is_main_process

    def warn(text: str) -> None:
        if is_main:
            job.say(text)
            report.notes.append(text)
            output.save(report)

    training, validation = read_tables(output.work, stage.name, report.held_out)
    # FSDP decides how the weights are loaded, so the arguments come first.
    args = stage.training_arguments(job.settings, counted, folder)
    checkpoint = output.checkpoint(stage.name)
    set_seed(job.settings.seed)
    model = load_model(source, job.settings, bf16=args.bf16, checkpoint=checkpoint)
    if counted.memory.low_memory:
        tile_mlps(model)
    trainer = stage.build(
        model=model,
        args=args,
        processing_class=tokenizer_of(source, job.settings),
        train_dataset=training,
        eval_dataset=validation or None,
        callbacks=[NoFinalCheckpoint()],
        warn=warn,
        memory=counted.memory,
    )
    trainer.train(resume_from_checkpoint=checkpoint)
    trainer.model.config.use_cache = True
    trainer.save_model(str(folder / "model"))
    if is_main:
        counted.history = trainer.state.log_history
        output.save(report)
        (folder / "model").rename(job.out / stage.name)
        for saved in folder.glob("checkpoint-*"):
            shutil.rmtree(saved)
    trainer.accelerator.wait_for_everyone()
