"""The harness's process, started with the Python that holds it."""

import json
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import cached_property
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, Self

from swemem_plugin.runs.bench.config import BenchConfig
from swemem_plugin.runs.bench.launch.job import BatchJob, Finding


def job_for(config: BenchConfig, arm: str) -> BatchJob:
    last_n = config.arms[arm].last_n_observations
    return BatchJob(
        harness=config.harness,
        model=config.model.model,
        api_base=config.model.api_base,
        api_key=config.model.api_key.get_secret_value() if config.model.api_key else None,
        kwargs=config.model.kwargs,
        price=config.price.model_dump() if config.price else None,
        swemem=config.swemem_of(arm),
        last_n_observations=last_n.model_dump() if last_n else None,
        context=config.arms[arm].context,
        window=config.arms[arm].window,
        limits=config.limits_of(arm),
        base_configs=config.base_configs,
        overrides=config.overrides_of(arm),
        step_limit=config.step_limit,
        instance_cost_limit=config.instance_cost_limit,
        cost_left=config.cost_limit,
        workers=config.workers,
        images=config.images,
    )


class Launcher:
    """Sends jobs to that process, and keeps what it prints in `log`."""

    def __init__(self, python: str, log: Path) -> None:
        self._python, self.log = python, log
        self._open = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._open.close()

    @cached_property
    def _connection(self) -> Connection:
        """The process starts at the first job. Closing the connection ends it."""
        ours, theirs = Pipe()
        argv = [self._python, "-P", "-m", "swemem_plugin.runs.bench.launch", str(theirs.fileno())]
        with theirs, self.log.open("ab") as log:
            child = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log, pass_fds=[theirs.fileno()])
        self._open.enter_context(child)
        return self._open.enter_context(ours)

    def check(self, config: BenchConfig, **options: Any) -> list[Finding]:
        """Have the harness build each arm's config, and run nothing. What only some arms show names them."""
        arms_of: dict[Finding, list[str]] = {}
        for arm in config.arms:
            for finding in self.run(replace(job_for(config, arm), **options)):
                arms_of.setdefault(finding, []).append(arm)
        return [
            finding if arms == list(config.arms) else replace(finding, subject=f"{finding.subject} ({', '.join(arms)})")
            for finding, arms in arms_of.items()
        ]

    def run(self, job: BatchJob, tick: Callable[[bool], None] = lambda stopping: None) -> list[Finding]:
        """Wait for the job, calling `tick` now and then.

        Ctrl-C reaches the harness too, which winds down and removes its containers. A second one ends it at once.
        """
        stopping = answered = False
        try:
            self._connection.send_bytes(json.dumps(asdict(job), default=str).encode())
            while not answered:
                try:
                    tick(stopping)
                    answered = self._connection.poll(0.5)
                except KeyboardInterrupt:
                    if stopping:
                        raise
                    stopping = True
            findings = [Finding(**fields) for fields in json.loads(self._connection.recv_bytes())]
        except EOFError, ConnectionError:
            last_line = self.log.read_text(errors="replace").strip().rpartition("\n")[2]
            findings = [Finding("harness", "fail", f"It stopped with {last_line}")]
        if stopping:
            raise KeyboardInterrupt
        return findings


def check_arms(config: BenchConfig, **options: Any) -> list[Finding]:
    """A check that leaves no file behind."""
    with tempfile.TemporaryDirectory() as scratch, Launcher(config.python, Path(scratch, "harness.log")) as launcher:
        return launcher.check(config, **options)
