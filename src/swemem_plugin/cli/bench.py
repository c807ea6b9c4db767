from pathlib import Path
from typing import Annotated

import typer


def bench(
    config: Annotated[
        str, typer.Argument(help="A YAML file, or a bundled config such as bench/local.")
    ] = "bench/verified",
    *,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where runs go. Name it again to resume.")],
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The agent's model, as litellm names it.")] = None,
    api_base: Annotated[str | None, typer.Option(metavar="URL", help="Its server, if it is your own.")] = None,
    harness: Annotated[str | None, typer.Option(metavar="mini|sweagent")] = None,
    python: Annotated[str | None, typer.Option(metavar="PATH", help="The Python that holds the harness.")] = None,
    arms: Annotated[str | None, typer.Option(metavar="A,B", help="Arms of the config, or ready ones.")] = None,
    slice_: Annotated[str | None, typer.Option("--slice", metavar="START:STOP", help="Which instances.")] = None,
    rollouts: Annotated[int | None, typer.Option(metavar="N", help="Runs of each instance in each arm.")] = None,
    workers: Annotated[int | None, typer.Option(metavar="N", help="Instances at a time.")] = None,
    cost_limit: Annotated[float | None, typer.Option(metavar="DOLLARS", help="For all of DIR.")] = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Such as swemem.budget=32768.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check everything, and run nothing.")] = False,
    accept_faults: Annotated[
        bool,
        typer.Option("--accept-faults", help="Succeed without the runs that API or container errors keep ending."),
    ] = False,
) -> None:
    """Run and grade arms on SWE-bench, a training set or local tasks. Flags win over the config."""
    import shlex

    from rich.console import Console

    from swemem_plugin.memory.settings.layers import given
    from swemem_plugin.runs.bench.config import parse_config, read_config
    from swemem_plugin.runs.bench.driver import Bench

    flags = {
        "model.model": model,
        "model.api_base": api_base,
        "harness": harness,
        "python": python,
        "slice": slice_,
        "rollouts": rollouts,
        "workers": workers,
        "cost_limit": cost_limit,
    }
    parsed = parse_config(read_config(config), given(flags, assignments), (arms or "").replace(",", " ").split())
    planned = Bench(parsed, out, Console(highlight=False), accept_faults)
    if dry_run:
        planned.dry_run()
        return
    is_complete = planned.run()
    typer.echo(f"Compare the arms: swemem report {shlex.quote(str(out))}")
    raise typer.Exit(0 if is_complete else 1)
