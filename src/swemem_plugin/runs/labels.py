"""Which evaluation result belongs to which run. One instance has many rollouts, so its id alone does not say."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from swemem_plugin import SwememError
from swemem_plugin.runs.formats.building import stem_of
from swemem_plugin.runs.label_files import ANY_INSTANCE, Verdict, may_hold_verdicts, read_verdicts
from swemem_plugin.runs.label_places import Place, RunTree, Scope, scopes_of
from swemem_plugin.runs.readers import find_trajectories, input_files, read_runs
from swemem_plugin.runs.readers.finding import files_under, output_folder
from swemem_plugin.runs.run import Run

PASS = 1.0
"""The least reward of a run that passed."""

type _Index = dict[str, list[tuple[Path, int | None]]]
"""Each instance's runs, as a file and a row."""


@dataclass(frozen=True)
class RunStub:
    """The little of a run that decides its label, which is cheap for a worker process to send back."""

    path: Path
    instance_id: str
    row: int | None = None
    own_reward: float | None = None
    has_no_patch: bool = False

    @classmethod
    def of(cls, run: Run) -> RunStub:
        has_no_patch = bool(run.exit_status) and run.submission is not None and not run.submission.strip()
        return cls(run.path.resolve(), run.instance_id, run.row, run.reward, has_no_patch)


@dataclass(frozen=True)
class _Label:
    file: Path
    verdict: Verdict
    named: bool
    place: Place


def _ignore(_: object) -> None:
    pass


class Labels:
    """The results of the runs under `paths`. Those `named` outrank a run's own, which outranks those found by it.

    Among the rest the nearest wins. Where that leaves a doubt, the run has no verdict and `warn` hears why.
    """

    def __init__(self, paths: Sequence[Path], named: Sequence[Path] = (), warn: Callable[[str], object] = _ignore):
        self.trajectories = find_trajectories(paths)
        self._warn = warn
        self._files = {file.resolve(): file for file in self.trajectories}
        self._tree = RunTree(self._files)
        self._labels: dict[Scope, dict[str, list[_Label]]] = {}
        self._mentioned: dict[Path, set[str]] = defaultdict(set)
        self._covered: set[Scope] = set()
        """The folders that have a report by their own place or name."""

        for path in named:
            if not path.exists():
                raise SwememError(f"{path} does not exist.")
            if not self._read_all(path.resolve(), named=True):
                raise SwememError(f"{path} holds no evaluation results.")
        roots = [path.resolve() for path in paths if path.is_dir()]
        for root in roots:
            self._read_all(root)
        self._unmatched = dict.fromkeys(self._mentioned)
        for folder in {output_folder(file) for file in self._files if file.exists()}:
            if not any(map(folder.is_relative_to, roots)):
                self._read_all(folder, folder.glob("*"))

    @property
    def inputs(self) -> list[Path]:
        """Every file that runs or results come from."""
        return [*input_files(self.trajectories), *self._mentioned]

    def warn_of_unmatched(self) -> None:
        """To be called once every run has been looked up."""
        if files := list(map(str, self._unmatched)):
            more = f" and {len(files) - 5:,} more" if len(files) > 5 else ""
            self._warn(f"These evaluation results match no run: {', '.join(files[:5])}{more}.")

    def reward(self, run: Run) -> float | None:
        """1 for resolved, 0 for not, a table's own number, or None for no verdict."""
        return self.lookup(RunStub.of(run)) if run.chosen else None

    def lookup(self, run: RunStub) -> float | None:
        nearness = self._nearness(run)
        judging = {label: near for label, near in nearness.items() if not label.verdict.if_no_patch}
        for label in judging:
            self._unmatched.pop(label.file, None)
        nearest = max(judging.values(), default=None)
        best = [label for label in judging if judging[label] == nearest]
        if run.own_reward is not None and not any(label.named for label in best):
            return run.own_reward
        if not best:
            return 0.0 if nearness else None
        verdicts = [label.verdict for label in best if self._is_only_fit(run, label)]
        rewards = {verdict.reward for verdict in verdicts if verdict.reward is not None}
        if any(verdict.grader_broke for verdict in verdicts):
            rewards.discard(0.0)  # swebench also files its own failures as unresolved.
        if len(rewards) > 1 or (rewards and len({label.place.stray for label in best}) > 1):
            files = " and ".join(dict.fromkeys(str(label.file) for label in best))
            self._warn(f"{run.instance_id} has differing results in {files}, and is left unlabelled.")
            return None
        return rewards.pop() if rewards else None

    def _nearness(self, run: RunStub) -> dict[_Label, tuple[int, ...]]:
        """The labels that may be the run's, each with its rank."""
        scopes = scopes_of(run.path) if self._labels else {}
        covered = not self._covered.isdisjoint(scopes)
        return {
            label: (label.named, not label.place.stray, depth, label.place.run_id in run.path.parts)
            for scope, depth in scopes.items()
            for label in self._labels_of(run, scope)
            if run.path.is_relative_to(label.place.within) and not (label.place.stray and covered)
        }

    def _labels_of(self, run: RunStub, scope: Scope) -> list[_Label]:
        labels = self._labels.get(scope, {})
        defaults = (one for one in labels.get(ANY_INSTANCE, ()) if run.has_no_patch or not one.verdict.if_no_patch)
        unlisted = (one for one in defaults if run.instance_id not in self._mentioned[one.file])
        return [*labels.get(run.instance_id, ()), *(one for one in unlisted if self._graded_its_folder(run, one))]

    def _graded_its_folder(self, run: RunStub, label: _Label) -> bool:
        """A report from elsewhere has no say on runs that it does not list, unless it lists their neighbours."""
        if not label.verdict.if_no_patch or (label.place.scope and not label.place.stray):
            return True
        return not self._mentioned[label.file].isdisjoint(self._neighbours[output_folder(run.path)])

    @cached_property
    def _neighbours(self) -> dict[Path, set[str]]:
        names = defaultdict(set)
        for file in self._files:
            names[output_folder(file)].add(stem_of(file))
        return names

    def _is_only_fit(self, run: RunStub, label: _Label) -> bool:
        """Whether no other run of the instance has as good a claim to the label."""
        others = self._by_name[run.instance_id]
        if stem_of(run.path) != run.instance_id:
            others = others + self._renamed[run.instance_id]
        place = label.place
        rivals = [
            place.run_id in file.parts
            for file, row in others
            if (file, row) != (run.path, run.row) and file.is_relative_to(place.within) and _holds(file, place.scope)
        ]
        has_run_id = place.run_id in run.path.parts
        if any(rivals) and not has_run_id:
            return False
        if has_run_id in rivals:
            self._warn(
                f"{label.file} fits several runs of an instance, and they are left unlabelled. "
                "Move it into its own runs' folder, or use a table with a path column."
            )
        return has_run_id not in rivals

    @cached_property
    def _by_name(self) -> _Index:
        return _indexed((stem_of(file), file, None) for file in self._files)

    @cached_property
    def _renamed(self) -> _Index:
        """Files that are not named after their instance have to be opened."""
        instances = set().union(*self._mentioned.values())
        runs = read_runs([given for file, given in self._files.items() if stem_of(file) not in instances], _ignore)
        return _indexed((run.instance_id, run.path.resolve(), run.row) for run in runs)

    def _read_all(self, root: Path, files: Iterable[Path] | None = None, *, named: bool = False) -> int:
        count = 0
        if strict := named and root.is_file():
            root, files = root.parent, [root]
        for file in sorted(files_under(root) if files is None else files):
            try:
                wanted = strict or (file not in self._files and may_hold_verdicts(file))
                verdicts = read_verdicts(file, named=strict) if wanted else []
            except SwememError as error:
                if strict:
                    raise
                self._warn(str(error))
                continue
            for verdict in verdicts:
                place = self._tree.place(root, file, verdict)
                label = _Label(file, verdict, named, place)
                self._labels.setdefault(place.scope, {}).setdefault(verdict.instance_id, []).append(label)
                self._mentioned[file].add(verdict.instance_id)
                if place.scope and not place.stray:
                    self._covered.add(place.scope)
            count += sum(not verdict.if_no_patch for verdict in verdicts)
        return count


def _holds(file: Path, scope: Scope) -> bool:
    parts = file.parts
    return any(parts[start : start + len(scope)] == scope for start in range(len(parts)))


def _indexed(runs: Iterable[tuple[str, Path, int | None]]) -> _Index:
    index = defaultdict(list)
    for instance_id, file, row in runs:
        index[instance_id].append((file, row))
    return index
