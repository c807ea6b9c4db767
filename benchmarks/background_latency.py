"""How much of a slow summarizer's time the agent waits for, alone and in a batch.

    python -m benchmarks.background_latency

mini-swe-agent runs a scripted agent over loopback HTTP. The scripted summarizer is as slow as four of its steps.
"Waited" is all the time that the agent's thread spent in the policy, the policy's own work included.
"""

import logging
import random
import re
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import tests.conftest  # noqa: F401
from swemem_plugin.cli.demo.provider import Provider, Rejected
from swemem_plugin.memory.core.events import Compress, Spend
from swemem_plugin.memory.policies.background import Background
from swemem_plugin.memory.providers.models import load_litellm
from tests.support.harnesses import Outcome, Shell, run_harness
from tests.support.models import Script, emit, filler
from tests.support.second_model import asked, reach, worker_threads

BUDGET, STEPS, STEP_TOKENS, STEP_SECONDS = 32_768, 80, 800, 0.5
SCRATCH = tempfile.TemporaryDirectory()
EVERY_FOUR = {"every": 4, "reads": "history", "swap": "at_once"}
SCHEDULES = {
    "default": {},
    "default, blocking": {"lag": 0},
    "default, one-step overlap": {"lag": 1},
    "every 4 steps, lag 4 (comem)": EVERY_FOUR | {"lag": 4},
    "every 4 steps, blocking": EVERY_FOUR | {"lag": 0},
    "every 4 steps, one-step overlap": EVERY_FOUR | {"lag": 1},
}


def run_agent(second, background, task="Fix the parser.", step_seconds=STEP_SECONDS, steps=STEPS):
    script, shell = Script(emit(STEP_TOKENS, seed) for seed in range(steps)), Shell()
    settings = {"mode": "background", "budget": BUDGET, "summarizer": reach(second), "background": background}
    with Provider(lambda request: time.sleep(step_seconds) or script(request)) as agent:
        folder = tempfile.mkdtemp(dir=SCRATCH.name)
        return Outcome(run_harness("mini", folder, agent.url, settings, shell, task=task), agent, shell.commands)


def hidden_time(name, background):
    waits, propose = [], Background.propose

    def timed(policy, context):
        began = time.monotonic()
        yield from propose(policy, context)
        waits.append(time.monotonic() - began)

    def summarizer(request):
        time.sleep(4 * STEP_SECONDS)
        return {"content": f"Findings:\n{filler(1_000)}"}

    began = time.monotonic()
    with Provider(summarizer) as second, patch.object(Background, "propose", timed):
        outcome = run_agent(second, background)
    wall, busy = time.monotonic() - began, sum(spend.seconds for spend in outcome.events(Spend))
    kinds = Counter(event.trigger for event in outcome.events(Compress))
    print(
        f"| {name} | {kinds['background']} | {kinds['forced']} | {busy:.1f} s | {sum(waits):.2f} s "
        f"| {1 - sum(waits) / busy:.1%} | {wall:.1f} s |"
    )


def batch(runs=64, step_seconds=2.0, steps=50):
    """Steps are slower here, so that two cores can carry 64 harnesses."""
    luck, lock, open_calls = random.Random(0), threading.Lock(), [0]

    def summarizer(request):
        with lock:
            open_calls.append(open_calls[-1] + 1)
            fails = luck.random() < 0.2
        time.sleep(4 * step_seconds)
        with lock:
            open_calls.append(open_calls[-1] - 1)
        if fails:
            raise Rejected("Busy.", 503)
        return {"content": "Findings: " + " ".join(set(re.findall(r"run#\d+#", asked(request))))}

    with Provider(summarizer) as second, ThreadPoolExecutor(runs) as pool:
        outcomes = list(pool.map(lambda n: run_agent(second, {}, f"run#{n}#", step_seconds, steps), range(runs)))
        time.sleep(0.5)
        threads = len(worker_threads())
    events = [(n, event) for n, outcome in enumerate(outcomes) for event in outcome.events(Compress)]
    swaps = [event.content == f"Findings: run#{n}#" for n, event in events if event.trigger == "background"]
    largest = max(request.tokens for outcome in outcomes for request in outcome.provider.received)
    print(
        f"\n{runs} runs at once: {sum(outcome.finished for outcome in outcomes)} finished; "
        f"largest prompt {largest:,} of {BUDGET:,}; {len(second.received)} summarizer calls, "
        f"{len(second.received) - len(second.answered)} failed, at most {max(open_calls)} open; "
        f"{len(swaps)} swaps, {swaps.count(False)} of another run's summary; {len(events) - len(swaps)} digests; "
        f"{threads} threads left"
    )


if __name__ == "__main__":
    logging.disable(logging.INFO)
    load_litellm().suppress_debug_info = True
    with SCRATCH:
        with Provider(lambda request: {"content": "Findings: none."}) as warm_up:
            run_agent(warm_up, {"every": 2, "lag": 1}, step_seconds=0, steps=3)
        print("| Schedule | Swaps | Digests | Summarizer's time | Waited | Hidden | Whole run |")
        print("|---" * 7 + "|")
        for name, background in SCHEDULES.items():
            hidden_time(name, background)
        batch()
