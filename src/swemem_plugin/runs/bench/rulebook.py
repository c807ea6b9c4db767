"""The process that runs rules.py, in the Python that holds the maker's package."""

import json
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Literal, Self

from swemem_plugin import SwememError
from swemem_plugin.runs.bench.config import BenchConfig
from swemem_plugin.runs.bench.rows import Maker

OWN_PACKAGES = {
    "smith": "`pip install 'swesmith[validate]' 'swebench<5'`",
    "gym": "`pip install git+https://github.com/SWE-Gym/SWE-Bench-Fork`",
}
"""How to install the rules that do not install beside swebench 5."""


class Rulebook:
    """It starts at the first question and serves the whole bench, since the rules take seconds to import."""

    def __init__(self, config: BenchConfig, maker: Maker) -> None:
        self._maker = maker
        self._python = config.grader_python if maker in OWN_PACKAGES else sys.executable
        self._open = ExitStack()
        self._process: subprocess.Popen[str] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._process = None
        with suppress(BrokenPipeError):
            self._open.close()

    def ask(self, action: Literal["plan", "judge"], rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        process = self._process = self._process or self._start()
        assert process.stdin and process.stdout
        with suppress(BrokenPipeError):
            print(json.dumps([action, rows], default=str), file=process.stdin, flush=True)
        if answer := process.stdout.readline():
            return json.loads(answer)
        self._log.seek(0)
        raise self._failure(f"cannot load the rules ({self._log.read().strip().rpartition('\n')[2]})")

    def _start(self) -> subprocess.Popen[str]:
        self._log = self._open.enter_context(tempfile.TemporaryFile("w+", errors="replace"))  # noqa: SIM115
        argv = [self._python, "-P", str(Path(__file__).with_name("rules.py")), self._maker]
        try:
            process = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log, text=True)
        except OSError as error:
            raise self._failure(f"does not start ({error.strerror})") from None
        return self._open.enter_context(process)

    def _failure(self, what: str) -> SwememError:
        install = OWN_PACKAGES.get(self._maker)
        advice = f" Run {install} in an environment of its own, and set grader_python to its Python." if install else ""
        return SwememError(f"{self._python} {what}.{advice}")
