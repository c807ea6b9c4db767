import socket
from dataclasses import replace
from functools import partial

import pytest

from swemem_plugin.cli.demo.provider import Provider, Rejected
from swemem_plugin.runs.bench.config import parse_config
from swemem_plugin.runs.bench.launch import endpoints, mini
from swemem_plugin.runs.bench.launching import job_for
from tests.support.bench import solver
from tests.support.harnesses import AGENT_KEY


def check(url, swemem=None, uses_tools=True, key=AGENT_KEY):
    model = {"model": "openai/loopback", "api_base": url, "api_key": key, "kwargs": {"max_retries": 0}}
    overrides = {} if uses_tools else {"model": {"model_class": "litellm_textbased"}}
    arms = {"one": {"swemem": swemem} if swemem else {}}
    job = job_for(parse_config({"model": model, "arms": arms, "overrides": overrides}), "one")
    config = mini.configure(replace(job, swemem=None), priced=False)
    findings = endpoints.check_endpoints(job, partial(mini.profile, config), partial(mini.first_request, config))
    return [(one.subject, one.level, one.text) for one in findings]


def rejecting(text, status):
    def model(request):
        raise Rejected(text, status)

    return model


def test_a_working_model_is_asked_once_and_its_window_bounds_the_budget():
    with Provider(solver(), window=16_384) as server:
        assert check(server.url, {"budget": 32_768}) == [
            ("agent's model", "ok", "openai/loopback answers and calls tools; its window is 16,384 tokens"),
            ("budget", "note", "32,768 tokens is cut to 12,288, to fit the model's window."),
        ]
    assert len(server.received) == 1


def test_a_text_format_needs_no_tools_and_an_unknown_window_is_noted():
    with Provider(lambda request: {"content": "Hello."}) as server:
        answered, budget = check(server.url, {"mode": "digest"}, uses_tools=False)
    assert (answered[1], server.received[0].tools) == ("ok", [])
    assert "Set swemem.window" in budget[2]


@pytest.mark.parametrize(
    ("model", "advice"),
    [
        (rejecting(f"Incorrect API key: {AGENT_KEY}", 401), "Set api_key"),
        (rejecting("The model does not exist.", 404), "Check the model's name"),
        (rejecting('"auto" tool choice requires a parser', 400), "--enable-auto-tool-choice"),
        (rejecting(f"No good: {AGENT_KEY}", 400), "No good: ***"),
        (lambda request: {"content": "<tool_call>ping</tool_call>"}, "--tool-call-parser"),
    ],
)
def test_each_failure_says_what_to_do(model, advice):
    with Provider(model) as server:
        [(_, level, text)] = check(server.url)
    assert level == "fail" and advice in text and AGENT_KEY not in text


def test_a_model_that_answers_once_in_words_still_passes():
    with Provider(lambda request: solver()(request) if server.received[1:] else {"content": "Sure."}) as server:
        assert check(server.url)[0][1] == "ok"


def test_a_server_that_is_down_and_a_variable_that_is_not_set():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        assert "Start its server" in check(url)[0][2]
        assert "not set" in check(url, key="$SWEMEM_NO_SUCH_KEY")[0][2]


def test_the_second_model_is_asked_without_the_agents_key():
    with Provider(solver()) as agent, Provider(solver()) as second:
        summarizer = {"model": "openai/small", "api_base": second.url}
        assert check(agent.url, {"mode": "background", "summarizer": summarizer})[-1][:2] == ("second model", "ok")
        assert "calls tools" in check(agent.url, {"mode": "monitor", "summarizer": summarizer})[-1][2]
    assert AGENT_KEY not in repr([request.headers for request in second.received])


def test_background_with_no_summarizer_has_only_the_agents_request_to_try():
    with Provider(solver()) as agent:
        assert [subject for subject, *_ in check(agent.url, {"mode": "background"})] == ["agent's model", "budget"]
    assert len(agent.received) == 1


def test_a_second_model_that_cannot_be_placed_hides_no_other_finding():
    with Provider(solver()) as agent:
        summarizer = {"api_key": "$SWEMEM_NO_SUCH_KEY"}
        first, *_, last = check(agent.url, {"mode": "background", "summarizer": summarizer})
    assert (first[:2], last[:2]) == (("agent's model", "ok"), ("second model", "fail"))
