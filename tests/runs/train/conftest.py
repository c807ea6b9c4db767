import gc
import os

import pytest

# The tests compare weights exactly, which bf16 on a GPU would not allow.
os.environ.setdefault("CUDA_VISIBLE_DEVICES", "")


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    from tests.support.tiny_models import save_tiny_model

    return save_tiny_model(tmp_path_factory.mktemp("tiny"), num_hidden_layers=1)


@pytest.fixture(scope="session")
def tiny_experts(tmp_path_factory):
    from tests.support.tiny_models import EXPERTS, save_tiny_model

    return save_tiny_model(tmp_path_factory.mktemp("experts"), num_hidden_layers=1, **EXPERTS)


@pytest.fixture(scope="module", autouse=True)
def _quick_collections():
    """Every trainer collects garbage, and looking through torch's own objects takes longer than these tests' steps."""
    gc.freeze()
    yield
    gc.unfreeze()
