import pytest

from swemem_plugin.cli.demo.provider import Provider
from swemem_plugin.memory.settings.second_model import SummarizerSettings
from swemem_plugin.runs.dataset.answers import Account, CachedSummarizer
from tests.support.second_model import reach


def test_a_thinking_models_retry_counts_against_the_cost_limit(tmp_path):
    def thinker(request):
        cut_off = {"content": "<think>So", "finish_reason": "length"}
        return {"content": "Hi."} if request.body["max_tokens"] > 50 else cut_off

    account, prices = Account(), {"input_cost_per_token": 0.01, "output_cost_per_token": 0.01}
    with Provider(thinker) as provider:
        summarizer = CachedSummarizer(SummarizerSettings(**reach(provider), kwargs=prices), tmp_path, account)
        for _ in range(2):  # The second answer is the cache's.
            summarizer.wait(summarizer.ask([{"role": "user", "content": "Hello."}], "summary", max_tokens=50))
    first, retry = (spend.cost for spend in summarizer.take_spends())
    assert first > 0
    assert account.cost == pytest.approx(first + retry)
