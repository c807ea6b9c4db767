"""Runs the jobs sent over a connection, and answers each with its findings.

One process serves a whole bench, since a harness takes seconds to import. It ends as soon as the connection closes,
so a killed `swemem bench` leaves nothing spending money.
"""

import json
import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from types import ModuleType

from pydantic import ValidationError

from swemem_plugin import SwememError
from swemem_plugin.files import write_json
from swemem_plugin.harness.sweagent import install
from swemem_plugin.memory.policies import load_policy
from swemem_plugin.memory.providers.models import load_litellm, model_info
from swemem_plugin.memory.settings import Settings
from swemem_plugin.runs.bench.launch.endpoints import check_endpoints
from swemem_plugin.runs.bench.launch.job import BatchJob, Finding
from swemem_plugin.runs.bench.launch.keys import log_no_keys, without_keys
from swemem_plugin.runs.bench.launch.testing import run_tests


def serve(bench: Connection) -> None:
    load_litellm()  # The stock arm needs the loader's mend too.
    log_no_keys()
    sys.excepthook = lambda _, error, __: sys.stderr.write(without_keys("".join(traceback.format_exception(error))))
    while True:
        job = BatchJob(**json.loads(bench.recv_bytes()))
        findings: list[Finding] = []
        try:
            findings.extend(_do(job, bench))
        except SwememError as error:
            findings.append(Finding("config", "fail", str(error)))
        bench.send_bytes(json.dumps([asdict(finding) for finding in findings]).encode())


def _do(job: BatchJob, bench: Connection) -> Iterator[Finding]:
    if job.price:
        costs = {f"{side}_cost_per_token": dollars / 1e6 for side, dollars in job.price.items()}
        load_litellm().register_model({job.model: costs})
    priced = "input_cost_per_token" in model_info(job.model)
    if job.model and job.cost_left and not priced:
        raise SwememError(
            f"litellm has no price for {job.model}, so cost_limit cannot hold. Remove it, or set `price`."
        )
    if job.swemem is not None:
        load_policy(Settings.parse(job.swemem).mode)
    if job.harness == "sweagent":
        install()  # In case the start-up hook did not run.
    runner = import_module(f"{__package__}.{job.harness}")
    try:
        config = runner.configure(job, priced or job.as_written)
    except ValidationError as error:
        raise SwememError(f"The harness refuses it. {_first_problem(error)}") from None
    runner.forget_spending()
    if job.instances:
        _run(job, runner, config, bench)
        return
    if job.model and not priced and not job.as_written:
        yield Finding("price", "note", f"litellm has no price for {job.model}, so no cost limit holds.")
    if job.ask_models:
        yield from check_endpoints(job, partial(runner.profile, config), partial(runner.first_request, config))
    if job.model and job.harness == "mini" and job.swemem is None:
        yield Finding("context", "note", runner.describe_context(config))


def _first_problem(error: ValidationError) -> str:
    """SWE-agent's config is made of unions, and pydantic lists every member's errors under its class name."""
    problems = error.errors()
    of_other_types = [one["loc"][:-1] for one in problems if one["loc"][-1:] == ("type",)]
    fitting = (one for one in problems if not any(one["loc"][: len(place)] == place for place in of_other_types))
    problem = next(fitting, problems[0])
    keys = (str(key) for key in problem["loc"] if str(key).islower())
    return f"{'.'.join(keys)}: {problem['msg']}"


def _run(job: BatchJob, runner: ModuleType, config: object, bench: Connection) -> None:
    done = threading.Event()
    watcher = threading.Thread(target=_watch, args=(bench, Path(job.cost_file), runner.spent, done))
    watcher.start()
    try:
        if job.grades:
            run_tests(job.instances, partial(runner.shell, job, config), job.workers)
        else:
            runner.run(job, config)
    finally:
        done.set()
        watcher.join()


def _watch(bench: Connection, cost_file: Path, spent: Callable[[], float], done: threading.Event) -> None:
    saved, last_look = 0.0, False
    while not last_look:
        last_look = done.wait(0.1)
        closed = bench.poll()  # Nothing else is sent during a job.
        if (cost := spent()) != saved:
            write_json(cost_file, saved := cost)
        if closed:
            os._exit(1)


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError, KeyboardInterrupt):
        serve(Connection(int(sys.argv[1])))
    sys.stdout.flush()
    os._exit(0)  # A request that never answered still holds a thread.
