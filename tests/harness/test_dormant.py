"""`digest` and `background` modes cost nothing until they are needed."""

import json
import re

import pytest

from swemem_plugin.memory.core.events import Compress, Offer
from tests.support.harnesses import harnesses, play
from tests.support.models import emit, recall


def bodies(outcome):
    sent = json.dumps([request.body for request in outcome.provider.received], sort_keys=True)
    return json.loads(re.sub(r"call_\d+", "call", sent))


@harnesses()
@pytest.mark.parametrize(
    ("mode", "model"), [("digest", "openai/loopback"), ("background", "anthropic/claude-opus-4-6")]
)
def test_requests_are_the_stock_harnesss_own(harness, mode, model, tmp_path):
    if "claude" in model and harness not in ("mini", "sweagent"):
        model = "openai/loopback"
    turns = [emit(200, seed) for seed in range(4)]
    stock, ours = (
        play(harness, tmp_path / str(n), turns, s, model=model) for n, s in enumerate([False, {"mode": mode}])
    )

    assert bodies(ours) == bodies(stock)


@harnesses("mini", "mini-text", "mini-responses", "sweagent", "python")
@pytest.mark.parametrize("first", ["clip", "fold"])
def test_the_first_clip_or_fold_brings_recall(harness, first, tmp_path):
    turns = [emit(300), emit(3_000, 1)] if first == "clip" else [emit(600, seed) for seed in range(10)]
    outcome = play(harness, tmp_path, [*turns, recall(step_number=2)], {"mode": "digest", "budget": 5_000})

    assert len(outcome.events(Offer)) == 1
    assert bool(outcome.events(Compress)) == (first == "fold")
    assert "Step 2, page 1" in outcome.last_prompt
    assert "recall" not in json.dumps(outcome.provider.received[1].body)
    assert [len(r.tools) for r in outcome.run.requests()] == [len(r.tools) for r in outcome.provider.received]
    outcome.assert_rebuilds()
