"""A few steps of each trainer on scripted data."""

from swemem_plugin.cli.demo.provider import Provider
from swemem_plugin.memory.core import markers
from swemem_plugin.runs.dataset.comem import Example
from swemem_plugin.runs.dataset.tokens import TokenRow
from swemem_plugin.runs.train.job import TrainingJob, run
from swemem_plugin.runs.train.settings import ComemSettings, SftSettings
from swemem_plugin.runs.train.sft import row_entry, sft_stages
from swemem_plugin.runs.train.summarizer import example_entry, summarizer_stages
from tests.runs.train.rollouts import sample_rollouts, train
from tests.support.models import as_reply, bash
from tests.support.second_model import reach
from tests.support.tiny_models import byte_tokenizer


def train_grpo(model, out, values, **job):
    """Three steps, whose old policy is a first pass that the resumed run cannot repeat."""
    stage = {"grpo.batch_size": 2, "grpo.learning_rate": 1e-2}
    return train(model, out, sample_rollouts(model, noise=None), {**stage, **values}, **job)


def train_sft(model, out, values, **job):
    """Two steps in stage 1, and three in stage 2."""
    stages = {
        name: {"epochs": 1, "batch_size": size, "learning_rate": 1e-2} for name, size in (("stage1", 3), ("stage2", 2))
    }
    settings = SftSettings.load(values={**stages, **values}.items())
    rows = [TokenRow([*range(start, start + 9)], [*range(start, start + 9)]) for start in range(6)]
    records = [row_entry(stage, "instance", "memory", row) for stage in stages for row in rows]
    return run(TrainingJob(model, out, settings, **job), sft_stages(settings), lambda *_: records)


def train_summarizer(model, out, values, **job):
    """A warm start, so that TRL keeps a KL reference beside the adapter, and three steps of GRPO."""
    grpo = {"batch_size": 1, "group_size": 4, "learning_rate": 1e-2}
    seen = [{"role": "user", "content": markers.summary(2, 3, "(the summary)")}]
    example = Example(
        "instance", "memory", [{"role": "user", "content": "Go."}], 32, None, seen, [], as_reply(bash("ls"))
    )
    records = [row_entry("warm_start", "instance", "memory", TokenRow([1, 2, 3], [1, 2, 3]))]
    records += [example_entry(example, byte_tokenizer(), 32)] * 3
    with Provider(lambda request: as_reply(bash("ls" if request.tokens % 2 else "pwd"))) as agent:
        stages = {"grpo": grpo, "examples.max_tokens": 32, "agent": reach(agent)}
        settings = ComemSettings.load(values={**stages, **values}.items())
        return run(TrainingJob(model, out, settings, **job), summarizer_stages(settings), lambda *_: records)
