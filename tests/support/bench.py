"""A scripted model that does the local tasks in either harness, and ways to call `swemem`."""

import json
import os
import re
import shutil
import sys
from importlib.util import find_spec

import pytest
import yaml
from typer.testing import CliRunner

from swemem_plugin.cli import app
from swemem_plugin.memory.core.messages import text_of
from tests.support.harnesses import AGENT_KEY, needs_sweagent
from tests.support.models import Act, as_reply, bash, compress

needs_sandbox = pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
needs_swebench = pytest.mark.skipif(not find_spec("swebench"), reason="the bench extra is not installed")
# SWEAGENT_PYTHON lets the tests run where torch is, with SWE-agent in an environment of its own.
_ELSEWHERE = os.environ.get("SWEAGENT_PYTHON")
SWEAGENT = pytest.param(
    {"harness": "sweagent", "python": _ELSEWHERE or sys.executable},
    id="sweagent",
    marks=[] if _ELSEWHERE else [needs_sweagent],
)
each_harness = [pytest.param({"harness": "mini"}, id="mini"), SWEAGENT]
SWEMEM = [sys.executable, "-c", "from swemem_plugin.cli import main; main()"]

# For each task: a word of its problem statement, and the command that fixes it.
FIXES = {
    "build-order": (
        "CycleError",
        r"sed -i 's/^        if target in entered:/        if target in ordered:\n            return\n&/' builder/*.py",
    ),
    "durations": ("parse_duration", "sed -i 's/seconds = int/seconds += int/' jobs/durations.py"),
    "layered-settings": ("settings.loader", "sed -i 's/copy.copy/copy.deepcopy/' settings/merge.py"),
    "lru-cache": (
        "LruCache",
        r"sed -i 's/^        return self._entries.key./        self._entries.move_to_end(key)\n&/' caching/lru.py",
    ),
}


def task_of(request):
    """None for the request that checks the endpoint."""
    opening = "".join(map(text_of, request.messages[:2]))
    return next((task for task, (word, _) in FIXES.items() if word in opening), None)


def solver(botched=()):
    """Reads, compresses if it can, edits and submits. It keeps no state: each command prints the next one's number."""

    def reply(request):
        tools = [tool["function"]["name"] for tool in request.tools]
        if not (task := task_of(request)):
            act = Act("ping", {"text": "hello"}) if "ping" in tools else bash("echo hello")
            return as_reply(act) if tools else {"content": "Hello."}
        prompt = "\n".join(map(text_of, request.messages[2:]))
        place = max(map(int, re.findall(r"next=(\d)", prompt)), default=0)
        if place == 3 and "compress" in tools and "</memory_summary>" not in prompt:
            return as_reply(compress(2, 2))
        edit = "echo '# Looked at.' | tee -a */__init__.py" if task in botched else FIXES[task][1]
        commands = ["git ls-files", "cat */*.py", edit]
        if place < len(commands):
            return as_reply(bash(f"{commands[place]}; echo next={place + 1}"))
        if "submit" in tools:
            return as_reply(Act("submit", {}))
        return as_reply(bash("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && git diff"))

    return reply


def write_config(folder, url, name="openai/gpt-4o", **settings):
    """`name` is a model that litellm has a price for."""
    model = {"model": name, "api_base": url, "api_key": AGENT_KEY, "kwargs": {"max_retries": 0}}
    path = folder / "config.yaml"
    path.write_text(yaml.safe_dump({"dataset": "local", "model": model, "workers": 1} | settings, sort_keys=False))
    return path


def labels(out, rollout="stock/rollout-1"):
    saved = json.loads((out / rollout / "evaluation.json").read_text())
    return {key.removesuffix("_ids"): ids for key, ids in saved.items() if ids and key != "submitted_ids"}


def swemem(*arguments):
    """Runs in this process. A SwememError is raised, not printed."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
