from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer


def report(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH", help="Output folders, or trajectory files.")],
    labels: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Evaluation results kept elsewhere. Repeatable.")
    ] = None,
    baseline: Annotated[str | None, typer.Option(metavar="ARM", help="Set every other arm against this one.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with a record for each run.")] = False,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the report as one offline page.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite FILE.")] = False,
) -> None:
    """Compare arms. It gives resolve rates, a paired test, tokens, cost and compressions."""
    from rich.console import Console

    from swemem_plugin.runs.comparison.report import compare
    from swemem_plugin.runs.viewer.report_page import write_report_page
    from swemem_plugin.runs.viewer.report_text import print_report, report_json

    result = compare(paths, label_paths=labels or (), baseline=baseline)
    if html:
        write_report_page(result, html, overwrite=force, inputs=_files_read([*paths, *(labels or ())]))
        typer.echo(f"Wrote {html}", err=True)
    if as_json:
        typer.echo(report_json(result))
    else:
        print_report(result, Console(highlight=False))


def _files_read(paths: list[Path]) -> Iterator[Path]:
    """Runs, evaluation results and plans lie anywhere under the paths. Only a page is surely none of those."""
    yield from paths
    yield from (file for path in paths for file in path.rglob("*") if file.suffix != ".html")
