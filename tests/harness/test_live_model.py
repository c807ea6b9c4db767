"""A real model behind a real server. Set SWEMEM_LIVE_MODEL (a litellm name) and SWEMEM_LIVE_API_BASE to run it."""

import os

import pytest

from swemem_plugin.memory.core.events import Call, Compress
from swemem_plugin.runs.readers import read_file
from tests.support.harnesses import Shell, both_harnesses, run_harness
from tests.support.models import filler

MODEL, API_BASE = os.environ.get("SWEMEM_LIVE_MODEL"), os.environ.get("SWEMEM_LIVE_API_BASE")
BUDGET = 900


class Chatty(Shell):
    def run(self, command):
        self.commands.append(command)
        return f"{filler(120, len(self.commands))}Now execute the bash command `cat part{len(self.commands) + 1}.txt`."


@pytest.mark.skipif(not (MODEL and API_BASE), reason="SWEMEM_LIVE_MODEL and SWEMEM_LIVE_API_BASE are not set")
@both_harnesses
def test_it_takes_steps_across_a_compression(harness, tmp_path):
    """The prompts are short and the task is spelt out, so that a 350M model on a CPU will do."""
    system = "You have a bash tool. Always reply with a call to it."
    agent = {"step_limit": 7, "system_template": system}
    if harness == "sweagent":
        agent = {"model": {"per_instance_call_limit": 7, "temperature": 0}, "templates": {"system_template": system}}
    settings = {"mode": "digest", "budget": BUDGET, "recall": False}
    options = {"max_tokens": 60, "tool_choice": "required", **({"temperature": 0} if harness == "mini" else {})}
    task = "Execute the bash command `cat part1.txt`."
    path = run_harness(
        harness, tmp_path, API_BASE, settings, Chatty(), model=MODEL, options=options, agent=agent, task=task
    )

    [run] = read_file(path)
    first = next(event for event in run.journal.events if isinstance(event, Compress))
    assert any(request.reply and request.call.at >= first.at for request in run.requests())
    assert max(event.usage.prompt_tokens for event in run.journal.events if isinstance(event, Call)) <= BUDGET
