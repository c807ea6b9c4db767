from itertools import pairwise

import pytest

from swemem_plugin.cli.demo.provider import Provider, Rejected
from swemem_plugin.memory.core.events import Compress, Incident, Spend
from swemem_plugin.memory.policies.monitor import PROACTIVE_CASES, pressure
from swemem_plugin.memory.settings.second_model import MonitorSettings
from tests.support.models import Act, Script, as_reply, bash, compress
from tests.support.second_model import Driver, asked, reach, second_model, steps_in


def monitor(provider, budget=4_000, task="Fix the parser.", **settings):
    return Driver({"mode": "monitor", "budget": budget, "summarizer": reach(provider), "monitor": settings}, task)


def judging(verdict):
    return lambda request: {"content": verdict} if "Verdict" in asked(request) else second_model(request)


def first_compression(driver):
    return driver.until(lambda: driver.events(Compress)).close().events(Compress)[0]


@pytest.mark.parametrize("left", [0, 1_000, 1_638, 1_700, 4_096, 6_500, 6_554, 30_000])
def test_pressure_is_the_papers_formula(left):
    budget = 32_768
    expected = min(max((0.20 * budget - left) / (0.15 * budget), 0), 1)
    assert pressure(left, budget, MonitorSettings()) == pytest.approx(expected)


@pytest.mark.parametrize("as_text", [False, True])
def test_under_pressure_the_second_model_writes_all_five_arguments(as_text):
    with Provider(second_model) as provider:
        driver = monitor(provider, judge_share=0, as_text=as_text)
        event = first_compression(driver)
    [request] = provider.received
    assert bool(request.tools) != as_text
    assert steps_in(request) == list(range(1, driver.steps + 1))
    assert (event.trigger, event.first, event.last, event.turn) == ("pressure", 1, driver.steps - 2, None)
    assert (event.analysis, event.remaining_work) == ("Done exploring.", "Fix the bug.")
    assert event.left_before < 800
    assert event.summary in driver.prompt
    assert event.note in driver.prompt
    assert [spend.purpose for spend in driver.events(Spend)] == ["compress"]


def test_it_is_shown_what_the_agent_sees_and_no_more():
    with Provider(second_model) as provider:
        driver = monitor(provider, judge_share=0)
        event = driver.until(lambda: len(provider.received) == 2).close().events(Compress)[0]
    again = provider.received[1]
    assert min(steps_in(again)) == event.last + 1
    assert event.content in asked(again)
    assert event.remaining_work in asked(again)


def test_the_schedule_follows_the_seed_and_the_task():
    def schedule(seed, task="A."):
        with Provider(second_model) as provider:
            monitor(provider, task=task, seed=seed).run(60, output=60).close()
        return [max(steps_in(request)) for request in provider.received]

    assert schedule(1) == schedule(1) != schedule(2)
    assert schedule(1) != schedule(1, "B.")


def test_the_judge_is_asked_on_a_tenth_of_steps():
    with Provider(second_model) as provider:
        driver = monitor(provider, budget=60_000).run(305, output="ok").close()
    assert 18 <= len(provider.received) <= 42
    assert not driver.events(Compress) + driver.events(Incident)


@pytest.mark.parametrize("case", PROACTIVE_CASES)
def test_a_proactive_compression_keeps_its_case_and_its_distance(case):
    with Provider(judging(f"None of the logs matter.\n**Verdict:** {case.replace('_', ' ').title()}")) as provider:
        events = monitor(provider, budget=20_000, judge_share=1).run(19).close().events(Compress)
    assert [event.trigger for event in events] == [case] * 3
    assert [(later.at - earlier.at) // 2 for earlier, later in pairwise(events)] == [6, 6]


def test_an_answer_with_no_verdict_is_logged_and_compresses_nothing():
    with Provider(judging("Let me look at the file.")) as provider:
        driver = monitor(provider, budget=20_000, judge_share=1).run(6).close()
    assert "gave no verdict" in driver.events(Incident)[0].text
    assert not driver.events(Compress)


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (compress(5, 900), "is not a range"),
        (compress(1, 5, content=""), "content is empty"),
        (Act("compress", '{"analysis": "cut'), "cut off"),
        (as_reply(compress(1, 5)) | {"finish_reason": "length"}, "cut off"),
        (bash("ls"), "no compress call"),
        ({"content": None}, "no compress call"),
    ],
)
def test_a_refused_call_is_mended_once(bad, reason):
    with Provider(Script([bad, compress(1, 5)])) as provider:
        event = first_compression(monitor(provider, judge_share=0))
    assert reason in asked(provider.received[1])
    assert (event.trigger, event.last, event.detail) == ("pressure", 5, {"mended": True})


def error(request):
    raise Rejected("Down.", 500)


@pytest.mark.parametrize(
    ("model", "logged"), [(error, "failed with"), (lambda request: as_reply(compress(0, 0)), "refused twice")]
)
def test_the_digest_takes_over_from_a_bad_monitor(model, logged):
    with Provider(model) as provider:
        driver = monitor(provider, judge_share=0).run(60).close()
    assert {event.trigger for event in driver.events(Compress)} == {"forced"}
    assert logged in driver.events(Incident)[0].text
    assert len(provider.received) <= 2 * len(driver.events(Incident)) <= 16


def test_the_whole_history_ablation_replaces_every_step():
    with Provider(second_model) as provider:
        driver = monitor(provider, judge_share=0, span="whole")
        event = first_compression(driver)
    assert (event.first, event.last) == (1, driver.steps)


def test_a_context_past_the_second_models_window_is_read_in_parts():
    with Provider(second_model, window=3_000) as provider:
        driver = monitor(provider, budget=8_000, judge_share=0)
        event = first_compression(driver)
    assert [step for request in provider.received for step in steps_in(request)] == list(range(1, driver.steps + 1))
    assert "gist of 1-" in asked(provider.received[-1])
    assert event.trigger == "pressure"
    assert provider.answered == provider.received
