"""Ctrl-C, a kill, or a reply that no parser expects: what was saved still opens."""

import re
import signal
import subprocess
import sys
from functools import partial

import pytest

from swemem_plugin import Memory
from swemem_plugin.memory.core.events import Start
from swemem_plugin.runs.readers import read_file
from tests.support.harnesses import AGENT_KEY, Outcome, Shell, harnesses, play
from tests.support.loop import BASH, HEAD, results
from tests.support.models import Act, Script, emit
from tests.support.provider import StrictProvider


def interrupted(function, after_lines):
    """Call it, with Ctrl-C at that line of ours. None if it was reached."""

    def trace(frame, event, argument):
        nonlocal after_lines
        if not re.search(r"/swemem_plugin/memory/(?!settings)", frame.f_code.co_filename):
            return None
        if event == "line" and (after_lines := after_lines - 1) == 0:
            raise KeyboardInterrupt
        return trace

    sys.settrace(trace)
    try:
        return function()
    except KeyboardInterrupt:
        return None
    finally:
        sys.settrace(None)


@pytest.mark.parametrize("stride", [37, 211])
def test_ctrl_c_at_any_line_leaves_a_run_that_goes_on_and_rebuilds(stride, tmp_path):
    memory, messages, shell = Memory({"mode": "digest", "budget": 3_000}), list(HEAD), Shell()
    with StrictProvider(lambda request: Script([emit(900, len(messages))])(request)) as server:
        options = {"model": "openai/loopback", "api_base": server.url, "api_key": AGENT_KEY, "tools": [BASH]}
        ask = partial(memory.completion, messages=messages, **options)
        for number in range(8):
            lines = 1 + number
            while not (response := interrupted(ask, lines)):
                lines = lines * 5 // 4 + stride
            messages += [reply := response.choices[0].message, *results(reply, shell)]
    memory.save(tmp_path / "run.json")
    [run] = read_file(tmp_path / "run.json")

    assert len(Outcome(tmp_path / "run.json", server, []).events(Start)) == 1
    assert len(run.history) == len(messages)
    assert sum(request.reply is not None for request in run.requests()) == 8
    assert max(request.tokens for request in server.received) <= 3_000


@harnesses("mini", "mini-responses", "sweagent", "python")
@pytest.mark.parametrize("depth", [300, 20_000])
def test_deeply_nested_arguments_leave_a_run_that_opens(harness, depth, tmp_path):
    nested = "[" * depth + "]" * depth
    turns = [Act(name, f'{{"command": "ls", "pattern": {nested}}}') for name in ("bash", "recall")]
    outcome = play(harness, tmp_path, [emit(50), turns[0], emit(50), turns[1], emit(50)], {})

    assert outcome.finished
    outcome.assert_rebuilds()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has files with no name")
def test_a_kill_in_mid_write_leaves_no_partial_file(tmp_path):
    (out := tmp_path / "run.json").write_text("old")
    script = f"""
import os, pathlib
from swemem_plugin.files import staged
with staged(pathlib.Path({str(out)!r}), overwrite=True) as scratch:
    scratch.write_text("half")
    os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
