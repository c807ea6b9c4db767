"""The one way in to saved runs: files, folders and data sets of every format, read one run at a time."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path

from swemem_plugin import SwememError
from swemem_plugin.runs.readers.finding import Paths, find_trajectories, input_files
from swemem_plugin.runs.readers.parallel import map_in_order
from swemem_plugin.runs.readers.saved import MAX_FILE_BYTES, SavedRun, UnreadableRun, saved_runs
from swemem_plugin.runs.run import Run

__all__ = [
    "MAX_FILE_BYTES",
    "UnreadableRun",
    "find_trajectories",
    "input_files",
    "map_attempts",
    "map_runs",
    "pick_run",
    "read_file",
    "read_runs",
]

type OnError = Callable[[UnreadableRun], object] | None


def read_runs(paths: Paths, on_error: OnError = None) -> Iterator[Run]:
    """The runs in one or several files, folders or Hugging Face data sets.

    A bad file or row raises, unless `on_error` takes it, and then the rest are read.
    """
    return chain.from_iterable(map_attempts(list, paths, on_error, workers=1))


def read_file(path: Path) -> list[Run]:
    """The file's one run, each attempt of SWE-agent's retry agent, or each row of a data set."""
    return [run for saved in saved_runs(path) for run in saved.read()]


def map_runs[T](
    function: Callable[[Run], T], paths: Paths, on_error: OnError = None, *, workers: int | None = None
) -> Iterator[T]:
    """`function` of each run, in order, on the machine's cores. It and its results must pickle."""
    return chain.from_iterable(map_attempts(partial(_each, function), paths, on_error, workers=workers))


def map_attempts[T](
    function: Callable[[list[Run]], T], paths: Paths, on_error: OnError = None, *, workers: int | None = None
) -> Iterator[T]:
    """As `map_runs`, but `function` gets all attempts of a retry agent at once."""
    for result in map_in_order(partial(_applied, function), _saved_in(paths), workers):
        if not isinstance(result, UnreadableRun):
            yield result
        elif on_error:
            on_error(result)
        else:
            raise result


def pick_run(path: Path, which: str | None = None) -> list[Run]:
    """The attempts of the run with this row number or instance id, or of the only run there."""
    everything = _saved_in(path)
    if which is None:
        first = list(islice(everything, 2))
        if len(first) > 1:
            how = "Choose one with --run ROW or --run INSTANCE" if first[0].row else f"Name one, as {first[0].path}"
            raise SwememError(f"{path} holds several runs. {how}.")
        if not first:
            raise SwememError(f"{path} holds no run.")
        return first[0].read()
    for saved in everything:
        if saved.row and which.isdecimal():
            if saved.row == int(which):
                return saved.read()
        elif not isinstance(attempts := _applied(list, saved), UnreadableRun) and attempts[0].instance_id == which:
            return attempts
    raise SwememError(f"{path} has no readable run whose row or instance is {which}.")


def _saved_in(paths: Paths) -> Iterator[SavedRun]:
    return chain.from_iterable(map(saved_runs, find_trajectories(paths)))


def _each[T](function: Callable[[Run], T], attempts: list[Run]) -> list[T]:
    return [function(run) for run in attempts]


def _applied[T](function: Callable[[list[Run]], T], saved: SavedRun) -> T | UnreadableRun:
    try:
        attempts = saved.read()
    except UnreadableRun as error:
        return UnreadableRun(*error.args)  # Less its traceback, which would keep the file's content alive.
    return function(attempts)
