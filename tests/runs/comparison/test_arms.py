from pathlib import Path

import pytest

from swemem_plugin import SwememError
from swemem_plugin.runs.comparison.report import compare
from tests.support.saved_arms import save, save_bench, save_rollout, save_run
from tests.support.saved_formats import harbor_trial


def arms(*paths):
    return [(arm.name, arm.runs) for arm in compare(paths).arms]


def test_a_bench_keeps_its_order_and_pools_its_rollouts(tmp_path, monkeypatch):
    save_bench(tmp_path, {"zero": ["yn", "yn"], "tool": ["yy", "y "], "digest": ["nn", "nn"]})
    assert arms(tmp_path) == [("zero", 4), ("tool", 3), ("digest", 4)]
    assert arms(tmp_path / "tool/rollout-1", tmp_path / "zero", tmp_path / "zero") == [("zero", 4), ("tool", 2)]
    monkeypatch.chdir(tmp_path / "tool/rollout-2")
    assert arms(Path()) == [("tool", 1)]


def test_two_benches_do_not_pool(tmp_path):
    save_bench(tmp_path / "a", {"stock": ["y "]})
    save_bench(tmp_path / "b", {"stock": [" n"]})
    assert arms(tmp_path) == [("a/stock", 1), ("b/stock", 1)]


def test_other_folders_are_arms_with_the_control_first(tmp_path):
    for name in ("after", "baseline"):
        save_rollout(tmp_path / name, "yn")
    assert arms(tmp_path) == [("baseline", 2), ("after", 2)]


def test_shards_join_and_reruns_do_not(tmp_path):
    save_rollout(tmp_path / "east/sharded", "y ")
    save_rollout(tmp_path / "west/sharded", " n")
    save_rollout(tmp_path / "east/twice", "yy")
    save_rollout(tmp_path / "west/twice", " n")
    assert sorted(arms(tmp_path)) == [("east/twice", 2), ("sharded", 2), ("west/twice", 1)]


def test_a_folder_of_several_models_is_split_but_a_crash_stays_in_its_arm(tmp_path):
    for instance, model in [("a", "large"), ("b", "large"), ("c", "small")]:
        save_run(tmp_path / "out", instance, model=model)
    save_run(tmp_path / "out", "d", steps=0, model=None)
    assert arms(tmp_path) == [("out (large)", 3), ("out (small)", 1)]


def test_a_damaged_plan_is_named(tmp_path):
    save_bench(tmp_path, {"stock": ["y"]})
    save(tmp_path / "bench.json", {"arms": 3})
    with pytest.raises(SwememError, match=r"bench\.json is not as"):
        compare([tmp_path])


def test_harbor_s_trials_are_split_by_their_agent_s_options_and_no_key_is_shown(tmp_path):
    for n, (effort, prompt) in enumerate([("low", "sk-a"), ("low", "sk-a"), ("high", "sk-a"), ("high", "sk-b")]):
        options = {"reasoning_effort": effort, "prompt": prompt, "api_key": f"sk-{n}", "turns": 5}
        harbor_trial(tmp_path / "job", f"task-{n}", config={"agent": {"kwargs": options}})
    found = {arm.name: arm.runs for arm in compare([tmp_path]).arms}
    assert sorted(found.values()) == [1, 1, 2]
    assert all("reasoning_effort=" in name and "turns" not in name and "sk-" not in name for name in found)
