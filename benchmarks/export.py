"""The speed and memory of export and synthesize, and the tokens that segments save over a row per step.

    python -m benchmarks.export CORPUS

The runs are copied without their labels, so that none is passed over as failed. Synthesis asks a scripted model.
Commands are held to one process, whose CPU time and memory are then the whole of theirs.
"""

import os
import shutil
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

import tests.conftest  # noqa: F401
from benchmarks.timing import cost_of
from swemem_plugin.cli.demo.provider import Provider
from swemem_plugin.memory.settings import Settings
from swemem_plugin.runs.dataset.decisions import read_decisions
from swemem_plugin.runs.dataset.segments import split
from swemem_plugin.runs.dataset.tokens import IGNORED, load_tokenizer, token_rows
from swemem_plugin.runs.readers import find_trajectories, read_runs
from swemem_plugin.runs.replay.playback import replayed
from tests.support.second_model import second_model

TOKENIZER = "ibm-granite/granite-4.0-350m"


def measure(title, command, runs, *flags):
    files = find_trajectories([runs])
    megabytes, cost = sum(file.stat().st_size for file in files) / 1e6, cost_of(command, runs, *flags)
    cells = [
        f"{sum(1 for _ in read_runs(files)):,}",
        f"{megabytes:,.1f}",
        f"{cost.seconds:.1f}",
        f"{megabytes / cost.seconds:.1f}",
    ]
    print(f"| {title} | {' | '.join(cells)} | {cost.peak_mb:.0f} |", flush=True)
    return cost.printed


def commands(corpus, scratch):
    tenfold = scratch / "runs"
    for number, file in enumerate(find_trajectories([corpus])):
        (folder := tenfold / "0" / str(number)).mkdir(parents=True)
        shutil.copy(file, folder)
    for copy in range(1, 10):
        shutil.copytree(tenfold / "0", tenfold / str(copy), copy_function=os.link)
    once, one_run = tenfold / "0", tenfold / "0" / "0"

    def export(title, runs, ending, *flags):
        return measure(title, "export", runs, "--unlabelled", "--force", "--out", scratch / f"rows.{ending}", *flags)

    print("| Command | Runs | MB read | CPU seconds | MB a second | Peak MB |\n|---|---|---|---|---|---|")
    printed = [export("Messages, JSONL", runs, "jsonl") for runs in (one_run, once, tenfold)]
    export("ATIF", once, "jsonl", "--format", "atif")
    for runs in (once, tenfold):
        export("Messages, Parquet", runs, "parquet")
        rows = (scratch / "rows.parquet").rename(scratch / "data-set.parquet")
        export("Messages, from that Parquet", rows, "jsonl")
    export("Token rows", once, "parquet", "--format", "trl", "--model", TOKENIZER)
    with Provider(second_model, window=400_000) as teacher:
        reach = ["--model", "openai/gpt-4o", "--api-base", teacher.url, "--set", "summarizer.api_key=none"]
        for runs, out in ((one_run, scratch / "one"), (once, scratch / "new")):
            printed.append(measure("Synthesize", "synthesize", runs, "--out", out, "--cost-limit", 1e6, *reach))
    export("Messages from synthesized runs", scratch / "new", "jsonl")
    print(f"\n{printed[1]}\n{printed[-1]}")


def count_tokens(title, runs, tokenizer):
    """A row per step would hold, for each reply, everything up to that reply's end."""
    rows = in_segments = in_steps = 0
    for recorded in runs:
        _, decisions = read_decisions(recorded)
        for row in token_rows(split(decisions), tokenizer):
            pairs = enumerate(pairwise([*row.labels, IGNORED]), 1)
            in_steps += sum(end for end, (label, after) in pairs if label != IGNORED and after == IGNORED)
            in_segments += len(row.labels)
            rows += 1
    print(
        f"{title}: {in_segments:,} tokens in {rows:,} rows, against {in_steps:,} at a row per step: "
        f"{in_steps / in_segments:.1f} times fewer"
    )


def main(corpus):
    os.environ["PYTHON_CPU_COUNT"] = "1"
    with tempfile.TemporaryDirectory() as scratch:
        commands(corpus, Path(scratch))
    tokenizer, files = load_tokenizer(TOKENIZER, None), find_trajectories([corpus])
    count_tokens("As recorded", read_runs(files, sys.exit), tokenizer)
    digest = Settings(mode="digest", budget=32_768)
    count_tokens("Replayed in digest mode", (replayed(run, digest) for run in read_runs(files, sys.exit)), tokenizer)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
