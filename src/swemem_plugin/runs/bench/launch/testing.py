"""A patch, applied and tested in a new environment of the harness's.

It leaves the two logs that swebench leaves, so that one reader gives the verdict for both.
"""

import base64
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from itertools import batched
from pathlib import Path
from typing import Any

from swemem_plugin.runs.bench.launch.job import PATCH_FAILED, TIMED_OUT

Shell = Callable[[str, int], str]
"""Runs a command in the repository, within so many seconds, and returns its output."""

_SETUP_SECONDS = 600
_CHUNK_BYTES = 48_000  # Linux limits one argument to 128 KiB.
_FOR_THE_AGENT = "PAGER MANPAGER LESS PIP_PROGRESS_BAR TQDM_DISABLE"
"""mini-swe-agent's configs set these. No official grader does, and a test can tell."""
_EXIT = "\nswemem: exit "


def run_tests(
    instances: list[dict[str, Any]], shell_for: Callable[[dict[str, Any]], AbstractContextManager[Shell]], workers: int
) -> None:
    """Each instance also has `patch`, `plan` (from the data set's rules) and `folder`, for its logs."""

    def test(instance: dict[str, Any]) -> None:
        folder = Path(instance["folder"])
        folder.mkdir(parents=True, exist_ok=True)
        try:
            with shell_for(instance) as shell:
                log = _test(shell, instance["patch"], instance["plan"], folder / "test_output.txt")
        except Exception:
            log = traceback.format_exc()
        (folder / "run_instance.log").write_text(log, encoding="utf-8", errors="replace")

    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(test, instances))


def _test(shell: Shell, patch: str, plan: dict[str, Any], test_output: Path) -> str:
    # In bubblewrap and Singularity, /tmp does not last from one command to the next.
    kept = require(shell, "git rev-parse --absolute-git-dir").splitlines()[-1] + "/swemem"
    for name, text in (("patch", patch), ("sh", plan["script"])):
        for chunk in batched(text.encode(errors="replace"), _CHUNK_BYTES, strict=False):
            require(shell, f"echo {base64.b64encode(bytes(chunk)).decode()} | base64 -d >> '{kept}.{name}'")
    require(shell, f"command -v patch timeout && {plan['prepare']}")
    code, applied = _run(shell, f"patch='{kept}.patch'; {plan['apply']}")
    if code:
        return f"{PATCH_FAILED}:\n{applied}"
    seconds = plan["seconds"]
    tests = f"timeout -k 10 {seconds} bash '{kept}.sh' > '{kept}.log' 2>&1; code=$?; cat '{kept}.log'; exit $code"
    code, output = _run(shell, f"unset {_FOR_THE_AGENT}; {tests}", seconds + _SETUP_SECONDS)
    if code in (124, 137):
        return f"{TIMED_OUT} {seconds} seconds.\n{output}"
    test_output.write_text(output, encoding="utf-8", errors="replace")
    return applied


def _run(shell: Shell, command: str, seconds: int = _SETUP_SECONDS) -> tuple[int, str]:
    """The command reports its own exit code, so that an environment which breaks is never taken for a bad patch."""
    # mini-swe-agent takes output that begins with its marker for a submission.
    said = shell(f'echo .; ({command}\n) 2>&1 < /dev/null; echo "{_EXIT}$?"', seconds)
    output, ended, code = said.rpartition(_EXIT)
    if not ended:
        raise RuntimeError(f"The environment did not finish a command: {said[-2000:]}")
    return int(code.split()[0]), output.partition(".\n")[2]


def require(shell: Shell, command: str) -> str:
    code, output = _run(shell, command)
    if code:
        raise RuntimeError(f"`{command[:80]}` failed: {output}")
    return output
