from pathlib import Path
from typing import Annotated

import typer

from swemem_plugin import SwememError


def show(
    trajectory: Annotated[
        Path, typer.Argument(metavar="TRAJ", help="A saved run, or a folder or data set that holds it.")
    ],
    which: Annotated[
        str | None,
        typer.Option("--run", metavar="RUN", help="One of several runs: its instance id, or its row, from 1."),
    ] = None,
    step: Annotated[int | None, typer.Option(metavar="N", help="Print the prompt whose reply became step N.")] = None,
    call: Annotated[
        int | None, typer.Option(metavar="N", help="Print the prompt of model call N: compress turns count too.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print that prompt as JSON: messages and tools.")] = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the run as one offline page.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite FILE.")] = False,
    attempt: Annotated[
        int | None, typer.Option(metavar="N", help="A retry attempt, from 0. By default, the one submitted.")
    ] = None,
) -> None:
    """Show what the model saw. It gives an overview of a run, one prompt, or a page with all of them."""
    from rich.console import Console

    from swemem_plugin.runs.readers import input_files, pick_run
    from swemem_plugin.runs.viewer import run_text
    from swemem_plugin.runs.viewer.run_page import write_run_page
    from swemem_plugin.runs.viewer.selection import choose_attempt, choose_request
    from swemem_plugin.runs.viewer.timeline import Timeline

    if sum(option is not None for option in (step, call, html)) > 1:
        raise SwememError("Give only one of --step, --call and --html.")
    one_prompt = step is not None or call is not None
    if as_json and not one_prompt:
        raise SwememError("--json prints one prompt: add --step N or --call N.")
    attempts = pick_run(trajectory, which)
    run = choose_attempt(attempts, attempt)
    if len(attempts) > 1:
        typer.echo(f"Attempt {run.attempt} of 0 to {len(attempts) - 1}; --attempt N shows another.", err=True)
    if html:
        write_run_page(run, html, overwrite=force, inputs=input_files([trajectory]))
        typer.echo(f"Wrote {html}")
    elif one_prompt:
        choice = choose_request(run, step=step, call=call)
        typer.echo((run_text.prompt_json if as_json else run_text.prompt_text)(choice.request))
        typer.echo(run_text.describe_request(run, choice), err=True)
    else:
        run_text.print_overview(Timeline(run), Console(highlight=False))
