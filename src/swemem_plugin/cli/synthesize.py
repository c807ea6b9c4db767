from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated

import typer

from swemem_plugin import SwememError
from swemem_plugin.terminal import counted


class SynthesisMode(StrEnum):
    monitor = auto()
    background = auto()


def synthesize(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH", help="Runs recorded without the plugin.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the new files. Name it again to resume.")],
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The second model, as litellm names it.")] = None,
    api_base: Annotated[str | None, typer.Option(metavar="URL", help="Its server, if it is your own.")] = None,
    mode: Annotated[
        SynthesisMode | None,
        typer.Option(help="monitor (the default) writes compress calls; background, teacher summaries."),
    ] = None,
    budget: Annotated[int | None, typer.Option(metavar="TOKENS", help="By default 32768.")] = None,
    cost_limit: Annotated[float, typer.Option(metavar="DOLLARS", min=0, help="For this invocation.")] = 10.0,
    labels: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Evaluation results kept elsewhere. Repeatable.")
    ] = None,
    failed: Annotated[bool, typer.Option("--failed", help="Also take runs that are known to have failed.")] = False,
    config: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A harness config, whose swemem section is used.")
    ] = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Such as summarizer.concurrency=32.")
    ] = None,
) -> None:
    """Add a second model's compressions to recorded runs. It writes new files, to train on."""
    from rich.console import Console
    from rich.progress import Progress

    from swemem_plugin.memory.settings import Settings, layers
    from swemem_plugin.runs.dataset.answers import Account
    from swemem_plugin.runs.dataset.source import Source, Tally
    from swemem_plugin.runs.dataset.synthesis import DEFAULTS, Synthesis
    from swemem_plugin.runs.readers.rows import has_rows

    flags = {"mode": mode and mode.value, "budget": budget, "summarizer.model": model, "summarizer.api_base": api_base}
    files = [layers.swemem_section(layers.read_yaml(file)) for file in config or ()]
    settings = layers.load(Settings, [DEFAULTS, *files], layers.given(flags, assignments))
    if settings.mode not in list(SynthesisMode):
        raise SwememError(f"{settings.mode} mode has no second model: pass --mode monitor or --mode background.")
    if not settings.summarizer.model:
        raise SwememError("Name the second model with --model.")

    source, account, tally = Source(paths, labels or (), unlabelled=True), Account(cost_limit), Tally()
    job = Synthesis(paths, out, settings, account, tally)
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task("Runs", total=None if any(map(has_rows, source.files)) else len(source.files))
        for _ in job.run(source, failed_too=failed):
            progress.update(bar, completed=job.written + tally.left_out.total())
    tally.print(
        f"Wrote {counted(job.written, 'run')} with {counted(job.compressions, 'compression')} to {out}",
        f"Calls to {settings.summarizer.model}: {account.calls:,}, costing ${account.cost:.2f}",
    )
    if job.unfinished:
        raise SwememError(f"{counted(job.unfinished, 'run')} unfinished, as listed above. The same command resumes.")
    if not (job.written or job.written_before):
        raise SwememError("No run could be used, for the reasons above.")
