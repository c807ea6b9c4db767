"""Rerun the benchmarks of docs/benchmarks.md, one at a time so that none slows another.

    python -m benchmarks.run_all [CORPUS]

The learning checks and the launchers' check take up to half an hour each, and are run by themselves.
"""

import subprocess
import sys
from pathlib import Path

SELF_CONTAINED = (
    "overhead",
    "sweagent_cpu",
    "mini_saving",
    "background_latency",
    "viewer",
    "bench_overhead",
    "train_memory",
)
ON_A_CORPUS = (
    "savings",
    "replay_speed",
    "digest",
    "background_tokens",
    "export",
    "export_alignment",
    "interfaces",
    "train_similarity",
    "train_speed",
)
ROOT = Path(__file__).resolve().parents[1]


def passes(name: str, corpus: list[Path]) -> bool:
    print(f"\n## {name}\n", flush=True)
    return subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *corpus], cwd=ROOT).returncode == 0


if __name__ == "__main__":
    corpus = [Path(folder).resolve() for folder in sys.argv[1:2]]
    failed = [name for name in SELF_CONTAINED + ON_A_CORPUS * bool(corpus) if not passes(name, corpus)]
    if not corpus:
        print(f"\nSkipped, for lack of a folder of recorded runs: {', '.join(ON_A_CORPUS)}.")
    sys.exit(f"Failed: {', '.join(failed)}." if failed else 0)
