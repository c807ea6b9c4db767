"""The instances of a bench: rows of a SWE-bench data set, or local tasks."""

import json
import random
from collections import Counter
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from swemem_plugin import SwememError
from swemem_plugin.files import json_lines
from swemem_plugin.memory.settings import explain
from swemem_plugin.memory.settings.base import Strict
from swemem_plugin.memory.settings.layers import read_yaml
from swemem_plugin.runs.bench.config import BenchConfig, FolderName

INSTALL_BENCH = "`pip install '.[bench]'` in the plugin's clone"
LOCAL_TASKS = Path(__file__).with_name("tasks")
# swebench 5 needs columns that the older copies under princeton-nlp do not have.
SUBSETS = {
    "verified": "SWE-bench/SWE-bench_Verified",
    "lite": "SWE-bench/SWE-bench_Lite",
    "multilingual": "SWE-bench/SWE-bench_Multilingual",
    "full": "SWE-bench/SWE-bench",
}


def _inside_the_repository(path: str) -> str:
    parts = PurePosixPath(path).parts
    if not parts or path.startswith("/") or ".." in parts:
        raise ValueError("a path must stay inside the repository")
    return path


Files = dict[Annotated[str, AfterValidator(_inside_the_repository)], str]


class LocalTask(Strict):
    instance_id: FolderName
    problem_statement: str
    files: Files
    tests: Files
    """Hidden from the agent, and copied over its work before `command` runs."""
    command: str = "python -I -m unittest discover -s tests -t ."
    """The task is resolved if this succeeds."""

    def for_the_agent(self) -> dict[str, Any]:
        return self.model_dump(include={"instance_id", "problem_statement", "files"})


class DatasetRow(BaseModel):
    """The other columns are kept for `swebench`."""

    model_config = ConfigDict(extra="allow", frozen=True)

    instance_id: FolderName
    problem_statement: str
    base_commit: str
    image: str

    def for_the_agent(self) -> dict[str, Any]:
        return self.model_dump(include={"instance_id", "problem_statement", "base_commit"}) | {"image_name": self.image}


class GradableRow(DatasetRow):
    """What `swebench` reads without a default: a gap must show before any run is paid for."""

    repo: str
    version: str | float
    FAIL_TO_PASS: str | list[str]
    PASS_TO_PASS: str | list[str]
    eval_script: str
    log_parser: str
    eval_type: str


Instance = LocalTask | DatasetRow


def task_files(dataset: str) -> list[Path]:
    """Empty unless the data set is made of local tasks."""
    if dataset in SUBSETS:
        return []
    return sorted((LOCAL_TASKS if dataset == "local" else Path(dataset)).glob("*.y*ml"))


def load_instances(config: BenchConfig) -> list[Instance]:
    """Shuffled, filtered and sliced as both harnesses do it, so that a slice means the same instances."""
    kind: type[Instance] = DatasetRow if config.evaluation == "none" else GradableRow
    if files := task_files(config.dataset):
        kind, advice = LocalTask, ""
        rows = {str(file): {"instance_id": file.stem} | read_yaml(file) for file in files}
    else:
        advice = " A row needs the columns of swebench 5, as in SWE-bench/SWE-bench_Verified."
        rows = {f"{config.dataset}, row {n}": row for n, row in enumerate(_rows(config.dataset, config.split), 1)}
    instances: list[Instance] = []
    for place, row in rows.items():
        try:
            instances.append(kind.model_validate(row))
        except ValidationError as error:
            raise SwememError(f"{place}: {explain(error)}.{advice}") from None
    if twice := [name for name, count in Counter(one.instance_id for one in instances).items() if count > 1]:
        raise SwememError(f"{config.dataset} has {twice[0]} more than once.")

    if config.shuffle:
        instances.sort(key=lambda instance: instance.instance_id)
        random.Random(42).shuffle(instances)
    matching = [instance for instance in instances if config.filter.match(instance.instance_id)]
    chosen = matching[slice(*(int(bound) if bound else None for bound in config.slice.split(":")))]
    if not chosen:
        raise SwememError(f"The filter and the slice leave none of the {len(rows)} instances of {config.dataset}.")
    return chosen


def _rows(dataset: str, split: str) -> list[Any]:
    if dataset.lower().endswith((".json", ".jsonl")):
        try:
            text = Path(dataset).read_text(encoding="utf-8-sig")
            return list(json_lines(text) if dataset.lower().endswith(".jsonl") else json.loads(text))
        except (OSError, ValueError, TypeError, RecursionError) as error:
            raise SwememError(f"{dataset} cannot be read as UTF-8 JSON rows: {error}") from None
    try:
        import datasets

        return datasets.load_dataset(SUBSETS.get(dataset, dataset), split=split).to_list()
    except ImportError:
        raise SwememError(f"Loading a data set needs {INSTALL_BENCH}.") from None
    except (OSError, ValueError) as error:
        raise SwememError(f"The data set {dataset} does not load: {error}") from None
