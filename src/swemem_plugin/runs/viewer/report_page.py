"""A comparison as a page."""

from collections.abc import Iterable
from pathlib import Path

from swemem_plugin.runs.comparison.report import Report
from swemem_plugin.runs.viewer.pages import write_page
from swemem_plugin.runs.viewer.report_runs import differences, listed_runs
from swemem_plugin.runs.viewer.report_tables import notes, tables, title


def write_report_page(report: Report, path: Path, *, overwrite: bool, inputs: Iterable[Path]) -> None:
    values = {
        "report": report,
        "title": title(report),
        "tables": tables(report),
        "notes": list(notes(report)),
        "differences": list(differences(report)),
        "runs": {arm.name: listed_runs(arm) for arm in report.arms},
    }
    write_page("report", values, path, overwrite=overwrite, inputs=inputs)
