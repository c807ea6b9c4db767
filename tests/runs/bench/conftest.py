import pytest

from tests.support.forked import fork_server, forked_harness  # noqa: F401


@pytest.fixture(autouse=True)
def nothing_outside(monkeypatch, tmp_path):
    """No test here reaches a real Docker engine or the Hugging Face hub."""
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no-engine")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
