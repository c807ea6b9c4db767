import pytest

from swemem_plugin import SwememError
from swemem_plugin.bundled import config_names
from swemem_plugin.cli.doctor.configs import as_bench, is_bench, laid_over
from swemem_plugin.runs.bench.config import read_config
from swemem_plugin.runs.bench.launch.job import MINI_MODEL_CLASS


@pytest.mark.parametrize("name", [name for name in config_names() if not name.startswith("train/")])
def test_each_bundled_config_is_known_for_what_it_is(name):
    config = read_config(name)
    assert ("bench" if is_bench(config) else as_bench(config, []).harness) == name.partition("/")[0]


def test_a_bare_key_and_minis_class_alone_mean_on():
    assert as_bench({"agent": {"swemem": None}}, []).swemem_of("agent") == {}
    assert as_bench({"model": {"model_class": MINI_MODEL_CLASS}}, []).swemem_of("agent") == {}
    assert as_bench({"agent": {"model": {"name": "gpt-4o"}}}, []).swemem_of("agent") is None


def test_the_model_class_under_the_overlay_is_the_one_that_is_tried():
    config = as_bench(laid_over([{"model": {"model_class": "litellm_response"}}, read_config("mini/digest")]), [])
    assert config.swemem_of("agent") == {"mode": "digest", "base_model_class": "litellm_response"}


def test_each_agent_of_a_retry_config_is_checked():
    agents = [{"model": {"name": "gpt-4o"}}, {"swemem": {"mode": "digest"}}]
    config = as_bench({"agent": {"type": "retry", "agent_configs": agents}}, [])
    assert [config.swemem_of(arm) for arm in config.arms] == [None, {"mode": "digest"}]


@pytest.mark.parametrize(
    ("config", "advice"),
    [
        ({"swemem": {"mode": "tool"}}, "Move swemem under"),
        ({"model": {"swemem": {}}}, "Set model.model_class"),
        ({"agent": {"swemem": {}}, "model": {"model_name": "gpt-4o"}}, "agent.swemem would not.*under model.swemem"),
        ({"model": {"model_kwargs": {"swemem": {}}}}, "model.model_kwargs.swemem would not"),
        ({"model": {"model_class": MINI_MODEL_CLASS, "swe_mem": {}}}, "model.swe_mem would not"),
        ({"model": {"model_class": MINI_MODEL_CLASS, "swemem": None, "budget": 9000}}, "ignore model.budget"),
        ({"model": {"model_name": "gpt-4o"}, "agent": {"model_class": MINI_MODEL_CLASS}}, "ignore agent.model_class"),
        ({"agent": {"model": {"swemem": {}}}}, "agent.model.swemem would not.*under agent.swemem"),
        ({"agent": {"agent_configs": [{}], "swemem": {}}}, "under agent.agent_configs.swemem"),
        ({"agent": {"swemem": {"buget": 1}}}, "^swemem.buget: unknown key"),
        ({"agent": ["swemem"]}, "agent must hold keys"),
        ({"agnet": {}}, "not a config"),
    ],
)
def test_a_key_that_would_be_ignored_or_refused_is_named(config, advice):
    with pytest.raises(SwememError, match=advice):
        as_bench(config, [])
