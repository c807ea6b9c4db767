"""OpenHands' output.jsonl."""

import pytest

from swemem_plugin import read_runs
from swemem_plugin.memory.core.messages import text_of
from swemem_plugin.runs.comparison.report import compare
from tests.support.recordings import write
from tests.support.saved_formats import BASH, openhands_row, write_rows


def read(folder, *rows):
    return list(read_runs(write_rows(folder / "output.jsonl", rows).parent))


def test_events_become_the_messages_that_were_sent(tmp_path):
    [run] = read(tmp_path, openhands_row())
    roles = ["system", "user", "assistant", "tool", "assistant", "tool", "tool"]
    assert [message["role"] for message in run.history] == roles
    assert [call["id"] for call in run.history[4]["tool_calls"]] == ["cat a.py", "pwd"]
    assert run.history[3]["content"] == "a.py\n[Command finished with exit code 0]"
    assert (run.instance_id, run.model, run.tools, run.lost_prompts) == ("a-1", "gpt-5", [BASH], None)


def test_the_events_of_version_1(tmp_path):
    def text(words):
        return [{"type": "text", "text": words}]

    call = {"tool_call_id": "c1", "tool_call": {"id": "c1", "name": "terminal", "arguments": '{"command": "ls"}'}}
    events = [
        {"kind": "SystemPromptEvent", "system_prompt": text("You fix bugs.")[0], "tools": [{"kind": "TerminalTool"}]},
        {"kind": "MessageEvent", "llm_message": {"role": "user", "content": text("Mend the parser.")}},
        {"kind": "ActionEvent", "thought": text("Next."), "llm_response_id": "r1", **call},
        {"kind": "ObservationEvent", "tool_call_id": "c1", "observation": {"content": text("a.py")}},
        {"kind": "ConversationStateUpdateEvent"},
    ]
    [run] = read(tmp_path, openhands_row(history=events))
    assert list(map(text_of, run.history)) == ["You fix bugs.", "Mend the parser.", "Next.", "a.py"]
    assert run.history[2]["tool_calls"][0]["function"] == {"name": "terminal", "arguments": '{"command": "ls"}'}


@pytest.mark.parametrize(
    "row",
    [
        openhands_row(more_events=[{"action": "condensation", "args": {"summary": "So far."}}]),
        openhands_row(more_events=[{"kind": "Condensation", "summary": "So far."}]),
        openhands_row(metadata={"condenser_config": {"type": "observation_masking"}}),
    ],
)
def test_a_condensed_run_has_lost_its_prompts(tmp_path, row):
    assert read(tmp_path, row)[0].lost_prompts == "OpenHands' condenser"


def test_a_graded_folder_counts_each_run_once_and_a_crash_as_a_failure(tmp_path):
    rows = [openhands_row("a-1"), openhands_row("a-2"), openhands_row("a-3", patch="", history=None, error="Timeout")]
    write_rows(tmp_path / "output.jsonl", rows)
    write_rows(tmp_path / "output.critic_attempt_1.jsonl", rows)
    write(tmp_path / "llm_completions" / "a-1" / "1.json", {"messages": [{"role": "user", "content": "A request."}]})
    write(tmp_path / "report.json", {"resolved_ids": ["a-1"], "unresolved_ids": ["a-2"]})
    write(tmp_path / "eval_outputs" / "a-1" / "report.json", {"a-1": {"resolved": True}})
    report = compare([tmp_path])
    assert [(arm.resolved, arm.unresolved, arm.unevaluated) for arm in report.arms] == [(1, 2, 0)]
    assert not report.warnings
