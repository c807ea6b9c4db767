"""A comparison as a page."""

import hashlib
import os
import re
from functools import partial
from pathlib import Path
from urllib.parse import quote

from swemem_plugin.runs.comparison.report import Report
from swemem_plugin.runs.comparison.trials import Trial, submitted
from swemem_plugin.runs.readers import map_attempts
from swemem_plugin.runs.run import Run
from swemem_plugin.runs.viewer.pages import write_page
from swemem_plugin.runs.viewer.report_runs import differences, listed_runs
from swemem_plugin.runs.viewer.report_tables import notes, tables, title
from swemem_plugin.runs.viewer.run_page import write_run_page


def write_report_page(report: Report, path: Path, *, overwrite: bool = False, run_pages: Path | None = None) -> None:
    """With `run_pages`, each run gets a page in that folder, and the report links to it."""

    def link(trial: Trial) -> str | None:
        return quote(os.path.relpath(run_pages / _page_name(trial), path.parent)) if run_pages else None

    values = {
        "report": report,
        "title": title(report),
        "tables": tables(report),
        "notes": list(notes(report)),
        "differences": list(differences(report)),
        "runs": {arm.name: listed_runs(arm) for arm in report.arms},
        "has_pages": bool(run_pages),
        "link": link,
    }
    write_page("report", values, path, overwrite=overwrite, inputs=report.inputs)
    if run_pages:
        trials = [trial for arm in report.arms for trial in arm.trials]
        # Found once, since comparing every page with every input is quadratic.
        targets = {(run_pages / _page_name(trial)).resolve() for trial in trials}
        at_risk = [file for file in report.inputs if file.resolve() in targets]
        write, files = partial(_write_one, run_pages, overwrite, at_risk), dict.fromkeys(one.path for one in trials)
        # The report has already named the rows that cannot be read.
        list(map_attempts(write, list(files), on_error=lambda error: None))


def _write_one(folder: Path, overwrite: bool, inputs: list[Path], attempts: list[Run]) -> None:
    run = submitted(attempts)
    write_run_page(run, folder / _page_name(run), overwrite=overwrite, inputs=inputs)


def _page_name(run: Run | Trial) -> str:
    """The instance, and a hash that tells its arms and rollouts apart."""
    source = hashlib.sha256(os.fsencode(f"{run.path.resolve()}#{run.row}")).hexdigest()[:12]
    return f"{re.sub(r'[^\w-]', '-', run.instance_id, flags=re.ASCII)[:80]}.{source}.html"
