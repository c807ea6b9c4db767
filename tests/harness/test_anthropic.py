"""Thinking blocks and cache marks, over Anthropic's wire format."""

import json

import pytest

from swemem_plugin.memory.core.events import Start, StripThinking
from tests.support.harnesses import both_harnesses, play
from tests.support.models import compress, emit

ADAPTIVE = {"model": "anthropic/claude-opus-5-6", "options": {"thinking": {"type": "adaptive"}, "max_tokens": 2000}}
MANUAL = {"model": "anthropic/claude-sonnet-4-5", "options": {"thinking": {"type": "enabled", "budget_tokens": 1024}}}
TURNS = [*(emit(200, n) for n in range(6)), compress(3, 4), emit(20), emit(20, 1)]


@pytest.fixture(autouse=True)
def _harness_sends_thinking(harness):
    if harness == "sweagent" and "thinking_blocks" not in pytest.importorskip("sweagent.types").StepOutput.model_fields:
        pytest.skip("this SWE-agent never sends thinking blocks")


def thinks(request):
    return [bool(message.get("thinking_blocks")) for message in request.messages if message["role"] == "assistant"]


@both_harnesses
def test_blocks_after_an_edit_go_for_good_and_the_others_stay(harness, tmp_path):
    outcome = play(harness, tmp_path, TURNS, {}, thinking="bound", **ADAPTIVE)

    assert outcome.provider.answered == outcome.provider.received
    assert thinks(outcome.provider.received[-1]) == [True, True, False, False, True, True]
    outcome.assert_rebuilds()


@both_harnesses
def test_the_safety_net_and_requeries_leave_no_stale_block(harness, tmp_path):
    turns = [emit(300), {"content": "No call."}, *(emit(500, n) for n in range(14))]
    outcome = play(harness, tmp_path, turns, {"budget": 4000}, thinking="bound", **ADAPTIVE)

    assert outcome.finished
    assert outcome.provider.answered == outcome.provider.received


@both_harnesses
def test_a_manual_thinking_budget_keeps_its_blocks(harness, tmp_path):
    outcome = play(harness, tmp_path, TURNS, {}, thinking="manual", **MANUAL)

    assert outcome.finished
    assert all(thinks(outcome.provider.received[-1]))


@both_harnesses
def test_an_unexpected_binding_error_strips_every_block_and_retries_once(harness, tmp_path):
    outcome = play(harness, tmp_path, TURNS, {}, thinking="bound", **MANUAL)

    assert outcome.finished
    assert len(outcome.provider.received) - len(outcome.provider.answered) == 1
    assert len(outcome.events(StripThinking)) == 1
    outcome.assert_rebuilds()


@both_harnesses
def test_cache_marks_cover_the_head_the_last_summary_and_the_newest_result(harness, tmp_path):
    outcome = play(harness, tmp_path, TURNS, {}, **ADAPTIVE)

    def marked(request):
        return [json.dumps(turn) for turn in request.body["messages"] if "cache_control" in json.dumps(turn)]

    before, after = outcome.provider.received[6], outcome.provider.received[-1]
    assert all("cache_control" in request.body["system"][-1] for request in outcome.provider.received)
    assert "Make the parser" in marked(before)[0]
    assert "memory_summary" in marked(after)[0]
    assert "[step 8 | " in marked(after)[-1]
    assert 'cache_control": {' not in json.dumps(outcome.saved.get("history") or outcome.saved["messages"])


@pytest.mark.parametrize("harness", ["sweagent"])
@pytest.mark.parametrize(("limit", "budget"), [(32_768, 28_672), (1_000_000, 1_000_000 - 64_000)])
def test_an_input_limit_under_claudes_window_is_not_shared_with_its_longest_reply(harness, limit, budget, tmp_path):
    agent = {"model": {"max_input_tokens": limit, "max_output_tokens": 64_000}}
    outcome = play(harness, tmp_path, [emit(20)], {"budget": limit}, model="claude-sonnet-4-5", agent=agent)

    assert outcome.events(Start)[0].budget == budget
