"""`swemem doctor`: what is installed, and whether a config would run."""

import sys
from typing import Annotated

import typer

from swemem_plugin import SwememError

_STYLES = {"ok": "green", "note": "yellow", "fail": "bold red"}


def doctor(
    configs: Annotated[
        list[str] | None,
        typer.Argument(metavar="CONFIG", help="A harness's or a bench's config files, or bundled names, in order."),
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The agent's model, if no config names it.")] = None,
    api_base: Annotated[str | None, typer.Option(metavar="URL", help="Its server, if it is your own.")] = None,
    python: Annotated[str | None, typer.Option(metavar="PATH", help="The Python that holds the harness.")] = None,
) -> None:
    """Check the install, Docker, a config and its models. Each model gets a small request."""
    from rich.console import Console
    from rich.text import Text

    from swemem_plugin.cli.doctor.checks import examine
    from swemem_plugin.memory.settings.layers import given
    from swemem_plugin.terminal import printable

    if (model or api_base) and not configs:
        raise SwememError("Name a config to check the model with, such as mini/tool or sweagent/tool.")
    console, failed = Console(highlight=False, soft_wrap=True), False
    flags = given({"model.model": model, "model.api_base": api_base, "python": python}, None)
    for finding in examine(configs or [], flags, python or sys.executable):
        line = printable(f"  {finding.subject:14}  {finding.text}")
        console.print(Text.assemble((f"{finding.level:4}", _STYLES[finding.level]), line))
        failed |= finding.level == "fail"
    raise typer.Exit(failed)
