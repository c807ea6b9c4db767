import pytest

from swemem_plugin import SwememError
from swemem_plugin.bundled import config_names
from swemem_plugin.memory.settings import Settings
from swemem_plugin.runs.bench.config import parse_config, read_config


def settings_of(name):
    config = parse_config(read_config(name))
    return {arm: Settings.parse(config.swemem_of(arm)) for arm in config.arms if config.swemem_of(arm) is not None}


@pytest.mark.parametrize("name", [name for name in config_names() if name.startswith("bench/")])
def test_each_bundled_bench_compares_arms_that_differ(name):
    config = parse_config(read_config(name))
    arms = [(arm, arm.swemem) for name, arm in config.arms.items()]
    assert len({repr(arm) for arm in arms}) == len(arms) >= 2


def test_each_ablation_changes_one_setting():
    for name, change in (("threshold-only", {"judge_share": 0}), ("whole-history", {"span": "whole"})):
        arms = settings_of(f"bench/ablation-{name}")
        full = arms["monitor"]
        assert (full.mode, full.budget, full.recall, full.workspace) == ("monitor", 32_768, False, False)
        assert arms[name] == full.model_copy(update={"monitor": full.monitor.model_copy(update=change)}) != full


@pytest.mark.parametrize(("bench", "arm", "preset"), [("comem", "comem", "comem"), ("swe-mem", "tool", "swe-mem")])
def test_the_papers_arms_are_their_presets(bench, arm, preset):
    ours = settings_of(f"bench/{bench}")[arm]
    preset = Settings.parse(read_config(f"sweagent/{preset}")["agent"]["swemem"])
    assert ours.model_dump(exclude={"summarizer"}) == preset.model_dump(exclude={"summarizer"})


def test_an_arm_lies_over_its_ready_name_and_the_shared_settings():
    config = parse_config(
        {
            "swemem": {"budget": 9000, "monitor": {"seed": 1}},
            "arms": {
                "stock": None,
                "digest": {"swemem": {"monitor": {"judge_gap": 2}}},
                "tool": {"overrides": {"agent": {"step_limit": 9}}},
                "bare": {"swemem": None},
            },
        }
    )
    assert config.swemem_of("stock") is None
    assert config.swemem_of("digest") == {"mode": "digest", "budget": 9000, "monitor": {"seed": 1, "judge_gap": 2}}
    assert config.swemem_of("tool")["mode"] == "tool"
    assert config.swemem_of("bare") == config.swemem


def test_an_arm_named_by_an_import_path_runs_that_policy():
    arms = {"idea.Fold": {"swemem": {"budget": 9000}}, "my.ideas:Drop": None, "v1.5": {}, "gpt.small": {"swemem": {}}}
    config = parse_config({"arms": arms})
    assert {arm: config.swemem_of(arm) for arm in config.arms} == {
        "idea.Fold": {"mode": "idea.Fold", "budget": 9000},
        "my.ideas.Drop": {"mode": "my.ideas.Drop"},
        "v1.5": None,
        "gpt.small": {},
    }


def test_flags_win_and_pick_arms():
    config = parse_config(read_config("bench/swe-mem"), [("model.api_base", "http://x/v1")], ["stock-32k", "digest"])
    assert (config.model.model.split("/")[0], config.model.api_base) == ("hosted_vllm", "http://x/v1")
    assert [(name, arm.window) for name, arm in config.arms.items()] == [("stock-32k", 32_768), ("digest", None)]


def test_an_empty_file_is_not_taken_for_the_defaults(tmp_path):
    (tmp_path / "mine.yaml").touch()
    with pytest.raises(SwememError, match="is empty"):
        read_config(str(tmp_path / "mine.yaml"))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"rolouts": 2}, "rolouts: unknown key"),
        ({"arms": ["stock", "digset"]}, "digset has no settings"),
        ({"arms": []}, "arms"),
        ({"arms": {"../up": {}}}, "pattern"),
        ({"arms": ["last_n_observations"]}, "last_n_observations needs `harness: sweagent`"),
        ({"arms": {"full": {"window": 32768}}}, "whatever the window"),
        ({"harness": "sweagent", "arms": ["compact"]}, "context needs `harness: mini`"),
        ({"harness": "sweagent", "arms": {"tool": {"last_n_observations": None}}}, "takes over"),
        ({"swemem": {"buget": 1}}, "arms.tool.swemem.buget: unknown key"),
        ({"slice": 620}, "in quotes"),
        ({"slice": "50"}, "START:STOP"),
        ({"filter": "("}, "filter"),
        ({"cost_limit": float("nan")}, "cost_limit"),
        ({"model": {"api_key": "hunter2", "api_bsae": "https://me:hunter2@host"}}, "model.api_bsae: unknown key"),
    ],
)
def test_a_wrong_config_is_refused_by_name(data, cause):
    with pytest.raises(SwememError, match=cause) as refusal:
        parse_config(data)
    assert "hunter2" not in str(refusal.value)


def test_a_name_near_a_bundled_one_gets_a_suggestion():
    with pytest.raises(SwememError, match="Is it bench/local"):
        read_config("local")
