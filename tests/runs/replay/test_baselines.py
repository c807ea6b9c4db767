import logging
from types import SimpleNamespace

import pytest
from jinja2 import Template
from minisweagent.context import get_context_manager

from swemem_plugin.memory.core.messages import full_text
from swemem_plugin.memory.providers.tokens import count_message
from swemem_plugin.runs.replay.baselines import SUMMARY_TOKENS, last_n_observations, mini_context
from swemem_plugin.runs.replay.scores import Scorer
from tests.support.recordings import noise, run_of


def size_of(messages):
    return sum(map(count_message, messages))


def sizes_under_mini(run, manager, window):
    """Of each request that mini-swe-agent's own class makes, when the provider counts as we do."""
    sizes, messages = [], []

    def summarize(prompt):
        sizes.append(size_of(prompt))
        return {"content": "the" + " the" * (SUMMARY_TOKENS - 1)}

    agent = SimpleNamespace(
        messages=messages,
        add_messages=messages.append,
        model=SimpleNamespace(context_window=window, format_message=dict, query_text=summarize),
        logger=logging.getLogger(),
        n_calls=0,
        cost=0,
        _render_template=lambda template, **values: Template(template).render(values),
    )
    context = get_context_manager({"context_class": manager})
    for message in run.history:
        if message["role"] == "assistant":
            sizes.append(size_of(context(agent)))
            message = message | {"extra": {"response": {"usage": {"total_tokens": sizes[-1] + count_message(message)}}}}
        messages.append(message)
    return sizes


@pytest.mark.parametrize("manager", ["truncate", "compact"])
@pytest.mark.parametrize("window", [4_096, 9_000])
def test_mini_s_rows_send_what_its_own_classes_send(manager, window):
    run = run_of([*noise(20), *noise(1, 6_000), *noise(30, 150), *noise(9, 900)])
    ours = [size_of(prompt.messages) for prompt in mini_context(run, window, compact=manager == "compact")]
    assert ours == pytest.approx(sizes_under_mini(run, manager, window), abs=8)
    assert ours != sorted(ours)


def test_a_summary_is_paid_for_and_is_no_step():
    run = run_of(noise(25))
    score = Scorer(run, 8_000).score(mini_context(run, 8_000, compact=True))
    assert score.steps == 25
    assert score.cost == pytest.approx(0.1 * score.cached_tokens + 1.25 * score.fresh_tokens + 5 * SUMMARY_TOKENS)


@pytest.mark.parametrize(("n", "polling"), [(3, 1), (2, 4)])
def test_the_baseline_is_sweagent_s_own_rule(n, polling):
    processors = pytest.importorskip("sweagent.agent.history_processors")
    run = run_of(noise(12, 30))
    kinds = {"system": "system_prompt", "assistant": "action"}
    entries = [message | {"message_type": kinds.get(message["role"], "observation")} for message in run.history]
    rule = processors.LastNObservations(n=n, polling=polling)
    for at, prompt in zip(run.replies, last_n_observations(run, n, polling), strict=True):
        assert list(map(full_text, prompt.messages)) == list(map(full_text, rule(entries[:at])))
