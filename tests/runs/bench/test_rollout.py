import json
import shutil

import pytest

from swemem_plugin.runs.bench.rollout import RolloutFolder
from swemem_plugin.runs.labels import Labels, RunStub
from swemem_plugin.runs.readers import find_trajectories


def opened(out, ids=("a",)):
    rollout = RolloutFolder(out, "mini", "stock", 1)
    rollout.read(list(ids))
    return rollout


def save_run(out, status, name="a"):
    path = out / "stock/rollout-1" / name / f"{name}.traj.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    messages = [{"role": "user", "content": "Task."}, {"role": "assistant", "content": "Done."}]
    path.write_text(json.dumps({"info": {"exit_status": status, "submission": "patch"}, "messages": messages}))
    return path


@pytest.mark.parametrize(
    "status", ["Submitted", "LimitsExceeded", "ContextWindowExceededError", "exit_format", "submitted (exit_context)"]
)
def test_an_ending_of_the_agents_own_is_final(tmp_path, status):
    save_run(tmp_path, status)
    assert opened(tmp_path).ungraded(["a"]) == {"a": "patch"}


@pytest.mark.parametrize("status", ["RateLimitError", "exit_environment_error", "submitted (exit_api)", "exit_error"])
def test_a_fault_is_run_again_and_never_graded(tmp_path, status):
    save_run(tmp_path, status)
    assert (opened(tmp_path).unfinished(["a"]), opened(tmp_path).faults) == (["a"], {"a": status})
    opened(tmp_path).leave_out(["a"])
    assert (opened(tmp_path).left_out, opened(tmp_path).ungraded(["a"])) == ({"a": status}, {})
    assert find_trajectories([tmp_path]) == []
    save_run(tmp_path, "Submitted")
    assert opened(tmp_path).left_out == {}


def test_a_killed_run_is_kept_out_of_sight(tmp_path):
    save_run(tmp_path, None)
    cut = save_run(tmp_path, "Submitted", "b")
    cut.write_text(text := cut.read_text()[:-20])
    rollout = opened(tmp_path, "abc")
    assert rollout.unfinished(list("abc")) == list("abc")
    rollout.set_aside(list("abc"))
    assert find_trajectories([tmp_path]) == []
    assert [path.read_text() for path in tmp_path.rglob("b.traj.json.unfinished")] == [text]


def test_labels_reach_the_trainers_and_go_with_a_deleted_run(tmp_path):
    paths = {name: save_run(tmp_path, "Submitted", name) for name in "abcd"}
    opened(tmp_path, "abcd").label({"a": "resolved", "b": "unresolved", "c": "empty_patch", "d": "error"})
    assert [Labels([tmp_path]).lookup(RunStub(path, name)) for name, path in paths.items()] == [1.0, 0.0, 0.0, None]
    assert opened(tmp_path, "abcd").ungraded(list("abcd")) == {"d": "patch"}

    shutil.rmtree(paths["a"].parent)
    opened(tmp_path, "abcd").set_aside(["a"])
    assert Labels([tmp_path]).lookup(RunStub(save_run(tmp_path, "Submitted"), "a")) is None


def test_predictions_are_rewritten_and_a_users_own_evaluation_is_not(tmp_path):
    folder = save_run(tmp_path, "Submitted").parents[1]
    (folder / "preds.json").write_text('{"a": {"model_')
    (folder / "evaluation.json").write_text("mine")
    opened(tmp_path).save()
    assert json.loads((folder / "preds.json").read_text())["a"]["model_patch"] == "patch"
    assert (folder / "evaluation.json").read_text() == "mine"
