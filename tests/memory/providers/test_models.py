import pytest

from swemem_plugin.cli.demo.provider import Provider, Rejected
from swemem_plugin.memory.policies.context import AgentProfile
from swemem_plugin.memory.providers.models import binds_thinking, find_window, listed_name, model_info
from swemem_plugin.memory.providers.prices import Prices
from swemem_plugin.memory.settings.base import Endpoint


class Locked(Provider):
    def respond(self, path, body, headers):
        if headers.get("authorization") != "Bearer sk-own":
            raise Rejected("Unauthorized", 401)
        return super().respond(path, body, headers)


def test_a_server_named_only_by_litellms_variables_tells_its_window(monkeypatch):
    with Locked(None, window=5_000) as server:
        monkeypatch.setenv("HOSTED_VLLM_API_BASE", server.url)
        assert find_window(Endpoint(model="hosted_vllm/own")) is None
        monkeypatch.setenv("HOSTED_VLLM_API_KEY", "sk-own")
        assert find_window(Endpoint(model="hosted_vllm/own")) == 5_000


@pytest.mark.parametrize(
    ("nested", "plain"),
    [
        (Endpoint(model="bedrock/converse/us.anthropic.claude-sonnet-4-6"), "us.anthropic.claude-sonnet-4-6"),
        (Endpoint(model="litellm_proxy/openai/gpt-5-mini"), "gpt-5-mini"),
        (Endpoint(model="openai/responses/gpt-5-mini"), "gpt-5-mini"),
        (Endpoint(model="dashscope/qwen3-coder-plus"), "dashscope/qwen3-coder-plus"),
    ],
)
def test_a_model_under_a_nested_route_has_its_window_and_prices(nested, plain):
    profile = AgentProfile.of_model(nested)

    assert profile.window == model_info(plain)["max_input_tokens"]
    assert profile.prices.tiers == Prices.of(plain).tiers != Prices().tiers


def test_a_model_at_dashscopes_address_is_dashscopes():
    endpoint = Endpoint(model="openai/qwen3-coder-plus", api_base="https://dashscope.example/compatible-mode/v1")

    assert listed_name(endpoint) == "dashscope/qwen3-coder-plus"


@pytest.mark.parametrize(
    ("model", "binds"),
    [("anthropic/claude-opus-5-6", True), ("anthropic/claude-opus-4-6", False), ("anthropic/deepseek-next", False)],
)
def test_only_a_model_known_to_bind_its_thinking_loses_it(model, binds):
    assert binds_thinking(Endpoint(model=model, kwargs={"thinking": {"type": "adaptive"}})) == binds


class Ollama(Provider):
    def respond(self, path, body, headers):
        assert path == "/api/ps"
        return {
            "models": [{"name": "other:8b", "context_length": 9}, {"name": "qwen3:latest", "context_length": 4_096}]
        }


def test_ollama_tells_the_window_of_a_loaded_model():
    with Ollama(None) as server:
        assert find_window(Endpoint(model="ollama_chat/qwen3", api_base=server.url.removesuffix("/v1"))) == 4_096
