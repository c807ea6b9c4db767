"""A bench's config file."""

import re
import sys
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from swemem_plugin import SwememError
from swemem_plugin.bundled import config_names, config_path
from swemem_plugin.memory.settings import Settings, layers
from swemem_plugin.memory.settings.base import Endpoint, Strict
from swemem_plugin.memory.settings.layers import merged
from swemem_plugin.runs.bench.launch.job import HarnessName

FolderName = Annotated[str, Field(pattern=r"^\w[\w.+-]*$", max_length=200)]

# swebench 5 needs columns that the older copies under princeton-nlp do not have.
DATASETS = {
    "verified": "SWE-bench/SWE-bench_Verified",
    "lite": "SWE-bench/SWE-bench_Lite",
    "multilingual": "SWE-bench/SWE-bench_Multilingual",
    "full": "SWE-bench/SWE-bench",
    "smith": "SWE-bench/SWE-smith",
    "gym": "SWE-Gym/SWE-Gym",
    "rebench": "nebius/SWE-rebench",
}
_SPLITS = {DATASETS["smith"]: "train", DATASETS["gym"]: "train", DATASETS["rebench"]: "filtered"}
_POLICY = re.compile(r"([^\W\d]\w*\.)+[A-Z]\w*")
_DEFAULT_ARMS = ["stock", "tool", "digest"]
_READY_ARMS: dict[str, dict[str, Any]] = {
    "stock": {},
    "last_n_observations": {"last_n_observations": {}},
    **{context: {"context": context} for context in ("compact", "truncate", "full")},
    **{mode: {"swemem": {"mode": mode}} for mode in ("tool", "monitor", "background", "digest")},
}


class LastObservations(Strict):
    """SWE-agent's own policy. The defaults are its cheapest measured setting."""

    n: int = Field(default=5, ge=1)
    polling: int = Field(default=10, ge=1)


class PricePerMillion(Strict):
    """Dollars for a million tokens."""

    input: float = Field(ge=0, allow_inf_nan=False)
    output: float = Field(gt=0, allow_inf_nan=False)


class ArmSettings(Strict):
    """One arm of the comparison. With nothing set it is the stock harness, and stock mini-swe-agent compacts."""

    swemem: dict[str, JsonValue] | None = Field(default=None, repr=False)
    """Turns the plugin on, with these settings over the shared ones."""
    last_n_observations: LastObservations | None = None
    context: Literal["compact", "truncate", "full"] | None = None
    """One of mini-swe-agent's own context managers. Without `window`, it gets the budget of the plugin's arms."""
    window: int | None = Field(default=None, ge=1024)
    """The window that the harness is told. SWE-agent ends a run there, and mini compacts or truncates near it."""
    overrides: dict[str, JsonValue] = Field(default={}, repr=False)
    """Merged into the harness's config, after the shared ones."""


class BenchConfig(Strict):
    """The arms, the instances and the model of one comparison."""

    harness: HarnessName = "mini"
    python: str = sys.executable
    """The Python that holds the harness, and the plugin with it."""
    model: Endpoint = Endpoint()
    price: PricePerMillion | None = None
    """The model's, where litellm has none."""
    dataset: str = "verified"
    """`local`, a key of `DATASETS`, a Hugging Face name, a JSON, JSONL or Parquet file, or a folder of local tasks."""
    split: str = Field(default_factory=lambda keys: _SPLITS.get(DATASETS.get(keys["dataset"], keys["dataset"]), "test"))
    filter: re.Pattern[str] = re.compile("")
    shuffle: bool = False
    slice: str = ":"
    arms: dict[FolderName, ArmSettings] = Field(min_length=1)
    swemem: dict[str, JsonValue] = Field(default={}, repr=False)
    """Settings shared by the arms that use the plugin."""
    rollouts: int = Field(default=1, ge=1, le=1000)
    workers: int = Field(default=4, ge=1)
    round_size: int = Field(default=50, ge=1)
    """This many instances go through every arm before the next ones start, so a bench cut short stays paired."""
    step_limit: int = Field(default=250, ge=1)
    instance_cost_limit: float = Field(default=3.0, ge=0, allow_inf_nan=False)
    cost_limit: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """Dollars for the whole output folder, over all the times that it was resumed."""
    retries: int = Field(default=2, ge=0)
    """Further tries for a run that a provider's or container's fault ended, and for a grading that broke."""
    evaluation: Literal["docker", "environment", "none"] | None = None
    """Where patches are tested: by swebench itself in Docker, or in the harness's own environment.

    Unset, it is Docker, unless mini-swe-agent runs in bubblewrap or Singularity. Training sets are always tested in
    the harness's environment."""
    grader_python: str = sys.executable
    """The Python that holds SWE-smith's or SWE-Gym's package, neither of which installs beside swebench 5."""
    images: str | None = None
    """A folder of unpacked images, in which mini-swe-agent's commands then run under bubblewrap."""
    base_configs: list[str] = Field(default=[])
    """The harness's own config files. Left out, its default for SWE-bench."""
    overrides: dict[str, JsonValue] = Field(default={}, repr=False)
    """Merged into the harness's config."""

    @field_validator("arms", mode="before")
    @classmethod
    def _ready_arms(cls, arms: object) -> object:
        """An arm that is named as a ready one, or by a policy's import path, starts from those settings."""
        if not isinstance(arms, dict):
            return arms
        arms = {str(name).replace(":", "."): arm for name, arm in arms.items()}
        known = _READY_ARMS | {name: {"swemem": {"mode": name}} for name in filter(_POLICY.fullmatch, arms)}
        if unknown := [name for name, arm in arms.items() if arm is None and name not in known]:
            raise ValueError(f"{unknown[0]} has no settings, and is not a module.Class or in {', '.join(_READY_ARMS)}")
        ready = {name: known.get(name, {}) for name in arms}
        return merged(ready, {name: _without_bare_keys(arm) for name, arm in arms.items() if arm is not None})

    @field_validator("slice", mode="before")
    @classmethod
    def _slice_is_text(cls, value: object) -> object:
        # Unquoted, YAML reads 10:20 as a number in base 60.
        if not (isinstance(value, str) and re.fullmatch(r"(-?\d+)?:(-?\d+)?(:[1-9]\d*)?", value)):
            raise ValueError('write it as START:STOP in quotes, such as "0:50"')
        return value

    @field_validator("python", "grader_python", "dataset", "images")
    @classmethod
    def _expand_home(cls, path: str | None) -> str | None:
        return str(Path(path).expanduser()) if path and path.startswith("~/") else path

    @model_validator(mode="after")
    def _arms_can_run(self) -> Self:
        if self.images and self.harness != "mini":
            raise SwememError("images: only mini-swe-agent runs in bubblewrap.")
        for name, arm in self.arms.items():
            for key, harness in (("last_n_observations", "sweagent"), ("context", "mini")):
                if getattr(arm, key) and self.harness != harness:
                    raise SwememError(f"arms.{name}: {key} needs `harness: {harness}`. Set that, or drop the arm.")
                if getattr(arm, key) and arm.swemem is not None:
                    raise SwememError(f"arms.{name}: the plugin takes over from {key}. Give each its arm.")
            if arm.context == "full" and arm.window:
                raise SwememError(f"arms.{name}: mini-swe-agent sends the full history whatever the window.")
            try:
                Settings.parse(self.swemem if arm.context else self.swemem_of(name))
            except SwememError as error:
                raise SwememError(f"arms.{name}.{error}") from None
        return self

    @property
    def grades_in_docker(self) -> bool:
        environment = self.overrides.get("environment")
        back_end = environment.get("environment_class") if isinstance(environment, dict) else None
        has_no_docker = self.images or back_end in ("bubblewrap", "singularity")
        return self.evaluation == "docker" or (self.evaluation is None and not has_no_docker)

    def swemem_of(self, arm: str) -> dict[str, Any] | None:
        own = self.arms[arm].swemem
        return None if own is None else merged(self.swemem, own)

    def limits_of(self, arm: str) -> dict[str, Any]:
        """The shared settings that bind an arm without the plugin too, so that the comparison is fair."""
        keys = ("window", "budget") if self.arms[arm].context in ("compact", "truncate") else ("window",)
        return {key: self.swemem[key] for key in keys if key in self.swemem}

    def overrides_of(self, arm: str) -> dict[str, Any]:
        return merged(self.overrides, self.arms[arm].overrides)


def _without_bare_keys(arm: object) -> object:
    """A bare `swemem:` is null, and means on."""
    if not isinstance(arm, dict):
        return arm
    return arm | {key: {} for key in ("swemem", "last_n_observations") if key in arm and arm[key] is None}


def read_config(name: str) -> dict[str, Any]:
    """A file, or a bundled config by name."""
    is_bundled = not Path(name).is_file() and name.removesuffix(".yaml") in config_names()
    if not (is_bundled or Path(name).exists()):
        near = "".join(f" Is it {one}?" for one in get_close_matches(name, config_names(), n=1))
        raise SwememError(f"{name} is neither a file nor a config that `swemem config` lists.{near}")
    if data := layers.read_yaml(config_path(name) if is_bundled else Path(name)):
        return data
    raise SwememError(f"{name} is empty.")  # The defaults would start all of SWE-bench Verified.


def parse_config(data: dict[str, Any], flags: Iterable[tuple[str, Any]] = (), arms: Iterable[str] = ()) -> BenchConfig:
    """`flags` are dotted keys that win over the file. `arms` picks among the file's arms and the ready ones."""
    if isinstance(data.get("model"), str):
        data = data | {"model": {"model": data["model"]}}
    written = data.get("arms", _DEFAULT_ARMS)
    if isinstance(written, list):
        written = dict.fromkeys(map(str, written))
    if arms and isinstance(written, dict):
        written = {name: written.get(name) for name in arms}
    return layers.load(BenchConfig, [data | {"arms": written}], flags)
