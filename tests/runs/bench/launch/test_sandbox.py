import socket
import subprocess
import sys

import pytest

import swemem_plugin
from swemem_plugin import SwememError
from swemem_plugin.runs.bench.instances import LOCAL_TASKS
from swemem_plugin.runs.bench.launch.sandbox import sandbox
from tests.support.bench import needs_sandbox


@needs_sandbox
def test_the_repository_and_tmp_last_between_commands():
    with sandbox({"pkg/é.py": "print('hi')\n"}) as box:
        box.run("echo '# edited' >> pkg/*.py; echo kept > /tmp/note")
        assert box.run("pwd; python pkg/*.py; cat /tmp/note; git diff --shortstat").stdout.splitlines() == [
            "/testbed",
            "hi",
            "kept",
            " 1 file changed, 1 insertion(+)",
        ]
    assert not box.folder.exists()


@needs_sandbox
def test_a_command_reaches_no_file_variable_or_port_of_the_host(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "hunter2")
    (tmp_path / "mine").write_text("hunter2")
    with sandbox({}) as box, socket.create_server(("127.0.0.1", 0)) as server:
        assert "hunter2" not in box.run(f"env; cat /proc/*/environ {tmp_path}/mine; rm -f {tmp_path}/mine").stdout
        assert "refused" in box.run(f"echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]}").stdout
        assert box.run(f"test -w /usr || test -w {sys.base_prefix}").returncode == 1
    assert (tmp_path / "mine").exists()


@needs_sandbox
def test_the_hidden_tests_stay_hidden_where_packages_are_visible():
    package = swemem_plugin.__path__[0]
    assert any(LOCAL_TASKS.glob("*.yaml"))
    with sandbox({}) as box:
        script = f'test -e {package}/files.py && test -z "$(ls -A {LOCAL_TASKS})"'
        assert subprocess.run(box.argv("bash", "-c", script, visible=[package])).returncode == 0


def test_with_no_bubblewrap_nothing_runs(monkeypatch, tmp_path):
    monkeypatch.setattr("shutil.which", lambda name: str(tmp_path / name))
    with pytest.raises(SwememError, match="apt install bubblewrap"), sandbox({}):
        pass
