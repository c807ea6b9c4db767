import json
from dataclasses import replace

import pytest

from swemem_plugin import SwememError
from swemem_plugin.runs.labels import Labels
from swemem_plugin.runs.readers import read_file
from tests.support.datasets import swemem


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


def rollout(folder, instance="a-1", name=None):
    messages = [{"role": "user", "content": "task"}, {"role": "assistant", "content": "done"}]
    saved = {"messages": messages, "info": {}, "instance_id": instance, "trajectory_format": "mini-swe-agent-1"}
    return read_file(put(folder / (name or f"{instance}/{instance}.traj.json"), saved))[0]


PASSED = {"resolved_ids": ["a-1"], "unresolved_ids": []}
FAILED = {"resolved_ids": [], "unresolved_ids": ["a-1"]}


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("m.run.json", {"resolved_ids": ["a-1"], "empty_patch_ids": ["a-2"], "error_ids": ["a-3"]}, [1, 0, 0]),
        (
            "sb-cli-reports/swe-bench_lite__dev__x.json",
            {"resolved_ids": ["a-1"], "unresolved_ids": ["a-2"], "failed_ids": ["a-3"]},
            [1, 0, None],
        ),
        ("results/results.json", {"resolved": ["a-1"], "no_logs": ["a-3"], "no_generation": []}, [1, 0, None]),
        ("results.json", {"resolved": ["a-1"], "generated": ["a-1", "a-2"]}, [1, 0, None]),
        ("logs/run_evaluation/x/m/a-2/report.json", {"a-2": {"resolved": False}}, [None, 0, None]),
        ("logs/a-1/report.json", {"a-1": {"resolved": True}}, [1, None, None]),
        ("summary.json", {"instances": [{"instance_id": "a-1", "resolved": True}]}, [1, None, None]),
        ("rewards.json", {"a-1": 0.5, "a-2": False}, [0.5, 0, None]),
        ("labels.jsonl", '{"instance_id": "a-1", "reward": 1}\n\n', [1, None, None]),
        ("labels.csv", "\ufeffMy runs\r\n\r\nInstance ID; Reward\r\na-1; TRUE\r\na-2;0\r\na-3;\r\n;\r\n", [1, 0, None]),
        ("costs.json", {"a-1": 1, "a-2": 0}, [None, None, None]),
        ("preds.json", {"a-1": {"model_patch": '"resolved"'}}, [None, None, None]),
    ],
)
def test_each_format_is_found_beside_the_runs(tmp_path, name, content, expected):
    runs = [rollout(tmp_path, f"a-{n}") for n in (1, 2, 3)]
    put(tmp_path / name, content)
    labels = Labels([tmp_path], warn=pytest.fail)
    assert [labels.reward(run) for run in runs] == expected


def test_each_rollout_has_its_own_label(tmp_path):
    runs = [rollout(tmp_path / name) for name in ("r1", "r2", "r3")]
    put(tmp_path / "r1/evaluation.json", PASSED)
    put(tmp_path / "r2/evaluation.json", FAILED)
    assert [Labels([tmp_path]).reward(run) for run in runs] == [1, 0, None]
    assert [Labels([run.path]).reward(run) for run in runs] == [1, 0, None]


@pytest.mark.parametrize("report", ["reports/r1/x.json", "model.r1.json", "logs/run_evaluation/r1/m/a-1/report.json"])
def test_a_report_kept_apart_goes_to_the_folder_of_its_name(tmp_path, report):
    runs = [rollout(tmp_path / "runs" / name) for name in ("r1", "r2")]
    put(tmp_path / "kept" / report, PASSED)
    labels = Labels([tmp_path / "runs"], [tmp_path / "kept"], warn=pytest.fail)
    assert [labels.reward(run) for run in runs] == [1, None]


@pytest.mark.parametrize("names", [("r1/a-1.traj.json", "r2/a-1.traj.json"), ("one.traj.json", "two.traj.json")])
def test_one_result_for_two_rollouts_labels_neither(tmp_path, names):
    runs = [rollout(tmp_path, name=name) for name in names]
    put(tmp_path / "evaluation.json", PASSED)
    warnings = []
    labels = Labels([tmp_path], warn=warnings.append)
    assert [labels.reward(run) for run in runs] == [None, None]
    assert "fits several runs" in warnings[0]


def test_a_table_tells_rollouts_apart_by_path(tmp_path):
    runs = [rollout(tmp_path / "runs" / name) for name in ("r1", "r2")]
    table = put(tmp_path / "t.tsv", "instance_id\treward\tpath\na-1\t0.25\truns/r1\na-1\t1\tr2/a-1/a-1.traj.json\n")
    assert [Labels([tmp_path / "runs"], [table]).reward(run) for run in runs] == [0.25, 1]


def test_the_label_of_a_run_that_is_gone_goes_to_no_other(tmp_path):
    run = rollout(tmp_path / "r1", name="a-1.traj.json")
    put(tmp_path / "r2/rewards.json", [{"instance_id": "a-1", "reward": 1, "path": "./a-1.traj.json"}])
    assert Labels([tmp_path]).reward(run) is None


def test_a_note_in_a_table_does_not_end_its_row(tmp_path):
    run = rollout(tmp_path)
    put(tmp_path / "labels.csv", "instance_id,note,reward\na-1,pasted\u2028text\x0c,1\n")
    assert Labels([tmp_path]).reward(run) == 1


def test_a_table_in_an_old_code_page_says_how_to_save_it(tmp_path):
    (table := tmp_path / "t.csv").write_text("instance_id,reward,note\na-1,1,café\n", encoding="cp1252")
    with pytest.raises(SwememError, match="CSV UTF-8"):
        Labels([rollout(tmp_path).path], [table])


def test_reports_that_differ_are_settled_only_by_naming_one(tmp_path):
    run = rollout(tmp_path)
    put(tmp_path / "first.json", PASSED)
    second = put(tmp_path / "second.json", FAILED)
    warnings = []
    assert Labels([tmp_path], warn=warnings.append).reward(run) is None
    assert "differing results" in warnings[0]
    assert Labels([tmp_path], [second]).reward(run) == 0


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id,score\na-1,1\n", "no header with an instance_id"),
        ("instance_id,score\na-1,1\n", "reward or resolved"),
        ("instance_id;reward\na-1;0,5\n", "the reward of a-1 is '0,5'"),
        ("instance_id,reward\na-1,0,5\n", "more cells than the header"),
        ("instance_id,reward\n,1\n", "empty instance_id"),
        ("instance_id,reward\n", "holds no evaluation results"),
    ],
)
def test_a_named_file_that_is_no_table_is_refused(tmp_path, content, cause):
    with pytest.raises(SwememError, match=cause):
        Labels([rollout(tmp_path).path], [put(tmp_path / "t.csv", content)])


def test_a_truncated_report_is_named(tmp_path):
    run, warnings = rollout(tmp_path), []
    put(tmp_path / "evaluation.json", json.dumps(PASSED)[:-5])
    assert Labels([tmp_path], warn=warnings.append).reward(run) is None
    assert "evaluation.json cannot be read" in warnings[0]


def test_only_a_run_that_the_grader_never_judged_or_broke_on_has_no_verdict(tmp_path):
    runs = [rollout(tmp_path, f"a-{n}") for n in range(1, 8)]
    report = {
        "resolved_ids": ["a-1"],
        "unresolved_ids": ["a-2", "a-5"],
        "empty_patch_ids": ["a-3"],
        "error_ids": ["a-4", "a-6"],
        "infra_failure_ids": ["a-5", "a-6"],
        "ambiguous_failure_ids": ["a-2"],
        "incomplete_ids": ["a-7"],
    }
    put(tmp_path / "model.run.json", report)
    labels = Labels([tmp_path], warn=pytest.fail)
    assert [labels.reward(run) for run in runs] == [1, 0, 0, 0, None, None, None]


def test_failed_patches_stay_in_the_resolve_rate(tmp_path):
    names = [rollout(tmp_path, f"a-{n}").instance_id for n in range(45)]
    lists = {"resolved": names[:21], "unresolved": names[21:36], "empty_patch": names[36:42], "error": names[42:]}
    put(tmp_path / "model.run.json", {f"{kind}_ids": ids for kind, ids in lists.items()})
    assert "46.7%" in swemem("report", tmp_path)


def test_without_a_run_report_an_empty_patch_and_one_that_did_not_apply_still_fail(tmp_path):
    runs = [rollout(tmp_path, f"a-{n}") for n in range(1, 5)]
    runs[1] = replace(runs[1], exit_status="LimitsExceeded", submission="")
    logs = tmp_path / "logs/run_evaluation/x/m"
    put(logs / "a-1/report.json", {"a-1": {"resolved": True}})
    put(logs / "a-3/run_instance.log", "INFO - >>>>> Patch Apply Failed:\n")
    put(logs / "a-4/run_instance.log", "ERROR - The image could not be built\n")
    labels = Labels([tmp_path], warn=pytest.fail)
    assert [labels.reward(run) for run in runs] == [1, 0, 0, None]


def test_a_report_is_found_at_any_depth_and_one_that_matches_no_run_is_named(tmp_path):
    run, warnings = rollout(tmp_path / "runs"), []
    put(tmp_path / "graded/on/monday/x.json", PASSED)
    other = put(tmp_path / "graded/other.json", {"resolved_ids": ["b-1"]})
    labels = Labels([tmp_path], warn=warnings.append)
    assert labels.reward(run) == 1
    labels.warn_of_unmatched()
    assert warnings == [f"These evaluation results match no run: {other}."]
