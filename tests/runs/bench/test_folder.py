import json

import pytest

from swemem_plugin import SwememError
from swemem_plugin.runs.bench.config import parse_config
from swemem_plugin.runs.bench.folder import MANIFEST, locked, manifest_for

MODEL = {"model": "openai/a", "api_key": "hunter2", "kwargs": {"extra_headers": {"X-Key": "hunter2"}}}
BASE = {"model": MODEL, "arms": ["stock", "tool"], "swemem": {"summarizer": {"api_key": "hunter2"}}}


def manifest(out, ids=("a",), **changes):
    return manifest_for(out, parse_config(BASE | changes), list(ids))


@pytest.fixture
def begun(tmp_path):
    (tmp_path / MANIFEST).write_text(json.dumps(manifest(tmp_path)))
    (tmp_path / "tool/rollout-1/a").mkdir(parents=True)
    (tmp_path / "tool/rollout-1/a/a.traj.json").touch()
    return tmp_path


def test_a_bench_may_grow_and_its_servers_may_move(begun):
    moved = {"model": MODEL | {"api_base": "http://new/v1"}, "swemem": {"summarizer": {"api_key": "new"}}}
    grown = manifest(begun, "ba", arms=["digest", "stock", "tool"], rollouts=3, workers=9, cost_limit=5, **moved)
    assert (grown["arms"], grown["instances"], grown["rollouts"]) == (["stock", "tool", "digest"], ["a", "b"], 3)
    assert "hunter2" not in json.dumps(grown)


@pytest.mark.parametrize(
    "change", [{"model": MODEL | {"model": "openai/b"}}, {"swemem": {"budget": 9000}}, {"step_limit": 9}], ids=str
)
def test_runs_with_different_settings_never_share_an_arm(begun, change):
    with pytest.raises(SwememError, match=f"tool was run with a different {next(iter(change))}"):
        manifest(begun, **change)


def test_an_arm_with_no_run_may_change_and_a_new_one_keeps_the_data_set(begun):
    assert manifest(begun, arms={"stock": {"overrides": {"agent": {}}}})["arms"] == ["stock", "tool"]
    with pytest.raises(SwememError, match="different dataset"):
        manifest(begun, arms=["digest"], dataset="lite")


@pytest.mark.parametrize("name", ["notes.txt", MANIFEST])
def test_a_folder_of_other_things_is_left_alone(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(SwememError, match="--out"):
        manifest(tmp_path)


def test_one_bench_at_a_time(tmp_path):
    with locked(tmp_path), pytest.raises(SwememError, match="Another swemem bench"), locked(tmp_path):
        pass


def test_a_plan_that_ran_nothing_is_forgotten(tmp_path):
    (tmp_path / MANIFEST).write_text(json.dumps(manifest(tmp_path, "ab", rollouts=3)))
    anew = manifest(tmp_path, "c")
    assert (anew["instances"], anew["rollouts"]) == (["c"], 1)
