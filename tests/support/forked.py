"""A bench's harness process, forked from one that has already imported litellm, which takes seconds each time.

It is still a new process that runs the real module. Tests that start `swemem` as a command get the ordinary start.
"""

import json
import os
import runpy
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

_MESSAGE_BYTES = 200_000


@pytest.fixture(scope="session")
def fork_server():
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        server = subprocess.Popen([sys.executable, "-P", Path(__file__)], stdin=theirs, stdout=subprocess.DEVNULL)
    with server, ours:
        yield ours


@pytest.fixture(autouse=True)
def forked_harness(fork_server, monkeypatch):
    @contextmanager
    def until_closed(ended):
        with os.fdopen(ended) as pipe:
            try:
                yield
            finally:
                pipe.read()

    def start(argv, **options):
        if argv[0] != sys.executable:
            return subprocess.Popen(argv, **options)
        ended, alive = os.pipe()
        request = json.dumps([argv[-2], str(Path.cwd()), dict(os.environ)]).encode()
        socket.send_fds(fork_server, [request], [options["stdout"].fileno(), *options["pass_fds"], alive])
        os.close(alive)
        return until_closed(ended)

    stand_in = SimpleNamespace(Popen=start, DEVNULL=subprocess.DEVNULL)
    monkeypatch.setattr("swemem_plugin.runs.bench.launching.subprocess", stand_in)


def _become(module, cwd, variables, log, connection, alive):
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for source, target in ((os.open(os.devnull, os.O_RDONLY), 0), (log, 1), (log, 2)):
        os.dup2(source, target)
    os.set_inheritable(alive, False)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(variables)
    sys.path[:0] = filter(None, variables.get("PYTHONPATH", "").split(os.pathsep))
    sys.argv[1:] = [str(connection)]
    runpy.run_module(module, run_name="__main__")


if __name__ == "__main__":
    import litellm.cost_calculator  # noqa: F401
    import openai.resources  # noqa: F401

    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    requests = socket.socket(fileno=0)
    while (received := socket.recv_fds(requests, _MESSAGE_BYTES, 3))[0]:
        if not os.fork():
            _become(*json.loads(received[0]), *received[1])
            sys.exit()
        for descriptor in received[1]:
            os.close(descriptor)
    os._exit(0)  # Unloading litellm takes long too.
