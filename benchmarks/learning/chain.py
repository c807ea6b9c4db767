"""The whole chain with a real small model: roll out, synthesize, train, serve, roll out again. A small-scale check.

    python -m benchmarks.learning.chain LLAMA_CPP [FOLDER]

LLAMA_CPP is a clone of llama.cpp, for its converter; `llama-server` and `bwrap` must be on PATH. Granite 4.0 350M takes
every turn itself, under `swemem bench`. Its task is a trail of files that is longer than the budget: each names the
next, and the last submits. The monitor that writes the synthesized calls is a script. With FOLDER, each part's result
is kept there, and a second start does only the rest.
"""

import json
import random
import re
import resource
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path

import httpx
from huggingface_hub import hf_hub_download
from peft import AutoPeftModelForCausalLM
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.learning.shared import train
from swemem_plugin.cli.demo.provider import Provider
from swemem_plugin.memory.core.events import Compress
from swemem_plugin.memory.core.messages import calls_of
from swemem_plugin.runs.readers import find_trajectories, read_runs
from tests.support.datasets import GRANITE, swemem
from tests.support.models import as_reply, compress
from tests.support.second_model import asked, steps_in

TRAINING_WORDS = (
    "parse token cache route model query table index graph event queue image audio batch layer field "
    "order price stock label chart frame login email"
)
HELD_OUT_WORDS = "socket buffer vector matrix schema report client worker filter stream signal kernel"
TRAINING_RUNS, HELD_OUT_RUNS, FILES, BUDGET, WORKERS = 10, 10, 7, 880, 5
NEXT = 'Now call the tool again, with the command "cat {}"'
SUBMISSION = "COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT\n--- /dev/null\n+++ b/found\n@@ -0,0 +1 @@\n+found\n"
SAMPLING = {"max_tokens": 128, "temperature": 0, "timeout": 3_600}
BENCH = {
    "model": {"model": "openai/granite", "api_key": "unused", "kwargs": SAMPLING},
    "swemem": {"budget": BUDGET, "window": 2_048, "recall": False, "workspace": False},
    "step_limit": FILES + 4,
    "workers": WORKERS,
    "overrides": {
        "agent": {"system_template": "Always reply with one tool call.", "instance_template": "{{task}}"},
        "model": {"observation_template": "{{output.output}}", "format_error_template": "{{error}}"},
    },
}
SERVER = f"--jinja --parallel {WORKERS} --ctx-size {WORKERS * 2_048}"
# The monitor compresses where tool mode would remind the agent. Its budget is lower because synthesis estimates
# sizes without the chat template, which is a fifth of prompts this short.
MONITOR = ["--budget=700", "--set=recall=false", "--set=workspace=false"]
MONITOR += ["--set=monitor={judge_share: 0, pressure_from: 0.492, pressure_certain: 0.491}"]
TRAINING = ["--lora=16", "--set=gradient_checkpointing=false", "--set=checkpoint_every=4", "--set=validation=0"]
TRAINING += ["--set=stage1={epochs: 1, batch_size: 1, learning_rate: 0.001}", "--set=trainer.warmup_steps=2"]
TRAINING += ["--set=lora_modules=[q_proj, k_proj, v_proj, o_proj, input_linear, output_linear]", "--resume"]


def trail(words, seed):
    rng, words = random.Random(seed), words.split()
    names = [f"{word}.py" for word in rng.sample(words, FILES)]
    files = {names[-1]: SUBMISSION}
    for name, following in pairwise(names):
        body = "".join("{} = {}({})\n".format(*rng.sample(words, 3)) for _ in range(rng.randint(4, 7)))
        files[name] = f"{body}# {NEXT.format(following)}"
    task = f'Each file ends with the next command. Call the tool with the command "cat {names[0]}"'
    return {"problem_statement": task, "files": files, "tests": {"check": "test -f found"}, "command": "sh check"}


def monitor(request):
    """Compresses every step, so the trail goes on only if `remaining_work` names the next file."""
    following = re.findall(r"cat (\w+\.py)", asked(request))[-1]
    return as_reply(compress(1, max(steps_in(request)), "Each file names the next.", NEXT.format(following)))


def convert(llama_cpp, source, gguf):
    """Eight-bit weights for llama-server, with an adapter merged in."""
    loader = AutoModelForCausalLM if source == GRANITE else AutoPeftModelForCausalLM
    model = loader.from_pretrained(source, dtype="float32")
    with tempfile.TemporaryDirectory() as folder:
        (model if source == GRANITE else model.merge_and_unload()).save_pretrained(folder)
        AutoTokenizer.from_pretrained(source).save_pretrained(folder)
        # transformers saves the layer types under new names, which the converter takes for Mamba layers.
        shutil.copy(hf_hub_download(GRANITE, "config.json"), folder)
        command = [sys.executable, llama_cpp / "convert_hf_to_gguf.py", folder, "--outtype=q8_0", f"--outfile={gguf}"]
        subprocess.run(command, check=True)


@contextmanager
def served(gguf):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["llama-server", "-m", gguf, "--host", "127.0.0.1", "--port", str(port), *SERVER.split()]
    with gguf.with_suffix(".log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            while not is_ready(port):
                assert server.poll() is None, Path(log.name).read_text()
                time.sleep(1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


def is_ready(port):
    with suppress(httpx.TransportError):
        return httpx.get(f"http://127.0.0.1:{port}/health").is_success
    return False


def roll_out(gguf, out, arm, words, count):
    if any(out.glob("*/*/evaluation.json")):
        return
    tasks, config = out.with_name(f"{out.name}-tasks"), out.with_suffix(".yaml")
    tasks.mkdir(exist_ok=True)
    for seed in range(count):
        (tasks / f"trail-{seed}.yaml").write_text(json.dumps(trail(words, seed)))
    config.write_text(json.dumps(BENCH | {"dataset": str(tasks), "arms": [arm]}))
    with served(gguf) as url:
        print(swemem("bench", config, f"--api-base={url}", f"--out={out}"), flush=True)


def report(out):
    runs = list(read_runs(find_trajectories([out]), print))
    passed = set(json.loads(next(out.glob("*/*/evaluation.json")).read_text())["resolved_ids"])
    triggers = [[event.trigger for event in run.events if isinstance(event, Compress)] for run in runs]
    tried = sum(call.name == "compress" for run in runs for at in run.replies for call in calls_of(run.history[at]))
    valid = [made.count("agent") for made in triggers]
    unaided = {run.instance_id for run, made in zip(runs, triggers, strict=True) if "forced" not in made}
    print(
        f"{out.name}: {len(passed)} of {len(runs)} runs pass; {sum(valid)} valid compress calls of {tried} tried, "
        f"in {sum(map(bool, valid))} runs; {len(unaided)} runs stay within the budget without the safety net, "
        f"and {len(unaided & passed)} of those pass",
        flush=True,
    )


def main(llama_cpp, folder):
    base, trained = folder / "base.gguf", folder / "trained.gguf"
    if not base.exists():
        convert(llama_cpp, GRANITE, base)
    roll_out(base, folder / "recorded", "full", TRAINING_WORDS, TRAINING_RUNS)
    if not (folder / "synthesized").exists():
        with Provider(monitor) as teacher:
            reach = ["--model=openai/monitor", f"--api-base={teacher.url}"]
            print(swemem("synthesize", folder / "recorded", f"--out={folder / 'synthesized'}", *reach, *MONITOR))
    if not (folder / "adapter" / "adapter_config.json").exists():
        stage = train("sft", folder / "synthesized", GRANITE, folder / "adapter", TRAINING).stages["stage1"]
        print(f"Trained on {stage.train}, in {stage.steps} steps", flush=True)
    if not trained.exists():
        convert(llama_cpp, str(folder / "adapter"), trained)
    for name, gguf in {"after": trained, "before": base}.items():
        roll_out(gguf, folder / name, "tool", HELD_OUT_WORDS, HELD_OUT_RUNS)
        report(folder / name)
    used = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    print(f"{sum(one.ru_utime + one.ru_stime for one in used) / 60:.1f} CPU minutes")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(sys.argv[2] if sys.argv[2:] else scratch).resolve())
