"""Fits each stage to the device before any weight is loaded, or says what to change."""

import math
import os
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import psutil
import torch

from swemem_plugin.runs.train.estimate import GIB, ModelShape, Workload
from swemem_plugin.runs.train.models import adapter_of, empty_model
from swemem_plugin.runs.train.report import MemoryPlan, StageReport
from swemem_plugin.runs.train.settings import TrainSettings
from swemem_plugin.runs.train.stage import Stage, has_bf16, processes

_RUNTIME_GIB = 1.5
"""What is taken besides tensors: the libraries, their workspaces and the allocator's gaps."""
_SPARE = 0.9
"""Speed is given up for memory once the estimate passes this share of the device, as the estimate may be low."""
_ROW_STEP = 1_024
_USUAL_RANK = 16


@dataclass(frozen=True)
class Device:
    name: str
    gib: float
    is_gpu: bool
    bf16: bool
    host_gib: float = math.inf
    """This process's share of the host's memory."""

    @classmethod
    def of(cls, settings: TrainSettings) -> Self:
        on_gpu, host_gib = torch.cuda.is_available(), psutil.virtual_memory().total / GIB
        if settings.gpu_gib:
            return cls("the GPU (gpu_gib)", settings.gpu_gib, is_gpu=True, bf16=has_bf16() or not on_gpu)
        if on_gpu:
            card, neighbours = processes().device, int(os.environ.get("LOCAL_WORLD_SIZE", 1))
            free, _ = torch.cuda.mem_get_info(card)  # A server may hold most of the card.
            name = torch.cuda.get_device_name(card)
            return cls(name, free / GIB, is_gpu=True, bf16=has_bf16(), host_gib=host_gib / neighbours)
        return cls("this machine, with no GPU,", host_gib, is_gpu=False, bf16=False)


class Fitter:
    def __init__(self, model: str, settings: TrainSettings) -> None:
        self._settings = settings
        self._device = Device.of(settings)
        adapter = adapter_of(model)
        self._lora = adapter.r if adapter else settings.lora
        adapted = tuple(adapter.target_modules) if adapter else settings.lora_modules
        self._shape = ModelShape.of(empty_model(model, settings), adapted)

    def plan(self, stage: Stage, counted: StageReport) -> tuple[MemoryPlan, list[str]]:
        """How to run the stage, and the lines that say so."""
        settings, device = self._settings, self._device
        is_sharded = os.environ.get("ACCELERATE_USE_FSDP", "").lower() == "true"
        asked = Workload(
            self._shape,
            row=max(counted.train.longest_row, counted.validation.longest_row),
            rows_per_pass=settings.rows_per_pass,
            lora=self._lora,
            checkpointing=settings.gradient_checkpointing,
            on_gpu=device.is_gpu,
            bf16=device.bf16,
            shards=processes().num_processes if is_sharded else 1,
            has_reference=stage.has_reference,
            summaries=stage.summaries,
        )
        load = self._tuned(asked)
        plan = MemoryPlan(
            estimate_gib=_needed(load), device_gib=device.gib, low_memory=load.low_memory, summaries=load.summaries
        )
        parts = [f"weights and optimizer {load.weights / GIB:.1f}"]
        parts += [f"a row of {load.row:,} tokens {load.activations / GIB:.1f}" + " with low_memory" * load.low_memory]
        if load.offloaded:
            parts += [f"{load.offloaded / GIB:.1f} more in host memory"]
        if load.summaries:
            parts += [f"summaries sampled {load.summaries} at once, with a cache of {load.cache / GIB:.1f} each"]
        lines = [
            f"{stage.name}, memory: about {plan.estimate_gib:.1f} GiB, and {device.name} has {device.gib:.1f}"
            f"{' free' * device.is_gpu} ({'; '.join(parts)})"
        ]
        if not plan.fits:
            if (offloaded := replace(load, low_memory=True).offloaded / GIB) > device.host_gib:
                lines += [f"low_memory would take {offloaded:.1f} GiB of the host's {device.host_gib:.1f} a process."]
            changes = [f"  {change}: about {_needed(other):.1f} GiB" for change, other in self._remedies(asked)]
            lines += ["That does not fit. " + ("Any of these would:" if changes else "Take a smaller model."), *changes]
            lines += [] if device.is_gpu else ["To plan for a GPU from here, give its size: --set gpu_gib=79."]
        return plan, lines

    def _tuned(self, load: Workload) -> Workload:
        """The fastest way to run it that leaves room to spare, or else the smallest."""
        choices = [bool(self._settings.low_memory)]
        if self._settings.low_memory is None and replace(load, low_memory=True).offloaded < self._device.host_gib * GIB:
            choices.append(True)
        ways = [
            replace(load, low_memory=low_memory, summaries=summaries)
            for summaries in range(load.summaries, 0, -1) or [0]
            for low_memory in choices
        ]
        return next((way for way in ways if _needed(way) <= _SPARE * self._device.gib), ways[-1])

    def _fits(self, load: Workload) -> bool:
        return _needed(self._tuned(load)) <= self._device.gib

    def _remedies(self, load: Workload) -> Iterator[tuple[str, Workload]]:
        """The changes that make it fit, each with the workload that results."""
        changes = {
            "--set rows_per_pass=1": replace(load, rows_per_pass=1),
            "--set gradient_checkpointing=true": replace(load, checkpointing=True),
            "--set attention=flash_attention_2 (or another kernel that the model has)": replace(
                load, shape=replace(load.shape, holds_scores=False, holds_mask=False)
            ),
            f"--lora {_USUAL_RANK}": replace(load, lora=min(load.lora or _USUAL_RANK, _USUAL_RANK)),
        }
        for gpus in (2**power for power in range(1, 9) if load.on_gpu):
            if self._fits(sharded := replace(load, shards=gpus)):
                changes[f"{gpus} GPUs, launched with the train/fsdp2 config"] = sharded
                break
        starts = {"": load} if load.lora else {"": load, f"--lora {_USUAL_RANK} ": replace(load, lora=_USUAL_RANK)}
        for flag, start in starts.items():
            if 0 < (row := self._longest_row(start)) < load.row:
                changes[f"{flag}--set max_row_tokens={row}, which leaves longer rows out"] = replace(start, row=row)
        yield from ((change, self._tuned(other)) for change, other in changes.items() if self._fits(other))
        if self._settings.low_memory is False and _needed(frugal := replace(load, low_memory=True)) <= self._device.gib:
            yield "--set low_memory=true", frugal

    def _longest_row(self, load: Workload) -> int:
        rows = range(_ROW_STEP, load.row + _ROW_STEP, _ROW_STEP)
        fitting = bisect_left(rows, True, key=lambda row: not self._fits(replace(load, row=row)))
        return fitting * _ROW_STEP


def _needed(load: Workload) -> float:
    return load.peak + _RUNTIME_GIB
