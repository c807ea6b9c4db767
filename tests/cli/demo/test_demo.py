import subprocess
import sys
from pathlib import Path

import pytest

from swemem_plugin.cli.demo.playback import Playback
from swemem_plugin.cli.demo.provider import Provider
from swemem_plugin.memory.core.events import Compress
from swemem_plugin.runs.readers import read_file

SWEMEM = Path(sys.executable).with_name("swemem")
KEPT_RUNS = sorted((Path(__file__).parents[3] / "trajectories").glob("*.traj*"))


def test_minis_compaction_and_the_plugin_both_fix_the_bug(tmp_path):
    printed = subprocess.run([SWEMEM, "demo", "--out", tmp_path], capture_output=True, text=True, check=True).stdout
    stock, plugin = printed.split("With the plugin\n")

    assert "turns and summaries are recorded (model-written)" in " ".join(stock.split())
    assert stock.count("summarize every step") == 1 and "Exit: Submitted. The example's tests pass." in stock
    assert "<summary>\\n1. Task" in (tmp_path / "stock.traj.json").read_text()
    assert "Exit: Submitted. The example's tests pass." in plugin
    assert "--- tally/shares.py (step 11)" in plugin and "+    if cents < 0:" in plugin
    assert "safety" not in plugin and plugin.count("(agent):") == 3
    assert printed.rstrip().endswith(str(tmp_path / "run.html"))
    assert read_file(tmp_path / "swemem.traj.json")[0].journal


def test_a_named_model_runs_live(tmp_path, monkeypatch):
    from swemem_plugin.cli.demo import story

    with Provider(Playback()) as provider:
        monkeypatch.setenv("OPENAI_API_BASE", provider.url)
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        assert story.live(tmp_path, "openai/some-model", confirm=False)

    assert {request.body["model"] for request in provider.received} == {"some-model"}


@pytest.mark.parametrize("path", KEPT_RUNS, ids=lambda path: path.name)
def test_the_kept_runs_of_journal_format_1_open_whole(path):
    """These files are never regenerated: they hold later releases to the format."""
    [run] = read_file(path)

    assert len(list(run.requests())) == sum(message["role"] == "assistant" for message in run.history)
    assert any(isinstance(event, Compress) for event in run.journal.events)
