"""The time of `Memory` and of each command that reads runs, on a small input and a large one.

    python -m benchmarks.interfaces FOLDER

`Memory` answers a scripted loop through litellm's mock, beside the same loop on litellm alone. The commands take the
sample trajectory, and then FOLDER, or its largest run.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tests.conftest  # noqa: F401
from swemem_plugin import Memory
from swemem_plugin.memory.providers.models import load_litellm
from tests.support.loop import BASH, HEAD
from tests.support.models import as_reply, emit, filler

SAMPLE = Path(__file__).parents[1] / "trajectories/mini-model-written.traj.json"


def call_times(complete, steps, timed=lambda step: True):
    messages = list(HEAD)
    for step in range(steps):
        calls = as_reply(emit(1_500, step))["tool_calls"]
        if timed(step):
            began = time.process_time()
            complete(model="gpt-5-mini", messages=messages, tools=[BASH], mock_response="Next.", mock_tool_calls=calls)
            yield time.process_time() - began
        result = {"role": "tool", "tool_call_id": calls[0]["id"], "content": filler(1_500, step)}
        messages += [{"role": "assistant", "content": "Next.", "tool_calls": calls}, result]


def time_memory():
    for steps in (25, 250, 2_500):
        ours = list(call_times(Memory({"mode": "digest", "budget": 32_768}).completion, steps))[-25:]
        alone = call_times(load_litellm().completion, steps, lambda step, steps=steps: step >= steps - 25)
        print(
            f"step {steps:>5,}: Memory {statistics.median(ours) * 1e3:.1f} ms a call at the median and "
            f"{statistics.mean(ours) * 1e3:.1f} on average, litellm alone {statistics.median(alone) * 1e3:.1f}"
        )


def seconds(*arguments):
    """By the clock, since a command spreads a folder over the cores."""
    began = time.perf_counter()
    subprocess.run([Path(sys.executable).with_name("swemem"), *arguments], check=True, capture_output=True)
    return time.perf_counter() - began


def time_commands(folder, out):
    largest = max(folder.rglob("*.traj*"), key=lambda path: path.stat().st_size)
    print(f"{sum(1 for _ in folder.rglob('*.traj*')):,} runs; the largest takes {largest.stat().st_size / 1e6:.1f} MB")
    for command, large, *options in [
        ("show", largest),
        ("show", largest, "--html", out / "run.html", "--force"),
        ("report", folder),
        ("report", folder, "--html", out / "report.html", "--force"),
        ("replay", folder),
        ("replay", folder, "--advise", out / "advice.yaml", "--force"),
        ("export", folder, "--out", out / "rows.jsonl", "--force", "--unlabelled"),
    ]:
        print(command, *options[:1], *(f"| {seconds(command, runs, *options):.1f} s" for runs in (SAMPLE, large)))


if __name__ == "__main__":
    time_memory()
    with tempfile.TemporaryDirectory() as scratch:
        time_commands(Path(sys.argv[1]), Path(scratch))
