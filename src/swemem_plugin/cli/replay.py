import json
from pathlib import Path
from typing import Annotated

import typer

from swemem_plugin import SwememError


def replay(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH", help="Trajectory files, or folders of them.")],
    budget: Annotated[int | None, typer.Option(metavar="TOKENS", help="By default 32768.")] = None,
    mode: Annotated[str | None, typer.Option(help="A mode, or a Policy's import path. By default digest.")] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="Use this model's prices. It is not called.")
    ] = None,
    summarizer: Annotated[
        str | None, typer.Option(metavar="NAME", help="The second model of background and monitor mode.")
    ] = None,
    api_base: Annotated[str | None, typer.Option(metavar="URL", help="Its server, if it is your own.")] = None,
    cost_limit: Annotated[float, typer.Option(metavar="DOLLARS", min=0, help="For the second model.")] = 10.0,
    config: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A harness config, whose swemem section is used.")
    ] = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Such as digest.share=0.2.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the results as JSON.")] = False,
) -> None:
    """Show what a mode would have saved on recorded runs."""
    from rich.console import Console
    from rich.progress import track

    from swemem_plugin.memory.providers.prices import Prices
    from swemem_plugin.memory.session.safety_net import ContextExhausted
    from swemem_plugin.memory.settings import Settings, layers
    from swemem_plugin.runs.readers import find_trajectories, read_runs
    from swemem_plugin.runs.replay import table
    from swemem_plugin.runs.replay.study import FULL, Study
    from swemem_plugin.terminal import printable

    flags = {"mode": mode, "budget": budget, "summarizer.model": summarizer, "summarizer.api_base": api_base}
    files = [layers.swemem_section(layers.read_yaml(file)) for file in config or ()]
    settings = layers.load(Settings, [{"mode": "digest"}, *files], layers.given(flags, assignments))
    has_second_model = settings.mode in ("background", "monitor")
    if has_second_model and not settings.summarizer.model:
        raise SwememError(f"{settings.mode} mode needs a second model: name it with --summarizer.")
    if summarizer and settings.mode in ("tool", "digest"):
        raise SwememError(f"{settings.mode} mode has no second model: pass --mode background or --mode monitor.")
    prices = Prices.of(model)
    if model and not prices.model:
        raise SwememError(f"litellm has no prices for {model!r}. Give the name as litellm lists it.")

    errors = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    skipped: list[str] = []

    def skip(cause: object) -> None:
        skipped.append(str(cause))
        errors.print(f"Skipped {printable(str(cause))}")

    study = Study(settings, prices)
    found = track(find_trajectories(paths), "Replaying", console=errors, transient=True, disable=not errors.is_terminal)
    for run in read_runs(found, skip):
        if study.second_model["dollars"] > cost_limit:
            skip(f"{run.path}: the second model has passed --cost-limit")
            continue
        try:
            study.add(run)
        except ContextExhausted as error:
            skip(f"{run.path}: {error}")
    if not study.scores[FULL].steps:
        cause = f"The last one skipped was {skipped[-1]}" if skipped else "Trajectories end in .traj or .json."
        raise SwememError(f"There is no run with a step to replay. {cause}")
    if has_second_model and study.first_incident and not study.second_model["calls"]:
        raise SwememError(f"The second model never answered. The first failure: {study.first_incident}")

    results = study.results() | {"skipped": skipped}
    if as_json:
        print(json.dumps(results, indent=2))
        return
    print(table.heading(results))
    Console(width=120).print(table.table(results))  # A narrower console would fold the policies' names.
    print(printable("\n".join(table.notes(results))))
