from dataclasses import replace
from itertools import pairwise

import pytest

from swemem_plugin.memory.core.events import Call, Spend, Usage
from swemem_plugin.memory.providers.prices import Prices
from swemem_plugin.memory.providers.tokens import count_message
from swemem_plugin.memory.savings import dollars_saved
from swemem_plugin.memory.settings import Settings
from swemem_plugin.runs.replay.playback import replayed
from tests.support.harnesses import play
from tests.support.models import emit, recall
from tests.support.recordings import noise, run_of

OWN = ("compress", "recall")
PRICES = Prices.of("gpt-4o")


def billed(outcome):
    """By the provider's own counts. A request that extends the one before reads that one from the cache."""
    requests = outcome.provider.received
    cost = PRICES.cost(cached=0, fresh=requests[0].tokens)
    for before, request in pairwise(requests):
        cached = before.tokens * (request.messages[: len(before.messages)] == before.messages)
        cost += PRICES.cost(cached=cached, fresh=request.tokens - cached)
    return cost


def saved(run, prices=PRICES):
    return dollars_saved(run.history, run.journal, prices, OWN)


@pytest.mark.parametrize("harness", ["mini", "mini-text"])
def test_the_estimate_is_near_the_difference_between_two_real_runs(harness, tmp_path):
    steps = [emit(500, n) for n in range(30)]
    stock = play(harness, tmp_path / "stock", steps, False, agent={"context": {"context_class": "full"}})
    ours = play(harness, tmp_path, [*steps[:20], recall(step=2), *steps[20:]], {"mode": "digest", "budget": 6_000})
    assert saved(ours.run) == pytest.approx(billed(stock) - billed(ours), rel=0.05)


def test_where_the_provider_reports_no_cache_hits_every_token_is_at_the_plain_price():
    run, prices = replayed(run_of(noise(40)), Settings(mode="digest", budget=6_000)), Prices.of("claude-sonnet-4-5")
    events, with_cache = run.journal.events, saved(run, prices)
    events[:] = [replace(e, usage=Usage(cached_tokens=0)) if isinstance(e, Call) else e for e in events]
    spared = sum(sum(map(count_message, run.history[: r.call.at])) - r.call.size for r in run.requests())
    assert saved(run, prices) == pytest.approx(spared * prices.at(0).plain, rel=0.02)
    assert saved(run, prices) > 3 * with_cache


def test_a_run_that_stayed_dormant_saved_nothing_and_added_nothing():
    assert saved(replayed(run_of(noise(3)), Settings(mode="digest"))) == 0


def test_a_short_run_in_tool_mode_cost_more_and_a_second_model_adds_to_that():
    run = replayed(run_of(noise(3)), Settings(mode="tool"))
    alone = saved(run)
    run.journal.append(Spend(at=len(run.history), purpose="summary", model="small", cost=0.5))
    assert alone < 0
    assert saved(run) == pytest.approx(alone - 0.5)
    assert saved(run, replace(PRICES, model=None)) is None
