"""Where a local task's commands run: a bubblewrap sandbox with no network, no home folder and no variables of the host.

The host writes into a sandbox only before its first command, since a command can leave links that point out of it.
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import swemem_plugin
from swemem_plugin import SwememError

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache", sys.base_prefix)
_ISOLATION = ("--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--new-session")
_VARIABLES = ("HOME=/root", "LANG=C.UTF-8", "PATH=/opt/bin:/usr/bin:/bin", "PYTHONDONTWRITEBYTECODE=1")
_FURNITURE = {
    "home/.bashrc": "",
    "home/.gitconfig": "[user]\nname = swemem\nemail = swemem@localhost\n",
    # SWE-agent 1.1.0 gives up when pip cannot install its editor's optional packages.
    "bin/pip": "#!/bin/sh\necho 'There is no network here: nothing was installed.' >&2\n",
}


@dataclass(frozen=True)
class Sandbox:
    """A repository at /testbed, as in SWE-bench's images. It and /tmp last from one command to the next."""

    folder: Path

    def argv(self, *command: str, visible: Iterable[str] = ()) -> list[str]:
        mounts = [
            ("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/root"),
            *(("--bind", self.folder / name, f"/{name}") for name in ("testbed", "tmp")),
            *(("--ro-bind", file, f"/root/{file.name}") for file in (self.folder / "home").iterdir()),
            ("--ro-bind", self.folder / "bin", "/opt/bin"),
            *(("--ro-bind-try", path, path) for path in (*_SYSTEM, *visible)),
            # The hidden tests are installed among the packages that may be visible.
            ("--tmpfs", Path(swemem_plugin.__file__).with_name("runs") / "bench" / "tasks"),
        ]
        # Cleared before bubblewrap starts, because its own variables can be read in /proc.
        start = ["env", "-i", shutil.which("bwrap") or "bwrap", *_ISOLATION, *map(str, chain(*mounts))]
        return [*start, "--chdir", "/testbed", "/usr/bin/env", *_VARIABLES, *command]

    def run(self, script: str, timeout: float = 60) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            self.argv("bash", "-c", script),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            timeout=timeout,
            start_new_session=True,  # Ctrl-C must not pass for a failed command.
        )


@contextmanager
def sandbox(repo: Mapping[str, str], tmp: Mapping[str, str] = {}, scratch: str | None = None) -> Iterator[Sandbox]:
    """A new sandbox, with `repo` committed in /testbed and `tmp` in /tmp. Both map a path to its text."""
    with tempfile.TemporaryDirectory(prefix="swemem-", dir=scratch, ignore_cleanup_errors=True) as name:
        box = Sandbox(Path(name))
        for place, files in (("", _FURNITURE), ("testbed", repo), ("tmp", tmp)):
            (box.folder / place).mkdir(exist_ok=True)
            for path, text in files.items():
                (box.folder / place / path).parent.mkdir(parents=True, exist_ok=True)
                (box.folder / place / path).write_text(text, encoding="utf-8", errors="replace", newline="")
        (box.folder / "bin/pip").chmod(0o755)
        for python in ("python", "python3"):
            (box.folder / "bin" / python).symlink_to(vars(sys)["_base_executable"])
        made = box.run("python -c '' && git init -q -b main && git add -A && git commit -qm Start --allow-empty")
        if made.returncode:
            raise SwememError(
                f"The sandbox for local tasks does not start ({made.stdout.strip()}). It needs Linux with user "
                "namespaces allowed, and bubblewrap and git: `apt install bubblewrap git`."
            )
        yield box
