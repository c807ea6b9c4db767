"""A whole run with no API key."""

import os
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from swemem_plugin import SwememError


def demo(
    model: Annotated[str | None, typer.Option(help="Run a live litellm model in place of the recording.")] = None,
    out: Annotated[Path | None, typer.Option(help="A new folder for the results. Default: a temporary one.")] = None,
    yolo: Annotated[bool, typer.Option("--yolo", help="Run a live model's commands without asking.")] = False,
) -> None:
    """A whole run with no API key, network or Docker."""
    if not find_spec("minisweagent"):
        raise SwememError("The demo needs mini-swe-agent: run `pip install '.[mini]'` in the clone.")
    if out and out.exists() and (out.is_file() or any(out.iterdir())):
        raise SwememError(f"{out} is not an empty folder.")
    os.environ["MSWEA_SILENT_STARTUP"] = "1"
    if not model:
        os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"  # Or litellm downloads its prices.
    from swemem_plugin.cli.demo import story

    out = out or Path(tempfile.mkdtemp(prefix="swemem-demo-"))
    if not (story.live(out, model, confirm=not yolo) if model else story.recorded(out)):
        raise typer.Exit(1)
