import pytest

pytest.importorskip("torch")

from transformers import Trainer

from swemem_plugin import SwememError
from swemem_plugin.cli.demo.provider import Provider
from swemem_plugin.memory.core import markers
from swemem_plugin.runs.dataset.comem import Example
from swemem_plugin.runs.dataset.tokens import TokenRow
from swemem_plugin.runs.train.job import TrainingJob, run
from swemem_plugin.runs.train.settings import ComemSettings, SftSettings
from swemem_plugin.runs.train.sft import row_entry, sft_stages
from swemem_plugin.runs.train.summarizer import example_entry, summarizer_stages
from tests.runs.train.rollouts import sample_rollouts, train, weights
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


@pytest.mark.parametrize(("kind", "lora"), [("tiny_model", None), ("tiny_model", 4), ("tiny_experts", None)])
@pytest.mark.parametrize("trainer", [train_grpo, train_sft, train_summarizer])
def test_a_run_that_dies_while_saving_resumes_to_the_same_weights(trainer, kind, lora, request, tmp_path, monkeypatch):
    tiny_model, values = request.getfixturevalue(kind), {"checkpoint_every": 1, "lora": lora}
    expected = trainer(tiny_model, tmp_path / "whole", values)

    def die_at_second_step(self, folder):
        if self.state.global_step == 2:
            (tmp_path / folder / "trainer_state.json").write_text('{"global_st')
            raise KeyboardInterrupt
        save_rng_state(self, folder)

    save_rng_state = Trainer._save_rng_state
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "_save_rng_state", die_at_second_step)
        trainer(tiny_model, tmp_path / "killed", values)
    assert not list((tmp_path / "killed").glob("*config.json"))

    steps_taken = []
    monkeypatch.setattr(Trainer, "_save_rng_state", lambda self, folder: steps_taken.append(self.state.global_step))
    report = trainer(tiny_model, tmp_path / "killed", values, resume=True)
    assert steps_taken == [2] and report.finished and report.notes == expected.notes
    assert all(tensor.equal(weights(tmp_path / "killed")[name]) for name, tensor in weights(tmp_path / "whole").items())


def test_nothing_is_overwritten_unasked(tiny_model, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(SwememError, match="is not empty"):
        train_grpo(tiny_model, tmp_path, {}, resume=True)

    train_grpo(tiny_model, tmp_path / "out", {})
    written = (tmp_path / "out" / "model.safetensors").stat().st_mtime_ns
    with pytest.raises(SwememError, match="Pass --resume"):
        train_grpo(tiny_model, tmp_path / "out", {})
    with pytest.raises(SwememError, match="started with another seed"):
        train_grpo(tiny_model, tmp_path / "out", {"seed": 1}, resume=True)
    assert train_grpo(tiny_model, tmp_path / "out", {"rows_per_pass": 2}, resume=True).finished
    assert (tmp_path / "out" / "model.safetensors").stat().st_mtime_ns == written


def test_the_seed_decides_the_result(tiny_model, tmp_path):
    for name, seed in {"a": 1, "b": 1, "c": 2}.items():
        train_grpo(tiny_model, tmp_path / name, {"seed": seed, "lora": 4})
    a, b, c = ((tmp_path / name / "adapter_model.safetensors").read_bytes() for name in "abc")
    assert a == b != c
