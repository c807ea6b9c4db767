"""The instances of a bench: rows of a data set, or local tasks."""

import json
import random
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

from pydantic import AfterValidator, ValidationError

from swemem_plugin import SwememError
from swemem_plugin.files import json_lines
from swemem_plugin.memory.settings import explain
from swemem_plugin.memory.settings.base import Strict
from swemem_plugin.memory.settings.layers import read_yaml
from swemem_plugin.runs.bench.config import DATASETS, BenchConfig, FolderName
from swemem_plugin.runs.bench.rows import DatasetRow, Maker, cannot_run, kind_of

INSTALL_BENCH = "`pip install '.[bench]'` in the plugin's clone"
LOCAL_TASKS = Path(__file__).with_name("tasks")


def _inside_the_repository(path: str) -> str:
    parts = PurePosixPath(path).parts
    if not parts or path.startswith("/") or ".." in parts:
        raise ValueError("a path must stay inside the repository")
    return path


Files = dict[Annotated[str, AfterValidator(_inside_the_repository)], str]


class LocalTask(Strict):
    """A repository small enough to be written out in a YAML file."""

    instance_id: FolderName
    problem_statement: str
    files: Files
    tests: Files
    """Hidden from the agent, and copied over its work before `command` runs."""
    command: str = "python -I -m unittest discover -s tests -t ."
    """The task is resolved if this succeeds."""

    def for_the_agent(self) -> dict[str, Any]:
        return self.model_dump(include={"instance_id", "problem_statement", "files"})


Instance = LocalTask | DatasetRow


def task_files(dataset: str) -> list[Path]:
    """Empty unless the data set is made of local tasks."""
    if dataset in DATASETS:
        return []
    return sorted((LOCAL_TASKS if dataset == "local" else Path(dataset)).glob("[!.]*.y*ml", case_sensitive=False))


def maker_named(dataset: str) -> Maker | None:
    """Whose rules grade a data set, as far as that shows without a download. Local tasks have none."""
    if task_files(dataset):
        return None
    if dataset.lower().endswith((".json", ".jsonl", ".parquet")):
        return kind_of(next(iter(_rows(dataset, "")), {}), graded=True).maker
    makers: list[Maker] = ["smith", "gym", "rebench"]
    return next((maker for maker in makers if maker in dataset.lower()), "swebench")


def load_instances(config: BenchConfig, note: Callable[[str], None] = lambda text: None) -> list[Instance]:
    """Shuffled, filtered and sliced as both harnesses do it, so that a slice means the same instances."""
    files = task_files(config.dataset)
    rows = [{"instance_id": file.stem} | read_yaml(file) for file in files] or _rows(config.dataset, config.split)
    heads = _heads(rows)
    numbers = [number for number, head in enumerate(heads) if not cannot_run(head)]
    if len(numbers) < len(rows):
        note(f"{len(rows) - len(numbers):,} of the {len(rows):,} rows lack a problem or an image, and are left out.")
    ids = {number: str(heads[number].get("instance_id", f"row {number}")) for number in numbers}
    if twice := [name for name, count in Counter(ids.values()).items() if count > 1]:
        raise SwememError(f"{config.dataset} has {twice[0]} more than once.")

    if config.shuffle:
        numbers.sort(key=ids.__getitem__)
        random.Random(42).shuffle(numbers)
    matching = [number for number in numbers if config.filter.match(ids[number])]
    chosen = matching[slice(*(int(bound) if bound else None for bound in config.slice.split(":")))]
    if not chosen:
        raise SwememError(f"The filter and the slice leave none of the {len(rows)} instances of {config.dataset}.")

    kind = None if files else kind_of(rows[chosen[0]], graded=config.evaluation != "none")
    instances: list[Instance] = []
    for number in chosen:
        try:
            instances.append((kind or LocalTask).model_validate(rows[number]))
        except ValidationError as error:
            if kind is None:
                raise SwememError(f"{files[number]}: {explain(error)}.") from None
            raise SwememError(
                f"{config.dataset}, row {number + 1}: {explain(error)}. A row needs the columns of {kind.columns_of}."
            ) from None
    return instances


def _heads(rows: Any) -> list[dict[str, Any]]:
    """Enough of each row to choose among them. SWE-smith's lists of tests come to gigabytes."""
    if isinstance(rows, list):
        return rows
    return rows.remove_columns([name for name in rows.column_names if name.endswith("_TO_PASS")]).to_list()


def _rows(dataset: str, split: str) -> Sequence[dict[str, Any]]:
    if dataset.lower().endswith((".json", ".jsonl")):
        try:
            text = Path(dataset).read_text(encoding="utf-8-sig")
            # The datasets library writes one row a line, whatever the file's name.
            rows = json.loads(text) if text.lstrip().startswith("[") else list(json_lines(text))
        except (OSError, ValueError, RecursionError) as error:
            raise SwememError(f"{dataset} cannot be read as UTF-8 JSON rows: {error}") from None
        if not all(isinstance(row, dict) for row in rows):
            raise SwememError(f"{dataset} must hold a list of objects, or one object a line.")
        return rows
    try:
        import datasets

        if dataset.lower().endswith(".parquet"):
            return datasets.Dataset.from_parquet(dataset)
        return datasets.load_dataset(DATASETS.get(dataset, dataset), split=split)
    except ImportError:
        raise SwememError(f"Loading a data set needs {INSTALL_BENCH}.") from None
    except (OSError, ValueError) as error:
        raise SwememError(f"The data set {dataset} does not load: {error}") from None
