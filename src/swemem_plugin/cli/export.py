from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated

import typer

from swemem_plugin import SwememError
from swemem_plugin.terminal import counted


class Format(StrEnum):
    openai = auto()
    trl = auto()
    skyrl = auto()
    verl = auto()
    atif = auto()


class Data(StrEnum):
    sft = auto()
    stage2 = auto()
    grpo = auto()
    summarizer = auto()


def export(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH", help="Output folders, trajectory files or data sets.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Ends in .jsonl or .parquet. For atif, also a new folder.")],
    format: Annotated[
        Format, typer.Option(help="Messages for openai, whole runs for atif, and otherwise token rows.")
    ] = Format.openai,
    data: Annotated[
        Data, typer.Option(help="Passing runs, the curriculum's second stage, GRPO's rollouts, or teacher summaries.")
    ] = Data.sft,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Whose tokenizer makes the token rows.")] = None,
    chat_template: Annotated[Path | None, typer.Option(metavar="FILE", help="In place of the model's own.")] = None,
    labels: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Evaluation results kept elsewhere. Repeatable.")
    ] = None,
    unlabelled: Annotated[bool, typer.Option("--unlabelled", help="Also take runs with no result.")] = False,
    judge: Annotated[str | None, typer.Option(metavar="NAME", help="The litellm model that judges stage2.")] = None,
    validation: Annotated[
        float, typer.Option(metavar="SHARE", min=0, max=0.9, help="Hold out this share of instances.")
    ] = 0.0,
    seed: Annotated[int, typer.Option(metavar="N", help="Decides the split, and stage2's other half.")] = 0,
    benchmark: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Warn of its instances: a file of ids, or a Hugging Face data set."),
    ] = None,
    provenance: Annotated[bool, typer.Option("--provenance", help="Add each row's instance, run and reward.")] = False,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Such as rules.max_reduction=0.8.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite FILE.")] = False,
) -> None:
    """Write training data. Every prompt in it is the one that the model saw."""
    from swemem_plugin.memory.settings import layers
    from swemem_plugin.runs.dataset.atif_export import export_atif
    from swemem_plugin.runs.dataset.contamination import Benchmark
    from swemem_plugin.runs.dataset.export import Export
    from swemem_plugin.runs.dataset.records import DataSettings
    from swemem_plugin.runs.dataset.source import Source, Tally
    from swemem_plugin.runs.dataset.tokens import load_tokenizer

    if format == Format.atif:
        if data != Data.sft or any([model, chat_template, judge, validation, benchmark, provenance, assignments]):
            raise SwememError("--format atif writes every run whole. It takes only --out, --labels and --force.")
        count = export_atif(Source(paths, labels or ()), out, tally := Tally(), overwrite=force)
        tally.print(f"Wrote {out}: {counted(count, 'run')}")
        return
    if format == Format.openai and (model or chat_template or data == Data.grpo):
        raise SwememError(
            "--model, --chat-template and --data grpo are for token rows: add --format trl, skyrl or verl."
        )
    if format != Format.openai and not model:
        raise SwememError(f"--format {format} writes token ids: name the model to train with --model.")
    if format == Format.verl and out.suffix != ".parquet":
        raise SwememError("verl reads Parquet: let --out end in .parquet.")
    settings = layers.load(DataSettings, [], layers.given({"judge.model": judge}, assignments))
    if (data == Data.stage2) != bool(settings.judge.model):
        raise SwememError("--data stage2 and --judge go together: a model's verdicts choose that stage's runs.")

    source, tally = Source(paths, labels or (), unlabelled=unlabelled), Tally()
    benchmarks = [Benchmark.load(name) for name in benchmark or ()]
    tokenizer = load_tokenizer(model, chat_template) if model else None
    job = Export(format, out, data, settings, tokenizer, validation, seed, provenance or data == Data.grpo, force)
    outputs = job.write(source, tally, [Path(name) for name in [chat_template, *(benchmark or ())] if name])
    for one in benchmarks:
        one.check(set().union(*(output.instances for output in outputs)), tally)
    tally.print(*(f"Wrote {output}" for output in outputs))
