"""The four data sets that `swemem export` writes, in one shape."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from swemem_plugin.memory.settings.base import Strict
from swemem_plugin.memory.settings.second_model import SummarizerSettings
from swemem_plugin.runs.dataset.comem import ExampleSettings, comem_examples
from swemem_plugin.runs.dataset.curriculum import stage_two
from swemem_plugin.runs.dataset.grpo import rollouts
from swemem_plugin.runs.dataset.quality import Rules
from swemem_plugin.runs.dataset.segments import Segment, single_turn
from swemem_plugin.runs.dataset.sft import TrainingRun, sft_runs
from swemem_plugin.runs.dataset.source import Source, Tally


class DataSettings(Strict):
    rules: Rules = Rules()
    judge: SummarizerSettings = SummarizerSettings()
    examples: ExampleSettings = ExampleSettings()
    credit_masks: bool = True
    """False is plain GRPO."""


@dataclass(frozen=True)
class Record:
    """What one run, or one summary, gives to train on."""

    segments: list[Segment]
    provenance: dict[str, Any]


def records(data: str, source: Source, settings: DataSettings, tally: Tally, seed: int) -> Iterator[Record]:
    match data:
        case "sft":
            return map(_record, sft_runs(source, settings.rules, tally))
        case "stage2":
            return map(_record, stage_two(source, settings.rules, settings.judge, tally, seed=seed))
        case "grpo":
            return map(_record, rollouts(source, settings.rules, tally, credit_masks=settings.credit_masks))
    return (
        Record([single_turn(one.prompt, one.teacher)], {"instance_id": one.instance_id, "run": one.name})
        for one in comem_examples(source, settings.examples, tally, teachers_only=True)
        if one.teacher
    )


def _record(one: TrainingRun) -> Record:
    about = {"instance_id": one.instance_id, "run": one.name, "reward": one.reward}
    more = {"retrofitted": one.run.retrofitted} if one.advantage is None else {"advantage": one.advantage}
    return Record(one.segments, about | more)
