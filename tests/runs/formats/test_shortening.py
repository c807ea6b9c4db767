"""Where a stock harness shortened the history, the prompts read back are the ones that the provider received."""

import json

import pytest

from swemem_plugin import SwememError
from swemem_plugin.memory.core.messages import text_of
from swemem_plugin.runs.comparison.report import compare
from swemem_plugin.runs.run import Cut
from tests.support.datasets import read_rows, swemem, targets
from tests.support.harnesses import STYLES, Outcome, Shell, essence, harnesses, play, run_harness
from tests.support.models import Script, emit
from tests.support.provider import StrictProvider
from tests.support.recordings import reread

STEPS = [emit(150 + 70 * (seed % 4), seed) for seed in range(20)]
MALFORMED = {"content": "No call."}
mini_formats = harnesses("mini", "mini-text", "mini-responses")


@pytest.fixture(autouse=True)
def small_window(monkeypatch):
    """The model's row in litellm's table, from which mini takes the window."""
    import litellm

    row = {"max_input_tokens": 2_000, "litellm_provider": "openai", "mode": "chat"}
    monkeypatch.setitem(litellm.model_cost, "small-window", row | {"input_cost_per_token": 1e-6})


def asks_for_summary(request):
    return text_of(request.messages[-1]).startswith("Your context window is almost full")


def managed(harness, folder, turns, **context):
    script, shell = Script(turns, STYLES[harness]), Shell()
    with StrictProvider(lambda one: {"content": "So far."} if asks_for_summary(one) else script(one)) as server:
        path = run_harness(
            harness, folder, server.url, False, shell, model="openai/small-window", agent={"context": context}
        )
    return Outcome(path, server, shell.commands)


def assert_read_and_exported(outcome, sent):
    sent = [essence(request.messages) for request in sent]
    assert [essence(request.messages) for request in outcome.run.requests()] == sent
    swemem("export", outcome.path, "--unlabelled", "--out", out := outcome.path.with_name("rows.jsonl"))
    assert [essence(prompt) for prompt, _, _ in targets(read_rows(out))] == sent


@mini_formats
def test_compact(harness, tmp_path):
    outcome = managed(harness, tmp_path, STEPS)
    summaries = list(filter(asks_for_summary, outcome.provider.received))
    assert len(summaries) >= 2
    assert_read_and_exported(outcome, [one for one in outcome.provider.received if not asks_for_summary(one)])
    [trial] = compare([outcome.path]).arms[0].trials
    assert trial.compressions == {"compact": len(summaries)}
    assert trial.prompt_tokens + trial.memory_tokens > sum(one.tokens for one in outcome.provider.received)


@mini_formats
@pytest.mark.parametrize("config", [{}, {"threshold": 0.6, "keep_ratio": 0.1}])
def test_truncate(harness, config, tmp_path):
    outcome = managed(harness, tmp_path, [*STEPS[:6], MALFORMED, *STEPS[6:]], context_class="truncate", **config)
    received = outcome.provider.received
    assert_read_and_exported(outcome, received[:6] + received[7:])
    assert (
        sum(isinstance(event, Cut) for event in outcome.run.events)
        == outcome.saved["info"]["context"]["n_truncations"]
        > 1
    )


def test_a_truncation_that_cannot_be_repeated_gives_no_row(tmp_path):
    saved = managed("mini", tmp_path, STEPS, context_class="truncate").saved
    saved["info"]["config"]["model"]["context_window"] = 2_000
    assert not reread(tmp_path / "right", saved)[0].lost_prompts
    saved["info"]["config"]["model"]["context_window"] = 3_000
    reread(tmp_path / "wrong", saved)
    with pytest.raises(SwememError, match=r"1 whose prompts cannot be rebuilt.*truncate"):
        swemem("export", tmp_path / "wrong", "--unlabelled", "--out", tmp_path / "rows.jsonl")


@harnesses("sweagent", "sweagent-thought")
@pytest.mark.parametrize("rule", [{"n": 1}, {"n": 2, "polling": 3}])
def test_last_n_observations(harness, rule, tmp_path):
    processors = [{"type": "last_n_observations", **rule}]
    outcome = play(harness, tmp_path, STEPS[:9], False, agent={"history_processors": processors})
    assert "lines omitted" in outcome.last_prompt
    assert_read_and_exported(outcome, outcome.provider.received)


@pytest.mark.parametrize("name", ["closed_window", "remove_regex"])
def test_another_history_processor_is_named(name, tmp_path):
    history = [{"role": "user", "content": "The task."}, {"role": "assistant", "content": "```\nls\n```"}]
    config = json.dumps({"agent": {"history_processors": [{"type": name}]}})
    assert name in reread(tmp_path, {"history": history, "replay_config": config})[0].lost_prompts


@harnesses("sweagent", "sweagent-thought")
@pytest.mark.parametrize("processors", [[], [{"type": "last_n_observations", "n": 1}]])
def test_a_reply_to_a_requery_has_the_prompt_of_that_requery(harness, processors, tmp_path):
    turns = [*STEPS[:3], MALFORMED, {"content": "Still none."}, *STEPS[3:5]]
    outcome = play(harness, tmp_path, turns, False, agent={"history_processors": processors})
    received = outcome.provider.received
    assert_read_and_exported(outcome, received[:3] + received[5:])
    assert "Still none." in swemem("show", outcome.path, "--step", 4)
