from dataclasses import replace
from itertools import pairwise

import pytest

from swemem_plugin.memory.core.events import Spend
from swemem_plugin.memory.providers.prices import Prices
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


def test_a_short_run_in_tool_mode_cost_more_and_a_second_model_adds_to_that():
    run = replayed(run_of(noise(3)), Settings(mode="tool"))
    alone = saved(run)
    run.journal.append(Spend(at=len(run.history), purpose="summary", model="small", cost=0.5))
    assert alone < 0
    assert saved(run) == pytest.approx(alone - 0.5)
    assert saved(run, replace(PRICES, model=None)) is None
