"""`export --format atif`."""

import json
from pathlib import Path

import pytest

from swemem_plugin import SwememError, read_runs
from swemem_plugin.memory.core.messages import text_of
from tests.support.datasets import read_rows, record, swemem
from tests.support.harnesses import all_three
from tests.support.models import bash, compress, emit
from tests.support.recordings import save, step
from tests.support.saved_formats import harbor_trial, messages_row, openhands_row, write_rows

SAMPLES = Path(__file__).parents[3] / "trajectories"


def test_harbor_s_own_models_accept_every_trial(tmp_path):
    validator = pytest.importorskip("harbor.utils.trajectory_validator").TrajectoryValidator()
    trial_result = pytest.importorskip("harbor.models.trial.result").TrialResult
    odd = messages_row("../a b", resolved=True)
    odd["messages"][1]["content"] = [{"type": "image_url", "image_url": {"url": "data:image/gif;base64,AAAA"}}]
    odd["messages"][2]["tool_calls"][0]["function"]["arguments"] = '{"command": "cut off'
    odd["messages"][5]["tool_call_id"] = "of no call"
    rows = write_rows(tmp_path / "rows.jsonl", [odd, openhands_row()])
    swemem("export", SAMPLES, rows, harbor_trial(tmp_path / "in"), "--format", "atif", "--out", tmp_path / "job")
    trials = list((tmp_path / "job").iterdir())
    assert len(trials) == 3 + len(list(read_runs(SAMPLES)))
    for trial in trials:
        text = (trial / "agent" / "trajectory.json").read_text()
        assert validator.validate(json.loads(text), validate_images=False), validator.get_errors()
        assert trial_result.model_validate_json((trial / "result.json").read_text()).trial_name == trial.name


@all_three
def test_a_compressed_run_is_whole_with_a_step_for_its_compression(harness, tmp_path):
    turns = [emit(300, 1), emit(300, 2), compress(1, 2), bash("ls")]
    run = record(tmp_path / "runs", turns, {"mode": "tool"}, harness=harness, reward=0).run
    swemem("export", tmp_path / "runs", "--format", "atif", "--out", tmp_path / "job")
    [saved] = (json.loads(path.read_text()) for path in tmp_path.glob("job/*/agent/trajectory.json"))
    assert [one["extra"]["context_management"]["last_reply"] for one in saved["steps"] if "extra" in one] == [2]
    [again] = read_runs(tmp_path / "job")
    assert list(map(text_of, again.history)) == list(map(text_of, run.history))
    assert (again.instance_id, again.reward, again.lost_prompts) == ("task", 0, "swemem-plugin")


@pytest.mark.parametrize("steps", [1, 12])
def test_tools_that_were_offered_in_mid_run_are_defined(tmp_path, steps):
    outcome = record(tmp_path / "runs", [emit(500, n) for n in range(steps)], {"mode": "digest", "budget": 4_000})
    swemem("export", tmp_path / "runs", "--format", "atif", "--out", out := tmp_path / "runs.jsonl")
    [saved] = read_rows(out)
    assert saved["agent"]["tool_definitions"] == outcome.provider.received[-1].tools
    assert ("prompts_changed_by" in saved["extra"]) == (steps > 1)


def test_rollouts_of_one_instance_get_a_trial_each_and_no_folder_is_replaced(tmp_path):
    for name in ("r1", "r2"):
        save(tmp_path / "runs" / name / "a-1.traj.json", [step("ls")])
    swemem("export", tmp_path / "runs", "--format", "atif", "--out", tmp_path / "job")
    assert sorted(trial.name for trial in (tmp_path / "job").iterdir()) == ["a-1__1", "a-1__2"]
    with pytest.raises(SwememError, match="Name a new folder"):
        swemem("export", tmp_path / "runs", "--format", "atif", "--out", tmp_path / "runs", "--force")
