"""How replay's time grows with a run's length, and what advice takes on the long runs.

python -m benchmarks.replay_speed CORPUS
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.timing import cost_of
from swemem_plugin.runs.replay.baselines import BASELINES
from swemem_plugin.runs.replay.scores import Scorer
from tests.support.models import filler
from tests.support.recordings import run_of, save, step


def steps_of(count):
    """Each command uses a name from half the run ago."""
    return [step(f"grep found_name_{n // 2}_ src", f"found_name_{n}_\n{filler(400, n + count)}") for n in range(count)]


def scoring_seconds(run):
    began = time.process_time()
    scorer = Scorer(run, 32_768)
    for baseline in BASELINES.values():
        scorer.score(baseline(run, 32_768))
    return time.process_time() - began


def seconds_on_one_core(arguments):
    """With more cores, the workers' time would go uncounted."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        return cost_of(*arguments).seconds
    finally:
        os.sched_setaffinity(0, cores)


if __name__ == "__main__":
    scoring_seconds(run_of(steps_of(1)))  # Loads the vocabulary.
    with tempfile.TemporaryDirectory() as folder:
        print("| Steps | Scoring six baselines, CPU s | `swemem replay`, CPU s |\n|---|---|---|")
        for count in (250, 2_500):
            command = cost_of("replay", save(Path(folder, "run.traj.json"), steps := steps_of(count)))
            print(f"| {count:,} | {scoring_seconds(run_of(steps)):.2f} | {command.seconds:.1f} |", flush=True)
        for flags in ([], ["--advise", Path(folder, "advice.yaml"), "--force"]):
            arguments, began = ["replay", Path(sys.argv[1], "long"), *flags], time.monotonic()
            cost_of(*arguments)
            print(f"\n{' '.join(['swemem replay long/', *flags[:1]])}: {time.monotonic() - began:.1f} s on the clock")
            print(f"On one core: {seconds_on_one_core(arguments):.1f} s of CPU", flush=True)
