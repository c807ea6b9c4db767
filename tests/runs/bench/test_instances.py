import json

import pytest
import yaml

from swemem_plugin import SwememError
from swemem_plugin.runs.bench.config import parse_config
from swemem_plugin.runs.bench.instances import load_instances
from swemem_plugin.runs.bench.needs import check_needs
from tests.support.docker_engine import swebench_row
from tests.support.images import rebench_task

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
    (path := tmp_path / "rows é.json").write_text("\r\n".join(map(json.dumps, ROWS)) + "\r\n\r\n", "utf-8-sig")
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
    datasets.Dataset.from_list(ROWS).to_parquet(tmp_path / "rows.parquet")
    assert [row.model_dump() for row in load(tmp_path / "rows.parquet", slice=":2")] == ROWS[:2]


TESTS = {"problem_statement": "It is broken.", "patch": "The answer.", "FAIL_TO_PASS": ["t"], "PASS_TO_PASS": []}
SMITH = TESTS | {"instance_id": "a__b.75284f95.func_basic__x1", "repo": "swesmith/a__b.75284f95", "image_name": "own/b"}
GYM = TESTS | {"instance_id": "Project-MONAI__MONAI-1", "repo": "Project-MONAI/MONAI", "base_commit": "abc"}
GYM |= {"version": "1.2", "test_patch": "The tests."}


@pytest.mark.parametrize(
    ("row", "maker", "image"),
    [
        (SMITH, "smith", "own/b"),
        (GYM, "gym", "xingyaoww/sweb.eval.x86_64.project-monai_s_monai-1:latest"),
        (rebench_task("a__b-1"), "rebench", "owner/calc"),
    ],
)
def test_training_rows_are_taken_as_published(row, maker, image, tmp_path):
    (path := tmp_path / "rows.jsonl").write_text(json.dumps(row))
    [instance] = load(path)
    given = instance.for_the_agent()
    assert (instance.maker, given["image_name"]) == (maker, image)
    assert not given.keys() & {"patch", "test_patch", "FAIL_TO_PASS"}
    assert parse_config({"dataset": maker}).split == ("filtered" if maker == "rebench" else "train")


@pytest.mark.parametrize(
    ("row", "lack"),
    [
        (SMITH, {"problem_statement": ""}),
        (rebench_task("a"), {"docker_image": None}),
        (rebench_task("a"), {"problem_statement": None}),
    ],
)
def test_published_rows_that_cannot_run_are_counted_and_left_out(row, lack, tmp_path):
    (path := tmp_path / "rows.json").write_text(json.dumps([row | lack | {"instance_id": "other"}, row]))
    notes = []
    [instance] = load_instances(parse_config({"dataset": str(path), "slice": ":1"}), notes.append)
    assert instance.instance_id == row["instance_id"] and notes[0].startswith("1 of the 2 rows")


@pytest.mark.parametrize(("maker", "package"), [("smith", "swesmith"), ("gym", "SWE-Bench-Fork")])
def test_a_makers_package_that_is_missing_is_named(maker, package):
    with pytest.raises(SwememError, match=f"{package}.*grader_python"):
        check_needs(parse_config({"dataset": maker}), maker)


def test_the_agent_is_given_no_tests(tmp_path):
    (path := tmp_path / "rows.json").write_text(json.dumps(ROWS))
    assert load(path)[0].for_the_agent().keys() == {
        "instance_id",
        "problem_statement",
        "repo",
        "base_commit",
        "image_name",
    }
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
        ("[1, 2]", "a list of objects"),
        (json.dumps([rebench_task("a") | {"install_config": {}}]), r"test_cmd.*nebius/SWE-rebench"),
    ],
    ids=["old columns", "no tests", "twice", "path", "cut off", "empty", "no list", "no command"],
)
def test_rows_that_cannot_be_run_or_graded_are_refused_at_the_start(tmp_path, text, cause):
    (path := tmp_path / "rows.json").write_text(text)
    with pytest.raises(SwememError, match=cause):
        load(path)


def test_a_folder_of_tasks_as_other_systems_save_it(tmp_path):
    for name in ("one.YAML", "two.yml", "._two.yml"):
        (tmp_path / name).write_text(yaml.safe_dump({"problem_statement": "x", "files": {}, "tests": {}}))
    assert [task.instance_id for task in load(tmp_path)] == ["one", "two"]


@pytest.mark.parametrize("path", ["../out.py", "/etc/out.py", "a/../../out.py"])
def test_a_local_task_writes_only_in_its_repository(tmp_path, path):
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump({"problem_statement": "x", "files": {path: ""}, "tests": {}}))
    with pytest.raises(SwememError, match=r"mine\.yaml.*inside the repository"):
        load(tmp_path)
