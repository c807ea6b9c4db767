import pytest

from swemem_plugin.memory.providers.models import load_litellm
from swemem_plugin.memory.providers.prices import Prices


@pytest.mark.parametrize("tokens", [20_000, 272_000, 272_001])
@pytest.mark.parametrize(
    "model",
    [
        "claude-sonnet-4-5",
        "openai/gpt-5.4",
        "gemini/gemini-2.5-pro",
        "deepseek/deepseek-chat",
        "dashscope/qwen-flash-2025-07-28",
        "tensormesh/openai/gpt-oss-20b",
    ],
)
def test_a_request_costs_what_litellm_charges(model, tokens):
    litellm, fresh = load_litellm(), 1_000
    written = {"cache_creation_input_tokens": fresh} if "claude" in model else {}
    usage = litellm.Usage(tokens, 300, tokens + 300, prompt_tokens_details={"cached_tokens": tokens - fresh}, **written)
    charged = sum(litellm.cost_per_token(model, tokens, 300, usage_object=usage))
    assert Prices.of(model).cost(cached=tokens - fresh, fresh=fresh, output=300) == pytest.approx(charged)


def test_a_model_without_a_price_gets_the_usual_ratios():
    assert Prices.of("hosted_vllm/my-own") == Prices.of(None) == Prices()


def test_only_a_cache_that_is_known_to_expire_soon_is_taken_to():
    assert Prices.of("anthropic/claude-sonnet-4-5").cache_seconds == 300 < Prices.of("gpt-5").cache_seconds
