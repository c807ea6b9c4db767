"""Each trainer's command under each launcher: does it train, survive a kill, and agree with one process?

    python -m benchmarks.train_launchers [WORD...]

The models are tiny and random, and the runs scripted. Each case runs once whole, and once killed after a checkpoint
and resumed. A difference is the distance between two results' weights, as a share of how far training moved them.
Two processes pose as two nodes, so that they can share one GPU. FSDP2 needs a GPU, and is left out without one.
WORDs choose cases, as in `grpo fsdp2`.
"""

import itertools
import os
import socket
import subprocess
import sys
import tempfile
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import psutil
import torch
from peft import AutoPeftModelForCausalLM
from transformers import AutoModelForCausalLM

from benchmarks.learning.shared import quietly
from swemem_plugin.bundled import config_path
from swemem_plugin.cli.demo.provider import Provider
from tests.support.bench import SWEMEM
from tests.support.datasets import LENIENT, record, swemem
from tests.support.models import as_reply, bash, compress, emit
from tests.support.second_model import second_model
from tests.support.tiny_models import EXPERTS, save_tiny_model

INSTANCES, PATIENCE = 10, 240
# With so large an epsilon and no clipping, Adam does not hide a gradient of the wrong scale.
COMMON = ["--max-steps=4", "--set=checkpoint_every=1", "--set=trainer={adam_epsilon: 1, max_grad_norm: 0}"]
RULES = f"--set=rules={LENIENT.model_dump_json()}"
OPTIONS = {
    "sft": [RULES, "--set=stage1={epochs: 1, batch_size: 4, learning_rate: 0.1}"],
    "grpo": [RULES, "--set=grpo={batch_size: 4, learning_rate: 0.1}"],
    "summarizer": [
        *("--unlabelled", "--agent=openai/frozen", "--set=examples.max_tokens=32"),
        "--set=warm_start={batch_size: 4, learning_rate: 0.01}",
        "--set=grpo={batch_size: 1, group_size: 4, learning_rate: 0.03}",
    ],
}


@dataclass(frozen=True)
class Case:
    trainer: str
    model: str
    weights: str
    launcher: str

    def __str__(self):
        return "-".join(vars(self).values())


def cases():
    for trainer, weights in itertools.product(OPTIONS, ("lora", "full")):
        for launcher in ("alone", "fsdp2", "torchrun") if weights == "lora" else ("alone", "fsdp2"):
            yield Case(trainer, "dense", weights, launcher)
    for trainer, weights in (("sft", "lora"), ("grpo", "full")):
        yield from (Case(trainer, "experts", weights, launcher) for launcher in ("alone", "fsdp2"))


def record_runs(folder):
    steps = [emit(120, seed) for seed in range(5)]
    for number in range(INSTANCES):
        task = {"instance": f"task-{number}", "harness": "mini-text"}
        record(folder / "plain", steps, **task)
        for reward, turns in enumerate([steps, [*steps[:3], compress(1, 2), bash(f"cat {number}.py")]]):
            record(folder / "runs" / str(reward), turns, {"recall": False}, reward=reward, **task)
    with Provider(second_model) as teacher:
        schedule = ["--mode=background", "--set=background={every: 2, lag: 2}"]
        reach = ["--model=openai/teacher", f"--api-base={teacher.url}"]
        swemem("synthesize", folder / "plain", f"--out={folder / 'taught'}", *schedule, *reach)


def frozen_agent(request):
    """Right for half of all summaries."""
    return as_reply(emit(120, 4) if zlib.crc32(ascii(request.messages).encode()) % 2 else bash("ls"), "text")


def launchers(name):
    """What stands before the command, for each node."""
    if name == "alone":
        return [[]]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    if name == "torchrun":
        line = f"torch.distributed.run --nnodes=2 --master-addr=127.0.0.1 --master-port={port} --no-python --node-rank"
        return [[sys.executable, "-m", *line.split(), node] for node in "01"]
    launch = [sys.executable, "-m", "accelerate.commands.launch", f"--config_file={config_path('train/fsdp2')}"]
    line = f"--num_machines=2 --num_processes=2 --main_process_ip=127.0.0.1 --main_process_port={port} --no_python"
    return [[*launch, *line.split(), f"--machine_rank={node}"] for node in "01"]


def train(folder, case, agent, out, killed=False):
    command = [*SWEMEM, "train", case.trainer, folder / ("taught" if case.trainer == "summarizer" else "runs")]
    command += [f"--model={folder / case.model}", f"--out={out}", "--resume", *COMMON, *OPTIONS[case.trainer]]
    command += ["--lora=8"] * (case.weights == "lora") + [f"--api-base={agent}"] * (case.trainer == "summarizer")
    stage, log, nodes = "stage1" if case.trainer == "sft" else "grpo", out.with_suffix(".log"), []
    with log.open("a") as file:
        for node, launcher in enumerate(launchers(case.launcher)):
            variables = {"NCCL_HOSTID": f"node-{node}", "NCCL_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
            nodes.append(psutil.Popen([*launcher, *command], env=os.environ | variables, stdout=file, stderr=file))
    deadline, checkpoint = time.monotonic() + PATIENCE, out / "work" / stage / "checkpoint-2"
    while None in (codes := [node.poll() for node in nodes]):
        if any(codes) or time.monotonic() > deadline or (killed and checkpoint.exists()):
            break
        time.sleep(0.02)
    for node in (node for node in nodes if node.poll() is None):
        for process in (*node.children(recursive=True), node):
            with suppress(psutil.NoSuchProcess):
                process.kill()
    if not (checkpoint.exists() if killed else set(codes) == {0}):
        raise subprocess.SubprocessError(
            f"FAILED with {codes}:\n{log.read_text().partition('failed (exitcode')[0][-2500:]}"
        )


def weights(folder):
    if (folder / "adapter_config.json").exists():
        model = AutoPeftModelForCausalLM.from_pretrained(folder).merge_and_unload()
    else:
        model = AutoModelForCausalLM.from_pretrained(folder)
    return torch.nn.utils.parameters_to_vector(model.parameters()).detach()


def compare(folder, case):
    whole = weights(folder / f"{case}-whole")
    start = folder / f"{case}-whole" / "warm_start" if case.trainer == "summarizer" else folder / case.model
    moved = (whole - weights(start)).norm()
    others = {"resumed": folder / f"{case}-killed"}
    # The summarizer's processes draw their own samples.
    alone = folder / f"{replace(case, launcher='alone')}-whole"
    if case.launcher != "alone" and case.trainer != "summarizer" and (alone / "training.json").exists():
        others["one process"] = alone
    apart = (f"{name} differs by {(weights(other) - whole).norm() / moved:.2%}" for name, other in others.items())
    return f"moved {moved:.3g}; {'; '.join(apart)}"


def main(folder, words):
    with quietly():
        record_runs(folder)
        save_tiny_model(folder / "dense", tie_word_embeddings=True)
        save_tiny_model(folder / "experts", **EXPERTS)

    def attempt(case):
        try:
            train(folder, case, agent.url, folder / f"{case}-whole")
            train(folder, case, agent.url, folder / f"{case}-killed", killed=True)
            train(folder, case, agent.url, folder / f"{case}-killed")
        except subprocess.SubprocessError as error:
            return error
        return None

    chosen = [case for case in cases() if set(words) <= set(vars(case).values())]
    chosen = [case for case in chosen if torch.cuda.is_available() or case.launcher != "fsdp2"]
    failures = 0
    with Provider(frozen_agent) as agent, ThreadPoolExecutor(os.cpu_count() * 3 // 4 or 1) as pool:
        for case, failure in zip(chosen, pool.map(attempt, chosen), strict=True):
            print(f"{case}: {failure or compare(folder, case)}", flush=True)
            failures += bool(failure)
    return failures


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch), sys.argv[1:]))
