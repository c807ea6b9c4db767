"""A function mapped over a stream on the machine's cores, in order and with bounded memory."""

import os
import pickle
import signal
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from swemem_plugin import SwememError

SERIAL_SECONDS = 1.0
"""A job shorter than this starts no process."""
_MOST_WORKERS = 8
"""Each holds a whole trajectory, which may take a gigabyte."""

_function: Callable[[Any], Any]
"""In a worker, the function that it applies."""


def map_in_order[T, R](function: Callable[[T], R], items: Iterable[T], workers: int | None = None) -> Iterator[R]:
    """This process works alone until the workers have started, so that their imports delay no job."""
    workers = workers or min(os.process_cpu_count() or 1, _MOST_WORKERS)
    items, pool, started = iter(items), None, list[Future[int]]()
    deadline = time.monotonic() + SERIAL_SECONDS
    try:
        for item in items:
            yield function(item)
            if pool and any(one.done() for one in started):
                yield from pool.map(_apply, items, buffersize=2 * workers)
            elif not pool and workers > 1 and time.monotonic() >= deadline:
                pool = ProcessPoolExecutor(workers, initializer=_start_worker, initargs=(pickle.dumps(function),))
                started = [pool.submit(os.getpid) for _ in range(workers)]
    except BrokenProcessPool:
        raise SwememError("A worker process died, as it does when memory runs out.") from None
    finally:
        if pool:
            pool.terminate_workers()


def _start_worker(function: bytes) -> None:
    global _function
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C, the parent ends the workers.
    _function = pickle.loads(function)


def _apply(item: Any) -> Any:
    return _function(item)
