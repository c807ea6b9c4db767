from importlib.util import find_spec
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("swemem_plugin.runs.dataset.curriculum.VERDICTS", tmp_path / ".verdicts")


@pytest.fixture(scope="session")
def templates():
    """TRL ships the real templates of many models."""
    if not find_spec("trl"):
        pytest.skip("TRL is not installed")
    return Path(find_spec("trl").origin).with_name("chat_templates")
