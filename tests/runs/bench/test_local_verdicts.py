from swemem_plugin.runs.bench.grading import grade_locally
from swemem_plugin.runs.bench.instances import LocalTask
from swemem_plugin.runs.bench.rollout import Outcome, RolloutFolder
from tests.support.bench import needs_sandbox


@needs_sandbox
def test_a_task_with_no_hidden_files_is_judged_by_its_command(tmp_path):
    task = LocalTask(instance_id="a", problem_statement="Find it.", files={}, tests={}, command="test -f found")
    patches = [f"--- /dev/null\n+++ b/{name}\n@@ -0,0 +1 @@\n+x\n" for name in ("found", "lost")]
    assert [grade_locally(task, patch, tmp_path / "log") for patch in patches] == ["resolved", "unresolved"]


def test_deleting_the_evaluation_asks_for_new_verdicts(tmp_path):
    rollout = RolloutFolder(tmp_path, "mini", "stock", 1)
    (rollout.folder / "a").mkdir(parents=True)
    (rollout.folder / "a/a.traj.json").touch()
    rollout.finished = {"a": Outcome("A patch.")}
    rollout.label({"a": "unresolved"})
    assert RolloutFolder(tmp_path, "mini", "stock", 1).ungraded(["a"]) == {}
    (rollout.folder / "evaluation.json").unlink()
    assert RolloutFolder(tmp_path, "mini", "stock", 1).ungraded(["a"]) == {"a": "A patch."}
