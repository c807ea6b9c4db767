"""Does `swemem train summarizer` learn what an agent needs? A small-scale check on a random two-layer model.

    python -m benchmarks.learning.summarizer

A test log names four modules: one failed, one passed, one was skipped and one was slow. The recorded agent later opens
the one that failed. The frozen agent is a script behind HTTP that can do so only if the summary names it.
The teacher of the warm start reports one of the four facts at random, so only the reward can tell which one matters.
The control shuffles the rewards within each batch.
"""

import random
import re
import tempfile
from itertools import permutations, product
from pathlib import Path
from unittest.mock import patch

from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from benchmarks.learning.shared import draw, quietly, record_run, train
from swemem_plugin.cli.demo.provider import Provider
from swemem_plugin.memory.core.messages import text_of
from swemem_plugin.runs.train.reward import AgentReward
from tests.support.datasets import swemem
from tests.support.harnesses import Shell
from tests.support.models import Script, as_reply, bash
from tests.support.tiny_models import MARKERS, QWEN3_TEMPLATE, save_tiny_model

OUTCOMES = ["failed", "passed", "skipped", "slow"]
MODULES = ["parser", "lexer", "router", "cache"]
FACT = re.compile(rf"({'|'.join(OUTCOMES)})_({'|'.join(MODULES)})")
RUNS, SEEDS = 160, 3
COMMON = ["--unlabelled", "--set=gradient_checkpointing=false", "--set=checkpoint_every=1000", "--set=validation=0.25"]
WARM_START = [*COMMON, "--set=rows_per_pass=8", "--set=warm_start={epochs: 12, batch_size: 8, learning_rate: 0.003}"]
GRPO = [*COMMON, "--set=rows_per_pass=16"]
GRPO += ["--set=grpo={epochs: 4, batch_size: 2, group_size: 8, learning_rate: 0.0003}"]
GRPO += ["--set=examples={every: 2, max_tokens: 32}", "--set=trainer={eval_strategy: steps, eval_steps: 20}"]


def record_runs(folder):
    """No two logs are the same, so a held-out one has not been seen."""
    orders = random.Random(0).sample([*product(permutations(OUTCOMES), permutations(MODULES))], RUNS)
    for number, order in enumerate(orders):
        modules = dict(zip(*order, strict=True))
        log = [f"{outcome}_{module}" for outcome, module in modules.items()]
        shell = Shell({"pytest": "\n".join(log) + "\n" + "." * 2000})
        turns = map(bash, ["ls", "pytest", "pwd", "git status", f"cat {modules['failed']}.py"])
        record_run(folder, number, Script(turns, "text"), False, shell, "Fix the failing test.")


def teacher(request):
    history = text_of(request.messages[-1])
    return {"content": "Findings " + random.Random(history).choice([*FACT.finditer(history)])[0]}


def frozen_agent(request):
    known = dict(FACT.findall("".join(map(text_of, request.messages))))
    return as_reply(bash(f"cat {known['failed']}.py" if "failed" in known else "ls"), "text")


class ShuffledReward(AgentReward):
    def __call__(self, **batch):
        rewards = super().__call__(**batch)
        return random.sample(rewards, len(rewards))


def small_tokenizer():
    """A token for each fact. All other words of the prompt are one unknown token."""
    words = ["?", "Findings", *(f"{outcome}_{module}" for outcome in OUTCOMES for module in MODULES)]
    tokenizer = Tokenizer(models.WordLevel({word: number for number, word in enumerate(words)}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, chat_template=QWEN3_TEMPLATE.read_text(), **MARKERS)


def warm_start(folder):
    with quietly(), Provider(teacher) as server:
        record_runs(folder / "runs")
        model = save_tiny_model(folder / "random", small_tokenizer(), initializer_range=0.1)
        schedule = ["--mode=background", "--set=background={every: 2, lag: 2}"]
        reach = ["--model=openai/teacher", f"--api-base={server.url}"]
        swemem("synthesize", folder / "runs", f"--out={folder / 'taught'}", *reach, *schedule)
    curve = train("summarizer", folder / "taught", model, folder / "warm", WARM_START).stages["warm_start"].curve
    print(f"warm start: held-out loss {curve[0][1]:.2f} before, {curve[-1][1]:.2f} after", flush=True)


def main(folder):
    warm_start(folder)
    curves = {"true rewards": [], "shuffled rewards": []}
    for (label, runs), reward in zip(curves.items(), (AgentReward, ShuffledReward), strict=True):
        for seed in range(SEEDS):
            with Provider(frozen_agent) as agent, patch("swemem_plugin.runs.train.summarizer.AgentReward", reward):
                options = [*GRPO, "--agent=openai/frozen", f"--api-base={agent.url}", f"--set=trainer.seed={seed}"]
                report = train("summarizer", folder / "runs", folder / "warm", folder / f"{label} {seed}", options)
            runs.append(report.stages["grpo"].curve)
            rewards = " ".join(f"{reward:.2f}" for _, reward in runs[-1])
            print(f"{label}, seed {seed}: reward on {len(report.held_out)} held-out runs {rewards}", flush=True)
    draw("summarizer", "GRPO step", "held-out reward", curves)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
