"""Each format, through each command that takes runs and needs no model."""

import json
from pathlib import Path
from types import ModuleType

import pytest

from swemem_plugin import SwememError, read_runs
from swemem_plugin.runs import formats
from swemem_plugin.runs.formats.building import new_run
from swemem_plugin.runs.readers import finding, parallel
from tests.support.datasets import read_rows, swemem
from tests.support.recordings import write
from tests.support.saved_formats import harbor_trial, messages_row, openhands_row, write_rows

SAMPLES = Path(__file__).parents[2] / "trajectories"
RESULTS = {"a-1": True, "a-2": False}


@pytest.fixture(params=["harbor", "openhands", "messages"])
def runs(request, tmp_path):
    folder = tmp_path / "runs"
    if request.param == "harbor":
        for task, resolved in RESULTS.items():
            harbor_trial(folder, task, int(resolved))
    elif request.param == "openhands":
        write_rows(folder / "output.jsonl", [openhands_row(task) for task in RESULTS])
        write(folder / "report.json", {"resolved_ids": ["a-1"], "empty_patch_ids": ["a-2"]})
    else:
        write_rows(folder / "train.jsonl", [messages_row(task, resolved=RESULTS[task]) for task in RESULTS])
    return folder


def test_report_show_replay_and_export(runs, tmp_path):
    [arm] = json.loads(swemem("report", runs, "--json"))["arms"]
    assert (arm["resolved"], arm["unresolved"], arm["unevaluated"]) == (1, 1, 0)
    assert "a.py" in swemem("show", runs, "--run", "a-2", "--step", 2)
    assert json.loads(swemem("replay", runs, "--json"))["runs"] == 2
    swemem("export", runs, "--provenance", "--out", out := tmp_path / "rows.jsonl")
    assert [(row["instance_id"], row["reward"]) for row in read_rows(out)] == [("a-1", 1)]


@pytest.mark.parametrize(
    "command", [("report", "--html"), ("export", "--out"), ("export", "--format", "atif", "--out")], ids=" ".join
)
def test_no_output_replaces_an_input_even_through_a_link(runs, tmp_path, command):
    inputs = {file: file.read_bytes() for file in runs.rglob("*.json*") if file.name != "config.json"}
    for number, file in enumerate(inputs):
        (link := tmp_path / f"{number}.jsonl").symlink_to(file)
        with pytest.raises(SwememError, match="one of this command's inputs"):
            swemem(*command, link, runs, "--force")
    assert inputs == {file: file.read_bytes() for file in inputs}


def test_worker_processes_export_what_one_process_does(tmp_path, monkeypatch):
    rows = [messages_row(f"a-{number}", resolved=number % 3 > 0) for number in range(20)]
    command = ["export", write_rows(tmp_path / "rows.jsonl", [*rows, "{"]), "--provenance", "--force", "--out"]
    alone = swemem(*command, out := tmp_path / "out.jsonl"), out.read_bytes()
    monkeypatch.setattr(parallel, "SERIAL_SECONDS", 0)
    monkeypatch.setattr(parallel.os, "process_cpu_count", lambda: 2)
    monkeypatch.setattr(parallel.Future, "done", lambda _: True)  # As if the workers were already up.
    assert (swemem(*command, out), out.read_bytes()) == alone


def test_the_samples_of_the_first_journal_format_open_whole():
    runs = [run for run in read_runs(SAMPLES) if run.journal]
    assert runs
    for run in runs:
        assert [request.call.at for request in run.requests() if request.reply] == run.replies


def test_the_manual_s_new_format_works_as_written(tmp_path, monkeypatch):
    manual = (SAMPLES.parent / "docs" / "runs.md").read_text().partition("## Add a format")[2]
    exec(manual.split("```")[1].removeprefix("python"), vars(module := ModuleType("myagent")))
    monkeypatch.setattr(finding, "FORMATS", listed := [module, *formats.FORMATS])
    monkeypatch.setattr(formats, "FORMATS", listed)
    turns = [{"speaker": "user", "text": "Mend it."}, {"speaker": "assistant", "text": "```bash\nls\n```"}]
    write(tmp_path / "runs" / "one.json", {"myagent_version": 0, "task": "a-1", "score": 1, "turns": turns})
    assert "Mend it." in swemem("show", tmp_path / "runs", "--step", 1)
    assert "1 row from 1 instance\n" in swemem("export", tmp_path / "runs", "--out", tmp_path / "rows.jsonl")


def test_a_reader_s_wrong_keyword_is_not_blamed_on_the_file():
    with pytest.raises(SwememError, match="reader gave new_run an unknown keyword: score"):
        new_run(Path("one.json"), "myagent", [], score=1)
