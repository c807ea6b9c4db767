from pathlib import Path
from typing import Annotated

import typer

from swemem_plugin import SwememError


def report(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH", help="Output folders, trajectory files or data sets.")],
    labels: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Evaluation results kept elsewhere. Repeatable.")
    ] = None,
    baseline: Annotated[str | None, typer.Option(metavar="ARM", help="Set every other arm against this one.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with a record for each run.")] = False,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the report as one offline page.")
    ] = None,
    pages: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write each run's page here, and link it from FILE.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite earlier pages.")] = False,
) -> None:
    """Compare arms. It gives resolve rates, a paired test, tokens, cost and compressions."""
    from rich.console import Console

    from swemem_plugin.runs.comparison.report import compare
    from swemem_plugin.runs.viewer.report_page import write_report_page
    from swemem_plugin.runs.viewer.report_text import print_report, report_json

    if pages and not html:
        raise SwememError("--pages writes the pages that a report links to: add --html FILE.")
    result = compare(paths, label_paths=labels or (), baseline=baseline)
    if html:
        write_report_page(result, html, overwrite=force, run_pages=pages)
        typer.echo(f"Wrote {html}", err=True)
    if as_json:
        typer.echo(report_json(result))
    else:
        print_report(result, Console(highlight=False))
