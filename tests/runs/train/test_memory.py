import pytest

pytest.importorskip("torch")

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from swemem_plugin.runs.dataset.tokens import TokenRow
from swemem_plugin.runs.train.job import TrainingJob, run
from swemem_plugin.runs.train.settings import SftSettings
from swemem_plugin.runs.train.sft import row_entry, sft_stages
from tests.runs.train.rollouts import train
from tests.support.tiny_models import save_tiny_model

LENGTH, VOCABULARY = 8_300, 1_024
"""More than two of the fused head's tiles, and no multiple of a padding size."""
IDS = [token % VOCABULARY for token in range(LENGTH)]


class Shapes(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        if isinstance(result, torch.Tensor) and result.dim() > 1:
            self.seen.add(result.shape)
        return result


def sft(model, out):
    settings = SftSettings.load(values=[("max_steps", 1)])
    run(
        TrainingJob(model, out, settings),
        sft_stages(settings),
        lambda *_: [row_entry("stage1", "a", "a", TokenRow(IDS, IDS))],
    )


def grpo(model, out):
    segment = {"input_ids": IDS, "labels": [-100, *IDS[1:]], "old_logprobs": []}
    train(model, out, [{"instance": "a", "advantage": 1.0, "segments": [segment]}], {})


@pytest.mark.parametrize("trainer", [sft, grpo])
def test_neither_a_whole_rows_logits_nor_its_attention_mask_is_ever_held(trainer, tmp_path):
    model = save_tiny_model(tmp_path / "model", vocab_size=VOCABULARY, num_hidden_layers=1, num_attention_heads=1)
    with Shapes() as shapes:
        trainer(model, tmp_path / "out")
    assert 0 < max(shape[:-1].numel() for shape in shapes.seen if shape[-1] == VOCABULARY) < LENGTH / 2
    assert not any(min(shape[-2:]) >= LENGTH for shape in shapes.seen)
