"""The trajectory formats, a file each. To add one, write its module and list it in `FORMATS`."""

from pathlib import Path
from typing import Any, Protocol

from swemem_plugin import SwememError
from swemem_plugin.runs.formats import atif, messages, mini, openhands, python, sweagent
from swemem_plugin.runs.formats.checks import check_run
from swemem_plugin.runs.run import Run


class TrajectoryFormat(Protocol):
    OPENING: str
    """A regular expression that finds something in such a file's first 4,096 bytes, which picks it out of a folder."""

    def read(self, path: Path, data: Any) -> list[Run] | None:
        """The runs in the parsed JSON of a file or a row, or None if it is of another format."""


FORMATS: list[TrajectoryFormat] = [python, atif, openhands, messages, mini, sweagent]
"""They are tried in this order."""


def runs_in(path: Path, data: Any) -> list[Run]:
    for trajectory_format in FORMATS:
        if runs := trajectory_format.read(path, data):
            return [check_run(run) for run in runs]
    if isinstance(data, list) and data and isinstance(data[0], dict) and "messages" in data[0]:
        raise SwememError("the file holds a list of runs. Save it as JSON lines, with a run on each")
    raise SwememError("not a trajectory in any known format")
