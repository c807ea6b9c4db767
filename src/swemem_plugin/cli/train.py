import os
from pathlib import Path
from typing import Annotated

import typer

from swemem_plugin import SwememError

app = typer.Typer(help="Train a model on saved runs.", no_args_is_help=True)


@app.command("summarizer", help="CoMem's summarizer: a warm start, then GRPO against a frozen agent.")
@app.command("grpo", help="Memory-aware GRPO on labelled rollouts of the model itself.")
@app.command("sft", help="SWE-MeM's two-stage curriculum, on passing runs.")
def train(
    context: typer.Context,
    paths: Annotated[list[Path], typer.Argument(metavar="PATH", help="Output folders, or trajectory files.")],
    model: Annotated[str, typer.Option(metavar="NAME", help="A Hugging Face name, or a model's or adapter's folder.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder, for the trained model.")],
    lora: Annotated[int | None, typer.Option(metavar="RANK", help="Train an adapter, not the full weights.")] = None,
    labels: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Evaluation results kept elsewhere. Repeatable.")
    ] = None,
    unlabelled: Annotated[bool, typer.Option("--unlabelled", help="Also take runs with no result.")] = False,
    judge: Annotated[
        str | None, typer.Option(metavar="NAME", help="For sft only: the litellm model that picks stage 2.")
    ] = None,
    agent: Annotated[
        str | None, typer.Option(metavar="NAME", help="For summarizer only: the frozen litellm model.")
    ] = None,
    api_base: Annotated[str | None, typer.Option(metavar="URL", help="The judge's or agent's own server.")] = None,
    chat_template: Annotated[Path | None, typer.Option(metavar="FILE", help="In place of the model's own.")] = None,
    max_steps: Annotated[int | None, typer.Option(metavar="N", help="The most optimizer steps in a stage.")] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="For the split, the order and new weights.")] = None,
    report_to: Annotated[
        list[str] | None, typer.Option(metavar="LOGGER", help="Such as wandb or tensorboard. Repeatable.")
    ] = None,
    config: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="YAML laid over the bundled config. Repeatable.")
    ] = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Such as trainer.warmup_steps=10.")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from DIR's last checkpoint, if any.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count tokens, estimate memory, and stop.")] = False,
) -> None:
    from swemem_plugin.memory.settings import layers
    from swemem_plugin.runs.dataset.source import Source
    from swemem_plugin.runs.train.settings import ComemSettings, GrpoSettings, SftSettings
    from swemem_plugin.terminal import printable

    kind = next(kind for kind in (SftSettings, GrpoSettings, ComemSettings) if kind.name == context.info_name)
    for flag, given, owner in (("--judge", judge, SftSettings), ("--agent", agent, ComemSettings)):
        if given and kind is not owner:
            raise SwememError(f"{flag} is for `swemem train {owner.name}` only.")
    flags = {"lora": lora, "chat_template": chat_template, "max_steps": max_steps, "seed": seed, "report_to": report_to}
    endpoints = {
        "judge.model": judge,
        "agent.model": agent,
        f"{'judge' if kind is SftSettings else 'agent'}.api_base": api_base,
    }
    settings = kind.load(config or (), layers.given(flags | endpoints, assignments))
    source = Source(paths, labels or (), unlabelled=unlabelled)
    # Rows differ in length, and torch's usual allocator would leave gaps that no later row fits.
    os.environ.setdefault("PYTORCH_ALLOC_CONF", "expandable_segments:True")
    try:  # After the checks above, since importing torch takes seconds.
        from swemem_plugin.runs.train import commands
        from swemem_plugin.runs.train.job import TrainingJob
    except ModuleNotFoundError as error:
        raise SwememError(f"Training needs {error.name}. In the plugin's clone: pip install '.[train]'") from None

    inputs = {"paths": [*map(str, paths)], "labels": [*map(str, labels or ())], "unlabelled": unlabelled}
    job = TrainingJob(
        model, out, settings, inputs, resume, dry_run, say=lambda line: print(printable(line), flush=True)
    )
    commands.train(job, source)
