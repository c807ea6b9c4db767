"""One call of a harness's batch runner, in terms that both harnesses share."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from swemem_plugin import SwememError

HarnessName = Literal["mini", "sweagent"]
MINI_MODEL_CLASS = "swemem_plugin.harness.mini.Model"
# swebench's words in its log for what is the patch's doing, though it files both under its errors.
PATCH_FAILED = ">>>>> Patch Apply Failed"
TIMED_OUT = "Test timed out after"


@dataclass(frozen=True)
class Finding:
    """One line of a check's result."""

    subject: str
    level: Literal["ok", "note", "fail"]
    text: str
    """For a failure, it says what to do."""


@dataclass(frozen=True)
class BatchJob:
    """One arm's settings and instances. It holds API keys, so it travels over a pipe and is never saved."""

    harness: HarnessName
    model: str | None
    api_base: str | None = field(repr=False)
    api_key: str | None = field(repr=False)
    """The key, or `$NAME`: a harness may load that variable from its own .env file."""
    kwargs: dict[str, Any] = field(repr=False)
    price: dict[str, float] | None
    swemem: dict[str, Any] | None = field(repr=False)
    last_n_observations: dict[str, int] | None
    context: str | None
    window: int | None
    limits: dict[str, Any]
    base_configs: list[str]
    overrides: dict[str, Any] = field(repr=False)
    step_limit: int
    instance_cost_limit: float
    cost_left: float | None
    workers: int
    images: str | None
    instances: list[dict[str, Any]] = field(default_factory=list)
    """Each has `instance_id`, `problem_statement`, and either `files` or `image_name` and `base_commit`.
    With none, the job is only checked."""
    grades: bool = False
    """The instances bring patches, which are tested. No agent runs."""
    ask_models: bool = False
    """A check also sends each model one small request."""
    expects_calls: bool = True
    """A model that answers that request with no tool call fails the check."""
    as_written: bool = False
    """The config is the harness's own, checked by `doctor`, so nothing that it lacks is filled in."""
    folder: str = ""
    scratch: str = ""
    cost_file: str = ""
    """Kept up to date with what the job has spent, unsaved and killed runs included."""

    @property
    def is_local(self) -> bool:
        return any("files" in instance for instance in self.instances)


def key_paths(config: Any) -> Iterator[tuple[str, ...]]:
    """Each key of a config, after the keys that lead to it. A list's entries stand under the list's key."""
    if isinstance(config, list):
        for entry in config:
            yield from key_paths(entry)
    elif isinstance(config, dict):
        for key, value in config.items():
            yield from ((str(key), *rest) for rest in ((), *key_paths(value)))


def refuse_swemem_keys(harness_config: dict[str, Any]) -> None:
    if path := next((path for path in key_paths(harness_config) if path[-1] == "swemem"), None):
        raise SwememError(f"The harness's config has {'.'.join(path)}, which every arm would get. Move it to an arm.")


def unpacked_image(images: str, image_name: str) -> Path:
    """The folder that holds an image's files: its name, less the registry, the owner and the tag."""
    return Path(images, image_name.rpartition("/")[2].partition(":")[0]).absolute()
