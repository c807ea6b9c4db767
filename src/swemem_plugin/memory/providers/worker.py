"""The thread on which calls to a second model run.

They are coroutines because a blocked thread cannot be stopped, and a cancelled coroutine closes its connection at once.
One event loop serves the process, since litellm caches clients by loop. Its thread lives only while there is work.
"""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

THREAD_NAME = "swemem-worker"


class Worker:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._serving = False
        self._unfinished = 0

    def submit[T](self, work: Coroutine[Any, Any, T]) -> Future[T]:
        """Cancelling the future stops the work, even once it has begun."""
        future: Future[T] = Future()
        with self._lock:
            loop = self._loop = self._loop or _new_loop()
            self._unfinished += 1
            loop.call_soon_threadsafe(self._begin, work, future)
            if not self._serving:
                self._serving = True
                threading.Thread(target=self._serve, args=[loop], name=THREAD_NAME, daemon=True).start()
        return future

    def _begin[T](self, work: Coroutine[Any, Any, T], future: Future[T]) -> None:
        task = asyncio.create_task(work)
        task.add_done_callback(lambda _: self._finish(task, future))
        future.add_done_callback(lambda _: task.get_loop().call_soon_threadsafe(task.cancel))

    def _finish[T](self, task: asyncio.Task[T], future: Future[T]) -> None:
        with suppress(InvalidStateError):  # The future was cancelled meanwhile.
            if task.cancelled():
                future.cancel()
            elif error := task.exception():
                future.set_exception(error)
            else:
                future.set_result(task.result())
        with self._lock:
            self._unfinished -= 1
            if not self._unfinished:
                task.get_loop().stop()

    def _serve(self, loop: asyncio.AbstractEventLoop) -> None:
        # litellm prepares each request in the loop's executor, whose threads must end with this one.
        with ThreadPoolExecutor(thread_name_prefix=THREAD_NAME) as executor:
            loop.set_default_executor(executor)
            while True:
                loop.run_forever()
                with self._lock:
                    if not self._unfinished:
                        self._serving = False
                        return


def in_daemon_thread[T](call: Callable[[], T]) -> Awaitable[T]:
    """A blocking call, to be awaited. It cannot be stopped, but unlike an executor's it does not delay the exit."""
    future: Future[T] = Future()

    def run() -> None:
        with suppress(InvalidStateError):  # The future was cancelled meanwhile.
            try:
                future.set_result(call())
            except Exception as error:
                future.set_exception(error)

    threading.Thread(target=run, name=THREAD_NAME, daemon=True).start()
    return asyncio.wrap_future(future)


def _new_loop() -> asyncio.AbstractEventLoop:
    """A loop that keeps quiet about abandoned tasks: ours report through their futures, and litellm's never end."""
    loop = asyncio.new_event_loop()
    loop.set_exception_handler(lambda loop, context: None)
    return loop


WORKER = Worker()
