"""The plugin's own CPU for each step, the cost of the start-up hook, and the time of `swemem --help`."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from swemem_plugin.memory.core.dialects import from_mini
from swemem_plugin.memory.core.messages import copied
from swemem_plugin.memory.policies.context import AgentProfile
from swemem_plugin.memory.providers.tokens import count_text
from swemem_plugin.memory.session import Session
from swemem_plugin.memory.session.exchange import Exchange
from swemem_plugin.memory.settings import Settings
from tests.support.models import as_reply, emit, filler


def step_times(mode: str, steps: int) -> list[float]:
    """All that an adapter does in a step: translate, edit, mark, copy, record and dump the journal."""
    session = Session(Settings(mode=mode, budget=32_768), AgentProfile())
    exchange = Exchange(session, cache_marks=2)
    new = [{"role": "system", "content": "You are a programmer."}, {"role": "user", "content": filler(800)}]

    def act(prompt):
        copied(prompt)
        exchange.send(lambda: {"choices": [{}], "usage": {"prompt_tokens": session.context.size}}, {})

    times = []
    for step in range(steps):
        started = time.process_time()
        session.observe(map(from_mini, new))
        exchange.converse(act)
        session.journal.dump()
        times.append(time.process_time() - started)
        reply = {"role": "assistant", **as_reply(emit(1500, step))}
        new = [
            reply,
            {
                "role": "tool",
                "tool_call_id": reply["tool_calls"][0]["id"],
                "content": filler(1500, f"{mode}{steps}{step}"),
            },
        ]
    return times


def hook_seconds() -> float:
    report = subprocess.run([sys.executable, "-X", "importtime", "-c", "pass"], capture_output=True, text=True).stderr
    return next(int(line.split("|")[1]) for line in report.splitlines() if line.endswith("_swemem_hook")) / 1e6


def help_seconds() -> float:
    started = time.perf_counter()
    subprocess.run([Path(sys.executable).with_name("swemem"), "--help"], capture_output=True, check=True)
    return time.perf_counter() - started


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    count_text("Loads the vocabulary.")
    for mode in ("tool", "digest"):
        for steps in (250, 2_500):
            times = step_times(mode, steps)[-250:]
            median, mean = statistics.median(times) * 1e3, statistics.mean(times) * 1e3
            print(f"{mode:6} {steps:>5,} steps: median {median:.2f} ms, mean {mean:.2f} ms a step, over the last 250")
    print(f"start-up hook: {statistics.median(hook_seconds() for _ in range(11)) * 1e3:.2f} ms")
    print(f"swemem --help: {statistics.median(help_seconds() for _ in range(11)):.2f} s")
