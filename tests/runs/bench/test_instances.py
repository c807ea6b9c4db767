import json

import pytest
import yaml

from swemem_plugin import SwememError
from swemem_plugin.runs.bench.config import parse_config
from swemem_plugin.runs.bench.instances import load_instances
from tests.support.docker_engine import swebench_row

ROWS = [swebench_row(f"repo{n % 3}__task-{n}") for n in range(30)]


def load(path, **settings):
    return load_instances(parse_config({"dataset": str(path), **settings}))


def test_a_slice_is_the_one_that_the_harness_would_take(tmp_path):
    from minisweagent.run.benchmarks.swebench import filter_instances

    (path := tmp_path / "rows.json").write_text(json.dumps(ROWS))
    ours = load(path, shuffle=True, filter="repo[01]", slice="2:9")
    theirs = filter_instances(ROWS, filter_spec="repo[01]", slice_spec="2:9", shuffle=True)
    assert [row.model_dump() for row in ours] == theirs


def test_rows_as_windows_saves_them(tmp_path):
    (path := tmp_path / "rows é.jsonl").write_text("\r\n".join(map(json.dumps, ROWS)) + "\r\n\r\n", "utf-8-sig")
    assert [row.model_dump() for row in load(path)] == ROWS


def test_a_folder_goes_through_the_datasets_library(tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    (folder := tmp_path / "rows").mkdir()
    (folder / "train.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
    assert [row.model_dump() for row in load(folder, split="train", slice="-2:")] == ROWS[-2:]
    with pytest.raises(SwememError, match=r"does not load.*split"):
        load(folder)


def test_the_agent_is_given_no_tests(tmp_path):
    (path := tmp_path / "rows.json").write_text(json.dumps(ROWS))
    assert load(path)[0].for_the_agent().keys() == {"instance_id", "problem_statement", "base_commit", "image_name"}
    assert load("local")[0].for_the_agent().keys() == {"instance_id", "problem_statement", "files"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps([{k: v for k, v in ROWS[0].items() if k != "eval_script"}]), r"row 1: eval_script.*swebench 5"),
        (json.dumps([{k: v for k, v in ROWS[0].items() if k != "FAIL_TO_PASS"}]), "row 1: FAIL_TO_PASS"),
        (json.dumps([ROWS[0], ROWS[0]]), "more than once"),
        (json.dumps([swebench_row("../up")]), "instance_id"),
        (json.dumps(ROWS)[:-9], "cannot be read"),
        ("[]", "none of the 0"),
    ],
    ids=["old columns", "no tests", "twice", "path", "cut off", "empty"],
)
def test_rows_that_cannot_be_run_or_graded_are_refused_at_the_start(tmp_path, text, cause):
    (path := tmp_path / "rows.json").write_text(text)
    with pytest.raises(SwememError, match=cause):
        load(path)


@pytest.mark.parametrize("path", ["../out.py", "/etc/out.py", "a/../../out.py"])
def test_a_local_task_writes_only_in_its_repository(tmp_path, path):
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump({"problem_statement": "x", "files": {path: ""}, "tests": {}}))
    with pytest.raises(SwememError, match=r"mine\.yaml.*inside the repository"):
        load(tmp_path)
