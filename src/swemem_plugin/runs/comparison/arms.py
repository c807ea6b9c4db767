"""Which runs belong together. An arm is one set-up's output folder, with all its rollouts."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, ValidationError

from swemem_plugin import SwememError
from swemem_plugin.memory.core.prefix import shared_length
from swemem_plugin.memory.settings import explain
from swemem_plugin.runs.comparison.trials import Setup, Trial
from swemem_plugin.runs.formats.atif import trial_folder
from swemem_plugin.runs.readers.finding import output_folder

_ROLLOUT = re.compile(r"rollout[-_]?\d+")
_PART_OF_A_FOLDER = re.compile(r"output|.*-\d+-of-\d+.*")
_CONTROL_NAMES = ("stock", "baseline")


class Plan(BaseModel):
    """What a comparison reads of the bench.json that `swemem bench` writes."""

    arms: list[str]
    rollouts: int
    instances: list[str]


@dataclass(frozen=True)
class Arm:
    folders: tuple[Path, ...]
    setup: Setup
    trials: tuple[Trial, ...]
    plan: Plan | None = None
    name: str = ""

    @cached_property
    def by_instance(self) -> dict[str, list[Trial]]:
        instances = defaultdict(list)
        for trial in self.trials:
            instances[trial.instance_id].append(trial)
        return dict(instances)

    @cached_property
    def results(self) -> dict[str, list[bool]]:
        """For each instance with any evaluated rollout, whether each of those resolved it."""
        known = {key: [t.resolved for t in group if t.resolved is not None] for key, group in self.by_instance.items()}
        return {key: results for key, results in known.items() if results}

    @property
    def planned(self) -> int | None:
        return self.plan.rollouts * len(self.plan.instances) if self.plan else None


def arms_of(trials: Iterable[Trial]) -> list[Arm]:
    """Likely controls come first: a bench's own order, and otherwise runs without the plugin."""
    folders = defaultdict(list)
    for trial in trials:
        folders[_home(trial)].append(trial)
    # Harbor's trials are often kept each in a folder of its own, which is no arm.
    for folder, group in list(folders.items()):
        if len(group) == 1 and trial_folder(group[0].path) and not (folder / "config.json").exists():
            folders[folder.parent] += folders.pop(folder)
    arms = _joined_shards(arm for folder, group in folders.items() for arm in _split(folder, group))
    return sorted(_named(arms), key=_precedence)


def _home(trial: Trial) -> Path:
    """The arm's folder. A data set is an arm by itself, unless it is a shard, or OpenHands' output.jsonl."""
    path = Path(os.path.abspath(trial.path))  # noqa: PTH100 - links keep the names that users gave them
    if trial.row and not _PART_OF_A_FOLDER.fullmatch(path.stem):
        return path
    folder = output_folder(path)
    return folder.parent if _ROLLOUT.fullmatch(folder.name) else folder


def _split(folder: Path, trials: Sequence[Trial]) -> Iterator[Arm]:
    """A run that failed before its first step may not tell its set-up, and must still count against its arm."""
    setups = Counter(trial.setup for trial in [t for t in trials if t.steps] or trials)
    usual, plan = setups.most_common(1)[0][0], _read_plan(folder)
    groups = defaultdict(list)
    for trial in trials:
        groups[trial.setup if trial.setup in setups and not plan else usual].append(trial)
    return (Arm((folder,), setup, tuple(group), plan) for setup, group in groups.items())


def _read_plan(folder: Path) -> Plan | None:
    path = folder.parent / "bench.json"
    if not path.is_file():
        return None
    try:
        plan = Plan.model_validate_json(path.read_text(encoding="utf-8-sig", errors="replace"))
    except ValidationError as error:
        raise SwememError(f"{path} is not as `swemem bench` wrote it: {explain(error, 'bench')}") from None
    return plan if folder.name in plan.arms else None


def _joined_shards(arms: Iterable[Arm]) -> list[Arm]:
    """Folders of one name and set-up that have no instance in common are parts of one experiment."""
    namesakes = defaultdict(list)
    for arm in arms:
        namesakes[arm.folders[0] if arm.plan else arm.folders[0].name, arm.setup].append(arm)
    joined = []
    for group in namesakes.values():
        instances = [instance for arm in group for instance in arm.by_instance]
        if len(set(instances)) < len(instances):
            joined += group
        else:
            trials = tuple(trial for arm in group for trial in arm.trials)
            joined.append(replace(group[0], folders=tuple(arm.folders[0] for arm in group), trials=trials))
    return joined


def _named(arms: Sequence[Arm]) -> list[Arm]:
    """By the part of its path that is its own, and by its set-up where one folder holds several."""
    root = os.path.commonpath([folder.parent for arm in arms for folder in arm.folders])
    names = []
    for arm in arms:
        backwards = [folder.relative_to(root).parts[::-1] for folder in arm.folders]
        common = min(shared_length(backwards[0], parts) for parts in backwards)
        names.append("/".join(reversed(backwards[0][:common])))
    named = []
    for arm, name in zip(arms, names, strict=True):
        namesakes = [other.setup.labels for other, its_name in zip(arms, names, strict=True) if its_name == name]
        remark = ", ".join(own for own in arm.setup.labels if not all(own in labels for labels in namesakes)) or "stock"
        named.append(replace(arm, name=f"{name} ({remark})" if len(namesakes) > 1 else name))
    return named


def _precedence(arm: Arm) -> tuple[object, ...]:
    leaf = arm.folders[0].name
    if arm.plan:
        return 0, arm.folders[0].parent, arm.plan.arms.index(leaf)
    return 1, arm.setup.mode is not None, arm.name.removesuffix(leaf), leaf not in _CONTROL_NAMES, arm.name
