import os
import subprocess

import pytest

from swemem_plugin.memory.core.events import Start
from swemem_plugin.memory.core.view import View
from swemem_plugin.memory.workspace import Workspace
from tests.support.recordings import HEAD, step

SHARES = """\
def divide(total, weights):
    whole = sum(weights.values())
    return {name: total * w // whole for name, w in weights.items()}


def settle(parts, total):
    if sum(parts.values()) != total:
        raise Unbalanced(total)
    return sorted(parts)
"""
LONG = "".join(f"setting_number_{n} = {n}\n" for n in range(1, 201))
IDENTITY = {f"GIT_{who}_{what}": "a@b.c" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


class Project:
    """A real repository, and an agent whose commands really run in it."""

    def __init__(self, root):
        self.root = self.directory = root
        self.environment = os.environ | IDENTITY | {"GIT_CONFIG_GLOBAL": os.devnull, "LC_ALL": "C"}
        self.history = list(HEAD)
        self.view = View(self.history, Start(at=len(HEAD), budget=32_768, guidance=""))
        self.looking, self.inferring = Workspace(self.shell), Workspace()
        root.mkdir()
        (root / "shares.py").write_text(SHARES)
        (root / "long.py").write_text(LONG)
        self.shell("git init -qb main && git add -A && git commit -qm first")

    def _execute(self, command):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.run(["/bin/bash", "-c", command], cwd=self.directory, env=self.environment, **streams)

    def shell(self, command):
        """Outside the history: the user's command, or ours."""
        return self._execute(command).stdout.decode(errors="replace")

    def act(self, *commands):
        for command in commands:
            done = self._execute(command)
            self.add(step(command, done.stdout.decode(errors="replace"), code=done.returncode))

    def add(self, *steps):
        self.history += [message for messages in steps for message in messages]
        self.view.admit(len(self.history))

    def seen(self):
        return self.looking.changes(self.view)

    def inferred(self):
        return self.inferring.changes(self.view)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")
