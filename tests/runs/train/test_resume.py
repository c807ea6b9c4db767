import pytest

pytest.importorskip("torch")

from transformers import Trainer

from swemem_plugin import SwememError
from tests.runs.train.rollouts import weights
from tests.runs.train.trainers import train_grpo, train_sft, train_summarizer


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
