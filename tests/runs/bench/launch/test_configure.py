"""What an arm becomes in each harness's own config."""

from importlib import import_module

import pytest

from swemem_plugin import SwememError
from swemem_plugin.runs.bench.config import parse_config
from swemem_plugin.runs.bench.launch.job import MINI_MODEL_CLASS
from swemem_plugin.runs.bench.launching import job_for
from tests.support.harnesses import both_harnesses, needs_sweagent


def configured(harness, arm, priced=True, **settings):
    config = parse_config({"harness": harness, "model": "openai/gpt-4o", "arms": [arm]} | settings)
    return import_module(f"swemem_plugin.runs.bench.launch.{harness}").configure(job_for(config, arm), priced)


@needs_sweagent
def test_last_n_observations_keeps_the_cache_marks_and_stock_has_no_plugin():
    agent = configured("sweagent", "last_n_observations").agent
    assert [one.type for one in agent.history_processors] == ["last_n_observations", "cache_control"]
    assert agent.swemem is None


@needs_sweagent
def test_sweagents_model_gets_its_own_fields():
    model = {"model": "openai/own", "kwargs": {"temperature": 0.7, "seed": 1}}
    model = configured("sweagent", "short", False, model=model, arms={"short": {"window": 32768}}).agent.model
    assert (model.temperature, model.completion_kwargs, model.max_input_tokens) == (0.7, {"seed": 1}, 32768)
    assert (model.per_instance_cost_limit, model.per_instance_call_limit) == (0, 250)


@needs_sweagent
def test_sweagents_remote_back_ends_stay_usable():
    assert configured("sweagent", "tool").instances.deployment.platform == "linux/amd64"
    overrides = {"instances": {"deployment": {"type": "modal", "startup_timeout": 600}}}
    deployment = configured("sweagent", "tool", overrides=overrides).instances.deployment
    assert (deployment.type, deployment.startup_timeout) == ("modal", 600)


@pytest.mark.parametrize(
    ("arm", "shared", "context", "window"),
    [
        ("stock", {"budget": 9000}, None, 128_000),
        ("stock", {"window": 20_000}, None, 20_000),
        ("compact", {}, "compact", 65_536),
        ("truncate", {"budget": 9000}, "truncate", 9000),
        ("full", {"budget": 9000}, "full", 128_000),
    ],
)
def test_minis_own_managers_get_the_room_of_the_plugins_arms(arm, shared, context, window):
    config = configured("mini", arm, swemem=shared)
    assert config["agent"].get("context", {}).get("context_class") == context
    assert config["model"]["context_window"] == window


def test_mini_has_time_to_pull_an_image():
    assert configured("mini", "stock")["environment"]["pull_timeout"] == 1_800


def test_minis_remote_back_ends_and_model_classes_stay_usable():
    overrides = {"environment": {"environment_class": "swerex_modal"}, "model": {"model_class": "litellm_textbased"}}
    config = configured("mini", "digest", base_configs=["swebench_backticks"], overrides=overrides)
    assert config["environment"]["environment_class"] == "swerex_modal"
    assert "pull_timeout" not in config["environment"]
    assert config["model"]["swemem"] == {"mode": "digest", "base_model_class": "litellm_textbased"}


@both_harnesses
@pytest.mark.parametrize("section", ["agent", "model"])
def test_a_stock_arm_cannot_get_the_plugin_by_accident(harness, section):
    with pytest.raises(SwememError, match=f"{section}.swemem, which every arm would get"):
        configured(harness, "stock", overrides={section: {"swemem": {}}})


def test_nor_by_the_plugins_model_class():
    with pytest.raises(SwememError, match="model_class, which every arm would get"):
        configured("mini", "stock", overrides={"model": {"model_class": MINI_MODEL_CLASS}})


@both_harnesses
def test_a_missing_base_config_is_named(harness):
    with pytest.raises(SwememError, match="nowhere"):
        configured(harness, "stock", base_configs=["nowhere.yaml"])
