"""The rows of SWE-bench and of the training sets made in its image, each with the columns that its makers publish."""

import shlex
from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Json

from swemem_plugin.runs.bench.config import FolderName

Maker = Literal["swebench", "smith", "gym", "rebench"]
Tests = Json[list[str]] | list[str]

_GYM_REPOSITORIES = {
    *("bokeh/bokeh", "conan-io/conan", "dask/dask", "facebookresearch/hydra", "getmoto/moto", "iterative/dvc"),
    *("modin-project/modin", "pandas-dev/pandas", "project-monai/monai", "pydantic/pydantic", "python/mypy"),
}


class DatasetRow(BaseModel):
    """A task in an image. A column that its grader reads is required, so that a gap shows before a run is paid for."""

    model_config = ConfigDict(extra="allow", frozen=True, coerce_numbers_to_str=True)
    maker: ClassVar[Maker] = "swebench"
    columns_of: ClassVar[str] = (
        "swebench 5, as in SWE-bench/SWE-bench_Verified, or of SWE-smith, SWE-Gym or SWE-rebench"
    )

    instance_id: FolderName
    problem_statement: str

    def for_the_agent(self) -> dict[str, Any]:
        """No tests and no solution: mini-swe-agent offers every key to its start-up command."""
        return self.model_dump(include={"instance_id", "problem_statement", "repo", "base_commit"}) | self._start()

    def _start(self) -> dict[str, str]:
        """The image, and how to reach the task's commit in it if it is not there already."""
        raise NotImplementedError


class UngradedRow(DatasetRow):
    """Enough to run an agent on."""

    base_commit: str
    image: str

    def _start(self) -> dict[str, str]:
        return {"image_name": self.image}


class TestedRow(DatasetRow):
    repo: str
    FAIL_TO_PASS: Tests
    PASS_TO_PASS: Tests


class SwebenchRow(UngradedRow, TestedRow):
    version: str
    eval_script: str
    log_parser: str
    eval_type: str


class SmithRow(TestedRow):
    maker = "smith"
    columns_of = "SWE-bench/SWE-smith"

    image_name: str

    def _start(self) -> dict[str, str]:
        branch = shlex.quote(self.instance_id)
        checkout = f"git fetch -q origin {branch}; git checkout -q {branch} --"
        return {"image_name": self.image_name, "base_commit": self.instance_id, "checkout": checkout}


class GymRow(TestedRow):
    maker = "gym"
    columns_of = "SWE-Gym/SWE-Gym"

    base_commit: str
    version: str
    test_patch: str

    def _start(self) -> dict[str, str]:
        return {"image_name": f"xingyaoww/sweb.eval.x86_64.{self.instance_id.replace('__', '_s_').lower()}:latest"}


class InstallConfig(BaseModel):
    """How SWE-rebench tests a repository."""

    model_config = ConfigDict(extra="allow")

    test_cmd: str | list[str]
    log_parser: str


class RebenchRow(TestedRow):
    maker = "rebench"
    columns_of = "nebius/SWE-rebench"

    base_commit: str
    test_patch: str
    install_config: Json[InstallConfig] | InstallConfig
    docker_image: str

    def _start(self) -> dict[str, str]:
        return {"image_name": self.docker_image}


def kind_of(row: Mapping[str, Any], graded: bool) -> type[DatasetRow]:
    if "image" in row:
        return SwebenchRow if graded else UngradedRow
    if "install_config" in row:
        return RebenchRow
    if "image_name" in row and "test_patch" not in row:
        return SmithRow
    return GymRow if str(row.get("repo")).lower() in _GYM_REPOSITORIES else SwebenchRow


def cannot_run(row: Mapping[str, Any]) -> bool:
    """Training sets publish some rows with no problem statement, and SWE-rebench some with no image."""
    kind = kind_of(row, graded=True)
    columns = ["problem_statement", "docker_image"] if kind is RebenchRow else ["problem_statement"]
    return kind is not SwebenchRow and any(not row.get(column, True) for column in columns)
