"""Data sets with a `messages` column."""

import json
import tracemalloc

import pytest

from swemem_plugin import SwememError, read_runs
from swemem_plugin.runs.comparison.report import compare
from tests.support.datasets import read_rows, record, swemem, targets
from tests.support.harnesses import essence
from tests.support.models import bash, compress, emit
from tests.support.recordings import HEAD, messages_of, noise, save, step
from tests.support.saved_formats import BASH, messages_row, write_rows

EDIT = {"type": "function", "function": {"name": "edit", "parameters": {"properties": {"path": {"type": "string"}}}}}
either_file = pytest.mark.parametrize("name", ["rows.jsonl", "rows.parquet"])


def data_set(path, rows):
    if path.suffix == ".jsonl":
        return write_rows(path, rows)
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    path.parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(arrow.Table.from_pylist(rows), path)
    return path


@either_file
@pytest.mark.parametrize("cell", [lambda value: value, json.dumps], ids=["nested", "as text"])
def test_each_row_keeps_its_own_instance_result_and_tools(tmp_path, name, cell):
    rows = [messages_row("a-1", resolved=True, tools=[BASH]), messages_row("a-2", resolved=False, tools=[EDIT])]
    path = data_set(tmp_path / name, [row | {key: cell(row[key]) for key in ("messages", "tools")} for row in rows])
    read = [(run.instance_id, run.reward, run.tools, run.history) for run in read_runs(path)]
    assert read == [(row["instance_id"], row["resolved"], row["tools"], row["messages"]) for row in rows]


def test_a_call_does_not_gain_the_arguments_of_other_calls(tmp_path):
    arguments = [{"command": "ls"}, {"path": "a.py"}]
    calls = [{"id": "c", "function": {"name": "tool", "arguments": one}} for one in arguments]
    path = data_set(
        tmp_path / "rows.parquet",
        [
            {
                "messages": [
                    {"role": "user", "content": "Go.", "tool_calls": None},
                    {"role": "assistant", "tool_calls": calls},
                ]
            }
        ],
    )
    [run] = read_runs(path)
    assert [json.loads(call["function"]["arguments"]) for call in run.history[1]["tool_calls"]] == arguments


def test_what_sweagent_wrote_in_the_model_s_name_is_no_reply(tmp_path):
    demo = [message | {"is_demo": True} for message in step("pwd")]
    closing = {"role": "assistant", "content": "Exit due to cost limit"}
    row = {"messages": [HEAD[0], *demo, HEAD[1], *step("ls"), closing]}
    [run] = read_runs(write_rows(tmp_path / "rows.jsonl", [row]))
    assert (run.instance_id, run.replies) == ("rows-1", [4])


def test_a_row_that_holds_only_its_last_masked_prompt_gives_no_row(tmp_path):
    row = messages_row(resolved=True)
    row["messages"][3]["content"] = "Old environment output: (12 lines omitted)"
    with pytest.raises(SwememError, match="cannot be rebuilt, because of SWE-agent's last_n_observations"):
        swemem("export", write_rows(tmp_path / "rows.jsonl", [row]), "--out", tmp_path / "out.jsonl")


@either_file
def test_our_export_reads_back_as_the_same_prompts(tmp_path, name):
    pytest.importorskip("pyarrow")
    record(tmp_path / "runs", [emit(300, 1), emit(300, 2), compress(1, 2), bash("ls")], {"mode": "tool"}, reward=1)
    swemem("export", tmp_path / "runs", "--out", first := tmp_path / "first.jsonl")
    swemem("export", tmp_path / "runs", "--provenance", "--out", tmp_path / name)
    again = [(essence(one.messages), one.tools) for run in read_runs(tmp_path / name) for one in run.requests()]
    assert again == [(essence(prompt), tools) for prompt, tools, _ in targets(read_rows(first))]
    assert len(list(read_runs(tmp_path))) == 1


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ('{"messages": [{"role": "user", "cont', "is not JSON|is cut off"),
        ({"messages": []}, "has no messages"),
        ({"messages": [{"content": "Whose?"}]}, "'role' is missing"),
        (messages_row(resolved="perhaps"), "'perhaps'"),
        ({"text": "A foreign row."}, "any known format"),
        ('{"messages": [{"role": "user", "content": [{"a": ' + "[" * 9_000 + "]" * 9_000 + "}]}]}", "nested"),
        ("[" * 500_000, "nested|cut off"),
    ],
    ids=range(7),
)
def test_a_bad_row_is_named_and_counted_and_the_rest_go_on(tmp_path, bad, cause):
    path = write_rows(tmp_path / "rows.jsonl", [messages_row("a-1"), "", bad, messages_row("a-2")])
    with pytest.raises(SwememError, match=rf"rows\.jsonl, row 3: .*({cause})"):
        list(read_runs(path))
    printed = swemem("export", path, "--unlabelled", "--out", tmp_path / "out.jsonl")
    assert "2 kept of 2\nUnreadable files or rows: 1" in printed
    assert "row 3" in printed


@either_file
def test_a_data_set_in_a_folder_of_its_own_is_found_among_other_runs(tmp_path, name):
    save(tmp_path / "mini" / "a-1.traj.json", [step("ls")])
    data_set(tmp_path / "smith" / name, [messages_row("a-2")])
    data_set(tmp_path / "tasks" / name, [{"instance_id": "a-1", "problem_statement": "Mend it."}])
    swemem("export", tmp_path, "--unlabelled", "--out", tmp_path / "exports" / name)
    report = compare([tmp_path])
    assert sorted(trial.instance_id for arm in report.arms for trial in arm.trials) == ["a-1", "a-2"]
    assert not report.unreadable


@either_file
def test_memory_stays_flat_at_ten_times_the_rows(tmp_path, name):
    def peak(count):
        path = data_set(tmp_path / str(count) / name, [row] * count)
        tracemalloc.start()
        try:
            assert sum(1 for _ in read_runs(path)) == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    row = {"messages": messages_of(noise(5, 1_000))}
    assert peak(20) * 1.5 > peak(200)
