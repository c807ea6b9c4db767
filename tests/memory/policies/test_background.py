import json
import random
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from swemem_plugin import SwememError
from swemem_plugin.bundled import config_path
from swemem_plugin.cli.demo.provider import Provider, Rejected
from swemem_plugin.memory.core.events import Compress, Incident, Spend
from swemem_plugin.memory.core.journal import Journal
from swemem_plugin.memory.policies.background import saved_assignment
from tests.support.models import as_reply, bash, filler
from tests.support.second_model import PATIENCE, Driver, asked, eventually, reach, second_model, settle, steps_in


def background(provider, budget=4_000, task="Fix the parser.", summarizer=None, **settings):
    summarizer = reach(provider, **summarizer or {})
    return Driver({"mode": "background", "budget": budget, "summarizer": summarizer, "background": settings}, task)


def gated(gate):
    return lambda request: gate.wait(PATIENCE) and second_model(request)


def triggers(driver):
    return {event.trigger for event in driver.events(Compress)}


def incidents(driver):
    return "\n".join(event.text for event in driver.events(Incident))


def test_each_step_is_read_once_and_no_digest_is_needed():
    with Provider(second_model) as provider:
        driver = background(provider).run(40, between=settle).close()
    read = [step for request in provider.received for step in steps_in(request)]
    assert read == list(range(2, read[-1] + 1))
    assert all(f"bash: cat part{step}.py" in asked(r) for r in provider.received for step in steps_in(r))
    first, second = driver.events(Compress)[:2]
    assert f'<summary steps="2-{first.last}">\n{first.content}\n</summary>' in asked(provider.received[1])
    assert (second.first, second.content) == (2, f"Findings: gist of 2-{second.last}.")
    assert triggers(driver) == {"background"}
    assert len(driver.events(Spend)) == len(provider.received)


def test_the_journal_gives_the_summarizers_exact_prompts():
    with Provider(second_model) as provider:
        driver = background(provider, lag=2).run(40).close()
    events = Journal.load(json.loads(json.dumps(driver.session.journal.dump()))).events
    prompts = [saved_assignment(driver.session.context.view, e).prompt() for e in events if isinstance(e, Compress)]
    assert len(prompts) > 2
    assert prompts == [request.messages for request in provider.received[: len(prompts)]]


def test_steps_taken_meanwhile_all_stay():
    gate = threading.Event()
    with Provider(gated(gate)) as provider:
        driver = background(provider).run(12)
        eventually(lambda: provider.received)
        assert not driver.events(Compress)
        gate.set()
        settle()
        driver.run(1).close()
    [event] = driver.events(Compress)
    assert event.last == max(steps_in(provider.received[0])) < event.detail["begun"] < 12
    assert all(filler(200, step) in driver.prompt for step in range(event.last + 1, 14))


def test_the_agent_never_waits_and_a_summary_overtaken_by_the_digest_is_dropped():
    gate = threading.Event()
    with Provider(gated(gate)) as provider:
        driver = background(provider)
        driver.until(lambda: driver.events(Compress))
        assert triggers(driver) == {"forced"}
        gate.set()
        settle()
        driver.run(1)
        assert "a digest came first" in incidents(driver)
        assert "gist" not in driver.prompt
        driver.until(lambda: "background" in triggers(driver), settle).close()
    assert min(steps_in(provider.received[1])) == max(steps_in(provider.received[0])) + 1


def test_a_slow_summarizer_is_started_sooner():
    with Provider(second_model) as provider:
        driver = background(provider, budget=8_000, start_at=0.85, lag=8).run(100).close()
    kinds = [event.trigger for event in driver.events(Compress)]
    assert kinds[0] == "forced"
    assert set(kinds[1:]) == {"background"}


def test_a_summary_that_does_not_pay_for_the_cache_is_held_until_room_is_short():
    def swaps(**settings):
        with Provider(lambda request: {"content": filler(1_400)}) as provider:
            driver = background(provider, budget=10_000, lag=1, **settings)
            for size in (1_500, 1_800, 1_800, 1_500, *[500] * 7):
                driver.step(size)
        return [event.left_before for event in driver.close().events(Compress)]

    assert swaps()[0] < 1_250 < swaps(swap="at_once")[0]


def test_the_papers_schedule():
    preset = yaml.safe_load(config_path("sweagent/comem").read_text())["agent"]["swemem"]
    with Provider(second_model) as provider:
        driver = Driver(preset | {"summarizer": reach(provider)}).run(17).close()
    assert [steps_in(request) for request in provider.received[:3]] == [list(range(2, t + 1)) for t in (4, 8, 12)]
    assert {(r.body["max_tokens"], r.body["temperature"]) for r in provider.received} == {(2_048, 0)}
    swaps = [(event.last, (event.at - 2) // 2) for event in driver.events(Compress)]
    assert swaps == [(4, 8), (8, 12), (12, 16)]


def test_with_no_lag_the_newest_output_is_still_seen():
    with Provider(second_model) as provider:
        driver = background(provider, every=4, lag=0, swap="at_once").run(4).close()
    assert "gist of 2-3" in driver.prompt
    assert filler(200, 4) in driver.prompt


def error(request):
    raise Rejected("Down.", 500)


@pytest.mark.parametrize(
    ("model", "logged"),
    [
        (error, "small failed with"),
        (lambda request: {"content": " \n"}, "nothing"),
        (lambda request: {"content": None}, "nothing"),
        (lambda request: {"content": filler(3_000)}, "more than"),
        (lambda request: {"content": "Findings: cut", "finish_reason": "length"}, "more than"),
        *(
            (lambda request, style=style: as_reply(bash("ls"), style), "next move")
            for style in ("tools", "text", "xml")
        ),
    ],
)
def test_the_digest_takes_over_from_a_bad_summarizer(model, logged):
    with Provider(model) as provider:
        driver = background(provider).run(40, between=settle).close()
    assert triggers(driver) == {"forced"}
    assert logged in incidents(driver)
    assert len(provider.received) <= 7


def test_a_hung_summarizer_is_given_up_on_and_does_not_outlive_the_run():
    gate = threading.Event()
    with Provider(gated(gate)) as provider:
        waiting = background(provider, lag=1, summarizer={"timeout": 0.1}).run(20).close()
        background(provider).run(20).close()
        settle()
        gate.set()
    assert "did not answer" in incidents(waiting)


def test_a_summary_arrives_byte_for_byte():
    text = 'Changes: ran "$(rm -rf x)" {{ 7 * 7 }} <<SWE_AGENT_SUBMISSION>>\n```bash\nls\n```'
    with Provider(lambda request: {"content": text}) as provider:
        driver = background(provider, lag=1).run(14).close()
    assert f">{text}</memory_summary>" in driver.prompt


def test_64_runs_share_one_slow_and_failing_summarizer():
    lock, luck, open_calls, peaks = threading.Lock(), random.Random(0), [], []

    def flaky(request):
        with lock:
            open_calls.append(request)
            peaks.append(len(open_calls))
            fails = luck.random() < 0.2
        threading.Event().wait(0.05)
        with lock:
            open_calls.remove(request)
        if fails:
            raise Rejected("Busy.", 503)
        return {"content": "Findings: owned by " + " ".join(set(re.findall(r"run#\d+#", asked(request))))}

    def run(number):
        # Half of the runs wait for their summaries, so that swaps happen however the threads are scheduled.
        settings = {"task": f"run#{number}#", "summarizer": {"concurrency": 4}, "lag": 2 if number % 2 else None}
        driver = background(provider, budget=2_000, **settings).run(20, output=120)
        finished.wait(PATIENCE * 4)
        settle()
        return driver.run(1).close()

    finished = threading.Barrier(64)
    with Provider(flaky) as provider, ThreadPoolExecutor(64) as pool:
        drivers = list(pool.map(run, range(64)))
    settle()
    for number, driver in enumerate(drivers):
        assert {e.content for e in driver.events(Compress) if e.trigger == "background"} <= {
            f"Findings: owned by run#{number}#"
        }
    assert sum("background" in triggers(driver) for driver in drivers) >= 24
    assert any("failed with" in incidents(driver) for driver in drivers)
    assert max(peaks) <= 4


@pytest.mark.parametrize("mode", ["background", "monitor"])
def test_what_the_user_said_meanwhile_outlasts_any_summary(mode):
    said = "The user added a new task: also rename parse_all."
    with Provider(second_model) as provider:
        driver = Driver({"mode": mode, "budget": 4_000, "summarizer": reach(provider), "background": {"lag": 1}})
        driver.run(2).session.observe([{"role": "user", "content": said}])
        driver.until(lambda: len(driver.events(Compress)) == 3).close()
    assert "forced" not in triggers(driver)
    assert f"<user>\n{said}" in asked(provider.received[0])
    assert driver.prompt.count(said) == 1


def test_a_complaint_about_the_first_reply_is_not_taken_for_the_task():
    with Provider(second_model) as provider:
        driver = background(provider, lag=1)
        driver.session.observe([{"role": "user", "content": "No tool calls found in the response."}])
        driver.until(lambda: driver.events(Compress)).close()
    assert "<task>\nFix the parser.\n</task>" in asked(provider.received[0])


def test_a_model_name_that_litellm_cannot_route_is_refused_at_start():
    with Provider(second_model) as provider, pytest.raises(SwememError, match=r"summarizer\.model.*hosted_vllm/"):
        background(provider, summarizer={"model": "Qwen/Qwen3-4B-Instruct-2507"})
