"""mini-swe-agent environments on bubblewrap: one for local tasks, and one for the rows of a data set."""

import os
import shlex
import subprocess
from pathlib import Path
from typing import Any

from minisweagent.environments.extra.bubblewrap import BubblewrapEnvironment
from minisweagent.environments.local import LocalEnvironment

from swemem_plugin.runs.bench.launch.sandbox import Sandbox

_AS_IN_A_CONTAINER = (
    *("--unshare-user", "--uid", "0", "--gid", "0", "--proc", "/proc", "--dev", "/dev", "--new-session"),
    # An engine supplies these two files. An image's own are empty, and a test could not find `localhost`.
    *("--ro-bind-try", "/etc/resolv.conf", "/etc/resolv.conf", "--ro-bind-try", "/etc/hosts", "/etc/hosts"),
    *("--setenv", "HOME", "/root"),
    *("--setenv", "PATH", "/opt/miniconda3/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"),
)
_IMAGE_VARIABLES = ".singularity.d/env/10-docker2singularity.sh"
"""Where `apptainer build` keeps an image's ENV lines, such as the PATH to its compiler."""


class SandboxEnvironment(LocalEnvironment):
    """A local task's sandbox, which unlike mini's own bubblewrap environment has no network."""

    def __init__(self, *, folder: str, timeout: int) -> None:
        super().__init__(cwd="/testbed", timeout=timeout)
        self.box = Sandbox(Path(folder))

    def execute(self, action: dict[str, Any], cwd: str = "", *, timeout: int | None = None) -> dict[str, Any]:
        command = action.get("command", "")
        wrapped = f"exec {shlex.join(self.box.argv('bash', '-c', command))} <{os.devnull}"
        output = super().execute({"command": wrapped}, str(self.box.folder), timeout=timeout)
        # A timeout's message quotes the command, and the model should see the one that it wrote.
        return output | {"exception_info": output["exception_info"].replace(wrapped, command)}


class PrivateBubblewrap(BubblewrapEnvironment):
    """mini's bubblewrap environment, on a copy of its files that no other run and no grader shares.

    The copy is of `root`, an unpacked image. Without one it is of the folder `cwd`, and is mounted at /testbed.
    mini's own class would let every run edit that one folder, and read the variables that hold the API keys.
    """

    def __init__(self, *, root: str | None = None, cwd: str = "", **config: Any) -> None:
        super().__init__(**config)
        self._start_in = (cwd or "/testbed") if root else "/testbed"
        own, source = str(self.working_dir), root or cwd
        if root or (cwd and Path(cwd).is_dir()):
            subprocess.run(["cp", "-a", "--reflink=auto", f"{source}/.", own], check=True, capture_output=True)
        if root:
            mounts = ["--bind", own, "/", *_AS_IN_A_CONTAINER]
        else:
            mounts = [*self.config.wrapper_args, "--bind", own, "/testbed", "--bind", own, str(Path("/testbed", cwd))]
        self.config.wrapper_args = ["-i", self.config.executable, "--unshare-pid", "--die-with-parent", *mounts]
        self.config.executable = "env"
        if root and Path(own, _IMAGE_VARIABLES).is_file():
            self.config.env = self._image_variables() | self.config.env

    def _image_variables(self) -> dict[str, str]:
        argv = ["env", *self.config.wrapper_args, "sh", "-c", f". /{_IMAGE_VARIABLES} && env -0"]
        listed = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, check=True, errors="replace")
        return dict(entry.split("=", 1) for entry in listed.stdout.split("\0") if entry)

    def execute(self, action: dict[str, Any], cwd: str = "", *, timeout: int | None = None) -> dict[str, Any]:
        command = f"cd {shlex.quote(cwd or self._start_in)} || exit; {action.get('command', '')}"
        return super().execute({"command": command}, timeout=timeout)

    def cleanup(self) -> None:
        # An image has read-only folders.
        subprocess.run(["chmod", "-R", "u+rwX", self.working_dir], capture_output=True)
        super().cleanup()
