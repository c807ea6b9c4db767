"""Which runs an evaluation file speaks for, going by where it lies.

A report speaks for the runs below its folder. One in a folder with no runs speaks for the folder of the same name:
reports/a/ for runs/a/. If there is none, it is a stray, and speaks for the runs around it that no other report covers.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from swemem_plugin.runs.label_files import Verdict

_REPORT_FOLDERS = {
    "reports",
    "results",
    "logs",
    "labels",
    "evaluation",
    "sb-cli-reports",
    "run_evaluation",
    "eval_outputs",
}

type Scope = tuple[str, ...]
"""Names that stand in a row in a run's path."""


@dataclass(frozen=True)
class Place:
    scope: Scope
    run_id: str
    """The evaluation's name, which settles a tie if a run's folder has it too."""
    within: Path
    """The runs that it speaks for are somewhere under this folder."""
    stray: Scope = ()
    """The folders that the file lies in, if no run's path has them all."""


class RunTree:
    """The folders that hold the given trajectories."""

    def __init__(self, files: Collection[Path]) -> None:
        self._folders = {folder for file in files for folder in file.parents}
        self._scopes = {scope for folder in self._folders for scope in scopes_of(folder)}
        self._places: dict[tuple[Path, Path, str, str], Place] = {}
        self._unnumbered = {_unnumbered(folder.name) for folder in self._folders}

    def place(self, root: Path, file: Path, verdict: Verdict) -> Place:
        """`root` is the folder in which the file was looked for."""
        key = root, file, verdict.trajectory, verdict.instance_id if verdict.instance_id in file.parts else ""
        if key not in self._places:
            self._places[key] = self._place(*key)
        return self._places[key]

    def _place(self, root: Path, file: Path, trajectory: str, instance_id: str) -> Place:
        folder, run_id, anywhere = file.parent, file.stem.replace("__", ".").rpartition(".")[2], Path(file.anchor)
        if trajectory:
            written = trajectory.replace("\\", "/")
            beside = (folder / written).resolve()
            return Place(
                (beside if beside.exists() or written.startswith("./") else Path(written)).parts, run_id, anywhere
            )
        if len(file.parents) > 4 and file.parents[3].name == "run_evaluation":  # Then come run id, model and instance.
            folder, run_id = file.parents[3], file.parents[2].name
        while folder not in self._folders and (folder.name in _REPORT_FOLDERS or folder.name == instance_id):
            folder = folder.parent
        if folder in self._folders:
            return Place(folder.parts, run_id, anywhere)
        if not folder.is_relative_to(root):
            return Place((), run_id, anywhere)
        around = next((one for one in folder.parents if one in self._folders and one.is_relative_to(root)), None)
        names = tuple(name for name in folder.relative_to(around or root).parts if name not in _REPORT_FOLDERS)
        if names in self._scopes or self._is_for_absent_runs(folder, names):
            return Place(names, run_id, around or anywhere)
        shared = max((scope for scope in scopes_of(Path(*names)) if scope in self._scopes), key=len)
        return Place(shared, run_id, around or anywhere, stray=names)

    def _is_for_absent_runs(self, folder: Path, names: Scope) -> bool:
        """As rollout-3 is beside rollout-1, or an output folder whose trajectories are gone."""
        siblings = (name for name in names if (name,) not in self._scopes and _unnumbered(name) in self._unnumbered)
        return any(siblings) or (folder / "preds.json").exists()


def scopes_of(path: Path) -> dict[Scope, int]:
    """Each stretch of the path, with how deep it ends."""
    parts = path.parts
    return {parts[start:end]: end for end in range(len(parts) + 1) for start in range(end)} | {(): 0}


def _unnumbered(name: str) -> str:
    return re.sub(r"\d+", "0", name)
