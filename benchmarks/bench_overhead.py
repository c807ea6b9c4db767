"""What `swemem doctor` and `swemem bench` themselves cost, with a scripted model, and resuming a large bench."""

import json
import os
import tempfile
from pathlib import Path

import tests.conftest  # noqa: F401
from benchmarks.timing import cost_of
from swemem_plugin.cli.demo.provider import Provider
from swemem_plugin.runs.bench.config import parse_config, read_config
from swemem_plugin.runs.bench.folder import MANIFEST, manifest_for
from tests.support.bench import solver, write_config
from tests.support.docker_engine import swebench_row
from tests.support.models import filler

INSTANCES, STEPS = 500, 50


def local_bench(folder: Path) -> None:
    with Provider(solver()) as provider:
        config = write_config(folder, provider.url)
        for label, configs in (("the install", []), ("a bench's config and model", [config])):
            print(f"Doctor, on {label}: {cost_of('doctor', *configs).seconds:.1f} s of CPU")
        for label, options in (
            ("1 run", ["--arms", "tool", "--slice", ":1"]),
            ("48 runs: 4 tasks, 3 arms, 4 rollouts", ["--rollouts", 4]),
        ):
            seconds = cost_of("bench", config, "--out", folder / label[:2].strip(), *options).seconds
            print(f"Local bench, {label}: {seconds:.1f} s of CPU")


def large_resume(folder: Path) -> None:
    ids = [f"repo__task-{n}" for n in range(INSTANCES)]
    (rows := folder / "rows.json").write_text(json.dumps([swebench_row(name) for name in ids]))
    with Provider(solver()) as provider:
        path = write_config(folder, provider.url, dataset=str(rows), evaluation="none")
        config, out = parse_config(read_config(str(path))), folder / "large"
        manifest = manifest_for(out, config, ids)
        turns = [{"role": "assistant", "content": "Next."}, {"role": "user", "content": filler(600)}] * STEPS
        run = json.dumps({"info": {"exit_status": "Submitted", "submission": filler(300)}, "messages": turns[1:]})
        for arm in config.arms:
            for name in ids:
                (instance := out / arm / "rollout-1" / name).mkdir(parents=True)
                (instance / f"{name}.traj.json").write_text(run)
        (out / MANIFEST).write_text(json.dumps(manifest))
        for label in ("statuses not yet read", "statuses known"):
            seconds = cost_of("bench", path, "--out", out).seconds
            print(f"Resuming {INSTANCES * len(config.arms):,} finished runs, {label}: {seconds:.1f} s of CPU")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["DOCKER_HOST"] = f"unix://{scratch}/no-engine"
        local_bench(Path(scratch))
        large_resume(Path(scratch))
