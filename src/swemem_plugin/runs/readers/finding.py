"""Which files under the given paths hold runs."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from swemem_plugin import SwememError
from swemem_plugin.runs.formats import FORMATS
from swemem_plugin.runs.formats.atif import trial_files, trial_folder
from swemem_plugin.runs.formats.building import stem_of
from swemem_plugin.runs.readers.rows import ROW_SUFFIXES, RUN_COLUMNS, is_hub_name, parquet_fields

type Paths = str | Path | Iterable[str | Path]

TRAJECTORY_ENDINGS = (".traj", ".traj.json")

_OPENING_BYTES = 4_096
_ROW_OPENING_BYTES = 4 * 2**20
"""A row may begin with a long patch."""
_EXPORTED = re.compile(r'"weight":[01]\}|"extra":\{"instance_id":')
_CALL_LOGS = "llm_completions"
"""OpenHands' folder of single requests, each of which looks like a run."""


def find_trajectories(paths: Paths) -> list[Path]:
    """The files and data sets named, and the trajectories under the folders named, each once."""
    found: dict[Path, Path] = {}
    for path in map(Path, [paths] if isinstance(paths, str | Path) else paths):
        if not path.exists() and not is_hub_name(path):
            raise SwememError(f"{path} does not exist.")
        for file in _trajectories_under(path) if path.is_dir() else [path]:
            found.setdefault(file.resolve(), file)
    # SWE-agent's retry agent saves each attempt twice: in attempt_N/, and in the file beside that folder.
    return [
        file
        for real, file in found.items()
        if not (re.fullmatch(r"attempt_\d+", real.parent.name) and real.parent.with_name(real.name) in found)
    ]


def input_files(paths: Paths) -> list[Path]:
    """Every file that the runs under `paths` are read from, which no output may replace."""
    return [file for trajectory in find_trajectories(paths) for file in (trajectory, *trial_files(trajectory))]


def output_folder(trajectory: Path) -> Path:
    """Where a harness was told to write: OUTPUT/ID/ID.traj, or Harbor's JOB/TRIAL/agent/trajectory.json."""
    if trial := trial_folder(trajectory):
        return trial.parent
    return trajectory.parents[1] if trajectory.parent.name == stem_of(trajectory) else trajectory.parent


def files_under(folder: Path) -> Iterator[Path]:
    """Less hidden folders, and less whatever else a Harbor trial saves, which repeats its trajectory and reward."""
    for place, folders, names in os.walk(folder):
        here = Path(place)
        if trial := _harbor_trial(here, folders, names):
            folders.clear()
            yield from trial
        else:
            folders[:] = [name for name in folders if not name.startswith(".") and name != _CALL_LOGS]
            yield from (here / name for name in names if not name.startswith("._") and (here / name).is_file())


def _harbor_trial(folder: Path, folders: list[str], names: list[str]) -> list[Path]:
    if "agent" in folders and (trajectory := folder / "agent" / "trajectory.json").is_file():
        return [trajectory]
    if "result.json" in names and "trial.log" in names:  # A task of several steps, or an agent that left nothing.
        return list(folder.glob("steps/*/agent/trajectory.json")) or [folder / "result.json"]
    return []


def _trajectories_under(folder: Path) -> list[Path]:
    """A data set most likely repeats the trajectories if it lies beside or above them, or if `export` wrote it."""
    files = sorted(files_under(folder))
    trajectories = list(filter(_is_trajectory, files))
    taken = {parent for file in trajectories for parent in file.parents}
    data_sets = (file for file in files if file.parent not in taken and _is_data_set(file))
    return sorted([*trajectories, *(file for file in data_sets if not (trajectories and _is_an_export(file)))])


def _is_trajectory(file: Path) -> bool:
    """Predictions, reports and configs end in `.json` too, so such a file is judged by how it opens."""
    if file.name.lower().endswith(TRAJECTORY_ENDINGS) or (file.name == "trajectory.json" and trial_folder(file)):
        return True
    if file.name == "output.jsonl":
        return not file.stat().st_size or _is_data_set(file)
    return file.suffix.lower() == ".json" and _opens_as_a_run(file, _OPENING_BYTES)


def _is_data_set(file: Path) -> bool:
    if file.suffix.lower() == ".parquet":
        return (fields := parquet_fields(file)) is None or not RUN_COLUMNS.isdisjoint(fields)
    return file.suffix.lower() in ROW_SUFFIXES and _opens_as_a_run(file, _ROW_OPENING_BYTES)


def _is_an_export(file: Path) -> bool:
    if file.suffix.lower() == ".parquet":
        return "weight" in (parquet_fields(file) or ())
    return bool(_EXPORTED.search(_opening(file, _ROW_OPENING_BYTES) or ""))


def _opens_as_a_run(file: Path, size: int) -> bool:
    text = _opening(file, size)
    return text is None or any(re.search(one.OPENING, text) for one in FORMATS)


def _opening(file: Path, size: int) -> str | None:
    """None if the file cannot be opened. It then counts as a run's, so that reading it names the cause."""
    try:
        with file.open("rb") as stream:
            opening = stream.read(size)
    except OSError:
        return None
    return opening.decode(json.detect_encoding(opening), errors="ignore")
