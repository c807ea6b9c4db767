"""A scripted second model, and a session driven step by step with no harness."""

import re
import threading
import time

from swemem_plugin.memory.core.events import Usage
from swemem_plugin.memory.core.journal import rebuild
from swemem_plugin.memory.core.messages import text_of
from swemem_plugin.memory.policies.context import AgentProfile
from swemem_plugin.memory.providers.replies import Reply
from swemem_plugin.memory.providers.worker import THREAD_NAME
from swemem_plugin.memory.session import Session
from swemem_plugin.memory.settings import Settings
from tests.support.models import as_reply, bash, compress, filler

PATIENCE = 30
"""Seconds after which a test that waits for something gives up."""


def asked(request):
    return text_of(request.messages[-1])


def steps_in(request):
    return [int(number) for number in re.findall(r'<step number="(\d+)"', asked(request))]


def is_for_memory(request):
    return text_of(request.messages[0]).startswith("You manage the memory") or continues_the_agent(request)


def continues_the_agent(request):
    return "Pause the task: " in asked(request)


def second_model(request):
    """Summarizes, finds nothing when it judges, and compresses all but the last two steps."""
    if continues_the_agent(request):
        return {"content": "Findings: gist of it all."}
    if span := re.search(r"Summarize steps (\d+-\d+)", asked(request)):
        return {"content": f"Findings: gist of {span[1]}."}
    if "Verdict" in asked(request):
        return {"content": "It needs them all.\nVerdict: none"}
    return as_reply(compress(1, max(steps_in(request)) - 2), "tools" if request.tools else "xml")


def reach(provider, **more):
    """The `summarizer` settings for a loopback provider."""
    return {"model": "openai/small", "api_base": provider.url, "retries": 0, **more}


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


def worker_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith(THREAD_NAME)]


def settle():
    """Wait until no call to a second model is open, and its threads have ended."""
    eventually(lambda: not worker_threads())


class Driver:
    def __init__(self, settings, task="Fix the parser.", profile=None):
        self.session = Session(Settings.parse(settings), profile or AgentProfile())
        self.session.observe(
            [{"role": "system", "content": "You are a programmer."}, {"role": "user", "content": task}]
        )
        self.steps = 0
        self._ask()

    def _ask(self):
        self.prompt = "\n".join(map(text_of, self.session.prompt()))
        assert self.session.context.size <= self.session.context.budget
        self.session.record(Reply(Usage(self.session.context.size)))

    def step(self, output=200, command=None):
        """`output` is text, or a number of filler tokens."""
        self.steps += 1
        reply = {"role": "assistant", **as_reply(bash(command or f"cat part{self.steps}.py"))}
        text = filler(output, self.steps) if isinstance(output, int) else output
        self.session.observe([reply, {"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": text}])
        self._ask()

    def run(self, steps, output=200, between=lambda: None):
        for _ in range(steps):
            self.step(output)
            between()
        return self

    def until(self, condition, between=lambda: None):
        while not condition():
            assert self.steps < 200, "it never happened"
            self.run(1, between=between)
        return self

    def events(self, kind):
        return [event for event in self.session.journal.events if isinstance(event, kind)]

    def close(self):
        self.session.close()
        assert len(list(rebuild(self.session.history, self.session.journal))) == self.steps + 1
        return self
