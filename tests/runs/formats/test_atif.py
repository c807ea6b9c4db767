"""Harbor's jobs."""

import pytest

from swemem_plugin import SwememError, read_runs
from swemem_plugin.memory.core.events import Usage
from swemem_plugin.runs.comparison.report import compare
from tests.support.datasets import swemem
from tests.support.recordings import write
from tests.support.saved_formats import BASH, agent_step, atif, harbor_trial


def test_a_trial_is_one_run_whatever_else_it_saves(tmp_path):
    trial = harbor_trial(tmp_path, reward=0.5)
    write(trial / "agent" / "mini-swe-agent.traj.json", {"messages": [{"role": "user", "content": "The same run."}]})
    write(tmp_path / "result.json", {"id": "0", "n_total_trials": 1, "stats": {}})
    [run] = read_runs(tmp_path)
    assert (run.instance_id, run.harness, run.model, run.reward, run.tools) == ("a-1", "codex", "gpt-5", 0.5, [BASH])
    assert [message["role"] for message in run.history] == ["user", "assistant", "tool", "assistant", "tool"]
    assert run.history[2] == {"role": "tool", "tool_call_id": "c1", "content": "a.py"}
    assert run.usage == Usage(3_000, 20)


def test_a_trial_with_no_trajectory_counts_and_one_never_judged_has_no_verdict(tmp_path):
    harbor_trial(tmp_path, "a-1", 1)
    harbor_trial(tmp_path, "a-2", 0, trajectory=False, exception_info={"exception_type": "AgentTimeoutError"})
    harbor_trial(tmp_path, "a-3", None, exception_info={"exception_type": "VerifierTimeoutError"})
    [arm] = compare([tmp_path]).arms
    assert (arm.resolved, arm.unresolved, arm.unevaluated) == (1, 1, 1)
    assert arm.exit_statuses["AgentTimeoutError"] == 1


def test_the_verifier_s_own_file_stands_in_for_a_missing_result(tmp_path):
    write(tmp_path / "a-1" / "agent" / "trajectory.json", atif())
    write(tmp_path / "a-1" / "verifier" / "reward.txt", 1)
    assert [(run.instance_id, run.reward) for run in read_runs(tmp_path)] == [("a-1", 1)]


def test_one_screen_answers_the_last_of_several_commands(tmp_path):
    calls = [*agent_step(1, "cd a", "")["tool_calls"], *agent_step(2, "ls", "")["tool_calls"]]
    step = agent_step(1, "", "", tool_calls=calls, observation={"results": [{"content": "$ ls\na.py"}]})
    [run] = read_runs(harbor_trial(tmp_path, trajectory=atif([step])))
    assert [(one["tool_call_id"], one["content"]) for one in run.history[2:]] == [("c1", ""), ("c2", "$ ls\na.py")]


def test_codex_s_blocks_are_read_as_the_lines_that_it_saw(tmp_path):
    printed = str([{"type": "input_text", "text": text} for text in ("Script completed", "a.py\nb's.py")])
    steps = [agent_step(1, "ls", printed), agent_step(2, "ls", printed[:-9])]
    [run] = read_runs(harbor_trial(tmp_path, trajectory=atif(steps)))
    assert [one["content"] for one in run.history[2::2]] == ["Script completed\na.py\nb's.py", printed[:-9]]


def test_a_subagent_s_steps_are_not_the_agent_s(tmp_path):
    steps = [agent_step(1, "ls", "a.py"), agent_step(2, "pwd", "/", extra={"is_sidechain": True})]
    [run] = read_runs(harbor_trial(tmp_path, trajectory=atif(steps)))
    assert len(run.replies) == 1


def test_a_continuation_is_joined_without_the_context_that_it_repeats(tmp_path):
    trial = harbor_trial(tmp_path, trajectory=atif(continued_trajectory_ref="trajectory.cont-1.json"))
    later = [agent_step(2, "cat a.py", "pass", is_copied_context=True), agent_step(3, "pwd", "/")]
    write(trial / "agent" / "trajectory.cont-1.json", atif() | {"steps": later})
    [run] = read_runs(tmp_path)
    assert len(run.replies) == 3
    assert run.lost_prompts


MARK = {"source": "system", "message": "Summarized.", "extra": {"context_management": {"type": "compaction"}}}


@pytest.mark.parametrize(
    "trajectory",
    [
        atif([agent_step(1, "ls", ""), MARK, agent_step(2, "pwd", "")]),
        atif(final_metrics={"extra": {"summarization_count": 1}}),
        atif([agent_step(9, "ls", ""), agent_step(2, "pwd", "")]),
    ],
    ids=["marked", "counted", "only the prompt shrank"],
)
def test_a_compacted_trial_is_counted_and_gives_no_row(tmp_path, trajectory):
    harbor_trial(tmp_path, trajectory=trajectory)
    assert compare([tmp_path]).arms[0].resolved == 1
    with pytest.raises(SwememError, match="1 whose prompts cannot be rebuilt"):
        swemem("export", tmp_path, "--out", tmp_path / "rows.jsonl")


def test_an_empty_trajectory_is_named(tmp_path):
    harbor_trial(tmp_path, "a-1")
    (harbor_trial(tmp_path, "a-2") / "agent" / "trajectory.json").write_text("")
    assert compare([tmp_path]).unreadable[0].endswith("trajectory.json: the file is empty")


def test_a_later_version_is_refused_by_name(tmp_path):
    with pytest.raises(SwememError, match=r"is ATIF-v2\.0"):
        list(read_runs(harbor_trial(tmp_path, trajectory=atif(schema_version="ATIF-v2.0"))))


@pytest.mark.parametrize("keeps_the_original", [False, True])
@pytest.mark.parametrize(
    "details", [{"stdout": "a.py", "stderr": "!"}, {"exitCode": 2}, {"file": {"content": "a.py"}}, None]
)
def test_what_harbor_adds_to_claude_code_s_results_is_left_out(details, keeps_the_original, tmp_path):
    converter = pytest.importorskip("harbor.agents.installed.claude_code").ClaudeCode
    saved, metadata = converter._format_tool_result({"content": "a.py", "is_error": not details}, details)
    assert saved != "a.py"
    step = agent_step(1, "ls", saved)
    step["observation"]["results"][0]["extra"] = {"tool_result_metadata": metadata} if keeps_the_original else None
    [run] = read_runs(harbor_trial(tmp_path, trajectory=atif([step], agent={"name": "claude-code"})))
    assert run.history[-1]["content"] == "a.py"
