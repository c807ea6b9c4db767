"""Does `swemem train sft` teach a small pretrained model to call `compress`? A small-scale check.

    python -m benchmarks.learning.sft

A scripted teacher reads short files in the real mini-swe-agent, and compresses when the plugin reminds it.
SmolLM2-135M is trained on those runs. On held-out tasks the teacher then takes the steps, the model answers the
reminder, and a call is valid only if the plugin accepts it. Last, the trained model takes every turn of a run.
"""

import random
import re
import tempfile
from pathlib import Path

import torch
from peft import AutoPeftModelForCausalLM
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.learning.shared import draw, quietly, record_run, train
from swemem_plugin.cli.demo.provider import Rejected
from swemem_plugin.memory.core.events import Compress
from swemem_plugin.memory.core.messages import text_of
from swemem_plugin.memory.policies.tool import REMINDER
from swemem_plugin.runs.readers import read_file
from tests.support.models import as_reply, bash, compress

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TRAINING_WORDS = "parse token cache route model query table index graph event queue image audio batch layer field"
HELD_OUT_WORDS = "socket buffer vector matrix schema report client worker filter stream"
TRAINING_RUNS, HELD_OUT_RUNS = 40, 20
PLUGIN = {"budget": 700, "recall": False}
OPTIONS = ["--lora=16", "--unlabelled", "--set=gradient_checkpointing=false", "--set=checkpoint_every=100"]
OPTIONS += ["--set=stage1={epochs: 1, batch_size: 1, learning_rate: 0.001}", "--set=trainer.warmup_steps=3"]
OPTIONS += ["--set=trainer.eval_strategy=steps", "--set=trainer.eval_steps=8", "--set=validation=0.01"]


class Files:
    """A shell in which any command shows a short function, and names the next file to read."""

    def __init__(self, words, seed):
        self._rng, self._words = random.Random(seed), words.split()
        self.task = f"Fix the {self._word()} bug. Start with {self._word()}.py."

    def _word(self):
        return self._rng.choice(self._words)

    def run(self, command):
        body = "".join(f"    {self._word()} = {self._word()}({self._word()})\n" for _ in range(self._rng.randint(1, 4)))
        return f"def {self._word()}():\n{body}# see {self._word()}.py"


def teacher(request):
    said = [text_of(message) for message in request.messages[1:]]
    if REMINDER not in said[-1]:
        return as_reply(bash("cat " + re.findall(r"\w+\.py", said[-1])[-1]), "text")
    steps = len(said) // 2
    functions = ", ".join(re.findall(r"def (\w+)", "".join(said[:-1])))
    return as_reply(compress(1, steps - 1, f"Found {functions}.", said[0].partition(" Start")[0]), "text")


def served(model):
    tokenizer = AutoTokenizer.from_pretrained(MODEL)

    @torch.no_grad()
    def answer(request):
        messages = [{"role": message["role"], "content": text_of(message)} for message in request.messages]
        prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
        written = model.generate(**prompt, max_new_tokens=130, do_sample=False)[0, prompt["input_ids"].shape[1] :]
        return {"content": tokenizer.decode(written, skip_special_tokens=True)}

    return answer


def play(folder, words, seed, before_reminder, at_reminder):
    """A run that ends after the first reminder is answered. Returns the calls that the plugin accepted."""
    reminded = []

    def agent(request):
        if reminded or len(request.messages) > 20:
            raise Rejected("The run is over.")
        if REMINDER not in text_of(request.messages[-1]):
            return before_reminder(request)
        reminded.append(True)
        return at_reminder(request)

    files = Files(words, seed)
    [run] = read_file(record_run(folder, seed, agent, PLUGIN, files, files.task))
    return [event for event in run.journal.events if isinstance(event, Compress) and event.trigger == "agent"]


def count_valid(folder, name, model):
    with quietly():
        calls = [play(folder / name, HELD_OUT_WORDS, seed, teacher, model) for seed in range(HELD_OUT_RUNS)]
    print(f"{name}: {sum(map(bool, calls))} of {HELD_OUT_RUNS} held-out prompts get a valid call", flush=True)


def main(folder):
    with quietly():
        for seed in range(TRAINING_RUNS):
            play(folder / "runs", TRAINING_WORDS, seed, teacher, teacher)
    stage = train("sft", folder / "runs", MODEL, folder / "model", OPTIONS).stages["stage1"]
    print(f"Trained on {stage.train}; held-out loss", *(f"{loss:.2f}" for _, loss in stage.curve), flush=True)

    trained = served(AutoPeftModelForCausalLM.from_pretrained(folder / "model", dtype="float32").merge_and_unload())
    count_valid(folder, "after", trained)
    count_valid(folder, "before", served(AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32")))
    with quietly():
        calls = play(folder / "alone", HELD_OUT_WORDS, HELD_OUT_RUNS, trained, trained)
    print("Taking every turn itself:", [f"steps {c.first}-{c.last} -> {c.content!r}" for c in calls] or "no valid call")
    draw("sft", "optimizer step", "held-out loss", {"SmolLM2-135M, LoRA": [stage.curve]})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
