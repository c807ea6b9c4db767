"""Servers that count, refuse and cut prompts in their own ways."""

from functools import partial
from itertools import pairwise

import pytest

from swemem_plugin.cli.demo.provider import Rejected
from swemem_plugin.memory.core.events import Budget, Compress, Rewrite
from swemem_plugin.memory.core.messages import images_in, text_of
from tests.support.harnesses import TASK, all_three, harnesses
from tests.support.harnesses import play as play_strictly
from tests.support.models import as_reply, bash, compress, emit, filler, recall
from tests.support.quirks import QuirkyProvider

play = partial(play_strictly, server=QuirkyProvider)
TURNS = [emit(500, seed) for seed in range(24)]
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


def largest(outcome):
    return max(request.tokens for request in outcome.provider.received)


def refused(outcome):
    return [bool(request.rejected) for request in outcome.provider.received]


@harnesses("mini", "mini-responses", "sweagent", "python")
def test_call_ids_that_repeat_after_a_compression_are_renamed(harness, tmp_path):
    outcome = play(harness, tmp_path, [*TURNS[:5], compress(1, 3), *TURNS[:8]], {"budget": 5_000}, numbers_ids=True)

    assert outcome.finished
    assert not any(refused(outcome))
    assert all(m["tool_call_id"].startswith("functions.bash:") for m in outcome.provider.received[-1].messages[3::2])
    outcome.assert_rebuilds()


@harnesses("mini", "python")
def test_parallel_calls_that_share_one_id_each_get_their_own_result(harness, tmp_path):
    turns = [as_reply([emit(20, 1), recall(step_number=1)]), as_reply([recall(step_number=1), recall(step_number=2)])]
    for call in (call for turn in turns for call in turn["tool_calls"]):
        call["id"] = "call_0"
    outcome = play(harness, tmp_path, [emit(20), *turns], {})

    assert outcome.commands == ["emit 20 0", "emit 20 1", "finish"]
    assert not any(refused(outcome))
    outcome.assert_rebuilds()


@all_three
@pytest.mark.parametrize("refusal", [(400, "Range of input should be [1, 6000]"), (413, "Payload"), (400, "Invalid.")])
def test_overflow_in_any_words_is_learned(harness, refusal, tmp_path):
    outcome = play(harness, tmp_path, TURNS, {}, window=6_000, refusal=refusal)

    assert outcome.finished
    assert sum(refused(outcome)) == 1
    outcome.assert_rebuilds()


def test_a_leap_far_past_the_window_is_refused_only_once_in_a_row(tmp_path):
    outcome = play("python", tmp_path, [emit(300), emit(8_000), *TURNS], {}, window=3_000)

    assert outcome.finished
    assert (True, True) not in pairwise(refused(outcome))


def refusing(status, words="No."):
    def turn(request):
        raise Rejected(words, status)

    return turn


@all_three
def test_a_refusal_that_a_smaller_prompt_does_not_mend_is_raised(harness, tmp_path):
    outcome = play(harness, tmp_path, [*TURNS[:8], *[refusing(400)] * 9], {})

    assert not outcome.finished
    assert sum(refused(outcome)) == 2
    assert outcome.events(Budget)[-1].tokens == outcome.run.journal.start.budget


@harnesses("mini", "sweagent")
@pytest.mark.parametrize("steps", [0, 8])
def test_an_overflow_that_no_prompt_mends_ends_in_the_providers_words(harness, steps, tmp_path):
    words = "max_tokens is past the context length"
    outcome = play(harness, tmp_path, [*TURNS[:steps], *[refusing(400, words)] * 9], {})

    assert words in outcome.path.read_text()
    assert outcome.events(Budget)[-1].tokens == outcome.run.journal.start.budget


def test_a_rate_limit_is_no_overflow(tmp_path):
    def limited(request):
        raise Rejected("Too many tokens for this context window per minute.", 429)

    assert not play("python", tmp_path, [*TURNS[:8], limited], {}).events(Budget)


def test_one_passing_error_does_not_cost_the_budget_for_good(tmp_path):
    outcome = play("python", tmp_path, [*TURNS[:6], refusing(400), *TURNS], {})

    assert outcome.finished
    assert outcome.events(Budget)[-1].tokens == outcome.run.journal.start.budget


def test_a_limit_on_images_drops_the_oldest(tmp_path):
    outputs = {"look": [{"type": "text", "text": "A screenshot."}, IMAGE]}
    outcome = play("python", tmp_path, [bash("look")] * 12, {}, outputs=outputs, most_images=4)

    assert outcome.finished
    assert sum(refused(outcome)) == 1
    assert all(images_in(request.messages[-1:]) for request in outcome.provider.answered[1:])
    assert not outcome.events(Budget | Compress)


@all_three
@pytest.mark.parametrize("cuts", ["start", "half"])
def test_a_server_that_cuts_prompts_in_silence_is_noticed(harness, cuts, tmp_path):
    outcome = play(harness, tmp_path, TURNS, {}, window=4_096, cuts=cuts)

    assert outcome.finished
    assert sum(map(outcome.provider.is_over, outcome.provider.received)) <= 3
    assert "num_ctx" in outcome.events(Budget)[0].reason
    outcome.assert_rebuilds()


@pytest.mark.parametrize(
    ("window", "cuts", "step"), [(2_048, "start", 500), (2_048, "half", 500), (4_096, "start", 60)]
)
def test_a_silent_cut_is_noticed_in_a_small_window_and_behind_short_steps(window, cuts, step, tmp_path):
    turns = [*TURNS[: window // 700], *(emit(step, seed) for seed in range(32))]
    outcome = play("python", tmp_path, turns, {"mode": "digest"}, window=window, cuts=cuts)

    assert outcome.finished
    assert 0 < sum(map(outcome.provider.is_over, outcome.provider.received)) <= 6


def test_num_ctx_is_the_window(tmp_path):
    outcome = play("python", tmp_path, TURNS, {}, options={"num_ctx": 4_096}, window=4_096, cuts="start")

    assert largest(outcome) <= outcome.run.journal.start.window == 4_096


@pytest.mark.parametrize(
    ("harness", "quirks", "used"),
    [
        ("mini", {"usage": "uncached", "ratio": 1.3}, 0.8),
        ("python", {"usage": "uncached"}, 0.8),
        ("python", {"usage": "apart", "ratio": 1.3}, 0.8),
        ("python", {"usage": "none", "ratio": 1.4}, 0.8),
        ("python", {"usage": "none", "splits_digits": True}, 0.8),
        ("python", {"usage": "none"}, 0.6),
        ("mini-responses", {"hidden_reasoning": 400}, 0.8),
    ],
)
def test_the_budget_holds_and_is_used_whatever_the_usage_says(harness, quirks, used, tmp_path):
    outcome = play(harness, tmp_path, TURNS * 2, {"budget": 10_000}, **quirks)

    assert used * 10_000 < largest(outcome) <= 10_000
    assert not outcome.events(Budget)


def test_reasoning_that_the_server_does_not_read_is_not_taken_for_a_cut(tmp_path):
    turns = [as_reply(turn) | {"reasoning_content": "hmm " * 900} for turn in TURNS]
    outcome = play("python", tmp_path, turns, {"budget": 10_000}, drops_reasoning=True)

    assert 7_000 < largest(outcome) <= 10_000
    assert not outcome.events(Budget)


def test_a_providers_own_preamble_is_not_taken_for_a_dense_tokenizer(tmp_path):
    outcome = play("python", tmp_path, [emit(3_000), *TURNS], {"mode": "digest", "budget": 16_000}, preamble=600)

    assert filler(3_000) in text_of(outcome.provider.received[1].messages[-1])
    assert largest(outcome) <= 16_000


def test_a_sudden_output_of_digits_stays_within_the_budget(tmp_path):
    outputs = {"prose": "word " * 900, "digits": "123456789 " * 500}
    turns = [*[bash("prose")] * 7, bash("digits")]
    assert largest(play("python", tmp_path, turns, {"budget": 10_000}, outputs=outputs, splits_digits=True)) <= 10_000


@all_three
def test_one_reply_cut_far_inside_a_known_window_leaves_the_budget(harness, tmp_path):
    turns = [*TURNS[:6], {"content": "Let me", "finish_reason": "length"}, *TURNS[:2]]
    outcome = play(harness, tmp_path, turns, {}, window=200_000, tell_window=True)

    assert outcome.finished
    assert not outcome.events(Budget)


def thinking(turn, tokens):
    return as_reply(turn) | {"thinking_blocks": [{"type": "thinking", "thinking": "hmm " * tokens, "signature": "s"}]}


@pytest.mark.parametrize("tokens", [2_500, 9_000])
def test_long_signed_thinking_costs_neither_its_result_nor_the_memory(tokens, tmp_path):
    turns = [*TURNS[:6], compress(2, 5, "The cause is in lex.py."), thinking(bash("check"), tokens)]
    outcome = play("python", tmp_path, turns, {"budget": 8_000}, outputs={"check": filler(300, 99)})

    assert largest(outcome) <= 8_000
    assert filler(300, 99) in outcome.last_prompt
    assert "The cause is in lex.py." in outcome.last_prompt
    assert text_of(outcome.provider.received[-1].messages[1]) == TASK


@pytest.mark.parametrize("images", [2, 12])
def test_images_cost_neither_their_text_nor_the_memory(images, tmp_path):
    outputs = {"look": [{"type": "text", "text": filler(300, 99)}, *[IMAGE] * images]}
    turns = [*TURNS[:6], compress(2, 5, "The cause is in lex.py."), bash("look")]
    outcome = play("python", tmp_path, turns, {"budget": 10_000}, outputs=outputs)

    assert largest(outcome) <= 10_000
    assert images_in(outcome.provider.received[-1].messages) == 2
    assert filler(300, 99) in outcome.last_prompt
    assert "The cause is in lex.py." in outcome.last_prompt


def test_hidden_reasoning_does_not_shrink_what_text_may_take(tmp_path):
    turns = [*[emit(50)] * 5, emit(3_500)]
    outcome = play("mini-responses", tmp_path, turns, {"budget": 16_000}, hidden_reasoning=1_500)

    assert filler(3_500) in outcome.last_prompt
    assert not outcome.events(Rewrite)


def test_our_responses_schemas_are_not_strict(tmp_path):
    [request] = play("mini-responses", tmp_path, [], {}).provider.received

    assert [tool.get("strict") for tool in request.body["tools"]] == [None, False, False]
